"""Unlike and shared GPUs, on Gavel's and MISO's measured speeds, beside the exact limits.

`python3 -m benchmarks.sharing FOLDER` keeps every input there, with the options and the limit of
each in limits.csv.
"""

import importlib.util
import random
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

from benchmarks import piles
from benchmarks.figure import Figure, SkippedError, data_folder
from benchmarks.piles import Job, Pool, Speeds
from benchmarks.scheduling import rows_of, simulate

MIG_GIGABYTES = {"7g": 40, "4g": 20, "3g": 20, "2g": 10, "1g": 5}


@dataclass(frozen=True)
class Case:
    what: str
    knows: bool = True
    checkpoints: bool = False
    shared: bool = False
    by_completion: bool = False
    target: float | None = None

    @property
    def key(self) -> str:
        return "mean_jct_s" if self.by_completion else "makespan_s"

    def options(self, folder: Path) -> str:
        words = ["--restart-cost 30" if self.checkpoints else "--no-preempt"]
        words += [] if self.knows else [f"--belief {folder / 'belief.csv'} --learn"]
        words += [f"--share --pairs {folder / 'pairs.csv'}"] if self.shared else []
        return " ".join(words + ["--order shortest"] * self.by_completion)


@dataclass(frozen=True)
class Setting:
    name: str
    pool: Pool
    speeds: Speeds
    piles: Sequence[Sequence[Job]]
    cases: Sequence[Case]

    def write(self, root: Path) -> list[Path]:
        """Returns the traces."""
        folder = root / self.name
        folder.mkdir(parents=True, exist_ok=True)
        piles.write_pool(folder, self.pool, self.speeds)
        traces = [folder / f"pile-{number}.csv" for number in range(len(self.piles))]
        for trace, jobs in zip(traces, self.piles, strict=True):
            piles.write_trace(trace, jobs, self.speeds)
        return traces

    def limits(self, case: Case) -> list[float]:
        if not importlib.util.find_spec("scipy"):
            raise SkippedError("scipy is not installed")
        if case.by_completion:
            return [piles.least_mean_completion(p, self.pool, self.speeds) for p in self.piles]
        return [
            piles.makespan_limit(p, self.pool, self.speeds, shared=case.shared) for p in self.piles
        ]


def gavels_rates(widths: Sequence[int] = (1,)) -> dict[tuple[str, str], float]:
    """Steps a second, by device and kind. Each width of a job is a kind of its own."""
    return {
        (row["gpu"], row["job"] + f"-x{row['ranks']}" * (row["ranks"] != "1")): rate
        for row in rows_of(data_folder() / "sharing/solo.csv")
        if int(row["ranks"]) in widths and row["spread"] == "0"
        if (rate := float(row["steps_per_s"]))
    }


def over_a_v100(rates: dict[tuple[str, str], float]) -> dict[tuple[str, str], float]:
    """The scores of the kinds that run on every device."""
    return {
        (device, kind): rates["v100", kind] / rate
        for (device, kind), rate in rates.items()
        if ("k80", kind) in rates
    }


def gavels_speeds() -> Speeds:
    rates, pairs = gavels_rates(), {}
    for row in rows_of(data_folder() / "sharing/pairs.csv"):
        device, first, second = row["gpu"], row["job_a"], row["job_b"]
        own = float(row["steps_per_s_a"]) / rates[device, first]
        other = float(row["steps_per_s_b"]) / rates[device, second]
        if first == second and own and other:
            own = other = (own + other) / 2
        pairs[device, first, second], pairs[device, second, first] = own, other
    return Speeds(over_a_v100(rates), pairs)


def speeds_on_mig() -> Speeds:
    scores = {
        (f"A100 MIG {size}", f"{row['model']}-{row['batch']}"): float(step)
        / float(row["step_ms_7g"])
        for row in rows_of(data_folder() / "sharing/a100_jobs.csv")
        for size in MIG_GIGABYTES
        if (step := row[f"step_ms_{size}"])
    }
    return Speeds(scores, gigabytes={f"A100 MIG {s}": gb for s, gb in MIG_GIGABYTES.items()})


def given_piles(name: str) -> list[list[Job]]:
    rates = gavels_rates()
    found: dict[str, list[Job]] = {}
    for row in rows_of(data_folder() / "sharing" / name):
        job = Job(row["job"], float(row["steps"]) / rates["v100", row["job"]])
        found.setdefault(row["pile"], []).append(job)
    return list(found.values())


