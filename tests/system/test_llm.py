"""The front end for language models, over scripted replicas."""

import json
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest
from engines import CHAT, ENGINE, LlmService, chat, engine, llm_file, seen, serve, start, text_of
from harness import wait_until
from services import service_file, variant


def test_a_request_reaches_its_replica_byte_for_byte_but_for_the_model_and_token(berth):
    berth.env["BERTH_TOKEN"] = "the-clients-own-token"
    service = LlmService(berth, llm_file(engine()))
    status, refusal = service.ask("a")
    assert (status, refusal["error"]["code"]) == (401, "invalid_api_key")
    service.headers["Authorization"] = "Bearer the-clients-own-token"

    rest = r'"seed":123456789012345678901234567890,"x":{"y": [1.10, "\u00e9"]},"prompt":"a b"'
    status, answer = service.send("/v1/completions", f'{{"model":"m",{rest}}}')
    assert (status, answer["choices"][0]["message"]["content"]) == (200, "a b")
    assert service.send("/v1/embeddings", {"input": "c"})[0] == 200
    first = seen(berth)[0]
    assert first["text"] == f'{{"model":"org/true-name",{rest}}}'
    assert "the-clients-own-token" not in first["authorization"]
    assert [model["id"] for model in service.send("/v1/models")[1]["data"]] == ["m", "only"]
    assert service.ask("a", model="org/true-name")[0] == 200

    for route, body, status, words in [
        (CHAT, chat("a", model="gpt-4"), 404, 'there is no model "gpt-4"'),
        (CHAT, '{"model": "m",', 400, "this is not JSON"),
        (CHAT, "[]", 400, "must be a JSON object"),
        (CHAT, chat("a", stream="true"), 400, "true or false"),
        (CHAT, None, 405, "takes POST"),
        ("/v2/health/ready", None, 404, "no such route"),
        (CHAT, chat("a", act="422"), 422, "status 422: no"),
        (CHAT, chat("a", act="500"), 500, "Internal Server Error"),
    ]:
        got, refusal = service.send(route, body)
        assert (got, words in refusal["error"]["message"]) == (status, True), refusal


