"""berth load, where the server is a language model's."""

import json
import socket
import sys

import pytest
from engines import CHAT, LlmService, chat, engine, llm_file, seen
from harness import ROOT, wait_until
from services import Service, doubler, service_file

from benchmarks.ranks import free_port


def is_listening(port):
    with socket.socket() as trial:
        return trial.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def address(berth):
    """Of an engine with no berth before it. It answers with the prompt's words."""
    port = free_port()
    berth.env |= {"VLLM_API_KEY": "key", "BERTH_TOKEN": "key"}
    berth.spawn([sys.executable, ROOT / "tests/fakes/scripted_engine.py", "127.0.0.1", str(port)])
    wait_until(lambda: is_listening(port))
    return f"127.0.0.1:{port}"


def load(berth, target, *options, status=0):
    options = [*map(str, options), "--format", "json"]
    return json.loads(berth("load", target, *options, status=status).stdout)


def prompts(berth):
    return [entry["prompt"].split() for entry in seen(berth)]


def bodies(berth):
    return [json.loads(entry["text"]) for entry in seen(berth)]


def write_requests(berth, *requests):
    """With what Windows adds."""
    lines = [{"custom_id": str(n), "url": CHAT, "body": body} for n, body in enumerate(requests)]
    text = "\ufeff" + "\r\n\r\n".join(map(json.dumps, lines))
    (berth.folder / "requests.jsonl").write_bytes(text.encode())
    return "--requests", "requests.jsonl"


def test_made_up_prompts_have_their_lengths_and_share_their_prefixes(berth, address):
    lengths = ["--prompt-tokens", 30, "--prefix-tokens", 20, "--prefixes", 3, "--output-tokens", 7]

    outcome = load(berth, address, "--rate", 200, "--duration", 0.3, *lengths)

    sent = prompts(berth)
    assert outcome["sent"] == outcome["answered"] == len(sent) > 30
    assert {len(words) for words in sent} == {30}
    assert len({tuple(words[:20]) for words in sent}) == 3
    assert len({tuple(words[20:]) for words in sent}) == len(sent)
    assert {(body["model"], body["max_tokens"]) for body in bodies(berth)} == {("org/true-name", 7)}
    assert (outcome["prompt_tokens"], outcome["cached_tokens"]) == (10 * len(sent), None)
    assert outcome["tokens_per_second"] == pytest.approx(30 * len(sent) / outcome["seconds"])
    assert 0 < outcome["ttft_ms"]["mean"] <= outcome["latency_ms"]["mean"]
    assert outcome["between_tokens_ms"]["p50"] > 0


def test_a_traces_prompts_are_alike_as_far_as_their_blocks_are(berth, address):
    header = "arrival_s,context_tokens,generated_tokens,blocks\n"
    (berth.folder / "trace.csv").write_text(header + "0,1100,5,0-2\n0.1,1030,6,0-1 7\n0.1,9,7,8\n")

    load(berth, address, "--trace", "trace.csv", "--completions")

    sent = {body["max_tokens"]: body["prompt"].split() for body in bodies(berth)}
    assert {tokens: len(words) for tokens, words in sent.items()} == {5: 1100, 6: 1030, 7: 9}
    assert sent[5][:1024] == sent[6][:1024]
    assert sent[5][1024:1030] != sent[6][1024:]
    assert sent[7] != sent[5][:9]


def test_a_batch_files_requests_are_streamed_in_rotation_with_further_fields(berth, address):
    requests = write_requests(berth, chat("one", seed=1), chat("two", seed=2, stream=False))

    load(berth, address, "--rate", 50, "--duration", 0.3, *requests, "--fields", '{"top_k": 5}')

    sent = bodies(berth)
    seeds = sorted(body["seed"] for body in sent)
    assert seeds == sorted(1 + n % 2 for n in range(len(sent)))
    assert {(body["stream"], body["top_k"]) for body in sent} == {(True, 5)}


@pytest.mark.parametrize(
    ("fields", "counted_as", "failure"),
    [
        ({"act": "no done"}, "answered", ""),
        ({"stream": False}, "answered", ""),
        ({"act": "429"}, "refused", ""),
        ({"act": "503"}, "refused", ""),
        ({"act": "400"}, "failed", "status 400: no"),
        ({"act": "end early"}, "failed", "the stream ended before its answer did"),
        ({"act": "die in mid-stream"}, "failed", ""),
    ],
)
def test_only_a_whole_answer_counts_as_one(berth, address, fields, counted_as, failure):
    options = ["--concurrency", 1, "--duration", 0.05, "--fields", json.dumps(fields)]

    outcome = load(berth, address, *options, status=int(counted_as != "answered"))

    assert outcome[counted_as] == outcome["sent"] > 0
    assert outcome["completion_tokens"] == 256 * outcome["answered"]
    assert failure in outcome["first_failure"]


def test_a_service_gives_its_target_and_its_error_events_are_failures(berth):
    variants = engine(options="--ms 2", replicas=1)
    service = LlmService(berth, llm_file(variants, ttft_ms=60_000, on_time=0.9))
    few = ["--concurrency", "3", "--duration", "0.3", "--prompt-tokens", "20"]

    outcome = service.load(*few)
    late = berth("load", berth.out, *few, "--ttft-ms", "0.01", status=1).stdout
    broken = service.load(*few, "--fields", '{"act": "end early"}')

    assert (outcome["ttft_target_ms"], outcome["on_time_target"]) == (60_000, 0.9)
    assert outcome["on_time"] == 1
    assert 1 <= outcome["most_streams"] <= 3
    assert "between tokens" in late
    assert "0% began within" in late
    assert broken["answered"] == 0
    assert '"error"' in broken["first_failure"]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("--rate 1 --concurrency 2", "give one of"),
        ("--rate 1 --batch 2", "has a language model, so --batch does not apply"),
        ("--rate 1 --prefix-tokens 300", "raise --prompt-tokens"),
        ("--rate 1 --prefixes 2", "needs --prefix-tokens"),
        ("--rate 1 --fields [1]", "must be a JSON object"),
        ("--rate 1 --requests requests.jsonl --output-tokens 2", "is for made-up prompts"),
        ("--rate 1 --requests requests.jsonl", "requests.jsonl:3: "),
    ],
)
def test_a_mistake_is_named_before_anything_is_sent(berth, address, options, complaint):
    write_requests(berth, chat("fine"), "no object")

    assert complaint in berth("load", address, *options.split(), status=2).stderr
    assert not seen(berth)


def test_a_tensor_service_is_refused_a_language_models_options(berth):
    Service(berth, service_file(doubler()))

    complaint = berth("load", berth.out, "--concurrency", "2", status=2).stderr

    assert "has a model of tensors, so --concurrency does not apply" in complaint
