"""Whether a run slows down as job files are submitted to it, one after another."""

import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.dispatch import new_folder, seconds_of
from benchmarks.figure import BERTH, Figure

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
    command: list[str | Path] = [BERTH, "run", "jobs.toml", "--out", "out", "--profile", "none"]
    with subprocess.Popen(
        command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as run:
        try:
            while not (folder / "started").exists() and run.poll() is None:
                time.sleep(0.01)
            start = time.monotonic()
            for number in range(count):
                (folder / "more.toml").write_text(
                    f'[[job]]\nname = "job{number}"\ncommand = "true"\nafter = "gate"\n'
                )
                seconds_of([BERTH, "submit", "out", "more.toml"], folder)
            return time.monotonic() - start
        finally:
            run.terminate()


def resume_to_the_first_job(folder: Path) -> float:
    (folder / "started").unlink()
    command: list[str | Path] = [BERTH, "run", "jobs.toml", "--out", "out", "--resume"]
    start = time.monotonic()
    with subprocess.Popen(
        [*command, "--profile", "none"],
        cwd=folder,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as run:
        while not (folder / "started").exists():
            if run.poll() is not None:
                raise RuntimeError(f"the resumed run exited with {run.returncode}")
            time.sleep(0.002)
        seconds = time.monotonic() - start
        run.terminate()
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
