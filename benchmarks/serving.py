"""A live service: its capacity on uneven replicas, and what its front end costs."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.figure import BERTH, BIN, BUILD, Figure, SkippedError
from benchmarks.live import berth_json

REPLICA = BUILD.parent / "examples/replica.py"
QOS_MS = 50


def on_cpu(cpu: int | None) -> list[str]:
    return [] if cpu is None else ["taskset", "--cpu-list", str(cpu)]


@contextlib.contextmanager
def running(*command: str | Path, **variables: str) -> Iterator[int]:
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        command, stdout=quiet, stderr=quiet, env=os.environ | variables
    ) as process:
        try:
            yield process.pid
        finally:
            process.terminate()


def serving(out: Path, text: str, cpu: int | None = None) -> contextlib.AbstractContextManager[int]:
    file = out.with_suffix(".toml")
    file.write_text(text)
    options = ["--profile", "none", "--slots-per-node", "4"]
    return running(*on_cpu(cpu), BERTH, "serve", file, "--out", out, *options)


def load(
    target: str | Path, rate: float, seconds: float, *options: str | Path, cpu: int | None = None
) -> Any:
    """Its status says only whether the target was met."""
    traffic = ["--rate", str(rate), "--duration", str(seconds), "--format", "json"]
    command = [*on_cpu(cpu), BERTH, "load", target, *traffic, *options]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)


def uneven_service(dispatch: str) -> str:
    """The replicas sleep, 4 ms or 16, so that four of them fit on any machine."""
    text = f'[service]\nqos_ms = {QOS_MS}\nmax_batch = 1\ndispatch = "{dispatch}"\n'
    for count, ms in [(1, 4), (3, 16)]:
        command = f"{sys.executable} {REPLICA} --host {{host}} --port {{port}} --pause-ms {ms}"
        text += f'[[variant]]\nname = "same"\nreplicas = {count}\ncommand = "{command}"\n'
    return text


def live_capacity(out: Path) -> float:
    """By bisection, with 4,000 requests at each rate."""
    passes, fails = 100.0, 500.0
    while fails > 1.02 * passes:
        rate = (passes * fails) ** 0.5
        is_enough = load(out, rate, 4000 / rate)["on_time"] >= 0.99
        passes, fails = (rate, fails) if is_enough else (passes, rate)
    return passes


def uneven_replicas(scratch: Path) -> Iterator[Figure]:
    capacities = {}
    for dispatch in ("berth", "round-robin"):
        out = scratch / dispatch
        with serving(out, uneven_service(dispatch)):
            capacities[dispatch] = live_capacity(out)
        pool = [
            "--pool",
            "1,3",
            "--qos-ms",
            str(QOS_MS),
            "--dispatch",
            dispatch,
            "--whole-requests",
        ]
        foretold = berth_json("simulate", "serve", out, *pool)["capacity_qps"]
        yield Figure(f"{dispatch}: capacity", capacities[dispatch], "a second")
        yield Figure(f"{dispatch}: capacity", foretold, "a second", kind="simulated")
        error = 100 * abs(capacities[dispatch] / foretold - 1)
        yield Figure(f"{dispatch}: their difference", error, "%", at_most=10)
    gain = capacities["berth"] / capacities["round-robin"]
    yield Figure("berth over round robin", gain, "x", at_least=1.3)


def peak_megabytes(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def overload(scratch: Path) -> Iterator[Figure]:
    out, rate = scratch / "out", 4000
    with serving(out, uneven_service("berth")) as pid:
        load(out, rate, 5)
        before = peak_megabytes(pid)
        outcome = load(out, rate, 20)
        yield Figure("at ten times capacity: peak memory after 5 s", before, "MB")
        yield Figure("its growth in 20 s more", peak_megabytes(pid) - before, "MB", at_most=5)
    yield Figure("a 503, at the median", outcome["refusal_ms"]["p50"], "ms", at_most=5)
    yield Figure("answers on time", outcome["on_time"] * rate, "a second")


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def replica_alone(scratch: Path, checkpoint: Path, cpu: int) -> Any:
    """With no front end, and at a light load, so that all queueing is charged to the front end."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    (scratch / "token").write_text("bench")
    replica: list[str | Path] = [BIN / "berth-workload-cpu", "replica", "--model", checkpoint]
    with running(*on_cpu(cpu), *replica, "--port", port, BERTH_REPLICA_TOKEN="bench"):
        time.sleep(1)
        return load(f"127.0.0.1:{port}", 2000, 5, "--token-file", scratch / "token", cpu=cpu)


def front_end(scratch: Path) -> Iterator[Figure]:
    """berth has one core. The load and a replica of a very small network share another."""
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        raise SkippedError("it needs two cores")
    own, other = cpus[0], cpus[-1]
    args = "--generated 600 --hidden 4 --epochs 1"
    (scratch / "fit.toml").write_text(f'[[job]]\nname = "fit"\nworkload = "train"\nargs = "{args}"')
    berth_json("run", scratch / "fit.toml", "--out", scratch / "fit", "--profile", "none")
    checkpoint, out = scratch / "fit/jobs/fit", scratch / "out"
    text = (
        f'[service]\nqos_ms = {QOS_MS}\n[[variant]]\nname = "tiny"\nreplicas = 1\n'
        f'checkpoint = "{checkpoint}"\nwrapper = "{" ".join(on_cpu(other))}"\n'
    )
    with serving(out, text, own) as pid:
        load(out, 10_000, 2, cpu=other)
        before = cpu_seconds(pid)
        outcome = load(out, 10_500, 10, cpu=other)
        busy = (cpu_seconds(pid) - before) / outcome["seconds"]
    median = outcome["latency_ms"]["p50"]
    alone = replica_alone(scratch, checkpoint, other)["latency_ms"]["p50"]

    yield Figure(
        "requests answered", outcome["answered"] / outcome["seconds"], "a second", at_least=1e4
    )
    yield Figure("berth's use of its core", 100 * busy, "%")
    yield Figure("median latency, with the client's and the replica's time", median, "ms")
    yield Figure("what the front end adds", median - alone, "ms", at_most=0.5)
