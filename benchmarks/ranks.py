"""Starts a job's ranks as berth would, but by hand, and reads what they report."""

import contextlib
import os
import socket
import statistics
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

Command = Sequence[str | Path]
Variables = Mapping[str, str]

PATIENCE = 120


class Rank:
    def __init__(self, command: Command, folder: Path, number: int, variables: Variables) -> None:
        self.folder = folder
        self.report = folder / f"{number}.report"
        self.log = folder / f"{number}.log"
        own = {"RANK": str(number), "BERTH_REPORT": str(self.report), "BERTH_JOB_DIR": str(folder)}
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                command,
                cwd=folder,
                env={**os.environ, **own, **variables},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def finish(self) -> "Rank":
        if self.process.wait(PATIENCE) != 0:
            raise RuntimeError(f"{self.process.args!r} failed:\n{self.log.read_text()[-2000:]}")
        return self

    def values(self, key: str) -> list[float]:
        text = self.report.read_text() if self.report.exists() else ""
        words = text[: text.rfind("\n") + 1].split()
        return [float(word.partition("=")[2]) for word in words if word.startswith(f"{key}=")]

    def median(self, key: str) -> float:
        return statistics.median(self.values(key))


def free_port() -> int:
    with socket.socket() as trial:
        trial.bind(("127.0.0.1", 0))
        return int(trial.getsockname()[1])


@contextlib.contextmanager
def started(
    scratch: Path, command: Command, each: Sequence[Variables], cpus: Sequence[int] = ()
) -> Iterator[list[Rank]]:
    """A rank for each set of variables, bound to that CPU if any are given."""
    folder = Path(tempfile.mkdtemp(dir=scratch))
    shared = {"WORLD_SIZE": str(len(each)), "LOCAL_RANK": "0", "MASTER_ADDR": "127.0.0.1"}
    shared["MASTER_PORT"] = str(free_port())
    ranks: list[Rank] = []
    try:
        for number, variables in enumerate(each):
            binding = ["taskset", "-c", str(cpus[number])] if cpus else []
            ranks.append(Rank([*binding, *command], folder, number, {**shared, **variables}))
        yield ranks
    finally:
        for rank in ranks:
            rank.process.kill()
            rank.process.wait()


def run_ranks(
    scratch: Path, command: Command, each: Sequence[Variables] = ({},), cpus: Sequence[int] = ()
) -> list[Rank]:
    with started(scratch, command, each, cpus) as ranks:
        return [rank.finish() for rank in ranks]
