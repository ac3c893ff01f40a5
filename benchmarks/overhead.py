"""What berth itself costs: when it waits, when it starts, and for each job."""

import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.figure import BERTH, Figure

REPEATS = 7
IDLE_SECONDS = 10


def berth_run(scratch: Path, keys: str, *options: str) -> list[str]:
    """The command that runs one job with those keys on two workers."""
    jobs = scratch / "jobs.toml"
    jobs.write_text(f'[[job]]\nname = "job"\n{keys}\n')
    out = scratch / f"run-{time.monotonic_ns()}"
    launcher = ["mpirun", "--oversubscribe", "-n", "2"]
    return [*launcher, str(BERTH), "run", str(jobs), "--out", str(out), *options]


def seconds_to_finish(command: list[str]) -> float:
    start = time.monotonic()
    subprocess.run(command, check=True, capture_output=True)
    return time.monotonic() - start


def family_of(pid: int) -> list[int]:
    children = [
        int(child)
        for task in Path(f"/proc/{pid}/task").iterdir()
        for child in (task / "children").read_text().split()
    ]
    return [pid, *(descendant for child in children for descendant in family_of(child))]


def cpu_seconds(pids: list[int]) -> float:
    """From the scheduler's own nanoseconds, as clock ticks would miss short wake-ups."""
    tasks = [task for pid in pids for task in Path(f"/proc/{pid}/task").iterdir()]
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9


def resident_megabytes(pids: list[int]) -> float:
    """Pages that the processes share count once for each of them."""
    lines = [line for pid in pids for line in Path(f"/proc/{pid}/status").read_text().splitlines()]
    return sum(int(line.split()[1]) for line in lines if line.startswith("VmRSS:")) * 1024 / 1e6


def berth_processes_by_rank(mpirun: int) -> dict[str, list[int]]:
    """Each worker with its helpers, and without its jobs."""
    ranks: dict[str, list[int]] = {}
    for pid in family_of(mpirun):
        if Path(f"/proc/{pid}/exe").resolve() == BERTH:
            variables = Path(f"/proc/{pid}/environ").read_text().split("\0")
            rank = next(entry for entry in variables if entry.startswith("OMPI_COMM_WORLD_RANK="))
            ranks.setdefault(rank.split("=")[1], []).append(pid)
    return ranks


def idle_worker(scratch: Path) -> Iterator[Figure]:
    keys = f'command = "sleep {IDLE_SECONDS + 4}"\nranks = 2'
    command = berth_run(scratch, keys, "--profile", "none")
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as mpirun:
        time.sleep(2)
        ranks = berth_processes_by_rank(mpirun.pid)
        before = {rank: cpu_seconds(pids) for rank, pids in ranks.items()}
        time.sleep(IDLE_SECONDS)
        for rank, role in (("1", "worker"), ("0", "coordinator")):
            share = (cpu_seconds(ranks[rank]) - before[rank]) / IDLE_SECONDS
            yield Figure(f"idle {role}, CPU", 100 * share, "% of a core", at_most=2)
            yield Figure(f"idle {role}, memory", resident_megabytes(ranks[rank]), "MB", at_most=50)


def first_job(scratch: Path) -> Iterator[Figure]:
    delays = []
    for _ in range(REPEATS):
        command = berth_run(scratch, 'command = "date +%s.%N > started"', "--profile", "none")
        launched = time.time()
        seconds_to_finish(command)
        delays.append(float((scratch / "started").read_text()) - launched)
    yield Figure("from mpirun to a job's start, median", statistics.median(delays), "s", at_most=1)


def probe(scratch: Path) -> Iterator[Figure]:
    def median_run(*options: str) -> float:
        commands = [berth_run(scratch, 'command = "true"', *options) for _ in range(REPEATS)]
        return statistics.median(map(seconds_to_finish, commands))

    added = median_run() - median_run("--profile", "none")
    yield Figure("time that the probe adds to a run", added, "s", at_most=3)
