"""The time of `berth results` on a very long sweep, which berth's own code records."""

import json
import math
import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.figure import BERTH, Figure
from benchmarks.reporting import STOPWATCH

WRITER = BERTH.parent.parent / "benchmarks" / "write_sweep"
JOBS, STEPS, SEEDS = 100_000, 10, 5  # with five metrics at each step
REPEATS = 3
RANKED = ("--maximize", "accuracy")
OVER_SEEDS = (*RANKED, "--over", "seed")
ASKED = {
    "over seeds": OVER_SEEDS,
    "over seeds, by best values": (*OVER_SEEDS, "--result", "best"),
    **{
        f"each job, as {form}": (*RANKED, "--format", form)
        for form in ("text", "json", "csv", "markdown", "latex")
    },
    "unranked": (),
}


def printed(*arguments: str | Path) -> bytes:
    return subprocess.check_output([BERTH, *arguments])


def check_the_ranking(run: Path) -> None:
    rows = json.loads(printed("results", run, *OVER_SEEDS, "--format", "json"))["rows"]
    best = [number / JOBS for number in range(JOBS - SEEDS, JOBS)]
    assert [row["n"] for row in rows] == [SEEDS] * (JOBS // SEEDS)
    assert math.isclose(rows[0]["mean"], statistics.mean(best))
    assert math.isclose(rows[0]["sd"], statistics.stdev(best), rel_tol=1e-6)
    assert all(row["energy_kwh"] > 0 and row["energy_source"] == "measured" for row in rows)


def cost(*arguments: str | Path) -> tuple[float, float]:
    """The median seconds and the most megabytes of a few tries, with the files in the cache."""
    command = [sys.executable, "-S", "-c", STOPWATCH, BERTH, *arguments]
    tries = [subprocess.check_output(command).split() for _ in range(REPEATS)]
    seconds = statistics.median(float(took) for took, _ in tries)
    return seconds, max(int(peak) for _, peak in tries) / 1e6


def long_sweep(scratch: Path) -> Iterator[Figure]:
    for ending in ("finished", "killed"):
        run = scratch / ending
        subprocess.run([WRITER, run, str(JOBS), str(STEPS), ending], check=True)
        check_the_ranking(run)
        for name, options in ASKED.items():
            if ending == "killed" and options != OVER_SEEDS:
                continue
            seconds, megabytes = cost("results", run, *options)
            what = f"results, {JOBS} jobs, {ending}, {name}"
            yield Figure(what, seconds, "s", at_most=2)
            if options == OVER_SEEDS:
                yield Figure(f"{what}: memory", megabytes, "MB")
        if ending == "finished":
            size = len(printed("report", run, "--format", "html")) / 1e6
            yield Figure(f"the page of {JOBS} jobs", size, "MB", at_most=25)
        shutil.rmtree(run)
