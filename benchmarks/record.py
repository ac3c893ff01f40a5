"""What a long record costs to keep, watch, steer, resume and read, at 1 and 10 million rank-steps.

Each run is a real one that is drained, given its steps by write_steps, and then resumed.
"""

import contextlib
import os
import resource
import shutil
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.figure import BERTH, BIN, Figure

MILLION = 1_000_000
RANKS = 16
REPEATS = 7
RESUMES = 3
PATIENCE = 600
# The pause between publications has reached its longest by then.
SETTLING_SECONDS, WAITING_SECONDS = 100, 100
WRITE_STEPS = BIN.parent / "benchmarks" / "write_steps"
PACKAGE = Path(__file__).resolve().parent.parent / "python"

SMALL_JOB = """
[[job]]
name = "small"
command = "seq 1000 | sed 's/.*/step=& loss=&/' >> $BERTH_REPORT"
"""
LONG_JOB = f"""
[[job]]
name = "long"
command = "echo started; touch started; until [ -e go ]; do sleep 0.2; done"
ranks = {RANKS}
"""
QUEUE = 10_000
SWEEP = f"""
[[job]]
name = "member"
command = "echo step=1 loss=0.$$ >> $BERTH_REPORT"
sweep = {{ seed = {list(range(QUEUE))} }}
"""
# At a step a second, 64 GPUs publish after the longest pause, and 512 after a MiB of journal.
STEPS_A_PUBLICATION = {64: 50, 512: 28}

HISTORY = """
import resource, sys, warnings, berth
warnings.simplefilter("ignore")
with berth.load(sys.argv[1]) as run:
    assert len(run.history_of("small")) == 1000
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6)
"""


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("the run did not get there")
        time.sleep(0.002)


@contextlib.contextmanager
def live_run(folder: Path, *options: str) -> Iterator[tuple["subprocess.Popen[bytes]", float]]:
    """Runs or resumes jobs.toml. Gives the process, and the seconds until a job made `started`."""
    started = folder / "started"
    started.unlink(missing_ok=True)
    start = time.monotonic()
    with subprocess.Popen(
        [BERTH, "run", "jobs.toml", "--out", "out", "--resume", "--profile=none", *options],
        cwd=folder,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as process:
        try:
            wait_until(lambda: started.exists() or process.poll() is not None)
            if process.poll() is not None:
                raise RuntimeError(f"berth run exited with {process.returncode}")
            yield process, time.monotonic() - start
        finally:
            process.terminate()


def cpu_seconds_of(*arguments: str | Path, env: dict[str, str] | None = None) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([BERTH, *arguments], check=True, capture_output=True, env=env)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


@dataclass
class Freshness:
    """The longest that run.h5 and the owner's heartbeat, which follows each sync, stood still."""

    hdf5_age: float = 0
    sync_gap: float = 0

    @contextlib.contextmanager
    def watching(self, out: Path) -> Iterator[None]:
        start, done = time.time(), threading.Event()

        def watch() -> None:
            while not done.wait(0.02):
                with contextlib.suppress(FileNotFoundError):
                    synced, published = (
                        max(start, (out / name).stat().st_mtime) for name in ("run.owner", "run.h5")
                    )
                    self.sync_gap = max(self.sync_gap, time.time() - synced)
                    self.hdf5_age = max(self.hdf5_age, time.time() - published)

        watcher = threading.Thread(target=watch)
        watcher.start()
        try:
            yield
        finally:
            done.set()
            watcher.join()


@dataclass
class Run:
    folder: Path
    costs: dict[str, list[float]] = field(default_factory=dict)

    @property
    def out(self) -> Path:
        return self.folder / "out"

    def note(self, what: str, seconds: float) -> None:
        self.costs.setdefault(what, []).append(seconds)

    def record_bytes(self) -> int:
        files = [*self.out.glob("*run.*"), *self.out.glob("run.segments/*")]
        return sum(path.stat().st_size for path in files if path.is_file())

    @contextlib.contextmanager
    def leg(self) -> Iterator["subprocess.Popen[bytes]"]:
        """Live, with its long job running."""
        with live_run(self.folder, f"--slots-per-node={RANKS + 1}") as (process, seconds):
            self.note("from --resume to the first job", seconds)
            yield process

    def drain(self, process: "subprocess.Popen[bytes]") -> None:
        start = time.monotonic()
        subprocess.run([BERTH, "cancel", self.out, "--drain"], check=True, capture_output=True)
        wait_until(lambda: not (self.out / "run.owner").exists())
        self.note("closing a drained run's record", time.monotonic() - start)
        process.wait(PATIENCE)
        self.note("closing a drained run, with its last report", time.monotonic() - start)

    def begin(self, short_jobs: str, count: int) -> None:
        """The first leg, which is drained once its `count` short jobs have succeeded."""
        self.folder.mkdir()
        (self.folder / "jobs.toml").write_text(LONG_JOB + short_jobs)
        with self.leg() as process:
            while f"{count} succeeded" not in str(
                subprocess.check_output([BERTH, "status", self.out])
            ):
                time.sleep(0.2)
            self.drain(process)
        self.costs.clear()

    def steer(self) -> None:
        for turn in range(REPEATS):
            extra = self.folder / "extra.toml"
            extra.write_text(f'[[job]]\nname = "extra{turn}"\ncommand = "sleep 600"\n')
            self.note("status, CPU", cpu_seconds_of("status", self.out))
            self.note("logs, CPU", cpu_seconds_of("logs", self.out, "long"))
            self.note("submit, CPU", cpu_seconds_of("submit", self.out, extra))
            self.note("cancel, CPU", cpu_seconds_of("cancel", self.out, f"extra{turn}"))

    def history_megabytes(self) -> float:
        command = [sys.executable, "-c", HISTORY, str(self.out)]
        return float(
            subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(PACKAGE)})
        )


