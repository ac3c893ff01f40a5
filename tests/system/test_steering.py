"""berth status, logs, submit and cancel, and the live view."""

import json
import os
import re
import resource
import shutil
import signal
import struct
from pathlib import Path

import pytest
from harness import PATIENCE, job, wait_until
from terminal import Terminal

GATE = "until [ -e open ]; do sleep 0.05; done"
ERASE = "\033[J"


def gate(name="gate", first="true", **keys):
    return job(name, f"{first}; echo 1 > {name}.started; {GATE}", **keys)


def start(berth, jobs, *options):
    run = berth.start(jobs, "--slots-per-node", "2", *options, n=None)
    berth.number_in("gate.started")
    return run


def open_gate(berth):
    (berth.folder / "open").touch()


def status(berth):
    found = json.loads(berth("status", "out", "--format", "json").stdout)
    return found | {"jobs": {entry["name"]: entry for entry in found["jobs"]}}


def states(berth):
    return {name: entry["state"] for name, entry in status(berth)["jobs"].items()}


def test_status_tells_what_runs_and_why_the_rest_waits(berth):
    jobs = (
        gate(first="echo step=7 loss=0.25 >> $BERTH_REPORT", estimate="10m", priority=1)
        + job("wide", "true", ranks=2, estimate="5m")
        + job("next", "true", after=["gate"], estimate="1m", sweep={"i": [1, 2, 3]})
        + job("endless", "true", estimate="9h", priority=-1, ranks=2)
    )
    start(berth, jobs, "--time-limit", "1h")
    wait_until(lambda: status(berth)["watts"] is not None and status(berth)["jobs"]["gate"]["step"])

    now, text = status(berth), berth("status", "out").stdout

    assert now["state"] == "running"
    assert {slot["job"] for slot in now["slots"]} == {"gate", None}
    assert now["jobs"]["gate"]["metrics"] == {"loss": 0.25}
    assert now["jobs"]["wide"]["reason"] == "it needs 2 slots, and 1 is free"
    assert "time limit" in now["jobs"]["endless"]["reason"]
    assert 3400 < now["seconds_to_limit"] < 3600
    # The gate, the two wide jobs, and two waves of the sweep.
    elapsed = now["time"] - now["jobs"]["gate"]["start"]
    assert now["estimated_seconds_left"] == pytest.approx(600 - elapsed + 300 + 9 * 3600 + 120)
    assert re.search(r'next \(3 jobs\) +it comes after "gate"', text)
    assert re.search(r"gate .* step=7 loss=0.25", text)
    assert re.search(r"Power .* W \(estimated\)\nWork .*\(estimated\)\nLimit .*too little", text)


def test_the_time_left_is_learnt_from_a_sweeps_finished_members(berth):
    command = f"[ {{i}} = 0 ] && exit; echo 1 > gate.started; {GATE}"
    start(berth, job("gate", command, ranks=2, sweep={"i": [0, 1, 2, 3]}), "--order", "fifo")
    now = status(berth)
    done = next(entry for entry in now["jobs"].values() if entry["state"] == "succeeded")
    assert 1.99 < now["estimated_seconds_left"] / (done["end"] - done["start"]) < 3.01


def test_status_follows_a_run_that_is_killed_resumed_and_finished(berth):
    jobs = gate(after=["fine"]) + job("fine", "true") + job("bad", "exit 3", after=["gate"])
    run = start(berth, jobs)
    run.kill()
    wait_until(lambda: status(berth)["state"] == "killed")
    assert states(berth) == {"gate": "interrupted", "fine": "succeeded", "bad": "queued"}
    assert "the run is not live" in berth("cancel", "out", "gate", status=2).stderr

    (berth.folder / "gate.started").unlink()
    run = start(berth, jobs, "--resume")
    now = status(berth)
    assert (now["state"], now["legs"], len(now["slots"])) == ("running", 2, 2)

    watch = berth.spawn([berth.program, "status", "out", "--watch"])
    assert watch.stdout.readline().startswith("running: 1 of 3 ended")
    open_gate(berth)
    berth.finish(run, 1)
    assert re.search(r"out: finished(.|\n)*bad .*exited with code 3", berth.finish(watch).stdout)

    with_journal = status(berth)
    (berth.out / "run.journal").unlink()
    assert status(berth) == with_journal


def test_a_draining_run_says_so_and_takes_no_more_jobs(berth):
    run = start(berth, gate(first="trap '' TERM"))
    run.send_signal(signal.SIGUSR1)
    wait_until(lambda: status(berth)["state"] == "stopping")
    (berth.folder / "more.toml").write_text(job("more", "true"))
    assert "--resume" in berth("submit", "out", "more.toml", status=2).stderr
    open_gate(berth)


