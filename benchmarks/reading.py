"""What it costs to read a script's output, and whether unchanged scripts can be tuned."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from benchmarks.dispatch import new_folder, seconds_of
from benchmarks.figure import BERTH, Figure
from benchmarks.overhead import cpu_seconds, family_of
from benchmarks.record import live_run

EXAMPLES = Path(__file__).resolve().parent.parent / "examples/unchanged"
TURNS = 3
WATCHED_SECONDS = 5
SHORT_JOBS = 500

PRINTER = """
import itertools, sys, time
open("started", "w").close()
start = time.monotonic()
for step in itertools.count():
    time.sleep(max(0, start + step / 100 - time.monotonic()))
    print(sys.argv[1].replace("STEP", str(step)).replace("LOSS", str(1 / (step + 1))[:6]))
"""
LINES = {
    "name=value": "step=STEP loss=LOSS acc=0.9375 lr=0.001",
    "a dict": "{'loss': 'LOSS', 'grad_norm': '0.73', 'learning_rate': '4e-05', 'step': STEP}",
    "a bar": " 12%|█▎        | STEP/100000 [00:04<00:28, 100.00it/s, loss=LOSS]",
}
FLOOD = "touch started; yes 'step=1 loss=0.5 and some words to fill the line' | head -c 1G"


def write_job(folder: Path, command: str | list[str], metrics: str) -> None:
    (folder / "jobs.toml").write_text(
        f'[[job]]\nname = "a"\ncommand = {json.dumps(command, ensure_ascii=False)}\n'
        f'metrics = "{metrics}"\n'
    )


def share_of_a_core(folder: Path, line: str, metrics: str) -> float:
    """Of all berth's own processes, the coordinator and its record included."""
    (folder / "printer.py").write_text(PRINTER)
    write_job(folder, [sys.executable, "printer.py", line], metrics)
    with live_run(folder) as (process, _):
        time.sleep(1)
        own = [pid for pid in family_of(process.pid) if Path(f"/proc/{pid}/exe").samefile(BERTH)]
        before = cpu_seconds(own)
        time.sleep(WATCHED_SECONDS)
        return 100 * (cpu_seconds(own) - before) / WATCHED_SECONDS


def cost_of_reading(scratch: Path) -> Iterator[Figure]:
    for kind, line in LINES.items():
        turns = [
            [share_of_a_core(new_folder(scratch), line, metrics) for metrics in ("auto", "none")]
            for _ in range(TURNS)
        ]
        reading, not_reading = map(statistics.median, zip(*turns, strict=True))
        yield Figure(f"all of berth, with 100 lines a second of {kind}", reading, "% of a core")
        yield Figure("  of which for reading them", reading - not_reading, "% of a core", at_most=1)


def seconds_beside_a_flood(folder: Path, metrics: str) -> float:
    """Short jobs on the other slots of the same worker, while a rank prints all it can."""
    write_job(folder, FLOOD + "; sleep 600", metrics)
    (folder / "short.toml").write_text(
        f'[[job]]\nname = "short"\ncommand = ["true"]\nsweep.i.range = {SHORT_JOBS}\n'
    )
    with live_run(folder, "--slots-per-node=2"):
        seconds = seconds_of([BERTH, "submit", "out", "short.toml"], folder)
        seconds += seconds_of([BERTH, "wait", "out", "short"], folder)
    shutil.rmtree(folder)
    return seconds


def flood(scratch: Path) -> Iterator[Figure]:
    turns = [
        [seconds_beside_a_flood(new_folder(scratch), metrics) for metrics in ("auto", "none")]
        for _ in range(3 * TURNS)
    ]
    read, unread = map(statistics.median, zip(*turns, strict=True))
    yield Figure(f"{SHORT_JOBS} short jobs beside a flood that is not read", unread, "s")
    yield Figure("  beside one that is read, over that", read / unread, "x", at_most=1.1)


def unchanged_scripts(scratch: Path) -> Iterator[Figure]:
    shutil.copytree(EXAMPLES, scratch, dirs_exist_ok=True)
    path = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}

    def berth(*arguments: str) -> dict[str, list[dict[str, str]]]:
        command = [str(BERTH), *arguments, "--format=json"]
        output = subprocess.check_output(
            command, cwd=scratch, env=os.environ | path, stderr=subprocess.DEVNULL
        )
        return dict(json.loads(output))

    for name in ("trainer", "lightning"):
        study = berth("tune", f"{name}.toml", f"--out={name}", "--profile=none")
        states = Counter(trial["state"] for trial in study["results"])
        ranked = berth("results", name)["rows"]
        yield Figure(f"{name}: trials that finished", states["finished"], "trials", at_least=1)
        yield Figure(f"{name}: trials stopped early", states["stopped"], "trials", at_least=1)
        yield Figure(f"{name}: trials ranked", len(ranked), "trials", at_least=states["finished"])
        yield Figure(f"{name}: the best value", float(ranked[0]["mean"]), "")
