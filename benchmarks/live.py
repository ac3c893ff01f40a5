"""Under real mpirun: a slot that is really slow, and whether the simulator foretells a run."""

import contextlib
import json
import os
import random
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.figure import BERTH, Figure


def berth_json(*arguments: str | Path, workers: int | None = None) -> Any:
    launcher = ["mpirun", "--oversubscribe", "-n", str(workers)] if workers else []
    command = [*launcher, BERTH, *arguments, "--format", "json"]
    return json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))


@contextlib.contextmanager
def competitor(cpus: str, delay: float = 0) -> Iterator[None]:
    """A busy process on each of those CPUs, given as berth lists them."""
    spans = [[int(end) for end in span.split("-")] for span in cpus.split(",")]
    numbers = [cpu for span in spans for cpu in range(span[0], span[-1] + 1)]
    spin = [sys.executable, "-c", f"import time\ntime.sleep({delay})\nwhile True: pass"]
    # In sessions of their own, as ranks are, since Linux may share a core among sessions first.
    processes = [subprocess.Popen(spin, start_new_session=True) for _ in numbers]
    try:
        for process, cpu in zip(processes, numbers, strict=True):
            os.sched_setaffinity(process.pid, {cpu})
        yield
    finally:
        for process in processes:
            process.kill()
            process.wait()


def straggler(scratch: Path) -> Iterator[Figure]:
    jobs = scratch / "jobs.toml"
    jobs.write_text(
        '[[job]]\nname = "train"\nworkload = "train"\nranks = 2\n'
        'args = "--generated 30000 --hidden 1024,1024 --batch 1024 --epochs 4"\n'
    )
    slow = berth_json("run", jobs, "--dry-run", "--profile", "none", workers=2)["slots"][1]

    with competitor(slow["cpus"]):
        survey = berth_json("profile", workers=2)
    first, second = (slot["scores"]["compute"] for slot in survey["slots"])
    named = {outlier["slot"] for outlier in survey["outliers"]}
    yield Figure("a slot with a competitor, as probed: over the other slot", second / first, "x")
    yield Figure("slots wrongly named or missed as outliers", len(named ^ {1}), "slots", at_most=0)

    delay = 5
    turned_slow = time.time() + delay
    with competitor(slow["cpus"], delay):
        report = berth_json("run", jobs, "--out", scratch / "out", workers=2)
    noticed = {slot["slot"]: slot["time"] for slot in report["runs"][0]["slow_slots"]}
    yield Figure(
        "slots wrongly named or missed in mid-run", len({*noticed} ^ {1}), "slots", at_most=0
    )
    yield Figure("time to notice it", noticed.get(1, float("nan")) - turned_slow, "s")


SCORES = [1.0, 2.6, 1.0, 1.1, 1.9, 1.0, 1.0, 1.05]


def write_pile(scratch: Path) -> None:
    """Jobs that sleep for their estimate, times their slot's score if they are compute-bound."""
    rows = "".join(f"0,{slot},{score},1\n" for slot, score in enumerate(SCORES))
    (scratch / "profile.csv").write_text("node,slot,score_compute,score_memory\n" + rows)
    dice = random.Random(1)
    jobs = []
    for number in range(24):
        seconds, job_class = dice.uniform(0.5, 2), dice.choice(["compute", "memory"])
        times = " ".join(f"{seconds * (s if job_class == 'compute' else 1):.3f}" for s in SCORES)
        jobs.append(
            f'[[job]]\nname = "j{number}"\nclass = "{job_class}"\nestimate = {seconds:.3f}\n'
            f"ranks = {dice.choice([1, 2, 2, 4])}\n"
            f'command = "set -- {times}; shift $BERTH_SLOT; sleep $1"\n'
        )
    (scratch / "jobs.toml").write_text("".join(jobs))


def prediction(scratch: Path) -> Iterator[Figure]:
    write_pile(scratch)
    jobs, makespans = scratch / "jobs.toml", {}
    for placement in ("packed", "joint"):
        options: list[str | Path] = ["--profile", scratch / "profile.csv", "--placement", placement]
        ran = berth_json("run", jobs, *options, "--out", scratch / placement, workers=8)["jobs"]
        live = max(job["end"] for job in ran) - min(job["start"] for job in ran)
        foretold = berth_json("simulate", "jobs", "--trace", jobs, *options)["makespan_s"]
        makespans[placement] = live
        yield Figure(f"24 jobs on 8 slots, {placement}: makespan", live, "s")
        yield Figure(
            f"{placement}: simulate's error", 100 * abs(foretold / live - 1), "%", at_most=10
        )
    yield Figure("joint over packed", makespans["joint"] / makespans["packed"], "x", at_most=1)
