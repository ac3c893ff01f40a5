"""The example in examples/llm: OpenAI's own client, through berth, to llama.cpp."""

import json
import shutil

import pytest
from engines import serve, whole_lines
from harness import ROOT
from services import Service

LLAMA = ROOT / "build/llama"


@pytest.fixture
def example(berth):
    """The text of its service file."""
    if not (LLAMA / "smollm2.gguf").exists():
        pytest.skip("llama.cpp and SmolLM2 are not in build/llama")
    (berth.folder / "smollm2.gguf").symlink_to(LLAMA / "smollm2.gguf")
    shutil.copy(ROOT / "examples/llm/requests.jsonl", berth.folder)
    berth.env["PATH"] += f":{LLAMA}/bin"
    return (ROOT / "examples/llm/service.toml").read_text()


@pytest.fixture
def service(berth, example):
    service = Service(berth, example)
    berth.env["OPENAI_BASE_URL"] = f"http://{service.address}/v1"
    berth.env["OPENAI_API_KEY"] = (berth.out / "token").read_text().strip()
    return service


def printed_by(berth, clients, *arguments):
    return berth.finish(berth.spawn([clients / "python3", *arguments])).stdout


EVERY_ROUTE = """
import json
from openai import OpenAI

client = OpenAI(max_retries=0)
short = {"model": "smollm2", "max_tokens": 8, "temperature": 0}
chat = short | {"messages": [{"role": "user", "content": "What is the capital of France?"}]}
plain = short | {"prompt": "One, two, three,"}
counted = {"stream": True, "stream_options": {"include_usage": True}}
answers = {
    "models": client.models.list(),
    "chat": client.chat.completions.create(**chat),
    "stream": list(client.chat.completions.create(**chat, stream=True)),
    "counted stream": list(client.chat.completions.create(**chat, **counted)),
    "completion": client.completions.create(**plain),
    "completion stream": list(client.completions.create(**plain, **counted)),
    "grammar": client.chat.completions.create(**chat, extra_body={"grammar": 'root ::= "Lyon"'}),
    "embeddings": client.embeddings.create(model="smollm2", input=["a cat", "a cat", "taxes"]),
}
print(json.dumps(answers, default=lambda answer: answer.model_dump()))
"""


def test_the_client_uses_every_route_and_the_bill_has_the_engines_counts(berth, clients, service):
    answers = json.loads(printed_by(berth, clients, "-c", EVERY_ROUTE))
    report = service.stop()

    assert answers["models"]["data"][0]["id"] == "smollm2"
    said = answers["chat"]["choices"][0]["message"]["content"]
    assert "Paris" in said
    assert "".join(c["choices"][0]["delta"]["content"] or "" for c in answers["stream"]) == said
    assert not any(chunk["usage"] for chunk in answers["stream"])
    completed = answers["completion"]["choices"][0]["text"]
    assert completed.startswith(" four")
    assert (
        "".join(chunk["choices"][0]["text"] for chunk in answers["completion stream"]) == completed
    )
    assert answers["grammar"]["choices"][0]["message"]["content"] == "Lyon"
    cat, same_cat, taxes = (entry["embedding"] for entry in answers["embeddings"]["data"])
    assert cat == pytest.approx(same_cat, abs=0.01)
    assert cat != pytest.approx(taxes, abs=0.01)

    # The stream that showed no counts is the same request as the one that did.
    counted = [answers[name] for name in ("chat", "completion", "grammar", "embeddings")]
    counted += [answers["completion stream"][-1], *2 * [answers["counted stream"][-1]]]
    assert (report["answered"], report["answers_with_estimated_tokens"]) == (len(counted), 0)
    for tokens in ("prompt_tokens", "completion_tokens"):
        assert report[tokens] == sum(answer["usage"].get(tokens, 0) for answer in counted)


REFUSALS = """
import openai

def refusal(model, prompt, **options):
    try:
        openai.OpenAI(**options).completions.create(model=model, prompt=prompt, stream=True)
    except openai.APIStatusError as error:
        print(type(error).__name__, error.body["message"])

refusal("smollm2", "word " * 2000)
refusal("gpt-4", "Hello")
"""


def test_the_client_raises_its_usual_errors_and_the_example_still_answers(berth, clients, service):
    too_long, no_model = printed_by(berth, clients, "-c", REFUSALS).splitlines()

    assert too_long.startswith("BadRequestError")
    assert "exceeds the available context size" in too_long
    assert no_model.startswith("NotFoundError")
    assert "Paris" in printed_by(berth, clients, ROOT / "examples/llm/ask.py")


def test_berth_load_counts_what_the_service_does(service):
    lengths = ["--prompt-tokens", 48, "--prefix-tokens", 40, "--output-tokens", 4]
    fields = ["--completions", "--fields", '{"ignore_eos": true}']

    outcome = service.load("--concurrency", 2, "--duration", 2, *lengths, *fields)

    report = service.stop()
    assert outcome["answered"] == outcome["sent"] == report["answered"]
    assert outcome["prompt_tokens"] == report["prompt_tokens"] == 48 * outcome["sent"]
    assert outcome["completion_tokens"] == report["completion_tokens"] == 4 * outcome["sent"]
    assert outcome["cached_tokens"] == report["cached_tokens"]


def test_a_batch_is_answered_and_a_line_that_the_engine_rejects_is_an_error_row(berth, example):
    file = berth.folder / "requests.jsonl"
    names = [line["custom_id"] for line in whole_lines(file)]
    body = {"model": "smollm2", "prompt": "word " * 2000}
    too_long = {"custom_id": "long", "method": "POST", "url": "/v1/completions", "body": body}
    file.write_text(json.dumps(too_long) + "\n" + file.read_text())

    serve(berth, example, "--batch", file)

    rows = whole_lines(berth.out / "results.jsonl")
    assert sorted(row["custom_id"] for row in rows) == sorted([*names, "long"])
    responses = {row["custom_id"]: row["response"] for row in rows}
    assert responses.pop("long")["status_code"] == 400
    assert "Paris" in responses["france"]["body"]["choices"][0]["message"]["content"]
    report = berth.report()["runs"][0]["service"]
    for tokens in ("prompt_tokens", "completion_tokens"):
        assert report[tokens] == sum(each["body"]["usage"][tokens] for each in responses.values())
