"""Jobs that wait for the service of their file, and call it."""

import json
import signal
import sys

import pytest
from engines import LlmService, engine, llm_file, serve, start
from harness import job, wait_until
from services import doubler, service_file, variant

ASK = """
import json, os, sys, urllib.request
token = os.environ["OPENAI_API_KEY"]
body = json.dumps({"model": "m", "prompt": sys.argv[1]}).encode()
url = os.environ["OPENAI_BASE_URL"] + "/completions"
request = urllib.request.Request(url, body, {"Authorization": "Bearer " + token})
print(json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"])
"""


def asker(berth, name="ask", **keys):
    (berth.folder / "ask.py").write_text(ASK)
    return job(
        name, f"{sys.executable} ask.py {{n}}", uses_service=True, sweep={"n": [1, 2]}, **keys
    )


def states(berth):
    return {name: entry["state"] for name, entry in berth.jobs().items()}


def test_the_jobs_wait_for_the_service_which_ends_with_them_as_a_success(berth):
    berth.env["http_proxy"] = "http://proxy.invalid:1"
    (berth.folder / "loading").touch()
    jobs = asker(berth) + job("sum-up", "true", after="ask")
    process = start(berth, llm_file(engine() + jobs))
    wait_until((berth.out / "run.journal").exists)
    wait_until(lambda: "it uses the service, which is not" in berth("status", berth.out).stdout)
    (berth.folder / "loading").unlink()
    result = berth.finish(process)
    assert set(states(berth).values()) == {"succeeded"}
    assert berth.log("ask/n=2") == "2\n"
    assert "wasted" not in result.stdout
    assert "warning" not in result.stderr

    serve(berth, llm_file(engine() + jobs), "--resume")
    assert len(berth.table("attempts")) == 4


def test_the_service_leaves_them_a_slot_or_says_that_it_cannot(berth):
    text = llm_file(engine(replicas=2) + asker(berth))
    assert "beside a job that uses the service" in serve(berth, text, status=2).stderr
    serve(berth, llm_file(engine() + asker(berth), rate=10_000))


def test_a_job_on_another_node_reaches_the_service(berth):
    nodes = {"localhost": 1, "127.0.0.2": 1}
    text = llm_file(engine() + asker(berth), listen="127.0.0.1")
    refused = serve(berth, text, nodes=nodes, slots=None, status=2)
    assert "jobs on other nodes use the service" in refused.stderr
    serve(berth, llm_file(engine() + asker(berth)), nodes=nodes, slots=None)


def test_a_failed_job_fails_the_run_and_its_token_stays_out_of_the_record(berth):
    leak = job("leak", "echo $OPENAI_API_KEY $BERTH_TOKEN >&2; false", uses_service=True)
    serve(berth, llm_file(engine() + leak), status=1)
    token = (berth.out / "token").read_text().strip()
    assert berth.log("leak", ending="err") == f"{token} {token}\n"
    assert token.encode() not in (berth.out / "run.h5").read_bytes()


def test_jobs_that_never_had_their_service_run_when_it_is_resumed(berth):
    serve(berth, llm_file(variant("only", command="false", retries=0) + asker(berth)), status=1)
    assert states(berth)["ask-n=1"] == "queued"
    serve(berth, llm_file(engine() + asker(berth)), "--resume")
    assert states(berth)["ask-n=1"] == "succeeded"


def test_a_signal_leaves_the_jobs_to_be_resumed_and_a_duration_cancels_them(berth):
    text = llm_file(engine() + job("slow", "echo $$ > pid; exec sleep 999", uses_service=True))
    process = start(berth, text)
    berth.number_in("pid")
    process.send_signal(signal.SIGINT)
    assert "lost" not in berth.finish(process, 75).stderr
    serve(berth, text, "--resume", "--duration", "1s", status=1)
    assert states(berth)["slow"] == "cancelled"


def test_a_service_may_outlive_its_jobs(berth):
    service = LlmService(berth, llm_file(engine() + asker(berth), outlives_jobs=True))

    def counts():
        return json.loads(berth("status", berth.out, "--format", "json").stdout)["counts"]

    wait_until(lambda: counts()["succeeded"] == 2)
    assert service.ask("still there")[0] == 200
    assert service.stop()["answered"] == 3


def test_a_job_may_use_a_service_of_tensors(berth):
    command = f"{berth.program} load $BERTH_SERVICE_URL --rate 20 --duration 0.5s"
    serve(berth, service_file(doubler() + job("load", command, uses_service=True)))
    assert berth.report()["runs"][0]["service"]["answered"] > 0


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        (
            engine(after="b") + job("a", "true", uses_service=True) + job("b", "true", after="a"),
            [],
            "neither could start",
        ),
        (engine() + job("a", "true", uses_service=True), ["--batch", "one.jsonl"], "with --batch"),
    ],
)
def test_a_job_that_could_never_be_served_is_refused(berth, text, options, words):
    (berth.folder / "one.jsonl").write_text('{"custom_id":"a","url":"/v1/embeddings","body":{}}')
    assert words in serve(berth, llm_file(text), *options, status=2).stderr


def test_a_file_without_a_service_cannot_use_one(berth):
    result = berth.run(job("a", "true", uses_service=True), n=None, status=2)
    assert "its file has no [service]" in result.stderr
