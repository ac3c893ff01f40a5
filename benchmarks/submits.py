"""How soon a submitted job starts, and whether a run slows down as files are submitted to it."""

import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.dispatch import new_folder, seconds_of
from benchmarks.figure import BERTH, Figure
from benchmarks.record import live_run

FEW, MANY = 200, 2000
# Ten times the submits may take this many times as long, and still count as linear.
LINEAR = 12
RESUMES = 5

MOST_MILLISECONDS_TO_START = 50
SAMPLES = 11
# Long enough for the run to look for requests at its slowest.
QUIET_SECONDS = 3
LONG_RECORD = 20_000

GATE = """[[job]]
name = "gate"
command = "touch started; sleep 86400"
"""


def submit_to_a_live_run(folder: Path, count: int) -> float:
    """The jobs wait for one that never ends, so that the queue keeps them all."""
    (folder / "jobs.toml").write_text(GATE)
    with live_run(folder):
        start = time.monotonic()
        for number in range(count):
            (folder / "more.toml").write_text(
                f'[[job]]\nname = "job{number}"\ncommand = "true"\nafter = "gate"\n'
            )
            seconds_of([BERTH, "submit", "out", "more.toml"], folder)
        return time.monotonic() - start


def resume_to_the_first_job(folder: Path) -> float:
    with live_run(folder) as (_, seconds):
        return seconds


def many_submits(scratch: Path) -> Iterator[Figure]:
    submits, resumes = {}, {}
    for count in (FEW, MANY):
        folder = new_folder(scratch)
        submits[count] = submit_to_a_live_run(folder, count)
        resumes[count] = statistics.median(resume_to_the_first_job(folder) for _ in range(RESUMES))
        yield Figure(f"{count:,} submits, one after another", submits[count], "s")
        yield Figure("from --resume to the first job after those", resumes[count], "s")
    for what, seconds in (("submits", submits), ("the resume", resumes)):
        yield Figure(f"{what}: {MANY:,} over {FEW}", seconds[MANY] / seconds[FEW], "x", LINEAR)


def milliseconds_to_start(folder: Path, pause: float) -> float:
    """From before `berth submit` is started until its job reads the clock, at the median."""
    delays = []
    for _ in range(SAMPLES):
        time.sleep(pause)
        start = time.time()
        submit = [str(BERTH), "submit", "out", "--", "date", "+%s.%N"]
        name = subprocess.check_output(submit, cwd=folder, text=True).strip()
        seconds_of([BERTH, "wait", "out", name], folder)
        started = float((folder / "out/logs" / name / "attempt-0.rank-0.out").read_text())
        delays.append(1000 * (started - start))
    return statistics.median(delays)


def submit_to_start(scratch: Path) -> Iterator[Figure]:
    (scratch / "jobs.toml").write_text('[[job]]\nname = "first"\ncommand = "touch started"\n')
    (scratch / "many.toml").write_text(
        f'[[job]]\nname = "many"\ncommand = ["true"]\nsweep.i.range = {LONG_RECORD}\n'
    )

    def figure(when: str, pause: float) -> Figure:
        delay = milliseconds_to_start(scratch, pause)
        return Figure(f"from submit to start, {when}", delay, "ms", MOST_MILLISECONDS_TO_START)

    with live_run(scratch, "--keep-open"):
        yield figure("one after another", 0)
        yield figure(f"after {QUIET_SECONDS} s of quiet", QUIET_SECONDS)
        seconds_of([BERTH, "submit", "out", "many.toml"], scratch)
        seconds_of([BERTH, "wait", "out"], scratch)
        yield figure(f"in a run that has had {LONG_RECORD:,} jobs", 0)
