"""Checks berth on this machine's first GPU, and then runs the GPU benchmarks.

It needs only Python's own library; the parts that need PyTorch with CUDA are skipped without it.
"""

import array
import functools
import itertools
import json
import math
import os
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks.figure import BERTH, BIN, Benchmark, Figure, SkippedError, run_benchmarks
from benchmarks.nvml import Gpu
from benchmarks.ranks import PATIENCE, Command, Rank, Variables, run_ranks, started
from benchmarks.training import in_turns, torch_command, train_command

ON_CPU, ON_GPU = BIN / "berth-workload-cpu", BIN / "berth-workload-cuda"
PLUGIN = {"NCCL_PROFILER_PLUGIN": str(BIN / "libberth-nccl-profiler.so")}

# 601 samples leave a last batch of one.
SMALL = ["train", "--generated", "601", "--hidden", "64,24", "--batch", "50", "--lr", "0.01"]
LOAD_SECONDS = 4


def pair_on_one_gpu(**variables: str) -> list[Variables]:
    """NCCL refuses two ranks on one GPU, unless it takes them for two hosts'."""
    if not Gpu(first_slot()["uuid"]).can_be_shared():
        raise SkippedError("the GPU's compute mode lets only one process use it")
    apart = {"NCCL_P2P_DISABLE": "1", "NCCL_SHM_DISABLE": "1", "NCCL_NET": "Socket"}
    apart["NCCL_SOCKET_IFNAME"] = "lo"
    return [{**apart, "NCCL_HOSTID": f"host{rank}", **variables} for rank in range(2)]


def berth_run(scratch: Path, jobs: str, *options: str | Path) -> Any:
    (scratch / "jobs.toml").write_text(jobs)
    command: Command = [
        "mpirun",
        "-n",
        "1",
        BERTH,
        "run",
        scratch / "jobs.toml",
        "--profile",
        "none",
    ]
    done = subprocess.run(
        [*command, "--format", "json", *options], capture_output=True, text=True, timeout=PATIENCE
    )
    if done.returncode != 0:
        raise RuntimeError(f"berth run failed:\n{done.stderr[-2000:]}")
    return json.loads(done.stdout)


def job(name: str, *command: str | Path) -> str:
    return f'[[job]]\nname = "{name}"\ncommand = {json.dumps(list(map(str, command)))}\n'


@functools.cache
def first_slot() -> Any:
    with tempfile.TemporaryDirectory() as scratch:
        return berth_run(Path(scratch), job("none", "true"), "--dry-run")["slots"][0]


@functools.cache
def has_torch() -> bool:
    look = [sys.executable, "-c", "import torch; exit(not torch.cuda.is_available())"]
    return subprocess.run(look, capture_output=True).returncode == 0


def require_torch() -> None:
    if not has_torch():
        raise SkippedError("this Python has no PyTorch with CUDA")


def weights_learnt(ranks: list[Rank]) -> "array.array[float]":
    """By the layout in docs/workloads.md."""
    data = (ranks[0].folder / "checkpoint.bin").read_bytes()
    (widths,) = struct.unpack_from("<Q", data, 48)
    cells = array.array("f", data[56 + 8 * widths : -4])
    return cells[: len(cells) // 2]


def error_beside_cpu(scratch: Path, precision: str, each: list[Variables]) -> float:
    """The distance from the CPU's weights, over the distance that an epoch moves those."""
    first, second = (
        weights_learnt(run_ranks(scratch, [ON_CPU, *SMALL, "--epochs", epochs])) for epochs in "12"
    )
    command: Command = [ON_GPU, *SMALL, "--epochs", "1", "--precision", precision]
    found = weights_learnt(run_ranks(scratch, command, each))
    return math.dist(first, found) / math.dist(first, second)


def results(scratch: Path) -> Iterator[Figure]:
    # One ReLU that rounding tips over moves the weights far more than the rounding itself does.
    for precision, tolerance in {"fp32": 0.01, "tf32": 0.1, "bf16": 0.3}.items():
        error = error_beside_cpu(scratch, precision, [{}])
        yield Figure(
            f"weights learnt in {precision}: error beside the CPU's", error, "x", tolerance
        )


def two_ranks(scratch: Path) -> Iterator[Figure]:
    error = error_beside_cpu(scratch, "fp32", pair_on_one_gpu(BERTH_RANK_SPEEDS="1,0.5"))
    yield Figure("weights learnt by two uneven ranks: error beside the CPU's", error, "x", 0.01)
    command: Command = [ON_GPU, "collectives", "--max-bytes", "1048576", "--iterations", "3"]
    first, _ = run_ranks(scratch, command, pair_on_one_gpu())
    for name in ("all_reduce", "all_gather", "reduce_scatter", "broadcast"):
        yield Figure(f"{name}, checked, over loopback", first.values(f"{name}_GBps")[-1], "GB/s")


def killed_peer(scratch: Path) -> Iterator[Figure]:
    command: Command = [ON_GPU, *SMALL, "--epochs", "1000000"]
    with started(scratch, command, pair_on_one_gpu()) as (survivor, victim):
        deadline = time.monotonic() + PATIENCE
        while not victim.values("step"):
            if victim.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"training did not start:\n{victim.log.read_text()}")
            time.sleep(0.1)
        victim.process.kill()
        killed = time.monotonic()
        survivor.process.wait(PATIENCE)
        yield Figure("from a peer's death to the rank's exit", time.monotonic() - killed, "s", 8)


