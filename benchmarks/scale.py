"""The scheduler's own time and memory on a very large cluster."""

import subprocess
from collections.abc import Iterator
from pathlib import Path

from benchmarks.figure import BERTH, Figure

PROGRAM = BERTH.parent.parent / "benchmarks" / "decision_times"
SLOTS, JOBS = 16_384, 100_000


def measure(slots: int, jobs: int, order: str, kind: str) -> list[float]:
    printed = subprocess.check_output([PROGRAM, str(slots), str(jobs), order, kind], text=True)
    return [float(word) for word in printed.split()]


def decisions(_: Path) -> Iterator[Figure]:
    for order in ("makespan", "gittins", "shortest", "backfill"):
        for kind in ("plain", "checkpoints", "limits", "unlike", "shared"):
            fill, refill, _mean, _megabytes = measure(SLOTS, JOBS, order, kind)
            setting = f"{SLOTS} slots, {JOBS} jobs, {order}, {kind}"
            yield Figure(f"{setting}: fill", fill, "s", at_most=2)
            yield Figure(f"{setting}: refill", 1000 * refill, "ms", at_most=10)

    whole = measure(SLOTS, JOBS, "makespan", "plain")[-1]
    double = measure(2 * SLOTS, 2 * JOBS, "makespan", "plain")[-1]
    yield Figure("memory at that size", whole, "MB")
    yield Figure("memory at twice the slots and jobs, over that", double / whole, "x", at_most=2.2)
