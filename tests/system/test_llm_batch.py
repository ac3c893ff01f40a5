"""berth serve --batch, over scripted replicas."""

import json
import os
import signal
import stat

import pytest
from engines import CHAT, chat, engine, llm_file, seen, serve, start, whole_lines
from harness import is_running, wait_until
from services import doubler, service_file, variant

BATCH = ("--batch", "requests.jsonl")


def line(name, prompt=None, **fields):
    body = chat(prompt or f"say {name}", **fields)
    return json.dumps({"custom_id": str(name), "method": "POST", "url": CHAT, "body": body})


def write(berth, lines):
    (berth.folder / "requests.jsonl").write_text("".join(each + "\n" for each in lines))


def results(berth):
    rows = whole_lines(berth.out / "results.jsonl")
    by_name = {row["custom_id"]: row for row in rows}
    assert len(by_name) == len(rows), "a request was answered twice"
    return by_name


def content(row):
    return row["response"]["body"]["choices"][0]["message"]["content"]


def half_paused(berth, count=200):
    (berth.folder / "paused").touch()
    prompts = {
        str(n): f"{n} after the pause" if n >= count - 3 else f"{n} now" for n in range(count)
    }
    write(berth, [line(*each) for each in prompts.items()])
    return prompts


def test_every_line_is_answered_by_all_replicas_and_rejections_are_rows(berth):
    lines = [line(n) for n in range(300)]
    lines += [line('é "\n', stream=True), line("bad", act="400"), line("lost", model="gpt-4")]
    lines += [line("flaky", act="500 once"), line("cut", act="abort once")]
    text = "\ufeff" + "\r\n\r\n".join(lines)
    (berth.folder / "requests.jsonl").write_bytes(text.encode())
    (berth.folder / "requests.jsonl").chmod(0o600)
    result = serve(berth, llm_file(engine(options="--ms 20", max_concurrent=4)), *BATCH)

    rows = results(berth)
    assert len(rows) == 305
    assert all(content(rows[str(n)]) == f"say {n}" for n in range(300))
    assert content(rows['é "\n']) == 'say é "'
    assert rows["cut"]["response"]["body"]["choices"][0]["finish_reason"] == "stop"
    errors = {name: row["response"]["status_code"] for name, row in rows.items() if row["error"]}
    assert errors == {"bad": 400, "lost": 404}
    assert len({entry["pid"] for entry in seen(berth)}) == 2
    assert "305 of 305 results, 2 of them errors" in result.stderr
    assert "lost" not in result.stderr
    assert stat.S_IMODE((berth.out / "results.jsonl").stat().st_mode) == 0o600
    report = berth.report()["runs"][0]["service"]
    assert report["batch"] == {"requests": 305, "done": 305, "errors": 2}
    assert report["prompt_tokens"] == 3030
    assert {entry["state"] for entry in berth.jobs().values()} == {"succeeded"}


@pytest.mark.parametrize("how", ["kill", "interrupt", "time limit"])
def test_a_batch_that_is_cut_short_goes_on_where_it_was(berth, how):
    prompts = half_paused(berth)
    text = llm_file(engine(grace=0.2))
    process = start(berth, text, *BATCH, *(["--time-limit", "15s"] if how == "time limit" else []))
    wait_until(lambda: len(results(berth)) == 197)
    if how != "time limit":
        wait_until(lambda: "197 of 200 results (98.5%); about" in berth("status", berth.out).stdout)
        process.send_signal(signal.SIGKILL if how == "kill" else signal.SIGINT)
    berth.finish(process, -signal.SIGKILL if how == "kill" else 75)
    wait_until(lambda: not any(is_running(pid) for pid in {e["pid"] for e in seen(berth)}))
    with (berth.out / "results.jsonl").open("a") as torn:
        torn.write('{"id":"batch_req_0123')

    (berth.folder / "paused").unlink()
    (berth.folder / "seen").unlink()
    serve(berth, text, *BATCH, "--resume")
    assert {name: content(row) for name, row in results(berth).items()} == prompts
    assert {entry["prompt"][:3] for entry in seen(berth)} == {"197", "198", "199"}

    (berth.folder / "seen").unlink()
    before = (berth.out / "results.jsonl").read_bytes()
    serve(berth, text, *BATCH, "--resume")
    assert ((berth.out / "results.jsonl").read_bytes(), seen(berth)) == (before, [])


def test_the_requests_of_lost_replicas_go_to_their_successors(berth):
    prompts = half_paused(berth)
    process = start(berth, llm_file(engine()), *BATCH)
    wait_until(lambda: len(results(berth)) == 197)
    for pid in {entry["pid"] for entry in seen(berth)}:
        os.kill(pid, signal.SIGKILL)
    (berth.folder / "paused").unlink()
    berth.finish(process)
    assert {name: content(row) for name, row in results(berth).items()} == prompts


def test_a_line_that_kills_its_replicas_is_the_only_one_to_fail(berth):
    write(berth, [line("killer", act="die"), *map(line, range(40))])
    serve(berth, llm_file(engine(options="--ms 100")), *BATCH, slots=1)
    rows = results(berth)
    assert (len(rows), [name for name, row in rows.items() if row["error"]]) == (41, ["killer"])


