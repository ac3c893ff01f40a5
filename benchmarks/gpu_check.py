"""Checks berth on this machine's first GPU, and then runs the GPU benchmarks.

It needs only Python's own library; the parts that need PyTorch with CUDA are skipped without it.
"""

import array
import contextlib
import functools
import json
import math
import os
import secrets
import shlex
import shutil
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.figure import BERTH, BIN, Benchmark, Figure, SkippedError, run_benchmarks
from benchmarks.gpu_llm import language_model
from benchmarks.gpu_sharing import (
    JOBS,
    Samples,
    figures_of,
    integrated_joules,
    most_at_once,
    watched_for_mps,
)
from benchmarks.nvml import Gpu
from benchmarks.ranks import PATIENCE, Command, Rank, Variables, run_ranks, started
from benchmarks.training import in_turns, torch_command, train_command

ON_CPU, ON_GPU = BIN / "berth-workload-cpu", BIN / "berth-workload-cuda"
PLUGIN = {"NCCL_PROFILER_PLUGIN": str(BIN / "libberth-nccl-profiler.so")}

# 601 samples leave a last batch of one.
SMALL = ["train", "--generated", "601", "--hidden", "64,24", "--batch", "50", "--lr", "0.01"]
LOAD_SECONDS = 4
PROBE_RATES = {"compute": "flops_per_second", "memory": "bytes_per_second"}

# NVML's power is a mean over a second.
REST_SECONDS = 1.5
LEAST_POWER_OVER_IDLE = 1.3

VOLTA = 7


def require_shareable_gpu() -> None:
    if not Gpu(first_slot()["uuid"]).can_be_shared():
        raise SkippedError("the GPU's compute mode lets only one process use it")


def pair_on_one_gpu(**variables: str) -> list[Variables]:
    """NCCL refuses two ranks on one GPU, unless it takes them for two hosts'."""
    require_shareable_gpu()
    apart = {"NCCL_P2P_DISABLE": "1", "NCCL_SHM_DISABLE": "1", "NCCL_NET": "Socket"}
    apart["NCCL_SOCKET_IFNAME"] = "lo"
    return [{**apart, "NCCL_HOSTID": f"host{rank}", **variables} for rank in range(2)]


def berth_run(scratch: Path, jobs: str, *options: str | Path, **variables: str) -> Any:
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
        [*command, "--format", "json", *options],
        env={**os.environ, **variables},
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    if done.returncode != 0:
        raise RuntimeError(f"berth run failed:\n{done.stderr[-2000:]}")
    return json.loads(done.stdout)


def job(name: str, *command: str | Path) -> str:
    return f'[[job]]\nname = "{name}"\ncommand = {json.dumps(list(map(str, command)))}\n'


@functools.cache
def all_slots() -> Any:
    with tempfile.TemporaryDirectory() as scratch:
        return berth_run(Path(scratch), job("none", "true"), "--dry-run")["slots"]


def first_slot() -> Any:
    return all_slots()[0]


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
        if survivor.process.poll() is not None:
            raise RuntimeError(f"the rank ended before its peer:\n{survivor.log.read_text()}")
        victim.process.kill()
        killed = time.monotonic()
        if survivor.process.wait(PATIENCE) == 0:
            raise RuntimeError("the rank succeeded without its peer")
        yield Figure("from a peer's death to the rank's exit", time.monotonic() - killed, "s", 8)


