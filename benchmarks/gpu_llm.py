"""A real language model behind berth, through `transformers serve`."""

import json
import os
import subprocess
import sys
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.figure import BERTH, Figure, SkippedError
from benchmarks.live import berth_json
from benchmarks.ranks import PATIENCE

LOAD_SECONDS = 10

FIND_MODEL = """
import os, sys
from transformers.utils.import_utils import is_serve_available
from huggingface_hub import snapshot_download
model, wanted = sys.argv[1], ["*config.json", "tokenizer.json", "*.safetensors"]
assert is_serve_available(), "transformers lacks its extra, serving"
print(model if os.path.isdir(model) else snapshot_download(model, allow_patterns=wanted))
"""


def model_folder() -> Path:
    model = os.environ.get("BERTH_TEST_LLM", "HuggingFaceTB/SmolLM2-135M-Instruct")
    found = subprocess.run(
        [sys.executable, "-c", FIND_MODEL, model], capture_output=True, text=True
    )
    if found.returncode != 0:
        raise SkippedError(
            "it needs transformers[serving], and Hugging Face or a model's folder in "
            f"BERTH_TEST_LLM: {found.stderr.splitlines()[-1]}"
        )
    return Path(found.stdout.strip()).resolve()


def service_file(device: str) -> str:
    command = [sys.executable, "-m", "transformers.cli.transformers", "serve", str(model_folder())]
    command += ["--device", device, "--host", "{host}", "--port", "{port}"]
    return (
        '[service]\nprotocol = "openai"\n[[variant]]\nname = "real"\nreplicas = 1\n'
        'max_concurrent = 1\nallow_unauthenticated = true\nenv = { HF_HUB_OFFLINE = "1" }\n'
        f"command = {json.dumps(command)}\n"
    )


def ask(out: Path, question: str) -> Any:
    address, token = ((out / name).read_text().strip() for name in ("address", "token"))
    body = {"messages": [{"role": "user", "content": question}], "max_tokens": 16, "temperature": 0}
    request = urllib.request.Request(
        f"http://{address}/v1/chat/completions",
        json.dumps(body).encode(),
        {"Authorization": f"Bearer {token}"},
    )
    with urllib.request.urlopen(request, timeout=PATIENCE) as response:
        return json.load(response)


def language_model(scratch: Path, device: str) -> Iterator[Figure]:
    file, out = scratch / "service.toml", scratch / "out"
    file.write_text(service_file(device))
    command: list[str | Path] = [BERTH, "serve", file, "--out", out, "--profile", "none"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as service:
        try:
            load = berth_json("load", out, "--concurrency", "2", "--duration", str(LOAD_SECONDS))
            answer = ask(out, "What is the capital of France?")
        except (OSError, subprocess.CalledProcessError) as error:
            service.terminate()
            raise RuntimeError(f"{error}\n{service.communicate()[1].decode()[-2000:]}") from None
        berth_json("cancel", out, "--all")
    bill = berth_json("report", out)["runs"][0]["service"]

    is_wrong = "Paris" not in answer["choices"][0]["message"]["content"]
    yield Figure("the model's answer to a plain question", is_wrong, "wrong", at_most=0)
    for tokens in ("prompt_tokens", "completion_tokens"):
        ratio = bill[tokens] / (load[tokens] + answer["usage"][tokens])
        yield Figure(f"the report's {tokens} over the engine's", ratio, "x", 1, at_least=1)
    yield Figure("time between tokens, at the median", load["between_tokens_ms"]["p50"], "ms")
    cost = bill["per_million_completion_tokens"]
    joules = cost["device_joules"] / 1e6
    yield Figure("energy of a token, loading included", joules, "J", kind=cost["energy_source"])