def bytes_written_by(pid: int) -> int:
    """By its own threads: the process's own counter also takes in the children that have ended."""
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return sum(int((task / "io").read_text().split("wchar:")[1].split()[0]) for task in tasks)


def megabytes_an_hour_of_waiting(run: Run, freshness: Freshness) -> float:
    with run.leg() as process, freshness.watching(run.out):
        time.sleep(SETTLING_SECONDS)
        owner = int((run.out / "run.owner").read_text().split()[2])
        before = bytes_written_by(owner)
        time.sleep(WAITING_SECONDS)
        hourly = (bytes_written_by(owner) - before) * 3600 / WAITING_SECONDS
        run.drain(process)
    return hourly / 1e6


def measure(run: Run, millions: int, freshness: Freshness) -> Iterator[Figure]:
    size = f"{millions} million"
    run.begin(SMALL_JOB, 1)
    with freshness.watching(run.out):
        steps = millions * MILLION // RANKS
        printed = subprocess.check_output([WRITE_STEPS, run.out, str(RANKS), str(steps)])
    written, closing = map(float, printed.split())
    yield Figure(f"{size}: closing the record in full flow", closing, "s")
    per_step = run.record_bytes() / (millions * MILLION)
    yield Figure(f"{size}: the stopped record, for each rank-step", per_step, "B", at_most=80)
    yield Figure(f"{size}: segments", len(list(run.out.glob("run.segments/*"))), "files")

    for _ in range(RESUMES):
        with run.leg() as process:
            run.drain(process)
    if millions > 1:
        hourly = megabytes_an_hour_of_waiting(run, freshness)
        yield Figure(f"written while {RANKS} ranks only wait", hourly, "MB/h")
    with run.leg() as process:
        run.steer()
        # With no such folder, a report that made a copy there would fail.
        env = os.environ | {"TMPDIR": str(run.folder / "none")}
        seconds = cpu_seconds_of("report", run.out, env=env)
        yield Figure(f"{size}: a live report, with no TMPDIR to copy to, CPU", seconds, "s")
        run.note("a small job's history in Python, live", run.history_megabytes())
        (run.folder / "go").touch()
        process.wait(PATIENCE)
    run.note("a small job's history in Python, finished", run.history_megabytes())
    for _ in range(REPEATS):
        run.note("status of the finished run, CPU", cpu_seconds_of("status", run.out))

    # Finishing writes run.h5 once more, whole.
    final = run.record_bytes()
    times = (written + (run.out / "run.h5").stat().st_size) / final
    per_step = final / (millions * MILLION)
    yield Figure(f"{size}: the finished record, for each rank-step", per_step, "B", at_most=80)
    yield Figure(f"{size}: all bytes written, over the final record", times, "x", at_most=5)


def long_runs(scratch: Path) -> Iterator[Figure | str]:
    yield (
        f"record: the steps of {RANKS} ranks, with 5 random metrics each, are made up and written "
        "through berth's own recorder; all else is the real program"
    )
    freshness = Freshness()
    short, long = Run(scratch / "short"), Run(scratch / "long")
    yield from measure(short, 1, freshness)
    yield from measure(long, 10, freshness)
    for what in short.costs:
        at_1, at_10 = (statistics.median(run.costs[what]) for run in (short, long))
        yield Figure(f"{what}, at 10 million", at_10, "MB" if "Python" in what else "s")
        yield Figure(f"{what}, over 1 million's", at_10 / at_1, "x", at_most=1.5)
    yield Figure("oldest live run.h5", freshness.hdf5_age, "s", at_most=60)
    yield Figure("longest gap between syncs of the journal", freshness.sync_gap, "s", at_most=2)


def slow_runs(scratch: Path) -> Iterator[Figure | str]:
    """Each publication has a cost of its own, which a flood of steps hides."""
    yield (
        "record-pace: 10 million made-up rank-steps, published as often as at a step a second, "
        "with no waiting between"
    )
    for gpus, period in STEPS_A_PUBLICATION.items():
        run = Run(scratch / str(gpus))
        run.begin(SMALL_JOB, 1)
        arguments = map(str, (gpus, 10 * MILLION // gpus, period))
        written = float(subprocess.check_output([WRITE_STEPS, run.out, *arguments]).split()[0])
        # Finishing would write the record once more.
        times = written / run.record_bytes() + 1
        what = f"{gpus} GPUs: all bytes written, over the record"
        yield Figure(what, times, "x", at_most=5, kind="simulated")
        shutil.rmtree(run.folder)

    run = Run(scratch / "queue")
    run.begin(SWEEP, QUEUE)
    hourly = megabytes_an_hour_of_waiting(run, Freshness())
    yield Figure(f"written while {RANKS} ranks wait, after {QUEUE:,} jobs", hourly, "MB/h")