def drawn_piles(speeds: Speeds, size: int, seeds: range, members: int = 1) -> list[list[Job]]:
    """Drawn as the given piles were. With several `members`, they are piles of sweeps."""

    def pile(dice: random.Random) -> Iterator[Job]:
        if members == 1:
            for kind in dice.choices(speeds.kinds, k=size):
                yield Job(
                    kind, 60 * 10 ** dice.uniform(1.5, 2.5), int(kind.partition("-x")[2] or 1)
                )
            return
        for kind in dice.sample(speeds.kinds, size // members):
            typical = 60 * 10 ** dice.uniform(1.2, 1.8)
            yield from (Job(kind, typical * dice.uniform(0.7, 1.3)) for _ in range(members))

    return [list(pile(random.Random(seed))) for seed in seeds]


def given_settings() -> list[Setting]:
    speeds, jobs = gavels_speeds(), given_piles("piles.csv")
    mixed = {"v100": 2, "p100": 2, "k80": 2}
    on_mixed = [
        Case("speeds known", target=1.04),
        Case("speeds known, checkpoints", checkpoints=True, target=1.03),
        Case("a probe's scores, checkpoints", knows=False, checkpoints=True, target=1.12),
        Case("shared, all known, checkpoints", checkpoints=True, shared=True, target=1.08),
        Case("speeds known: mean completion", by_completion=True, target=1.03),
    ]
    on_sweeps = [Case("a probe's scores", knows=False, target=1.08)]
    on_same = [
        Case("shared, pairs known", shared=True, target=1.08),
        Case("shared, no pair known", knows=False, shared=True, target=1.17),
    ]
    return [
        Setting("mixed", mixed, speeds, jobs, on_mixed),
        Setting("mixed-sweeps", mixed, speeds, given_piles("sweep_piles.csv"), on_sweeps),
        Setting("4-v100", {"v100": 4}, speeds, jobs, on_same),
    ]


def other_settings() -> list[Setting]:
    gavel, gangs, mig = (
        gavels_speeds(),
        Speeds(over_a_v100(gavels_rates((1, 2, 4)))),
        speeds_on_mig(),
    )
    known, checkpoints = Case("known"), Case("known, checkpoints", checkpoints=True)
    probe = Case("probe", knows=False)
    both = Case("probe, checkpoints", knows=False, checkpoints=True)
    mean = Case("known: mean completion", by_completion=True)
    paired = [Case("shared, known", shared=True), Case("shared, probe", knows=False, shared=True)]
    slices = dict(zip(mig.gigabytes, (1, 1, 2, 3, 4), strict=True))

    def each(count: int) -> Pool:
        return dict.fromkeys(("v100", "p100", "k80"), count)

    table: list[tuple[str, Pool, Speeds, int, int, list[Case]]] = [
        ("4-of-each", each(4), gavel, 96, 1, [known, checkpoints, both, mean, paired[0]]),
        ("4-of-each-sweeps", each(4), gavel, 180, 30, [probe, paired[1]]),
        ("1-v100-4-k80", {"v100": 1, "k80": 4}, gavel, 40, 1, [known, checkpoints, both, mean]),
        ("20-of-each", each(20), gavel, 480, 1, [known, checkpoints, probe]),
        ("6-p100", {"p100": 6}, gavel, 72, 1, paired),
        ("8-v100-sweeps", {"v100": 8}, gavel, 120, 24, paired),
        ("gangs", each(8), gangs, 96, 1, [known, checkpoints, both]),
        ("mig", slices, mig, 96, 1, [known, checkpoints, both]),
        ("mig-sweeps", slices, mig, 144, 24, [probe]),
    ]
    return [
        Setting(
            name, pool, speeds, drawn_piles(speeds, size, range(seed, seed + 4), members), cases
        )
        for seed, (name, pool, speeds, size, members, cases) in zip(
            range(100, 1000, 100), table, strict=True
        )
    ]


def over_limits(traces: list[Path], limits: list[float], case: Case, more: str = "") -> float:
    folder = traces[0].parent
    options = f"{case.options(folder)} {more}"
    results = [simulate(trace, folder / "profile.csv", options)[case.key] for trace in traces]
    return geometric_mean([own / limit for own, limit in zip(results, limits, strict=True)])


def near_the_limit(scratch: Path) -> Iterator[Figure]:
    for setting in given_settings():
        traces = setting.write(scratch)
        for case in setting.cases:
            value = over_limits(traces, setting.limits(case), case)
            yield Figure(f"{setting.name}, {case.what}", value, "x limit", case.target, "simulated")


def on_other_inputs(scratch: Path) -> Iterator[str]:
    """Seeds, pools and kinds of job that have no target, and so show what was not aimed at."""
    yield "| Pool | Case | berth, over the limit (simulated) | `packed-sticky` |"
    yield "|---|---|---|---|"
    for setting in other_settings():
        traces = setting.write(scratch)
        for case in setting.cases:
            limits = setting.limits(case)
            own = over_limits(traces, limits, case)
            packed = over_limits(traces, limits, case, "--placement packed-sticky")
            yield f"| {setting.name} | {case.what} | {own:.3f} | {packed:.3f} |"


def keep_inputs(root: Path) -> None:
    rows = [
        [setting.name, trace.name, case.what, case.options(Path()), case.key, limit, case.target]
        for setting in given_settings() + other_settings()
        for case in setting.cases
        for trace, limit in zip(setting.write(root), setting.limits(case), strict=True)
    ]
    header = ["folder", "trace", "case", "options", "figure", "limit_s", "target"]
    piles.write_table(root / "limits.csv", header, rows)


if __name__ == "__main__":
    keep_inputs(Path(sys.argv[1]))