def test_a_huge_queue_takes_a_few_lines_and_can_be_cancelled(berth):
    sweep = {"i": list(range(400)), "j": list(range(250))}
    run = start(berth, gate() + job("many", "true", sweep=sweep, after=["gate"]))
    text = berth("status", "out").stdout
    assert "many (100000 jobs)" in text
    assert len(text.splitlines()) < 15
    assert berth("cancel", "out", "many").stdout == "cancelled 100000 jobs\n"
    run.kill()


def test_submitted_jobs_run_in_their_own_folder_and_outlive_a_resume(berth):
    run = berth.start(gate())
    berth.number_in("gate.started")
    (berth.folder / "sub").mkdir()
    more = job("now", "touch here") + job("later", "true", after=["gate"])
    (berth.folder / "sub" / "more.toml").write_text(more)

    answer = berth("submit", "out", "sub/more.toml", "--format", "json")

    assert json.loads(answer.stdout)["jobs"] == ["now", "later"]
    wait_until(lambda: states(berth)["now"] == "succeeded")
    assert (berth.folder / "sub" / "here").exists()
    run.send_signal(signal.SIGUSR1)
    berth.finish(run, 75)
    open_gate(berth)
    berth.run(gate(), "--resume", n=None)
    assert set(states(berth).values()) == {"succeeded"}


def test_a_bad_request_is_refused_whole_and_the_run_goes_on(berth):
    run = start(berth, gate())
    for bad in (job("gate", "true"), job("big", "true", ranks=9), job("x", "true", after=["no"])):
        (berth.folder / "more.toml").write_text(job("good", "true") + bad)
        assert re.search(r"more.toml:\d+: ", berth("submit", "out", "more.toml", status=2).stderr)
    assert 'did you mean "gate"' in berth("cancel", "out", "gate", "gaet", status=2).stderr
    assert "--all" in berth("cancel", "out", status=2).stderr
    (berth.out / "requests" / "0.request").write_text("nonsense")
    wait_until(lambda: not (berth.out / "requests" / "0.request").exists())

    assert states(berth) == {"gate": "running"}
    assert (berth.out / "requests").stat().st_mode & 0o077 == 0
    open_gate(berth)
    berth.finish(run)


def test_a_bad_file_is_refused_without_the_runs_help_and_a_good_one_is_not(berth):
    run = start(berth, '[site]\ntime_zone = "UTC"\n' + gate(sweep={"i": [1]}))
    os.mkfifo(berth.folder / "pipe.csv")
    run.send_signal(signal.SIGSTOP)
    for bad, message in [
        ("[[job]\n", "not valid TOML"),
        (job("a", "true", after=["gate", "b"]) + job("b", "true", after=["a"]), "cycle"),
        (job("a", "true {x}", sweep="pipe.csv"), "is a pipe"),
    ]:
        (berth.folder / "more.toml").write_text(bad)
        assert message in berth("submit", "out", "more.toml", status=2).stderr
    run.send_signal(signal.SIGCONT)

    good = job("a", "ls {dir:gate}", after=["gate-i=1"], deadline="2099-01-01T00:00:00")
    (berth.folder / "more.toml").write_text(good)
    assert berth("submit", "out", "more.toml").stdout == "queued 1 job\n"


def test_the_run_survives_whatever_is_left_as_a_request(berth):
    run = start(berth, gate())
    pages = int(Path(f"/proc/{run.pid}/statm").read_text().split()[0])
    resource.prlimit(run.pid, resource.RLIMIT_AS, [pages * resource.getpagesize() + 2**26] * 2)
    drafts, requests = berth.folder / "drafts", berth.out / "requests"
    drafts.mkdir()

    def submission(text):
        fields = [field.encode() for field in ("more.toml", str(berth.folder), text)]
        return b"\0" + b"".join(struct.pack("<I", len(field)) + field for field in fields)

    os.mkfifo(berth.folder / "pipe.csv")
    os.mkfifo(drafts / "pipe")
    (drafts / "folder").mkdir()
    (drafts / "link").symlink_to("/dev/zero")
    (drafts / "huge").touch()
    os.truncate(drafts / "huge", 2**33)
    (drafts / "count").write_bytes(b"\1\xff\xff\xff\xff")
    (drafts / "table").write_bytes(submission(job("a", "true {x}", sweep="pipe.csv")))
    many = job("a", "true", sweep={"i": {"from": 1, "to": 50_000}})
    (drafts / "many").write_bytes(submission(many))
    for draft in list(drafts.iterdir()):
        draft.rename(requests / f"{draft.name}.request")
    wait_until(lambda: len(list(requests.glob("*.answer"))) == 7)

    assert b"no memory" in (requests / "many.answer").read_bytes()
    assert b"is a pipe" in (requests / "table.answer").read_bytes()
    open_gate(berth)
    berth.finish(run)
    assert states(berth) == {"gate": "succeeded"}


