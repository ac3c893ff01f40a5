"""The built-in training and the probe on CPUs, beside PyTorch."""

import contextlib
import os
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.figure import BIN, BUILD, Figure, SkippedError
from benchmarks.live import berth_json, competitor
from benchmarks.ranks import Command, Rank, run_ranks

CPUS = sorted(os.sched_getaffinity(0))
ROUNDS = 5
STEPS = 400
ONE_THREAD = {"OMP_NUM_THREADS": "1"}


def train_command(program: Path, steps: int) -> Command:
    size = ["--hidden", "512,256", "--batch", "256", "--generated", "25600"]
    return [program, "train", *size, "--lr", "0.001", "--epochs", str(steps // 100)]


def torch_command(*arguments: object) -> Command:
    return [sys.executable, Path(__file__).with_name("torch_rival.py"), *map(str, arguments)]


def step_ms(ranks: list[Rank]) -> float:
    """The mean after a warm-up, since the median would hide a rank that is often held up."""
    return 1000 * statistics.mean(ranks[0].values("seconds")[STEPS // 10 :])


def in_turns(count: int = ROUNDS, /, **contenders: Callable[[], float]) -> dict[str, float]:
    """The medians of rounds in which each has a turn, so that a change of load falls on all."""
    rounds = [{name: time() for name, time in contenders.items()} for _ in range(count)]
    return {name: statistics.median(times[name] for times in rounds) for name in contenders}


def beside_pytorch(scratch: Path) -> Iterator[Figure]:
    def timer(command: Command, ranks: int = 1) -> Callable[[], float]:
        return lambda: step_ms(run_ranks(scratch, command, [ONE_THREAD] * ranks, CPUS))

    ours = train_command(BIN / "berth-workload-cpu", STEPS)
    theirs = torch_command("train", "cpu", STEPS)
    times = in_turns(
        berth=timer(ours),
        PyTorch=timer(theirs),
        own_products=timer([BUILD / "benchmarks" / "bare_products", str(STEPS)]),
        PyTorch_products=timer(torch_command("products", "cpu", STEPS)),
    )
    for name, time in times.items():
        yield Figure(f"a step on one core: {name.replace('_', ' ')}", time, "ms")
    yield Figure("PyTorch over berth", times["PyTorch"] / times["berth"], "x", at_least=1.15)
    for whose in ("own", "PyTorch"):
        ratio = times["berth"] / times[f"{whose}_products"]
        yield Figure(f"berth over {whose} bare products", ratio, "x", at_most=1.1)

    times = in_turns(
        berth=timer(ours, 2),
        berth_by_Gloo=timer([*ours, "--transport", "network"], 2),
        DDP=timer(theirs, 2),
    )
    for name, time in times.items():
        yield Figure(f"a step on two ranks: {name.replace('_', ' ')}", time, "ms")
    yield Figure("DDP over berth", times["DDP"] / times["berth"], "x", at_least=1.4)


@contextlib.contextmanager
def half_taken(cpu: int) -> Iterator[None]:
    """Takes about every other 0.2 ms of a core, as a lower clock would. It needs root."""
    script = (
        "import time\n"
        "while True:\n"
        "    until = time.perf_counter() + 180e-6\n"
        "    while time.perf_counter() < until: pass\n"
        "    time.sleep(200e-6)"
    )
    thief = subprocess.Popen([sys.executable, "-c", script])
    try:
        os.sched_setaffinity(thief.pid, {cpu})
        os.sched_setscheduler(thief.pid, os.SCHED_FIFO, os.sched_param(1))
        yield
    finally:
        thief.kill()
        thief.wait()


def uneven_ranks(scratch: Path) -> Iterator[Figure]:
    command = train_command(BIN / "berth-workload-cpu", STEPS)

    def timer(split: str, speed: float) -> Callable[[], float]:
        each = [{**ONE_THREAD, "BERTH_RANK_SPEEDS": f"1,{speed}"}] * 2
        return lambda: step_ms(run_ranks(scratch, [*command, "--split", split], each, CPUS))

    def compare(how: str, at_least: float | None) -> Iterator[Figure]:
        fast, slow = (step_ms(run_ranks(scratch, command, [ONE_THREAD], [cpu])) for cpu in CPUS[:2])
        yield Figure(f"{how}: the slow core's speed", fast / slow, "x")
        times = in_turns(even=timer("even", fast / slow), speed=timer("speed", fast / slow))
        for split, time in times.items():
            yield Figure(f"{how}: a step with --split {split}", time, "ms")
        yield Figure(
            f"{how}: even over by speed", times["even"] / times["speed"], "x", at_least=at_least
        )

    # Its turns are longer than a step, so it is no slower core, but one that keeps stopping.
    with competitor(str(CPUS[1])):
        yield from compare("a busy neighbour", None)
    if os.geteuid() != 0:
        raise SkippedError("only root can slow a core evenly")
    with half_taken(CPUS[1]):
        yield from compare("half speed", 1.25)


def probe_repeats(_: Path) -> Iterator[Figure]:
    surveys = [berth_json("profile", workers=2)["slots"] for _ in range(10)]
    for name in ("compute", "memory"):
        slots = zip(*[[slot["scores"][name] for slot in slots] for slots in surveys], strict=True)
        worst = max(abs(score / statistics.median(own) - 1) for own in slots for score in own)
        yield Figure(f"{name} scores of 10 probes: furthest from the median", 100 * worst, "%", 3)
