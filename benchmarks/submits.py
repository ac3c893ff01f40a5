"""Whether a run slows down as job files are submitted to it, one after another."""

import statistics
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