def test_a_run_whose_folder_was_replaced_leaves_the_new_ones_requests_alone(berth):
    old = start(berth, gate())
    old.send_signal(signal.SIGSTOP)
    shutil.rmtree(berth.out)
    (berth.out / "requests").mkdir(parents=True)
    old.send_signal(signal.SIGCONT)

    open_gate(berth)
    old.communicate(timeout=PATIENCE)

    assert (berth.out / "requests").exists()


def test_cancel_stops_a_job_and_skips_what_waits_for_it(berth):
    jobs = gate() + job("b", "true", after=["gate"]) + job("c", "true", after=["b"])
    run = start(berth, jobs)
    assert berth("cancel", "out", "b").stdout == "cancelled 1 job\n"
    assert states(berth) == {"gate": "running", "b": "cancelled", "c": "skipped"}
    assert berth("cancel", "out", "--all").stdout == "cancelled 1 job; 2 had ended already\n"
    berth.finish(run, 1)
    assert states(berth)["gate"] == "cancelled"


def test_a_run_is_steered_from_another_host(berth, testbed):
    run = testbed.start(berth, gate(), hosts={"node1": 1, "node2": 1})
    berth.number_in("gate.started")
    assert re.search(
        r"Node.*\nnode1.*\nnode2", testbed.on("node3", berth.program, "status", berth.out)
    )
    testbed.on("node3", berth.program, "cancel", berth.out, "gate")
    berth.finish(run, 1)


def test_logs_are_chosen_by_job_rank_attempt_stream_and_tail(berth):
    command = "seq 3; echo $BERTH_ATTEMPT.$RANK >&2; [ $BERTH_ATTEMPT$RANK != 00 ]"
    jobs = job("a", command, ranks=2, retries=1) + job("s", "printf {x}", sweep={"x": ["p", "q"]})
    berth.run(jobs, "--slots-per-node", "2", n=None)

    def logs(*options, status=0):
        done = berth("logs", "out", *options, status=status)
        return done.stderr if status else done.stdout

    assert logs("a", "--rank", "1", "--stream", "err") == "1.1\n"
    assert logs("a", "--rank", "0", "--stream", "err", "--attempt", "0") == "0.0\n"
    assert logs("a", "--rank", "0", "--stream", "out", "--tail", "2") == "2\n3\n"
    assert logs("a", "--rank", "0", "--stream", "out", "--tail", "9") == "1\n2\n3\n"
    assert re.fullmatch(r"==> s.*p.*, out <==\np\n==> s.*q.*, out <==\nq", logs("s"))
    pieces = json.loads(logs("--format", "json"))
    assert [piece["text"] for piece in pieces[1:4:2] + pieces[4:]] == ["1.0\n", "1.1\n", "p", "q"]
    assert "no rank 2" in logs("a", "--rank", "2", status=2)
    assert "no attempt 2" in logs("a", "--attempt", "2", status=2)
    assert "no job is named" in logs("nobody", status=2)


def test_follow_goes_through_a_retry_and_ends_with_the_job(berth):
    command = f"echo try $BERTH_ATTEMPT; {GATE}; [ $BERTH_ATTEMPT = 1 ] && printf end"
    jobs = job("a", command, retries=1) + job("gate", "echo 1 > gate.started; sleep 99")
    run = berth.start(jobs, "--slots-per-node", "3", n=None)
    berth.number_in("gate.started")
    follow = berth.spawn([berth.program, "logs", "out", "a", "--stream", "out", "--follow"])
    assert follow.stdout.readline() == "try 0\n"
    open_gate(berth)
    assert berth.finish(follow).stdout == "try 1\nend"
    assert run.poll() is None


@pytest.mark.parametrize("command", [["status"], ["logs"], ["cancel", "--all"]])
def test_a_folder_with_no_run_is_named(berth, command):
    assert "nowhere: holds no run" in berth(*command, "nowhere", status=2).stderr


def pictures(terminal):
    return re.findall(r"\033\[\?7l(.*?)\033\[\?7h", terminal.text, re.DOTALL)


MPIRUN = ["mpirun", "--oversubscribe", "-n", "2"]


