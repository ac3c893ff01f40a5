"""berth run --keep-open, submit -- COMMAND, wait and retry."""

import json
import shutil
import signal

import pytest
from harness import job, wait_until

GATE = "until [ -e open ]; do sleep 0.02; done"
TWO_GPUS = "A,1,16,100,counter;A,2,16,100,counter"


def start_open(berth, *options, n=None):
    run = [berth.program, "run", "--keep-open", "--out", "out", "--profile", "none", *options]
    # An earlier leg leaves the folder if its last answer had yet to be fetched.
    shutil.rmtree(berth.out / "requests", ignore_errors=True)
    process = berth.launch([*run, *(() if n else ("--slots-per-node", "2"))], n)
    wait_until(lambda: (berth.out / "requests").exists())
    return process


def submit(berth, *arguments):
    return berth("submit", "out", *arguments).stdout.strip()


def states(berth):
    found = json.loads(berth("status", "out", "--format", "json").stdout)
    return {entry["name"]: entry["state"] for entry in found["jobs"]}


def test_an_open_run_takes_commands_as_they_are_under_names_of_their_own(berth):
    run = start_open(berth, n=2)
    words = ["{lr}", "{{x}}", "$HOME", "a 'b' \"c\"\n", "é", "", "--name"]
    berth("wait", "out")

    names = [submit(berth, "--", "printf", "%s|", *words) for _ in range(2)]
    berth("wait", "out", *names)
    gang = submit(berth, "--name", "gang", "--ranks", "2", "--after", "printf", "--", "pwd")
    berth("wait", "out")
    assert "duplicate" in berth("submit", "out", "--name", "gang", "--", "true", status=2).stderr
    assert "3 slots" in berth("submit", "out", "--ranks", "3", "--", "true", status=2).stderr
    assert "UTF-8" in berth("submit", "out", "--", "echo", b"\xff", status=2).stderr
    assert run.poll() is None
    berth("cancel", "out", "--close")

    berth.finish(run)
    assert [*names, gang] == ["printf", "printf-2", "gang"]
    assert berth.log("printf-2") == "|".join(words) + "|"
    assert berth.log("gang", rank=1) == f"{berth.folder}\n"
    assert (berth.out / "run.h5").stat().st_mode & 0o004


def test_commands_that_are_submitted_at_once_get_different_names(berth):
    start_open(berth)

    senders = [berth.spawn([berth.program, "submit", "out", "--", "true"]) for _ in range(6)]

    assert len({berth.finish(sender).stdout for sender in senders}) == 6


@pytest.mark.parametrize("how", ["--all", "--drain", "--close", "limit", "signal"])
def test_an_open_run_with_no_job_ends_well(berth, how):
    run = start_open(berth, *(["--time-limit", "1s"] if how == "limit" else []))
    if how == "signal":
        run.send_signal(signal.SIGTERM)
    elif how != "limit":
        berth("cancel", "out", how)

    berth.finish(run)
    assert berth.report()["jobs"] == []
    assert "--keep-open" in berth("submit", "out", "--", "true", status=2).stderr


def test_a_resumed_run_has_its_commands_and_an_appended_leg_leaves_them(berth):
    run = start_open(berth)
    submit(berth, "--", "sh", "-c", f"echo 1 > started; {GATE}; echo {{x}}")
    berth.number_in("started")
    waiting = berth.spawn([berth.program, "wait", "out", "sh"])
    berth("cancel", "out", "--drain")
    berth.finish(run, 75)
    assert "sh: interrupted" in berth.finish(waiting, 1).stdout

    run = start_open(berth, "--append")
    assert submit(berth, "--", "sh", "-c", "true") == "sh-2"
    assert "earlier job" in berth("submit", "out", "--name", "sh", "--", "true", status=2).stderr
    berth("wait", "out")
    berth("cancel", "out", "--close")
    berth.finish(run)

    (berth.folder / "open").touch()
    start_open(berth, "--resume")
    berth("wait", "out", "sh")
    assert berth.log("sh", attempt=1) == "{x}\n"


