"""berth's policies against PAL's, on the traces and the cluster of its published simulator."""

import csv
import json
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean, mean
from typing import Any

from benchmarks.figure import BERTH, Figure, data_folder

Result = dict[str, Any]

TRACES = [f"sia-{number}" for number in range(1, 6)]
PAL_FIFO = "--placement pal --order fifo"


def simulate(trace: Path, profile: Path, options: str) -> Result:
    command: list[str | Path] = [BERTH, "simulate", "jobs", "--trace", trace, "--profile", profile]
    start = time.monotonic()
    printed = subprocess.check_output([*command, "--format", "json", *options.split()])
    return {**json.loads(printed), "wall_s": time.monotonic() - start}


def on_sia(options: str, profile: Path | None = None) -> list[Result]:
    folder = data_folder() / "placement"
    options = f"--round 360 --locality-penalty 1.7 {options}"
    cluster = profile or folder / "profile-64.csv"
    return [simulate(folder / f"{trace}.csv", cluster, options) for trace in TRACES]


def ratio(results: list[Result], baselines: list[Result], key: str) -> float:
    return geometric_mean(
        [own[key] / base[key] for own, base in zip(results, baselines, strict=True)]
    )


def rows_of(path: Path) -> list[dict[str, str]]:
    with path.open() as file:
        return list(csv.DictReader(file))


def reference(_: Path) -> Iterator[Figure]:
    published = rows_of(data_folder() / "placement/reference-finish.csv")
    columns = {
        "pal": "pal",
        "pm-first": "pm_first",
        "packed": "packed_nonsticky",
        "packed-sticky": "packed_sticky",
    }
    for policy, column in columns.items():
        results = dict(zip(TRACES, on_sia(f"--placement {policy} --order fifo"), strict=True))
        finish = {(t, str(j["job"])): j["finish_s"] for t, r in results.items() for j in r["jobs"]}
        wrong = sum(finish[row["trace"], row["job"]] != float(row[column]) for row in published)
        what = f"{policy}: finish times that differ, of {len(published)}"
        yield Figure(what, wrong, "jobs", at_most=0, kind="simulated")


def headline(_: Path) -> Iterator[Figure]:
    pal = on_sia(PAL_FIFO)
    slowest = 0.0
    for name, options, target in (
        ("fifo", "--order fifo", 0.968),
        ("gittins", "--order gittins", 0.087),
        ("shortest", "--order shortest", 0.075),
        ("fifo, no profile, learning", "--order fifo --belief none --learn", 0.980),
    ):
        results = on_sia(options)
        slowest = max(slowest, *(result["wall_s"] for result in results))
        for what, key, limit in (
            ("mean JCT", "mean_jct_s", target),
            ("makespan", "makespan_s", 1.02),
        ):
            value = ratio(results, pal, key)
            yield Figure(f"joint, {name}: {what}", value, "x PAL FIFO", limit, "simulated")
    yield Figure("the slowest of those simulations", slowest, "s", at_most=1)


def without_straggler(scratch: Path) -> Path:
    """Each score above 2 becomes 1. The published bins no longer hold, and are left out."""
    rows = rows_of(data_folder() / "placement/profile-64.csv")
    scores = [column for column in rows[0] if column.startswith("score_")]
    lines = [["node", *scores]]
    lines += [[r["node"], *("1" if float(r[c]) > 2 else r[c] for c in scores)] for r in rows]
    (scratch / "healthy.csv").write_text("".join(",".join(line) + "\n" for line in lines))
    return scratch / "healthy.csv"


def context(scratch: Path) -> Iterator[str]:
    """The table of docs/performance.md."""
    joint = ["joint fifo", "joint gittins", "joint shortest"]
    everything = ["packed-sticky fifo", "pal fifo", "pal las", "pal srtf", *joint]
    yield "| Setting | Policy | Mean JCT | Worst JCT | Makespan | Utilisation | Restarts |"
    yield "|---|---|---|---|---|---|---|"
    for setting, options, profile, policies in (
        ("As published", "", None, [*everything, "joint makespan"]),
        ("Healthy cluster", "", without_straggler(scratch), everything),
        ("60 s a restart", "--restart-cost 60", None, everything[1:]),
        ("No preemption", "--no-preempt", None, everything[1:]),
    ):
        pal = on_sia(f"{PAL_FIFO} {options}", profile)
        for policy in policies:
            placement, order = policy.split()
            results = on_sia(f"--placement {placement} --order {order} {options}", profile)
            cells = [setting if policy == policies[0] else "", f"`{placement}`, `{order}`"]
            cells += [
                f"{ratio(results, pal, k):.3f}" for k in ("mean_jct_s", "max_jct_s", "makespan_s")
            ]
            cells.append(f"{mean(result['utilisation'] for result in results):.0%}")
            cells.append(f"{mean(result['restarts'] for result in results):.0f}")
            yield "| " + " | ".join(cells) + " |"


def makespan(scratch: Path) -> Iterator[Figure]:
    rows = rows_of(data_folder() / "gittins/jobs_philly_gangs.csv")
    jobs = [(float(row["duration_s"]), int(row["gpus"])) for row in rows]
    pile = [job for job in jobs if job[0] < 86400][:500]
    trace, profile = scratch / "pile.csv", scratch / "equal.csv"
    trace.write_text("duration_s,gpus\n" + "".join(f"{time},{gpus}\n" for time, gpus in pile))
    profile.write_text("node,score_mixed\n" + "one,1\n" * 64)
    bound = max(max(time for time, _ in pile), sum(time * gpus for time, gpus in pile) / 64)
    for order, limit in (("makespan", 1), ("fifo", None)):
        excess = simulate(trace, profile, f"--order {order} --no-preempt")["makespan_s"] / bound - 1
        what = f"500 Philly jobs, {order} order: over the lower bound"
        yield Figure(what, 100 * excess, "%", limit, "simulated")


def shape(_: Path) -> Iterator[Figure]:
    for order in ("fifo", "gittins", "makespan"):
        even, free = (on_sia(f"--order {order} --shape {name}") for name in ("even", "any"))
        for what, key in (("mean JCT", "mean_jct_s"), ("makespan", "makespan_s")):
            value = ratio(even, free, key)
            yield Figure(f"shape even, {order}: {what}", value, "x any", kind="simulated")
