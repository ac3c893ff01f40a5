"""Under real mpirun, on two cores: unlike slots, shared slots, and following a report's advice."""

import contextlib
import json
import os
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py

from benchmarks.figure import BERTH, Figure, SkippedError
from benchmarks.live import berth_json, competitor

# It knows nothing of berth. Each step takes some CPU time and then waits, as for a disk.
SCRIPT = """
import sys, time
steps, busy, waiting = int(sys.argv[1]), float(sys.argv[2]), float(sys.argv[3])
start = time.monotonic()
for step in range(1, steps + 1):
    until = time.process_time() + busy
    while time.process_time() < until:
        pass
    time.sleep(waiting)
    took, filled = time.monotonic() - start, 10 * step // steps
    print(f"\\r{100 * step // steps:3}%|{'#' * filled:10}| {step}/{steps} "
          f"[00:{took:02.0f}<00:{took / step * (steps - step):02.0f}, {step / took:5.2f}it/s]",
          end="", file=sys.stderr, flush=True)
"""
STEP = 0.05
BUSY_SHARES = {"computes": 1.0, "waits": 0.04}


def two_cores() -> list[int]:
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        raise SkippedError("it needs two cores")
    return cores[:2]


def command_of(scratch: Path, name: str, seconds: float) -> list[str]:
    (scratch / "script.py").write_text(SCRIPT)
    busy = STEP * BUSY_SHARES[name]
    arguments = [str(round(seconds / STEP)), f"{busy:.4f}", f"{STEP - busy:.4f}"]
    return [sys.executable, "-S", str(scratch / "script.py"), *arguments]


def sweep(scratch: Path, name: str, members: int, seconds: float, *lines: str) -> str:
    command = json.dumps([*command_of(scratch, name, seconds), "{seed}"])
    keys = [f'name = "{name}"', f"command = {command}", f"sweep.seed.range = {members}", *lines]
    return "[[job]]\n" + "".join(key + "\n" for key in keys)


def run(scratch: Path, name: str, jobs: str, *options: str | Path, launcher: str = "") -> Any:
    (scratch / f"{name}.toml").write_text(jobs)
    cores = ",".join(map(str, two_cores()))
    command = [
        *shlex.split(launcher or f"taskset -c {cores} mpirun --oversubscribe --bind-to none -n 2"),
        *(BERTH, "run", scratch / f"{name}.toml", "--out", scratch / name, "--format", "json"),
        *options,
    ]
    # A cached probe would be of other competitors.
    environment = {**os.environ, "XDG_CACHE_HOME": str(scratch / f"{name}-cache")}
    return json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL, env=environment))


def makespan_of(report: Any) -> float:
    jobs = report["jobs"]
    return float(max(job["end"] for job in jobs) - min(job["start"] for job in jobs))


def timed_on(core: int, command: list[str]) -> float:
    start = time.monotonic()
    pinned = ["taskset", "-c", str(core), *command]
    subprocess.run(pinned, stderr=subprocess.DEVNULL, start_new_session=True, check=True)
    return time.monotonic() - start


def foretold(scratch: Path, times: dict[str, list[float]], members: int) -> float:
    """The scripts' times, taken without berth, are the truth. The scheduler has only a probe's."""
    scores = {name: [each / pair[0] for each in pair] for name, pair in times.items()}
    truth = [f"0,{slot},{scores['computes'][slot]},{scores['waits'][slot]}" for slot in (0, 1)]
    files = {
        "profile": ["node,slot,score_computes,score_waits", *truth],
        "belief": ["node,slot,score_mixed", *(f"0,{n},{scores['computes'][n]}" for n in (0, 1))],
        "trace": [
            "gpus,duration_s,class,model",
            *(f"1,{times[name][0]},{name},{name}" for name in times for _ in range(members)),
        ],
    }
    options: list[str | Path] = ["--learn", "--no-preempt"]
    for option, rows in files.items():
        (scratch / f"{option}.csv").write_text("\n".join(rows) + "\n")
        options += [f"--{option}", scratch / f"{option}.csv"]
    return float(berth_json("simulate", "jobs", *options)["makespan_s"])


