"""Kills any or all of berth's processes at random moments, resumes, and checks nothing is lost."""

import contextlib
import json
import os
import random
import signal
import subprocess
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import h5py

from benchmarks.figure import BERTH, Figure

PATIENCE = 60
ROLE_OF_PROGRAM = {"prterun": "mpirun", "berth-supervise": "supervisor"}
ROLES = ("mpirun", "coordinator", "worker", "spawner", "supervisor")
JOB = "job"
ROOT_MAY_RUN = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}

# The sleeper leaves the job's session, and holds the rank's lock for as long as it is left alive.
COMMAND = """cd "$BERTH_JOB_DIR"; exec 9>> lock$RANK; flock -n 9 || echo >> overlaps
echo >> starts; setsid sleep 600 &
echo step=1 loss=1 >> "$BERTH_REPORT"; sleep {seconds}; echo > done$RANK"""


def comes_true(condition: Callable[[], object]) -> bool:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True


def lines_in(path: Path) -> int:
    return path.read_text().count("\n") if path.exists() else 0


def processes_with(entry: str) -> dict[int, str]:
    """The role of each living process that has that NAME=value in its environment."""
    roles = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            environment = (folder / "environ").read_bytes().split(b"\0")
            if entry.encode() not in environment:
                continue
            name = (folder / "comm").read_text().strip()
            if name == "berth":
                name = "coordinator" if b"OMPI_COMM_WORLD_RANK=0" in environment else "worker"
            name = ROLE_OF_PROGRAM.get(name, name.removeprefix("berth-"))
            roles[int(folder.name)] = name if name in ROLES else JOB
    return roles


def read_whole(_name: str, item: h5py.HLObject) -> None:
    if isinstance(item, h5py.Dataset):
        item[()]


def kill(pids: list[int]) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


@dataclass
class Tally:
    kills: Counter[str] = field(default_factory=Counter)
    finished_jobs: int = 0
    unreadable_records: int = 0
    lost_jobs: int = 0
    repeated_jobs: int = 0
    overlapping_ranks: int = 0
    processes_left: int = 0

    def faults(self) -> dict[str, int]:
        return {
            "times that h5py or berth report could not open the record": self.unreadable_records,
            "jobs lost: finished and then not, or never finished": self.lost_jobs,
            "finished jobs that ran again": self.repeated_jobs,
            "ranks that started while their last attempt lived": self.overlapping_ranks,
            "processes left": self.processes_left,
        }


