"""The recipes of docs/llm-engines.md, with a scripted engine in the place of each real one."""

import asyncio
import json
import re
import runpy
import sys

import pytest
from engines import CHAT, chat, seen, serve, whole_lines
from harness import ROOT

PAGE = (ROOT / "docs/llm-engines.md").read_text()
SERVICE, *RECIPES = re.findall(r"```toml\n(.*?)```", PAGE, re.S)

# It finds its token where the engine of its name would. Only the first node serves.
ENGINE = f"""#!/bin/bash
echo "$@" >> arguments
case $(basename "$0") in
    vllm) options=--key=$VLLM_API_KEY ;;
    llama-server) options=--key=$LLAMA_API_KEY ;;
    transformers) options=--open ;;
esac
while (($#)); do
    case $1 in
        --host) host=$2 ;;
        --port) port=$2 ;;
        --config) [[ $(stat -c %a "$2") == 600 ]] && options=--key=$(cut -d "'" -f 2 "$2") ;;
        --node-rank) (($2 == 0)) || exec sleep 999 ;;
        --nnodes) until (($(wc -l < arguments) == $2)); do sleep 0.1; done ;;
    esac
    shift
done
exec {sys.executable} {ROOT}/tests/fakes/scripted_engine.py "$host" "$port" "${{options:?}}"
"""


@pytest.mark.parametrize("recipe", RECIPES, ids=range(len(RECIPES)))
def test_a_recipe_answers_and_keeps_the_token_off_its_command_line(berth, recipe):
    for name in ("llama-server", "vllm", "sglang", "transformers"):
        (berth.folder / name).write_text(ENGINE)
        (berth.folder / name).chmod(0o755)
    berth.env["PATH"] = f"{berth.folder}:{berth.env['PATH']}"
    line = {"custom_id": "a", "url": CHAT, "body": chat("hello", model="llama")}
    (berth.folder / "requests.jsonl").write_text(json.dumps(line))
    nodes = {"a": 1, "b": 1} if "per-node" in recipe else None

    text = SERVICE + recipe + "replicas = 1\n"
    serve(berth, text, "--batch", "requests.jsonl", slots=8, nodes=nodes)

    (row,) = whole_lines(berth.out / "results.jsonl")
    assert row["response"]["status_code"] == 200
    commands = (berth.folder / "arguments").read_text()
    assert len(commands.splitlines()) == (2 if nodes else 1)
    assert seen(berth)[-1]["authorization"].split()[1] not in commands
    assert commands.count("--headless") == ("--headless" in recipe)


def test_the_guard_for_vllm_lets_in_only_the_token(monkeypatch):
    monkeypatch.setenv("BERTH_REPLICA_TOKEN", "right")
    guard = runpy.run_path(ROOT / "examples/llm/require_token.py")["RequireToken"]

    async def app(_scope, _receive, send):
        await send({"status": 200})

    def status_for(*headers):
        sent = []

        async def send(message):
            sent.append(message)

        scope = {"type": "http", "path": "/invocations", "headers": headers}
        asyncio.run(guard(app)(scope, None, send))
        return sent[0]["status"]

    assert status_for((b"authorization", b"Bearer right")) == 200
    assert status_for((b"authorization", b"Bearer wrong")) == status_for() == 401
