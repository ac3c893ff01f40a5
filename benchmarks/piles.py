"""A pile of jobs on a pool of unlike GPUs: its files for berth simulate, and its exact limits."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path
from statistics import geometric_mean

import numpy as np

Pool = Mapping[str, int]


@dataclass(frozen=True)
class Job:
    kind: str
    seconds: float
    """Alone, on the device that the scores are relative to."""
    width: int = 1


@dataclass(frozen=True)
class Speeds:
    scores: Mapping[tuple[str, str], float]
    """By device and kind of job, which cannot run there if it has none."""
    pairs: Mapping[tuple[str, str, str], float] = field(default_factory=dict)
    """By device, kind and neighbour: the speed over that of the kind alone."""
    gigabytes: Mapping[str, int] = field(default_factory=dict)
    """Each device's memory, if that is what keeps some jobs off it."""

    @property
    def kinds(self) -> list[str]:
        return sorted({kind for _, kind in self.scores})

    def devices_for(self, kind: str) -> list[str]:
        return [device for device, own in self.scores if own == kind]


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])


def write_pool(folder: Path, pool: Pool, speeds: Speeds) -> None:
    """The truth, and what a probe would believe. The devices of one model are one node."""
    kinds, truth, belief = speeds.kinds, [], []
    worst = {k: max(speeds.scores[d, k] for d in speeds.devices_for(k)) for k in kinds}
    for number, (device, count) in enumerate(pool.items()):
        scores = [speeds.scores.get((device, kind), worst[kind]) for kind in kinds]
        memory = speeds.gigabytes[device] * 2**30 if speeds.gigabytes else ""
        truth += [[f"n{number}", device, memory, *scores]] * count
        belief += [[f"n{number}", geometric_mean(scores)]] * count
    header = ["node", "device", "memory_bytes", *(f"score_{kind}" for kind in kinds)]
    write_table(folder / "profile.csv", header, truth)
    write_table(folder / "belief.csv", ["node", "score_mixed"], belief)
    if speeds.pairs:
        write_table(
            folder / "pairs.csv",
            ["device", "class_a", "class_b", "speed_a", "speed_b"],
            (
                [d, a, b, s, speeds.pairs[d, b, a]]
                for (d, a, b), s in speeds.pairs.items()
                if a <= b
            ),
        )


def write_trace(path: Path, jobs: Sequence[Job], speeds: Speeds) -> None:
    def memory(job: Job) -> str:
        if not speeds.gigabytes:
            return ""
        return f"{min(speeds.gigabytes[device] for device in speeds.devices_for(job.kind))}GiB"

    write_table(
        path,
        ["gpus", "duration_s", "class", "model", "memory"],
        ([job.width, job.seconds, job.kind, job.kind, memory(job)] for job in jobs),
    )


def makespan_limit(jobs: Sequence[Job], pool: Pool, speeds: Speeds, *, shared: bool) -> float:
    """Gavel's linear program, which every schedule satisfies.

    Its unknowns are the end, and the hours that each job or pair spends on each model. Every job
    gets its work done and runs no longer than until the end, and no model is used beyond its count.
    """
    from scipy.optimize import linprog
    from scipy.sparse import coo_array

    count = len(jobs)
    uses: list[tuple[int, dict[int, float]]] = []
    for model, device in enumerate(pool):
        rates = {
            i: 3600 / (job.seconds * speeds.scores[device, job.kind])
            for i, job in enumerate(jobs)
            if (device, job.kind) in speeds.scores
        }
        uses += [(model, {i: rate}) for i, rate in rates.items()]
        for i, j in combinations(rates if shared else (), 2):
            own = speeds.pairs.get((device, jobs[i].kind, jobs[j].kind), 0)
            other = speeds.pairs.get((device, jobs[j].kind, jobs[i].kind), 0)
            if own and other:
                uses.append((model, {i: own * rates[i], j: other * rates[j]}))

    cells = [(count + i, 0, -1.0) for i in range(count)]
    cells += [(2 * count + model, 0, -size) for model, size in enumerate(pool.values())]
    for column, (model, tenants) in enumerate(uses, 1):
        cells.append((2 * count + model, column, max(jobs[i].width for i in tenants)))
        for i, rate in tenants.items():
            cells += [(i, column, -rate), (count + i, column, 1)]
    rows, columns, values = zip(*cells, strict=True)
    solved = linprog(
        [1] + [0] * len(uses),
        A_ub=coo_array((values, (rows, columns))),
        b_ub=[-1] * count + [0] * (count + len(pool)),
        method="highs",
    )
    return 3600 * float(solved.fun)


def least_mean_completion(jobs: Sequence[Job], pool: Pool, speeds: Speeds) -> float:
    """With no sharing or preemption, the k-th job from a GPU's last costs k times its length."""
    from scipy.optimize import linear_sum_assignment

    gpus = [device for device, count in pool.items() for _ in range(count)]
    lengths = np.array([[job.seconds * speeds.scores[d, job.kind] for d in gpus] for job in jobs])
    costs = np.hstack([k * lengths for k in range(1, len(jobs) + 1)])
    return float(costs[linear_sum_assignment(costs)].mean())