def test_wait_fails_at_the_first_failure_and_when_the_run_is_killed(berth):
    jobs = job("gate", f"echo 1 > started; {GATE}") + job("t", "exit {i}", sweep={"i": [0, 3]})
    run = berth.start(jobs, "--slots-per-node", "2", n=None)
    berth.number_in("started")

    assert "t-i=3: failed: rank 0" in berth("wait", "out", status=1).stdout
    berth("wait", "out", "t-i=0")
    berth("wait", "out", "gate", "t", status=1)
    assert '"gate"' in berth("wait", "out", "gat", status=2).stderr
    waiting = berth.spawn([berth.program, "wait", "out", "gate", "--format", "json"])
    run.kill()

    (gate,) = json.loads(berth.finish(waiting, 1).stdout)["jobs"]
    assert (gate["state"], gate["ended"]) == ("interrupted", True)
    berth("wait", "out", "t-i=0")
    berth("wait", "nowhere", status=2)


def test_wait_does_not_outstay_a_job_that_is_left_for_the_next_leg(berth):
    jobs = job("long", "true", estimate="2h") + job("then", "true", after="long")
    run = berth.start(jobs, "--keep-open", "--time-limit", "1h", n=None)
    wait_until(lambda: (berth.out / "requests").exists())

    berth("wait", "out", "then", status=1)

    assert run.poll() is None


def test_retry_brings_back_what_was_skipped_only_for_those_jobs(berth):
    jobs = (
        job("last", "test -e next", after="next")
        + job("next", "touch next", after="t-i=1")
        + job("t", "test -e mended", sweep={"i": [1, 2]})
        + job("both", "true", after="t")
    )
    berth.run(jobs, status=1, n=None)
    run = berth.start(jobs, "--resume", "--keep-open", n=None)
    wait_until(lambda: (berth.out / "requests").exists())
    assert "retry that one" in berth("retry", "out", "next", status=2).stderr

    berth("retry", "out", "t-i=1")
    berth("wait", "out", "last", status=1)
    (berth.folder / "mended").touch()
    reply = json.loads(berth("retry", "out", "t-i=1", "--format", "json").stdout)
    berth("wait", "out", "last")

    assert reply["jobs"] == ["t-i=1", "next", "last"]
    assert [states(berth)[name] for name in ("t-i=2", "both")] == ["failed", "skipped"]
    assert "has succeeded" in berth("retry", "out", "last", status=2).stderr
    berth("retry", "out", "--all")
    berth("wait", "out")
    berth("cancel", "out", "--close")
    berth.finish(run)
    assert "--retry-failed" in berth("retry", "out", "t", status=2).stderr


def test_a_submitted_sweep_extends_one_of_the_run(berth):
    start_open(berth)

    def submit_sweep(status=0, **keys):
        (berth.folder / "more.toml").write_text(job("t", "true", **keys))
        return berth("submit", "out", "more.toml", status=status).stderr

    submit_sweep(sweep={"i": [1]})
    submit_sweep(sweep={"i": [2]}, extends=True)

    assert "duplicate" in submit_sweep(2, sweep={"i": [3]})
    assert "duplicate" in submit_sweep(2, sweep={"i": [2]}, extends=True)
    assert "same parameters" in submit_sweep(2, sweep={"j": [3]}, extends=True)
    assert berth("wait", "out", "t").stdout == "2 jobs succeeded\n"


@pytest.mark.parametrize("is_open", [False, True])
def test_a_cpu_job_can_be_submitted_to_a_run_of_gpu_jobs(berth, is_open):
    berth.env["FAKE_GPUS"] = TWO_GPUS
    holder = job("gate", f"echo 1 > started; {GATE}", ranks=2 if is_open else 1)
    run = berth.start(holder, *(["--keep-open"] if is_open else []), n=None)
    berth.number_in("started")

    submit(berth, "--name", "cpu", "--device", "cpu", "--", "printenv", "CUDA_VISIBLE_DEVICES")
    berth("wait", "out", "cpu")
    berth("cancel", "out", "--close")
    (berth.folder / "open").touch()

    assert ("keep those GPUs idle" in berth.finish(run).stderr) != is_open
    assert berth.log("cpu") == "-1\n"
