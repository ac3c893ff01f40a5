"""berth tune's search on tables of known results, beside Optuna's."""

import functools
import itertools
import os
import statistics
import subprocess
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks import objectives, optuna_rival
from benchmarks.figure import BUILD, Figure, data_folder
from benchmarks.live import berth_json

SEEDS = 30
CURVE_SEEDS = 200
CORES = len(os.sched_getaffinity(0))


def published(pattern: str) -> list[Path]:
    return sorted((data_folder() / "gittins").glob(pattern))


def simulated(tables: Sequence[Path], *options: object, seeds: int = SEEDS) -> list[Any]:
    def on(table: Path) -> Any:
        scales = ",".join(optuna_rival.logarithmic_in(table)) or ","
        arguments = ["--table", table, "--log", scales, "--seeds", seeds, *options]
        return berth_json("simulate", "tune", *map(str, arguments))

    with ThreadPoolExecutor(CORES) as threads:
        return list(threads.map(on, tables))


def regret(tables: Sequence[Path], *options: object, seeds: int = SEEDS) -> float:
    return statistics.mean(
        float(each["regret"]) for each in simulated(tables, *options, seeds=seeds)
    )


def optunas(tables: Sequence[Path], sampler: str, *budgets: int) -> list[optuna_rival.Outcome]:
    runs = [(table, sampler, seed, budgets) for table in tables for seed in range(SEEDS)]
    with ProcessPoolExecutor(CORES) as processes:
        return list(processes.map(optuna_rival.study, *zip(*runs, strict=True)))


Simulated = functools.partial(Figure, unit="", kind="simulated")


def on_published_tables(_: Path) -> Iterator[Figure]:
    tables = published("hpo_*.csv")
    alone = regret(tables, "--budget", 50)
    yield Simulated("regret at budget 50: berth", alone, at_most=0.18)
    yield Simulated("regret at budget 25: berth", regret(tables, "--budget", 25), at_most=0.26)
    together = regret(tables, "--budget", 50, "--parallel", 8)
    yield Simulated("what 8 trials at a time add, at budget 50", together - alone, at_most=0.02)
    for method, budget in itertools.product(("logeipc", "random"), (50, 25)):
        found = regret(tables, "--budget", budget, "--method", method)
        yield Simulated(f"regret at budget {budget}: {method}", found)


def beside_optuna(_: Path) -> Iterator[Figure]:
    times = {}
    for sampler in ("TPE", "GP"):
        outcomes = optunas(published("hpo_*.csv"), sampler, 25, 50)
        for budget in (50, 25):
            found = statistics.mean(outcome.regrets[budget] for outcome in outcomes)
            yield Simulated(f"regret at budget {budget}: Optuna {sampler}", found)
        times[sampler] = 1000 * statistics.median(
            each.suggestion_seconds for each in outcomes if each.suggestion_seconds
        )
        yield Figure(f"a suggestion at 50 trials: Optuna {sampler}", times[sampler], "ms")
    yield Figure("Optuna GP over berth", times["GP"] / suggestion_times(50)[0], "x", at_least=5)


def suggestion_times(trials: int) -> list[float]:
    """The mean and the longest, in ms, and the peak memory in MB."""
    printed = subprocess.check_output([BUILD / "benchmarks" / "suggestion_times", str(trials)])
    return [float(word) for word in printed.split()]


def suggestions(_: Path) -> Iterator[Figure]:
    yield Figure("a suggestion at 50 trials: berth", suggestion_times(50)[0], "ms")
    mean, longest, megabytes = suggestion_times(5000)
    yield Figure("a suggestion at 5,000 trials", mean, "ms", at_most=100)
    yield Figure("the longest, with a new fit", longest, "ms", at_most=100)
    yield Figure("peak memory", megabytes, "MB", at_most=200)


def diverging(scratch: Path) -> Iterator[Figure]:
    for table in objectives.write_tables(scratch):
        ours = regret([table], "--budget", 50)
        yield Simulated(f"{table.stem}: berth's regret", ours)
        for sampler in ("TPE", "GP"):
            theirs = statistics.mean(each.regrets[50] for each in optunas([table], sampler, 50))
            yield Simulated(
                f"{table.stem}: over Optuna {sampler}'s {theirs:.3f}", ours / theirs, at_most=0.75
            )


def early_stopping(_: Path) -> Iterator[Figure]:
    options = ["--budget", 20, "--method", "random", "--early-stopping", "all"]
    tables = published("curves_*.csv")
    for pausing in ([], ["--no-pause"]):
        for table, found in zip(
            tables, simulated(tables, *options, *pausing, seeds=CURVE_SEEDS), strict=True
        ):
            regrets = {each["early_stopping"]: each["regret"] for each in found["results"]}
            name = " ".join([table.stem.split("_")[1], *pausing])
            yield from (Simulated(f"{name}: {way}", value) for way, value in regrets.items())
            ratio = regrets["gittins"] / regrets["asha"]
            yield Simulated(f"{name}: gittins over asha", ratio, at_most=None if pausing else 0.85)


def stopping_rule(scratch: Path) -> Iterator[Figure]:
    """A price of p makes a table's mean cost worth p of regret."""
    tables = [*published("hpo_*.csv"), *objectives.write_tables(scratch)]
    seeds, prices = 10, (0.03, 0.01, 0.003)
    fixed = {
        budget: simulated(tables, "--budget", budget, seeds=seeds)
        for budget in (5, 10, 25, 50, 100)
    }
    scales = [(each["loss_scale"], each["mean_cost"]) for each in fixed[5]]

    def total(found: Sequence[Any], price: float) -> float:
        return statistics.mean(
            float(each["regret"] + price * each["spent"] / each["mean_cost"]) for each in found
        )

    rule = {
        price: total(
            [
                simulated([table], "--price", price * loss / cost, seeds=seeds)[0]
                for table, (loss, cost) in zip(tables, scales, strict=True)
            ],
            price,
        )
        for price in prices
    }
    for price in prices:
        best = min(fixed, key=lambda budget: total(fixed[budget], price))
        yield Simulated(f"regret plus cost at a price of {price}: the rule", rule[price])
        yield Simulated(
            f"the same: the best fixed budget in hindsight, {best}", total(fixed[best], price)
        )
    for budget, found in fixed.items():
        ratio = sum(rule.values()) / sum(total(found, price) for price in prices)
        yield Simulated(
            f"over all three prices: the rule over a budget of {budget}", ratio, at_most=1
        )
