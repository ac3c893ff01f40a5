"""Dispatch and sizing, simulated on the tables that Ribbon and Kairos published."""

import csv
import statistics
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.figure import Figure, data_folder
from benchmarks.live import berth_json

Row = dict[str, str]


def rows_of(name: str, **wanted: str) -> list[Row]:
    with (data_folder() / "serving" / name).open() as file:
        return [row for row in csv.DictReader(file) if wanted.items() <= row.items()]


def reference(scenario: Row, **wanted: str) -> Row:
    (row,) = rows_of("reference.csv", suite=scenario["suite"], model=scenario["model"], **wanted)
    return row


def tables_of(scenario: Row) -> list[str | Path]:
    data, suite = data_folder() / "serving", scenario["suite"]
    return [
        *("--latency", data / f"{suite}_latency.csv", "--model", scenario["model"]),
        *("--batches", data / "batch_pmf.csv", "--suite", suite),
        *("--types", scenario["instances"].replace(" ", ","), "--qos-ms", scenario["qos_ms"]),
    ]


def size(scenario: Row, *options: str) -> Any:
    """With the seconds that it took."""
    if scenario["mean_gap_ms"]:
        goal = ["--rate", str(1000 / float(scenario["mean_gap_ms"]))]
    else:
        goal = ["--budget", scenario["budget_usd_per_hour"]]
    market: list[str | Path] = ["--prices", data_folder() / "serving/prices.csv"]
    market += ["--max-counts", scenario["max_counts"]]
    start = time.monotonic()
    result = berth_json("size", *tables_of(scenario), *market, *goal, *options)
    return result | {"seconds": time.monotonic() - start}


def simulated(what: str, value: float, unit: str, **target: Any) -> Figure:
    return Figure(what, value, unit, kind="simulated", **target)


def reproduction(_: Path) -> Iterator[Figure]:
    for scenario in rows_of("scenarios.csv", suite="kairos"):
        theirs = reference(scenario, method="kairos", metric="capacity")
        pool = ["--pool", theirs["pool"], "--dispatch", "kairos"]
        own = berth_json("simulate", "serve", *tables_of(scenario), *pool)["capacity_qps"]
        error = 100 * abs(own / float(theirs["value"]) - 1)
        yield simulated(f"{scenario['model']}: Kairos's capacity, off by", error, "%", at_most=5)
    for scenario in rows_of("scenarios.csv", suite="ribbon"):
        theirs = reference(scenario, method="fcfs", arrivals="smooth", metric="cheapest_price")
        own = size(scenario, "--dispatch", "fcfs", "--arrivals", "smooth")["pool"]
        gap = sum(abs(a - int(b)) for a, b in zip(own, theirs["pool"].split(), strict=True))
        what = f"{scenario['model']}: {own} from Ribbon's pool, {theirs['pool']}"
        yield simulated(what, gap, "replicas", at_most=1)


def capacity(_: Path) -> Iterator[Figure]:
    gains, whole_gains, seconds = [], [], []
    for scenario in rows_of("scenarios.csv", suite="kairos"):
        theirs = float(reference(scenario, method="kairos", metric="capacity")["value"])
        own, whole = size(scenario), size(scenario, "--whole-requests")
        gains.append(own["capacity_qps"] / theirs)
        whole_gains.append(whole["capacity_qps"] / theirs)
        seconds += [own["seconds"], whole["seconds"]]
        what = f"{scenario['model']}: {own['capacity_qps']:.0f} a second on {own['pool']}"
        yield simulated(f"{what}, over Kairos", gains[-1], "x", at_least=1.25)
    mean = statistics.geometric_mean
    yield simulated("geometric mean", mean(gains), "x", at_least=1.35)
    yield simulated("the same with no merging or splitting", mean(whole_gains), "x")
    yield Figure("the longest berth size", max(seconds), "s", at_most=20)


def price(_: Path) -> Iterator[Figure]:
    """Against Ribbon's optimum under the same arrivals."""
    scenarios, seconds = rows_of("scenarios.csv", suite="ribbon"), []
    for arrivals, options in [("smooth", []), ("poisson", []), ("smooth", ["--whole-requests"])]:
        savings = []
        for scenario in scenarios:
            theirs = reference(scenario, method="fcfs", arrivals=arrivals, metric="cheapest_price")
            own = size(scenario, "--arrivals", arrivals, *options)
            savings.append(100 * (1 - own["usd_per_hour"] / float(theirs["value"])))
            seconds.append(own["seconds"])
            what = f"{scenario['model']}: {own['pool']} in {own['trials']} trials, saves"
            yield simulated(what, savings[-1], "%")
        what = f"mean saving, {' '.join([arrivals, *options])}"
        yield simulated(what, statistics.mean(savings), "%", at_least=None if options else 27)
    yield Figure("the longest berth size", max(seconds), "s", at_most=20)


def searches(_: Path) -> Iterator[Figure]:
    """Under Ribbon's own dispatch and arrivals."""
    options = ["--dispatch", "fcfs", "--arrivals", "smooth", "--requests", "10000"]
    for method in ("berth", "ribbon"):
        found = [
            size(scenario, *options, "--method", method)
            for scenario in rows_of("scenarios.csv", suite="ribbon")
        ]
        for key, unit in [("trials", "pools"), ("trials_to_pool", "pools"), ("usd_per_hour", "$")]:
            yield simulated(f"{method}: mean {key}", statistics.mean(f[key] for f in found), unit)


def compare_orders(name: str, *options: str | Path) -> Iterator[Figure]:
    """The tail is taken at 90% of the capacity that the pool has in the order of arrival."""
    command = ["simulate", "serve", *options, "--order", "all"]
    plain, *others = berth_json(*command)["results"]
    loaded = berth_json(*command, "--rate", str(0.9 * plain["capacity_qps"]))["results"]
    plain_tail, *tails = (result["latency_ms"]["p99"] for result in loaded)
    for other, tail in zip(others, tails, strict=True):
        what = f"{name}, {other['order']} over fcfs"
        yield simulated(f"{what}: capacity", other["capacity_qps"] / plain["capacity_qps"], "x")
        yield simulated(f"{what}: p99", tail / plain_tail, "x")


def orders(scratch: Path) -> Iterator[Figure]:
    """On Kairos's wnd, whose requests take much the same time, and on some that do not."""
    (scenario,) = rows_of("scenarios.csv", suite="kairos", model="wnd")
    for dispatch, pool in [("fcfs", "1 0 0 0"), ("fcfs", "4 0 0 0"), ("berth", "1 0 13 0")]:
        options = [*tables_of(scenario), "--dispatch", dispatch, "--pool", pool]
        yield from compare_orders(f"wnd, {dispatch} on {pool}", *options)

    (scratch / "latency.csv").write_text("model,instance,batch,mean_ms\nm,x,1,1\nm,x,20,20\n")
    (scratch / "batches.csv").write_text("batch,probability\n1,0.95\n20,0.05\n")
    for dispatch, pool in [("fcfs", "1"), ("fcfs", "4"), ("berth", "1")]:
        options = [scratch, "--qos-ms", "100", "--dispatch", dispatch, "--pool", pool]
        yield from compare_orders(f"1 or 20 ms, {dispatch} on {pool}", *options, "--whole-requests")