def test_an_engine_that_turns_away_what_it_has_no_room_for_answers_every_line(berth):
    write(berth, map(line, range(200)))
    serve(berth, llm_file(engine(options="--ms 10 --room 3")), *BATCH)
    assert [row["error"] for row in results(berth).values()] == [None] * 200


def test_a_replica_that_hangs_is_replaced(berth):
    prompts = half_paused(berth)
    process = start(berth, llm_file(engine(grace=0.2)), *BATCH, slots=1)
    wait_until(lambda: len(results(berth)) == 197)
    os.kill(seen(berth)[0]["pid"], signal.SIGSTOP)
    (berth.folder / "paused").unlink()
    assert "fallen silent" in berth.finish(process).stderr
    assert {name: content(row) for name, row in results(berth).items()} == prompts


def test_a_resume_takes_new_lines_and_refuses_changed_ones(berth):
    write(berth, [line("a"), line("b")])
    serve(berth, llm_file(engine()), *BATCH)
    write(berth, [line("c"), line("b"), line("a")])
    assert "warning" not in serve(berth, llm_file(engine()), *BATCH, "--resume").stderr
    assert sorted(results(berth)) == ["a", "b", "c"]
    other = llm_file(engine(options="--model other"))
    assert "came from another command" in serve(berth, other, *BATCH, "--resume").stderr
    write(berth, [line("c"), line("b", "something else")])
    message = serve(berth, llm_file(engine()), *BATCH, "--resume", status=2).stderr
    assert 'requests.jsonl:2: the request "b" has changed' in message

    write(berth, [line("a")])
    path = berth.out / "results.jsonl"
    path.write_text("my notes\n" + path.read_text())
    message = serve(berth, llm_file(engine()), *BATCH, "--resume", status=2).stderr
    assert "results.jsonl:1: this is no result" in message
    assert path.read_text().startswith("my notes\n")


def test_a_file_that_changes_under_the_batch_stops_it(berth):
    (berth.folder / "loading").touch()
    write(berth, [line("a")])
    process = start(berth, llm_file(engine()), *BATCH)
    wait_until((berth.out / "token").exists)
    write(berth, [line("b")])
    (berth.folder / "loading").unlink()
    assert "requests.jsonl:1: the file has changed" in berth.finish(process, 1).stderr
    assert results(berth) == {}


def test_lines_go_to_the_variants_that_they_name_even_on_one_slot(berth):
    variants = engine("large", "--model big", accuracy=0.9)
    variants += engine("small", "--model little", accuracy=0.8)
    write(berth, [line(n, model=("m", "small", "large")[n % 3]) for n in range(30)])
    serve(berth, llm_file(variants), *BATCH, slots=1)
    models = [results(berth)[str(n)]["response"]["body"]["model"] for n in range(30)]
    assert models == ["big", "little", "big"] * 10


def test_a_batch_whose_variant_does_not_start_or_that_has_only_errors_fails(berth):
    write(berth, [line("a", act="400")])
    broken = llm_file(variant("only", command="echo no weights >&2; false", retries=0))
    assert "no weights" in serve(berth, broken, *BATCH, status=1).stderr
    assert results(berth) == {}
    serve(berth, llm_file(engine()), *BATCH, "--resume", status=1)
    assert results(berth)["a"]["error"]["message"] == "status 400: no"


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (f"{line(1)}\n\n{line(2)[:-5]}\n", ":3: this is not JSON"),
        (f"{line(1)}\n{line(2)}\n{line(2)}\n{line(1)}", ':3: the custom_id "2" is also on line 2'),
        (line(1).replace('"1"', "1"), ':1: "custom_id" must be a string'),
        (line(1).replace("custom_id", "id"), ':1: there is no "custom_id"'),
        (line(1).replace("chat/completions", "images"), ':1: "url" is "/v1/images"'),
        (line(1).replace("POST", "GET"), ':1: "method" must be "POST"'),
        (f"[{line(1)}]", ":1: this is not a JSON object; write one request on each line"),
        (line(1, model="gpt-4"), ':1: asks for the model "gpt-4"'),
        (line(1).encode("utf-16"), ":1: this is not UTF-8"),
        (line(1, "caf#").encode().replace(b"#", b"\xe9"), ":1: this is not UTF-8"),
        (line(1, "x" * 5000), ":1: the line has over 4096 bytes"),
        ("\n \n", ":1: has no requests"),
    ],
    ids=range(12),
)
def test_a_bad_line_is_named_before_any_replica_starts(berth, data, words):
    (berth.folder / "requests.jsonl").write_bytes(data.encode() if isinstance(data, str) else data)
    text = llm_file(variant("v", command="touch started"), max_body="4KiB")
    assert f"requests.jsonl{words}" in serve(berth, text, *BATCH, status=2).stderr
    assert not berth.out.exists()
    assert not (berth.folder / "started").exists()


def test_a_batch_needs_a_plain_file_and_a_language_model(berth):
    assert "cannot be read" in serve(berth, llm_file(engine()), *BATCH, status=2).stderr
    os.mkfifo(berth.folder / "requests.jsonl")
    assert "not a plain file" in serve(berth, llm_file(engine()), *BATCH, status=2).stderr
    assert "--batch is for a" in serve(berth, service_file(doubler()), *BATCH, status=2).stderr