def plugin(scratch: Path) -> Iterator[Figure]:
    require_torch()
    steps, idling = 100, 0.03
    command = torch_command("train", "cuda", steps, idling)
    early, late = run_ranks(scratch, command, pair_on_one_gpu(**PLUGIN))
    found = len(early.values("nccl_step_seconds"))
    if found == 0:
        raise RuntimeError(
            "the plugin reported nothing; it needs PyTorch's NCCL to be 2.27 or later"
        )
    yield Figure(f"steps found of DDP's {steps}", found, "steps", steps + 2, at_least=steps - 10)
    ratio = early.median("nccl_step_seconds") / early.median("seconds")
    yield Figure("their time over PyTorch's own", ratio, "x", 1.1, at_least=0.9)
    waits = [rank.median("nccl_collective_seconds") for rank in (early, late)]
    yield Figure(
        "the early rank's wait over the other's delay",
        (waits[0] - waits[1]) / idling,
        "x",
        1.3,
        at_least=0.7,
    )


def load(name: str) -> str:
    return job(name, ON_GPU, "probe", "--measure", name, "--seconds", str(LOAD_SECONDS))


def energy(scratch: Path) -> Iterator[Figure]:
    # The sleeps take in the second by which the power sensor lags.
    padded = f"sleep 1; '{ON_GPU}' probe --measure compute --seconds {LOAD_SECONDS}; sleep 2"
    with Gpu(first_slot()["uuid"]).power_sampled() as samples:
        (entry,) = berth_run(scratch, job("load", "sh", "-c", padded), "--out", scratch / "out")[
            "jobs"
        ]
    inside = [(when, watts) for when, watts in samples if entry["start"] <= when <= entry["end"]]
    joules = sum((b[0] - a[0]) * (a[1] + b[1]) / 2 for a, b in itertools.pairwise(inside))
    yield Figure(
        "a job's GPU energy over its integrated power",
        entry["gpu_joules"] / joules,
        "x",
        1.05,
        at_least=0.95,
    )


def classification(scratch: Path) -> Iterator[Figure]:
    report = berth_run(scratch, load("compute") + load("memory"), "--out", scratch / "out")
    for entry in report["jobs"]:
        what = f"a {entry['name']}-bound job was classed as {entry['class']}"
        yield Figure(what, entry["class"] != entry["name"], "wrong", 0)


def step_us(ranks: list[Rank]) -> float:
    return 1e6 * ranks[0].median("seconds")


def training(scratch: Path) -> Iterator[Figure]:
    times = {}
    for precision in ("fp32", "tf32", "bf16"):
        command = [*train_command(ON_GPU, 2000), "--precision", precision]
        times[precision] = step_us(run_ranks(scratch, command))
        yield Figure(f"a training step in {precision}: berth", times[precision], "µs")
    require_torch()
    theirs = step_us(run_ranks(scratch, torch_command("train", "cuda", 2000)))
    yield Figure("a training step in tf32: eager PyTorch", theirs, "µs")
    yield Figure("PyTorch over berth", theirs / times["tf32"], "x", at_least=3)


def probes(scratch: Path) -> Iterator[Figure]:
    (rank,) = run_ranks(scratch, [ON_GPU, "probe", "--seconds", "1"])
    flops, bandwidth = rank.median("flops_per_second"), rank.median("bytes_per_second")
    yield Figure("the compute probe", flops / 1e12, "TFLOP/s")
    yield Figure("the memory probe", bandwidth / 1e9, "GB/s")
    if rated := Gpu(first_slot()["uuid"]).rated_bytes_per_second():
        yield Figure("that over the rated bandwidth", bandwidth / rated, "x", at_least=0.85)
    require_torch()
    flops_a_step = 4 * 2 * 4096**3
    command = torch_command("matmul", "cuda", max(3, round(flops / flops_a_step)))
    theirs = flops_a_step / run_ranks(scratch, command)[0].median("seconds")
    yield Figure("the compute probe over PyTorch's matmul", flops / theirs, "x", at_least=0.95)


def overhead(scratch: Path) -> Iterator[Figure]:
    require_torch()
    command = torch_command("train", "cuda", 1000)

    def watched() -> float:
        """One GPU is one slot, so berth meters a job that holds it while the pair runs."""
        done = scratch / "done"
        done.unlink(missing_ok=True)
        holder = job("holder", "sh", "-c", f"until [ -e '{done}' ]; do sleep 0.5; done")
        with ThreadPoolExecutor() as threads:
            run = threads.submit(berth_run, scratch, holder, "--out", tempfile.mkdtemp(dir=scratch))
            try:
                return step_us(run_ranks(scratch, command, pair_on_one_gpu(**PLUGIN)))
            finally:
                done.touch()
                run.result()

    times = in_turns(
        3, bare=lambda: step_us(run_ranks(scratch, command, pair_on_one_gpu())), watched=watched
    )
    added = 100 * (times["watched"] / times["bare"] - 1)
    yield Figure("what recording and the plugin add to DDP's step", added, "%", 1)


CHECKS: dict[str, Benchmark] = {
    "results": results,
    "two-ranks": two_ranks,
    "killed-peer": killed_peer,
    "plugin": plugin,
    "energy": energy,
    "classification": classification,
    "training": training,
    "probes": probes,
    "overhead": overhead,
}


def main(names: list[str]) -> int:
    if not ON_GPU.exists():
        print(f"{ON_GPU} is not there; build berth with the CUDA toolkit and NCCL", file=sys.stderr)
        return 2
    if not first_slot()["uuid"]:
        print("berth sees no NVIDIA GPU here; run this on a node that has one", file=sys.stderr)
        return 2
    os.environ["CUDA_VISIBLE_DEVICES"] = first_slot()["uuid"]
    print(f"Checking {first_slot()['device']}")
    return run_benchmarks(CHECKS, names)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