def unlike_slots(scratch: Path) -> Iterator[Figure]:
    members, seconds, competitors = 20, 1, 3
    jobs = "".join(sweep(scratch, name, members, seconds) for name in BUSY_SHARES)
    with contextlib.ExitStack() as stack:
        for _ in range(competitors):
            stack.enter_context(competitor(str(two_cores()[1])))
        times = {
            name: [timed_on(core, command_of(scratch, name, seconds)) for core in two_cores()]
            for name in BUSY_SHARES
        }
        live = makespan_of(run(scratch, "joint", jobs))
        packed = makespan_of(run(scratch, "packed", jobs, "--placement", "packed"))
    for name, (free, contended) in times.items():
        yield Figure(f"a script that {name}: contended core over free", contended / free, "x")
    yield Figure(f"{2 * members} such jobs with no estimates or classes: makespan", live, "s")
    simulated = foretold(scratch, times, members)
    yield Figure("the same, from the scripts' times alone", simulated, "s", kind="simulated")
    yield Figure("simulate's error", 100 * abs(live / simulated - 1), "%", at_most=10)
    replayed = berth_json("simulate", "jobs", "--trace", scratch / "joint")["makespan_s"]
    yield Figure("its replay, with the speeds that it learnt", replayed, "s", kind="simulated")
    yield Figure("makespan over that of packed", live / packed, "x", at_most=0.9)


def mean_tenants(folder: Path) -> float:
    """Over the time for which a slot has any."""
    with h5py.File(folder / "run.h5") as record:
        attempts = {(row["job"], row["attempt"]): row for row in record["attempts"][:]}
        placements = record["placements"][:]
    held = occupied = 0.0
    for slot in {row["slot"] for row in placements}:
        own = [attempts[row["job"], row["attempt"]] for row in placements if row["slot"] == slot]
        reached = 0.0
        for start, end in sorted((row["start"], row["end"]) for row in own):
            held += end - start
            occupied += max(0.0, end - max(start, reached))
            reached = max(reached, end)
    return held / occupied


def packing(scratch: Path) -> Iterator[Figure]:
    seconds = 4
    for name, members in (("waits", 32), ("computes", 10)):
        jobs = sweep(scratch, name, members, seconds, "share = true")
        makespan = makespan_of(run(scratch, name, jobs, "--profile", "none"))
        alone = timed_on(two_cores()[0], command_of(scratch, name, seconds)) * members / 2
        tenants = mean_tenants(scratch / name)
        what = f"{members} jobs of a script that {name}"
        if name == "waits":
            yield Figure(f"{what}: tenants of a slot", tenants, "jobs", at_least=2.5)
        else:
            yield Figure(f"{what}: tenants of a slot", tenants, "jobs", at_most=1.25)
        limit = 0.4 if name == "waits" else 1.1
        yield Figure("makespan over that of one job a slot", makespan / alone, "x", at_most=limit)


def saved_as_said(before: Any, after: Any) -> Iterator[Figure]:
    advice = before["advice"][0]
    for field, what in (("energy_kwh", "energy"), ("seconds", "time")):
        whole, said = before["total"][field], advice[field]
        if said < 0.05 * whole:
            continue
        saved = whole - after["total"][field]
        name = f"{advice['kind']}: {what}"
        yield Figure(f"{name} that it said it saves", 100 * said / whole, "%", kind="simulated")
        kind = after["total"]["energy_source"] if field == "energy_kwh" else "measured"
        yield Figure(f"{name} saved", 100 * saved / whole, "%", kind=kind)
        yield Figure(f"{name}, the advice's error", 100 * abs(saved / said - 1), "%", at_most=20)


def following_advice(scratch: Path) -> Iterator[Figure]:
    def lines_of(report: Any) -> list[str]:
        return re.findall("`([^`]*)`", report["advice"][0]["text"])

    options = ["--profile", "none"]
    jobs = sweep(scratch, "waits", 16, 3)
    before = run(scratch, "alone", jobs, *options)
    changed = jobs + "\n".join(lines_of(before))
    yield from saved_as_said(before, run(scratch, "shared", changed, *options))

    jobs = sweep(scratch, "computes", 4, 2.5, "max_parallel = 1")
    before = run(scratch, "wide", jobs, *options)
    after = run(scratch, "narrow", jobs, *options, launcher=lines_of(before)[0])
    yield from saved_as_said(before, after)