def plugin(scratch: Path) -> Iterator[Figure]:
    require_torch()
    steps, idling = 100, 0.03
    command = torch_command("train", "cuda", steps, idling)
    early, late = run_ranks(scratch, command, pair_on_one_gpu(**PLUGIN))
    found = len(early.values("nccl_step_seconds"))
    if found == 0:
        raise RuntimeError(
            "the plugin reported nothing; it needs PyTorch's NCCL to be 2.28 or later\n"
            + early.log.read_text()[-2000:]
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


@contextlib.contextmanager
def under_load() -> Iterator[Samples]:
    """The GPU's power, which must show that the block kept it busy for a second."""
    with Gpu(first_slot()["uuid"]).power_sampled() as samples:
        time.sleep(REST_SECONDS)
        yield samples
    watts = sorted(watts for _, watts in samples)
    if watts[-1] == 0:
        raise SkippedError("NVML does not give this GPU's power, by which its load is seen")
    in_a_second = round(len(samples) / (samples[-1][0] - samples[0][0]))
    idle, busy = min(filter(None, watts)), watts[-in_a_second]
    if busy < LEAST_POWER_OVER_IDLE * idle:
        raise RuntimeError(
            f"the load did not show: the GPU drew {idle:.0f} W without it and {busy:.0f} W with it;"
            " see that nothing else is using the GPU"
        )


def load(name: str) -> list[str]:
    return [str(ON_GPU), "probe", "--measure", name, "--seconds", str(LOAD_SECONDS)]


def run_load(scratch: Path, name: str, command: Command) -> tuple[Any, Samples]:
    """The job's entry in berth's report, and the power that a second reader saw."""
    with under_load() as samples:
        (entry,) = berth_run(scratch, job(name, *command), "--out", scratch / name)["jobs"]
    if PROBE_RATES[name] not in entry["metrics"]:
        raise RuntimeError(f"the {name} load reported no {PROBE_RATES[name]}")
    return entry, samples


def energy(scratch: Path) -> Iterator[Figure]:
    # The sleeps take in the second by which the power sensor lags.
    padded = f"sleep 1 && {shlex.join(load('compute'))} && sleep 2"
    entry, samples = run_load(scratch, "compute", ["sh", "-c", padded])
    joules = integrated_joules(samples, entry["start"], entry["end"])
    yield Figure(
        "a job's GPU energy over its integrated power",
        entry["gpu_joules"] / joules,
        "x",
        1.05,
        at_least=0.95,
    )


def classification(scratch: Path) -> Iterator[Figure]:
    for name in PROBE_RATES:
        entry, _ = run_load(scratch, name, load(name))
        what = f"a {entry['name']}-bound job was classed as {entry['class']}"
        yield Figure(what, entry["class"] != entry["name"], "wrong", 0)


def step_us(ranks: list[Rank]) -> float:
    return 1e6 * ranks[0].median("seconds")


def training(scratch: Path) -> Iterator[Figure]:
    times = {}
    for precision in ("fp32", "tf32", "bf16"):
        command = [*train_command(ON_GPU, 2000), "--precision", precision]
        ranks = run_ranks(scratch, command)
        losses = ranks[0].values("loss")
        if not statistics.mean(losses[-100:]) < losses[0] / 2:
            raise RuntimeError(
                f"training in {precision} learnt nothing, so its speed means nothing"
            )
        times[precision] = step_us(ranks)
        yield Figure(f"a training step in {precision}: berth", times[precision], "µs")
    require_torch()
    theirs = step_us(run_ranks(scratch, torch_command("train", "cuda", 2000)))
    yield Figure("a training step in tf32: eager PyTorch", theirs, "µs")
    yield Figure("PyTorch over berth", theirs / times["tf32"], "x", at_least=3)


def probes(scratch: Path) -> Iterator[Figure]:
    with under_load():
        (rank,) = run_ranks(scratch, [ON_GPU, "probe", "--seconds", "1"])
    flops, bandwidth = rank.median("flops_per_second"), rank.median("bytes_per_second")
    yield Figure("the compute probe", flops / 1e12, "TFLOP/s")
    yield Figure("the memory probe", bandwidth / 1e9, "GB/s")
    if rated := Gpu(first_slot()["uuid"]).rated_bytes_per_second():
        yield Figure("that over the rated bandwidth", bandwidth / rated, "x", 1.05, at_least=0.85)
    require_torch()
    flops_a_step = 4 * 2 * 4096**3
    # For long enough that its median step is as warm as the probe was.
    command = torch_command("matmul", "cuda", max(3, round(8 * flops / flops_a_step)))
    theirs = flops_a_step / run_ranks(scratch, command)[0].median("seconds")
    yield Figure("the compute probe over PyTorch's matmul", flops / theirs, "x", 1.2, at_least=0.95)


def overhead(scratch: Path) -> Iterator[Figure]:
    """On two GPUs, by the transport that NCCL chooses. Sockets are slow enough to hide any cost."""
    require_torch()
    gpus = [slot["uuid"] for slot in all_slots() if slot["uuid"].startswith("GPU-")]
    if len(gpus) < 2:
        raise SkippedError("it needs two whole GPUs")
    both = {"CUDA_VISIBLE_DEVICES": ",".join(gpus[:2])}
    steps = 2000
    command = torch_command("train", "cuda", steps)

    def bare() -> float:
        return step_us(run_ranks(scratch, command, [{**both, "LOCAL_RANK": rank} for rank in "01"]))

    def under_berth(has_plugin: bool) -> float:
        out = Path(tempfile.mkdtemp(dir=scratch))
        keys = f"ranks = 2\nnccl_profiler = {json.dumps(has_plugin)}\n"
        berth_run(scratch, job("ddp", *command) + keys, "--out", out, **both)
        words = (out / "logs/ddp/attempt-0.rank-0.report").read_text().split()
        found = sum(word.startswith("nccl_step_seconds=") for word in words)
        if has_plugin and found < steps / 2:
            raise RuntimeError(f"the plugin found {found} of {steps} steps, so it was not at work")
        own = [word.removeprefix("seconds=") for word in words if word.startswith("seconds=")]
        return 1e6 * statistics.median(map(float, own))

    times = in_turns(
        3, bare=bare, recorded=lambda: under_berth(False), profiled=lambda: under_berth(True)
    )
    for what, new, old in (
        ("recording", "recorded", "bare"),
        ("the plugin", "profiled", "recorded"),
    ):
        yield Figure(f"what {what} adds to DDP's step", 100 * (times[new] / times[old] - 1), "%", 1)


def small_sweep(scratch: Path, keys: str) -> tuple[Any, Samples]:
    """The report of a few trainings that are too small to fill a GPU, and the GPU's power."""
    require_shareable_gpu()
    jobs = job("small", *watched_for_mps(train_command(ON_GPU, 30_000)))
    jobs += f"sweep = {{ copy = {{ range = {JOBS} }} }}\n{keys}\n"
    with Gpu(first_slot()["uuid"]).power_sampled() as samples:
        return berth_run(scratch, jobs, "--out", tempfile.mkdtemp(dir=scratch)), samples


def fractions(scratch: Path, way: str, uses_mps: bool) -> Iterator[Figure]:
    in_turn, _ = small_sweep(scratch, "")
    keys = f"gpus_per_rank = {1 / JOBS}\nmps = {json.dumps(uses_mps)}"
    report, samples = small_sweep(scratch, keys)
    yield Figure(f"{way}: jobs at once", most_at_once(report), "jobs", at_least=JOBS)
    if uses_mps:
        clients = sum("mps_client" in entry["metrics"] for entry in report["jobs"])
        yield Figure(f"{way}: clients of berth's daemon", clients, "jobs", at_least=JOBS)
    yield from figures_of(way, report, samples, in_turn)


def mps(scratch: Path) -> Iterator[Figure]:
    if not shutil.which("nvidia-cuda-mps-control"):
        raise SkippedError("nvidia-cuda-mps-control is not on the PATH")
    if first_slot()["uuid"].startswith("MIG-") or Gpu(first_slot()["uuid"]).generation() < VOLTA:
        raise SkippedError("berth uses MPS only on whole GPUs, from Volta on")
    yield from fractions(scratch, "fractions under MPS", uses_mps=True)


def share(scratch: Path) -> Iterator[Figure]:
    in_turn, _ = small_sweep(scratch, "")
    report, samples = small_sweep(scratch, "share = true")
    yield Figure("share = true: jobs at once", most_at_once(report), "jobs")
    yield from figures_of("share = true", report, samples, in_turn)


def llm(scratch: Path) -> Iterator[Figure]:
    require_torch()
    yield from language_model(scratch, "cuda")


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
    "fractions": functools.partial(fractions, way="time-sliced fractions", uses_mps=False),
    "mps": mps,
    "share": share,
    "llm": llm,
}