def test_a_stream_has_its_usage_only_if_asked_and_always_an_end(berth):
    service = LlmService(berth, llm_file(engine()))
    plain = service.stream("a b c")
    assert (text_of(plain), len(plain), plain[-1]) == ("a b c ", 5, "[DONE]")
    counted = service.stream("a b c", stream_options={"include_usage": True})
    assert counted[-2]["usage"]["completion_tokens"] == 3
    assert service.stream("a b c", act="no done") == plain
    for act in ("end early", "abort"):
        cut = service.stream("a b c", act=act)
        assert (text_of(cut), cut[-1]["error"]["code"]) == ("a b c ", "replica_failed")

    with socket.create_connection((service.host, service.port)) as old:
        body = json.dumps(chat("a", stream=True))
        old.sendall(f"POST {CHAT} HTTP/1.0\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
        assert old.makefile("rb").read().endswith(b"}]}\n\ndata: [DONE]\n\n")
    with closing(service.connect()) as kept:
        for stream in (True, False, True):
            kept.request("POST", CHAT, json.dumps(chat("again", stream=stream)))
            assert b"again" in kept.getresponse().read()


@pytest.mark.parametrize("act", ["die", "die after headers", "500", "503", "429"])
def test_a_request_of_which_the_client_has_nothing_goes_elsewhere(berth, act):
    service = LlmService(berth, llm_file(engine(replicas=2)))
    events = service.stream("a b", act=f"{act} once")
    assert (text_of(events), events[-1]) == ("a b ", "[DONE]")
    assert len({entry["pid"] for entry in seen(berth)}) == 2


def test_a_stream_whose_replica_dies_gets_an_error_event_and_no_repeat(berth):
    service = LlmService(berth, llm_file(engine()), slots=1)
    events = service.stream("a b", act="die in mid-stream")
    assert (text_of(events), events[-1]["error"]["type"]) == ("a b ", "server_error")
    assert service.ask("this waits for the next replica")[0] == 200
    assert [entry["prompt"] for entry in seen(berth)].count("a b") == 1
    report = service.stop()
    assert (report["answered"], report["failed"]) == (1, 1)
    assert "failed on a b" in service.output.stderr
    assert not any(b"failed on" in row["log_tail"] for row in berth.table("attempts"))


def test_a_replica_that_fails_everything_is_replaced_and_one_that_fails_some_is_not(berth):
    service = LlmService(berth, llm_file(engine()), slots=1)
    for _ in range(4):
        assert service.ask("a", act="500")[0] == 500
    assert service.ask("b")[0] == 200
    (pid,) = {entry["pid"] for entry in seen(berth)}
    (berth.folder / f"broken-{pid}").touch()
    wait_until(lambda: service.ask("c")[0] == 200)
    assert seen(berth)[-1]["pid"] != pid
    service.stop()
    assert berth.table("attempts")["end_reason"].size == 2


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_leaves_frees_its_replica(berth, stream):
    service = LlmService(berth, llm_file(engine(max_concurrent=1)), slots=1)
    connection = service.open("held", act="hold", stream=stream)
    wait_until(lambda: seen(berth))
    waiting = service.open("never sent")
    wait_until(lambda: service.metric("waiting_requests") == 1)
    waiting.close()
    wait_until(lambda: service.metric("waiting_requests") == 0)
    connection.close()
    wait_until(lambda: seen(berth, "left"))
    assert service.ask("next")[0] == 200
    assert [entry["prompt"] for entry in seen(berth)] == ["held", "next"]
    assert service.stop()["abandoned"] == 2


@pytest.mark.parametrize("how", ["cancel", "signal"])
def test_a_service_that_is_stopped_answers_the_requests_in_hand(berth, how):
    service = LlmService(berth, llm_file(engine()))
    (berth.folder / "paused").touch()
    with ThreadPoolExecutor() as pool:
        stream = pool.submit(service.stream, "after the pause")
        wait_until(lambda: seen(berth))
        if how == "cancel":
            berth.spawn([berth.program, "cancel", berth.out, "--all"])
        else:
            service.process.send_signal(signal.SIGINT)
        wait_until(lambda: service.ask("too late")[0] == 503)
        (berth.folder / "paused").unlink()
        assert stream.result()[-1] == "[DONE]"
    assert "warning" not in berth.finish(service.process).stderr


def test_a_request_that_never_ends_does_not_keep_the_service_past_its_grace(berth):
    service = LlmService(berth, llm_file(engine(grace=1)))
    with closing(service.open("held", act="hold")) as connection:
        wait_until(lambda: seen(berth))
        service.interrupt()
        assert connection.getresponse().status == 503


def test_a_request_that_replicas_always_turn_away_costs_the_others_nothing(berth):
    service = LlmService(berth, llm_file(engine()), slots=1)
    with ExitStack() as stack:

        def hold(count):
            for _ in range(count):
                stack.enter_context(closing(service.open("held", act="hold")))

        hold(1)
        wait_until(lambda: seen(berth))
        assert service.ask("never", act="429")[0] == 429
    wait_until(lambda: seen(berth, "left"))
    for _ in range(40):
        assert service.ask("a")[0] == 200
    with ExitStack() as stack:
        hold(8)
        wait_until(lambda: [entry["prompt"] for entry in seen(berth)].count("held") == 9)


def test_a_client_that_does_not_read_holds_its_replica_back(berth):
    service = LlmService(berth, llm_file(engine()), slots=1)
    response = service.open("a", act="flood", stream=True).getresponse()
    counts = []

    def has_stalled():
        counts.append(len(seen(berth, "flooded")))
        assert counts[-1] < 2000, "100 MB have gone somewhere"
        return len(counts) > 30 and counts[-1] == counts[-30] > 0

    wait_until(has_stalled)
    assert service.ask("others go on")[0] == 200
    assert len(response.read(50_000 * (counts[-1] + 100))) > 50_000 * counts[-1]


def test_overload_gets_a_429_and_a_service_that_is_not_ready_a_503(berth):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (berth.folder / "loading").touch()
    text = llm_file(engine(max_concurrent=1), listen=port, max_wait=0.3)
    service = LlmService.__new__(LlmService)
    service.host, service.port, service.headers = "127.0.0.1", port, {}
    start(berth, text, slots=1)
    wait_until((berth.out / "token").exists)
    assert service.ask("a")[0] == service.send("/v1/models")[0] == service.send("/health")[0] == 503
    (berth.folder / "loading").unlink()
    wait_until(lambda: service.send("/health")[0] == 200)

    with closing(service.open("held", act="hold")):
        wait_until(lambda: seen(berth))
        with closing(service.open("too many")) as connection:
            response = connection.getresponse()
            assert (response.status, response.headers["Retry-After"]) == (429, "1")
            assert json.load(response)["error"]["type"] == "rate_limit_error"


def test_prompts_that_start_alike_meet_on_one_replica(berth):
    service = LlmService(berth, llm_file(engine(replicas=3)), slots=3)
    documents = [f"document {number} " * 2000 for number in range(4)]
    for question in range(6):
        for document in documents:
            assert service.ask(f"{document} {question}", act="cache")[0] == 200
    assert len(seen(berth, "missed")) <= 6, "by turns there would be 12, and the least is 4"


def two_variants(**keys):
    large = engine("large", "--model big", accuracy=0.9, **keys)
    return large + engine("small", "--model little", accuracy=0.8, **keys)


def test_a_variant_that_is_asked_for_by_name_gets_a_replica(berth):
    service = LlmService(berth, llm_file(two_variants(), scale_down_after=2))
    wait_until(lambda: service.metric("replicas", "small") == 0)
    assert service.ask("a")[1]["model"] == "big"
    with closing(service.open("a", model="small")) as connection:
        response = connection.getresponse()
        assert (response.headers["X-Berth-Variant"], json.load(response)["model"]) == (
            "small",
            "little",
        )
    assert service.ask("a")[1]["model"] == "big"
    wait_until(lambda: service.metric("replicas", "small") == 0)


def test_variants_mix_to_spend_less_and_keep_to_the_floor(berth):
    variants = engine("large", "--model big --ms 20", accuracy=0.9, replicas=1, max_concurrent=1)
    variants += engine("small", "--model little", accuracy=0.8, replicas=1)
    service = LlmService(berth, llm_file(variants, accuracy_floor=0.85, rate=0.1))
    models = [service.ask("a")[1]["model"] for _ in range(40)]
    assert 10 <= models.count("little") <= 21
    assert service.stop()["accuracy"] >= 0.847


def test_replicas_follow_the_load(berth):
    text = llm_file(engine(options="--ms 20", max_concurrent=1), scale_down_after=2)
    service = LlmService(berth, text, slots=3)
    assert service.metric("replicas") == 1
    with ThreadPoolExecutor(6) as pool:

        def has_grown():
            list(pool.map(service.stream, ["a b c d e"] * 12))
            return service.metric("replicas") == 3

        wait_until(has_grown)
    wait_until(lambda: service.metric("replicas") == 1)


def test_the_bill_has_tokens_times_and_costs_and_no_text(berth):
    berth.env["FAKE_GPUS"] = "NVIDIA L4,3,24,60,counter;NVIDIA L4,5,24,60,counter;"
    service = LlmService(berth, llm_file(two_variants(replicas=1), ttft_ms=60_000))
    for model, count in (("large", 3), ("small", 2)):
        for _ in range(count):
            service.stream("confidential plans for tomorrow", model=model)
    service.ask("confidential", model="small")
    assert service.metric("prompt_tokens_total") == 60
    assert service.metric("completion_tokens_total", 'variant="small"') == 9
    assert service.metric("time_to_first_token_seconds_count") == 5
    wait_until(lambda: service.metric("energy_joules_total", 'variant="small"') > 0)
    assert service.metric("co2_kilograms_total") > 0

    report = service.stop()
    assert (report["prompt_tokens"], report["completion_tokens"]) == (60, 21)
    assert (report["on_time"], report["answers_with_estimated_tokens"]) == (1, 0)
    assert 0 < report["ttft_ms"]["p50"] <= report["latency_ms"]["p99"]
    jobs = berth.jobs()
    for group, tokens in zip(report["by_variant_and_device"], (42, 39), strict=True):
        joules = jobs[f"serve-{group['variant']}-0"]["device_joules"]
        assert group["per_million_tokens"]["device_joules"] == pytest.approx(1e6 * joules / tokens)
    assert "per million tokens" in berth("report", berth.out).stdout
    for path in berth.out.rglob("*"):
        assert not path.is_file() or b"confidential" not in path.read_bytes(), path


def test_tokens_that_a_replica_does_not_count_are_called_estimates(berth):
    service = LlmService(berth, llm_file(engine()), slots=1)
    service.ask("word " * 400, act="no usage")
    report = service.stop()
    assert report["answers_with_estimated_tokens"] == 1
    assert 400 <= report["prompt_tokens"] <= 600
    assert "estimated for 1 answer" in service.output.stdout


def test_a_replica_may_have_several_ranks_which_meet_on_another_port(berth):
    command = (
        f'echo "$RANK $MASTER_PORT {{port}}" >> ranks; [ $RANK = 0 ] && exec {ENGINE}; sleep 999'
    )
    service = LlmService(berth, llm_file(variant("v", command=command, ranks=2, stop_group=True)))
    assert service.ask("a")[0] == 200
    wait_until(lambda: (berth.folder / "ranks").read_text().count("\n") == 2)
    first, second = sorted(map(str.split, (berth.folder / "ranks").read_text().splitlines()))
    assert first[1:] == second[1:]
    assert first[1] != first[2]
    service.stop()


def test_replicas_may_share_a_slot(berth):
    service = LlmService(berth, llm_file(engine(gpus_per_rank=0.3, replicas=3)), slots=1)
    assert service.metric("replicas") == 3
    assert service.stop()["plans"][-1]["slots"] == 1


def test_a_replica_that_checks_no_token_is_named_and_one_that_refuses_it_fails(berth):
    service = LlmService(berth, llm_file(engine(options="--open")))
    service.stop()
    assert "answers requests that lack its token" in service.output.stderr
    berth.out.rename(berth.folder / "first")
    result = serve(berth, llm_file(engine(options="--key other", retries=0)), status=1)
    assert "it refuses its token" in result.stderr


@pytest.mark.parametrize("command", ["true", "sleep 999", "false"])
@pytest.mark.parametrize("make_file", [llm_file, service_file])
def test_a_service_that_never_started_has_failed_and_so_have_its_replicas(
    berth, command, make_file
):
    serve(berth, make_file(variant("v", command=command, retries=0), start_timeout=0.5), status=1)
    assert [entry["state"] for entry in berth.jobs().values()] == ["failed"]
    status = berth("status", berth.out).stdout
    assert ": failed after" in status
    assert "does not start" in status


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (llm_file(engine(), qos_ms=5), "give ttft_ms"),
        (llm_file(variant("v", onnx="m.onnx")), 'is not for protocol = "openai"'),
        (llm_file(variant("v")), "has no command"),
        (llm_file(engine(ranks=2, gpus_per_rank=0.5)), "several ranks on whole GPUs"),
        (llm_file(engine(), order="gamma-gittins"), "boost"),
        (llm_file(engine(), protocol="grpc"), "openai"),
        (service_file(engine(), ttft_ms=5), 'is for protocol = "openai"'),
    ],
)
def test_a_bad_file_is_refused_with_its_line(berth, text, words):
    message = serve(berth, text, status=2).stderr
    assert "service.toml:" in message
    assert words in message
    assert not berth.out.exists()
