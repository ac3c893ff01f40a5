"""The latest run, and progress bars in berth logs."""

import json
import re
import shutil
import subprocess
import sys

from harness import PATIENCE, job, wait_until
from terminal import Terminal

BARS = """
import os, time, tqdm
def gate(name):
    while not os.path.exists(name): time.sleep(0.02)
gate("followed")
for epoch in tqdm.trange(2, desc="outer" + os.environ["RANK"], mininterval=0):
    for step in tqdm.trange(4, desc="inner", mininterval=0, leave=False):
        if (epoch, step) == (1, 2):
            print("a line", os.environ["RANK"])
            gate("seen")
        time.sleep(0.08)
"""


def run_one(berth, word, *options):
    berth("run", f"--name={word}", *options, "--", "echo", word)


def test_status_and_logs_take_the_run_that_was_last_started_from_here(berth):
    assert "no run has been started from this folder" in berth("status", status=2).stderr
    run_one(berth, "first")
    assert re.fullmatch(r"berth: the latest run is runs/first-\S+\n", berth("status").stderr)

    run_one(berth, "second", "--out", "far/away")
    (berth.folder / "second").mkdir()
    assert json.loads(berth("status", "--format=json").stdout)["jobs"][0]["name"] == "second"
    assert berth("logs").stdout.endswith("<==\nsecond\n")
    assert berth("logs", "second", "--stream=out").stdout == "second\n"
    assert 'did you mean "second"' in berth("logs", "secnod", status=2).stderr

    shutil.rmtree(berth.folder / "far")
    assert berth("logs").stdout.endswith("first\n")


def test_a_run_that_could_leave_no_note_is_found_if_it_is_near(berth):
    run_one(berth, "first", "--out", "noted")
    cache, berth.env["XDG_CACHE_HOME"] = berth.env["XDG_CACHE_HOME"], "/dev/null"
    run_one(berth, "second", "--out", "unnoted")
    berth.env["XDG_CACHE_HOME"] = cache
    (berth.folder / "noted/run.journal").touch()

    assert berth("status").stderr == "berth: the latest run is unnoted\n"


def start_bars(berth):
    jobs = job("a", [sys.executable, "-c", BARS], ranks=2)
    run = berth.start(jobs, "--slots-per-node=2", n=None)
    wait_until((berth.out / "logs/a").exists)
    (berth.folder / "followed").touch()
    return run


def test_following_at_a_terminal_draws_each_bar_in_place_and_leaves_its_last_state(berth):
    run = start_bars(berth)
    terminal = Terminal(berth, [berth.program, "logs", "-f"])
    shown = [r"a\[0\] outer0:  50%", r"a\[1\] inner:  50%", "a line 0\n", "a line 1\n"]
    wait_until(lambda: all(re.search(part, terminal.text) for part in shown))
    (berth.folder / "seen").touch()
    berth.finish(run)

    left = re.sub(r"(?s)\033\[\?7l.*?\033\[J", "", terminal.finish())
    bars = [line[:12] for line in left.split("\n") if "%" in line]
    assert sorted(bars) == ["outer0: 100%", "outer1: 100%"]
    assert not set(left) & set("\033\r")


def test_following_into_a_pipe_cuts_no_bar_and_changes_no_byte(berth):
    run = start_bars(berth)
    command = [berth.program, "logs", "out", "--stream=err", "--follow"]
    follow = subprocess.Popen(command, cwd=berth.folder, stdout=subprocess.PIPE)
    berth.started.append(follow)
    data = b""
    while b"50%" not in data:
        data += follow.stdout.read1()
    (berth.folder / "seen").touch()
    data += follow.stdout.read()
    assert follow.wait(PATIENCE) == 0
    berth.finish(run)

    _, *parts = re.split(rb"==> a, attempt 0, rank (\d), err <==\n", data)
    for rank in (b"0", b"1"):
        pieces = [text for of, text in zip(parts[::2], parts[1::2], strict=True) if of == rank]
        log = berth.out / f"logs/a/attempt-0.rank-{int(rank)}.err"
        assert b"".join(pieces) == log.read_bytes()