@pytest.mark.parametrize("launcher", [[], MPIRUN], ids=["alone", "mpirun"])
def test_a_terminal_gets_a_live_view_that_fits_and_is_taken_away(berth, launcher):
    jobs = gate() + "".join(job(f"j{i}" + "x" * 70, "true", after=["gate"]) for i in range(30))
    terminal = Terminal(berth, [*launcher, *berth.command_to_run(jobs)])
    wait_until(lambda: any("1 busy" in picture for picture in pictures(terminal)))
    open_gate(berth)
    text = terminal.finish()

    for picture in pictures(terminal):
        assert picture.count("\n") < 24
        assert max(map(len, picture.splitlines())) <= 60
    assert "Record (HDF5)" in text
    assert text.rindex(ERASE) > text.rindex("\033[?7h")
    assert len(re.findall(r"\] succeeded ", text)) == 31


@pytest.mark.parametrize(
    "launcher",
    [
        ["sh", "-c", '"$@" 2>&1 | cat', "sh", *MPIRUN],
        ["env", "BERTH_PROGRESS=plain", *MPIRUN],
        [*MPIRUN, "--tag-output"],
    ],
    ids=["piped", "forced", "tagged"],
)
def test_plain_lines_are_kept_where_a_drawing_would_be_wrong(berth, launcher):
    text = Terminal(berth, [*launcher, *berth.command_to_run(job("a", "sleep 0.3"))]).finish()
    assert "started" in text
    assert "\033" not in text


def test_watch_draws_until_ctrl_c_and_a_jobs_text_cannot_work_the_terminal(berth):
    run = start(berth, gate(first=r"printf '\033[31mred\033]0;title\007\n'"))
    watch = Terminal(berth, [berth.program, "status", "out", "--watch"])
    wait_until(lambda: pictures(watch))
    watch.type("\x03")
    assert "out: running" in watch.finish().rpartition(ERASE)[2]
    assert run.poll() is None

    shown = Terminal(berth, [berth.program, "logs", "out", "gate", "--stream", "out"]).finish()
    assert shown == "red]0;title?\n"
    assert "\033[31m" in berth("logs", "out", "gate").stdout


def submit_a_sweep_and_stop(berth):
    run = berth.start(gate())
    berth.number_in("gate.started")
    (berth.folder / "points.csv").write_text("x\n1\n2\n")
    more = job("more", "touch ran-{x}", sweep="points.csv", after=["gate"])
    (berth.folder / "more.toml").write_text(more)
    berth("submit", "out", "more.toml")
    run.send_signal(signal.SIGUSR1)
    berth.finish(run, 75)
    open_gate(berth)


@pytest.mark.parametrize("table", [None, "x\n3\n"])
def test_submitted_jobs_run_as_they_were_expanded_whatever_became_of_their_table(berth, table):
    submit_a_sweep_and_stop(berth)
    (berth.folder / "points.csv").unlink()
    if table:
        (berth.folder / "points.csv").write_text(table)

    berth.run(gate(), "--resume", n=None)

    assert sorted(path.name for path in berth.folder.glob("ran-*")) == ["ran-1", "ran-2"]
    assert list(states(berth).values()) == ["succeeded"] * 3


def test_submitted_jobs_that_have_yet_to_run_are_left_out_only_when_asked(berth):
    submit_a_sweep_and_stop(berth)
    (kept,) = (berth.out / "submitted").glob("*.toml")

    refusal = berth.run(job("renamed", "true"), "--resume", n=None, status=2).stderr
    kept.write_text("")
    berth.run(job("renamed", "true"), "--resume", n=None)

    assert f"{kept}: what was submitted from" in refusal
    assert 'refers to "gate"' in refusal
    assert states(berth)["more-x=1"] == "skipped"


def test_a_finished_submission_that_no_longer_fits_does_not_hold_up_a_resume(berth):
    run = berth.start(gate())
    berth.number_in("gate.started")
    (berth.folder / "work").mkdir()
    (berth.folder / "more.toml").write_text(job("more", "true", cwd="work"))
    berth("submit", "out", "more.toml")
    assert "the run has one from" in berth("submit", "out", "more.toml", status=2).stderr
    wait_until(lambda: "succeeded" in states(berth).values())
    run.send_signal(signal.SIGUSR1)
    berth.finish(run, 75)
    (berth.folder / "work").rmdir()
    open_gate(berth)

    assert "more.toml no longer fits" in berth.run(gate(), "--resume", n=None).stderr
    assert list(states(berth).values()) == ["succeeded"] * 2