def obstacle() -> str | None:
    if not ON_GPU.exists():
        return f"{ON_GPU} is not there; build berth with the CUDA toolkit and NCCL"
    trial = subprocess.run([ON_GPU, "--help"], capture_output=True, text=True, timeout=PATIENCE)
    if trial.returncode != 0:
        return (
            f"{trial.stderr.strip()}\nPut cuBLAS and NCCL on LD_LIBRARY_PATH. A packed folder also"
            " finds pip's, if PYTHON names the Python that has them."
        )
    if not (first_slot()["uuid"] or "").startswith(("GPU-", "MIG-")):
        return "berth sees no NVIDIA GPU here; run this on a node that has one"
    return None


def main(names: list[str]) -> int:
    if reason := obstacle():
        print(reason, file=sys.stderr)
        return 2
    os.environ["CUDA_VISIBLE_DEVICES"] = first_slot()["uuid"]
    os.environ["BERTH_PEER_KEY"] = secrets.token_hex(16)
    os.environ.pop("NCCL_PROFILER_PLUGIN", None)
    print(f"Checking {first_slot()['device']}")
    measured: list[Figure | str] = []

    def noted(check: Benchmark, scratch: Path) -> Iterator[Figure | str]:
        for figure in check(scratch):
            measured.append(figure)
            yield figure

    checks = {name: functools.partial(noted, check) for name, check in CHECKS.items()}
    status = run_benchmarks(checks, names)
    return status if status or measured else 2


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
