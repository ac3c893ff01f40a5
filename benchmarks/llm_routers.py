"""berth and its rivals, each in front of the same stand-in engines, all on loopback.

The router has one core. The engines and the load share another.
"""

import contextlib
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks import llm_stand_in
from benchmarks.figure import BERTH, SkippedError
from benchmarks.ranks import PATIENCE, free_port
from benchmarks.serving import on_cpu, running, serving

LOOPBACK = "127.0.0.1"


def two_cores() -> tuple[int, int]:
    """The router's, and the other."""
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        raise SkippedError("it needs two cores")
    return cpus[0], cpus[-1]


@dataclass(frozen=True)
class StandIn:
    step_ms: Sequence[float] = (0, 0, 0)
    most_active: int = 64

    def command(self, cpu: int, port: int | str) -> list[str]:
        options = ["--most-active", self.most_active, "--port", port, "--step-ms", *self.step_ms]
        return [*on_cpu(cpu), sys.executable, llm_stand_in.__file__, *map(str, options)]


@dataclass(frozen=True)
class Server:
    target: str | Path
    pid: int

    def load(self, *options: str | float | Path) -> Any:
        """Its status says only whether every request was answered."""
        command = [*on_cpu(two_cores()[1]), BERTH, "load", self.target, "--format", "json"]
        done = subprocess.run([*command, *map(str, options)], stdout=subprocess.PIPE, check=False)
        return json.loads(done.stdout)


Router = Callable[[Path, Sequence[StandIn]], contextlib.AbstractContextManager[Server]]


def wait_for(is_ready: Callable[[], bool], what: str) -> None:
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError):
            if is_ready():
                return
        time.sleep(0.05)
    raise RuntimeError(f"{what} did not become ready")


def fetched(address: str, route: str) -> str:
    with urllib.request.urlopen(f"http://{address}{route}", timeout=PATIENCE) as response:
        return str(response.read().decode())


@contextlib.contextmanager
def started(engine: StandIn, cpu: int) -> Iterator[Server]:
    port = free_port()
    with running(*engine.command(cpu, port)) as pid:
        wait_for(lambda: bool(fetched(f"{LOOPBACK}:{port}", "/health")), "a stand-in")
        yield Server(f"{LOOPBACK}:{port}", pid)


def no_router(_: Path, engines: Sequence[StandIn]) -> contextlib.AbstractContextManager[Server]:
    """The engine takes the router's core, or it would wait for the load and flatter the routers."""
    (engine,) = engines
    return started(engine, two_cores()[0])


@contextlib.contextmanager
def berth(scratch: Path, engines: Sequence[StandIn]) -> Iterator[Server]:
    """It is told each engine's limit, and nothing of its speed."""
    own, other = two_cores()
    text = '[service]\nprotocol = "openai"\n'
    for engine in engines:
        command = [*engine.command(other, "{port}"), "--host", "{host}"]
        text += (
            f'[[variant]]\nname = "same"\nreplicas = 1\nmax_concurrent = {engine.most_active}\n'
            f"command = {json.dumps(command)}\n"
        )
    out = Path(tempfile.mkdtemp(dir=scratch)) / "out"

    def ready_replicas() -> float:
        lines = fetched((out / "address").read_text().strip(), "/metrics").splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith("berth_replicas"))

    with serving(out, text, own) as pid:
        wait_for(lambda: ready_replicas() == len(engines), "berth")
        yield Server(out, pid)


@dataclass(frozen=True)
class Rival:
    module: str
    options: Sequence[str]

    @contextlib.contextmanager
    def __call__(self, _: Path, engines: Sequence[StandIn]) -> Iterator[Server]:
        if not importlib.util.find_spec(self.module):
            raise SkippedError(f"{self.module} is not installed")
        own, other = two_cores()
        with contextlib.ExitStack() as stack:
            urls = [
                f"http://{stack.enter_context(started(each, other)).target}" for each in engines
            ]
            port = free_port()
            address = f"{LOOPBACK}:{port}"
            command = [sys.executable, "-m", f"{self.module}.launch_router", *self.options]
            command += ["--host", LOOPBACK, "--port", str(port), "--log-level", "error"]
            command += ["--prometheus-host", LOOPBACK, "--prometheus-port", str(free_port())]
            command += ["--worker-startup-check-interval", "1", "--worker-urls", *urls]
            pid = stack.enter_context(running(*on_cpu(own), *command))
            wait_for(
                lambda: json.loads(fetched(address, "/readiness"))["healthy_workers"] == len(urls),
                self.module,
            )
            yield Server(address, pid)