class Run:
    """One pile of jobs, through as many legs as it takes."""

    def __init__(self, program: Path, folder: Path, dice: random.Random, tally: Tally) -> None:
        self.program, self.folder, self.dice, self.tally = program, folder, dice, tally
        self.out = folder / "out"
        self.launcher: subprocess.Popen[bytes] | None = None
        self.may_have_leftovers = False
        self.starts_when_finished: dict[str, int] = {}
        self.ranks = {f"j{number}": dice.choice([1, 1, 2, 3]) for number in range(40)}
        folder.mkdir()
        (folder / "jobs.toml").write_text(
            "".join(
                f'[[job]]\nname = "{name}"\nranks = {ranks}\n'
                f"command = {json.dumps(COMMAND.format(seconds=round(dice.uniform(0, 0.2), 3)))}\n"
                for name, ranks in self.ranks.items()
            )
        )

    def processes(self) -> dict[int, str]:
        """Only those that descend from this run's launchers."""
        return processes_with(f"KILLS_FOLDER={self.folder}")

    def is_live(self) -> bool:
        return self.launcher is not None and self.launcher.poll() is None

    def is_done(self) -> bool:
        return len(self.starts_when_finished) == len(self.ranks)

    def starts(self, name: str) -> int:
        return lines_in(self.out / "jobs" / name / "starts")

    def all_starts(self) -> int:
        return sum(map(self.starts, self.ranks))

    def launch(self) -> None:
        # A killed mpirun leaves its files behind, so they go where they will be removed.
        places = ("KILLS_FOLDER", "TMPDIR", "OMPI_MCA_btl_vader_backing_directory")
        options = ["jobs.toml", "--out", "out", "--resume", "--profile", "none"]
        with (self.folder / "log").open("ab") as log:
            self.launcher = subprocess.Popen(
                ["mpirun", "--oversubscribe", "-n", "4", self.program, "run", *options],
                cwd=self.folder,
                env={**ROOT_MAY_RUN, **os.environ, **dict.fromkeys(places, str(self.folder))},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def await_a_random_moment(self) -> None:
        """Mostly one at which jobs run, however long this machine takes to start them."""
        if not self.is_live():
            before = self.all_starts()
            self.launch()
            if self.dice.random() < 0.8:
                comes_true(lambda: self.all_starts() > before or not self.is_live())
                self.may_have_leftovers &= self.all_starts() == before
        time.sleep(self.dice.uniform(0, 0.5))

    def strike(self) -> None:
        target = self.dice.choice([*ROLES, "some", "all"])
        roles = {pid: role for pid, role in self.processes().items() if role != JOB}
        pids = [pid for pid, role in roles.items() if target in (role, "some", "all")]
        if not pids:
            return
        count = {"all": len(pids), "some": self.dice.randint(1, len(pids))}.get(target, 1)
        victims = self.dice.sample(pids, count)
        kill(victims)
        self.tally.kills[target] += 1
        killed = {roles[pid] for pid in victims}
        self.may_have_leftovers |= "supervisor" in killed
        if killed != {"supervisor"}:  # which alone a run outlives
            self.await_end(self.may_have_leftovers)

    def await_end(self, jobs_may_stay: bool) -> None:
        def left() -> list[int]:
            return [p for p, role in self.processes().items() if role != JOB or not jobs_may_stay]

        if not comes_true(lambda: not self.is_live() and not left()):
            self.tally.processes_left += len(stayers := left())
            kill(stayers)

    def states(self) -> dict[str, str] | None:
        """As the journal has them; None if a reader fails."""
        report = subprocess.run(
            [self.program, "report", self.out, "--format", "json"], capture_output=True
        )
        try:
            with h5py.File(self.out / "run.h5") as record:
                record.visititems(read_whole)
            return {job["name"]: job["state"] for job in json.loads(report.stdout)["jobs"]}
        except (OSError, ValueError):
            return None

    def check_record(self) -> None:
        # There need be no record yet if no job has started.
        if self.all_starts() == 0 and not (self.out / "run.h5").exists():
            return
        states = self.states()
        if states is None:
            self.tally.unreadable_records += 1
            return
        for name in self.ranks:
            if states.get(name) == "succeeded":
                self.starts_when_finished.setdefault(name, self.starts(name))
            elif self.starts_when_finished.pop(name, None) is not None:
                self.tally.lost_jobs += 1

    def finish(self) -> None:
        """The last leg is a resume that is left in peace."""
        self.await_end(jobs_may_stay=True)
        self.launch()
        self.await_end(jobs_may_stay=False)
        self.check_record()
        for name, ranks in self.ranks.items():
            folder = self.out / "jobs" / name
            self.tally.overlapping_ranks += lines_in(folder / "overlaps")
            if name in self.starts_when_finished and len(list(folder.glob("done*"))) == ranks:
                self.tally.finished_jobs += 1
                self.tally.repeated_jobs += self.starts(name) != self.starts_when_finished[name]
            else:
                self.tally.lost_jobs += 1


def torment(program: Path, scratch: Path, kills: int, seed: int) -> Tally:
    """The seed fixes the dice, though not what berth happens to be doing when they fall."""
    dice, tally = random.Random(seed), Tally()
    while tally.kills.total() < kills:
        run = Run(program, scratch / f"run-{len(list(scratch.glob('run-*')))}", dice, tally)
        try:
            while tally.kills.total() < kills and not run.is_done():
                run.await_a_random_moment()
                run.strike()
                run.check_record()
            run.finish()
        finally:
            kill(list(run.processes()))
    return tally


def kills(scratch: Path) -> Iterator[Figure | str]:
    tally = torment(BERTH, scratch, kills=200, seed=1)
    yield "kill -9 of: " + ", ".join(f"{who} {count}" for who, count in sorted(tally.kills.items()))
    yield Figure(f"{tally.kills.total()} kills: jobs that finished", tally.finished_jobs, "jobs")
    for what, count in tally.faults().items():
        yield Figure(what, count, "", at_most=0)
