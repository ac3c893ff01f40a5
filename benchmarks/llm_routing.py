"""Routing a language model's requests, on Mooncake's and Azure's traces and on made-up chats."""

import random
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.figure import Figure, data_folder
from benchmarks.live import berth_json
from benchmarks.pools import simulated

MIXED = "4xh100,4xa100"


def mooncake() -> Path:
    return data_folder() / "llm" / "mooncake_conversation.csv"


def azure(name: str) -> Path:
    return data_folder() / "gittins" / f"llm_azure_{name}.csv"


def half_of(trace: Path, which: str, scratch: Path) -> Path:
    header, *rows = trace.read_text().splitlines()
    middle = len(rows) // 2
    part = scratch / f"{which}_{trace.name}"
    part.write_text("\n".join([header, *(rows[:middle] if which == "first" else rows[middle:])]))
    return part


def simulate(trace: Path, pool: str, router: str, *options: str) -> Any:
    return berth_json(
        "simulate", "llm", "--trace", trace, "--pool", pool, "--router", router, *options
    )


def first_token(trace: Path, pool: str, router: str, *options: str) -> float:
    return float(simulate(trace, pool, router, *options)["ttft_s"]["mean"])


def makespan(trace: Path, pool: str, router: str, *options: str) -> float:
    return float(simulate(trace, pool, router, "--batch", *options)["makespan_s"])


def routing(_: Path) -> Iterator[Figure | str]:
    for router in ("round-robin", "fewest-open", "cache-aware", "dynamo", "dynamo-4", "berth"):
        result = simulate(mooncake(), MIXED, router)
        ttft, total = (1.9, 27.3) if router == "berth" else (None, None)
        yield simulated(f"{router}: mean first token", result["ttft_s"]["mean"], "s", at_most=ttft)
        yield simulated("  p99", result["ttft_s"]["p99"], "s")
        yield simulated("  mean total", result["total_s"]["mean"], "s", at_most=total)

    yield "Mean time to first token, over that of the best other rule:"
    cases = [
        (mooncake(), "6xh100", []),
        (mooncake(), "2xh100,6xa100", []),
        (mooncake(), "8xh100,8xa100", []),
        (mooncake(), MIXED, ["--cache-tokens", "200000"]),
        (mooncake(), MIXED, ["--no-stream"]),
        (azure("conv"), "2xh100,2xa100", ["--load", "0.8"]),
        (azure("conv"), "2xh100,2xa100", ["--load", "0.95"]),
        (azure("code"), "2xh100,2xa100", ["--load", "0.6"]),
    ]
    for trace, pool, options in cases:
        own, *others = (
            result["ttft_s"]["mean"] for result in simulate(trace, pool, "all", *options)["results"]
        )
        yield simulated(f"  {trace.stem} {pool} {' '.join(options)}", own / min(others), "")


def batch(scratch: Path) -> Iterator[Figure | str]:
    for router in ("equal-parts", "fewest-open", "cache-aware", "berth"):
        seconds = makespan(mooncake(), MIXED, router)
        target = 1970 if router == "berth" else None
        yield simulated(f"{router}: makespan", seconds, "s", at_most=target)

    yield "Makespan, over that of cache-aware:"
    cases = [
        (half_of(mooncake(), "second", scratch), MIXED, []),
        (mooncake(), "6xh100", []),
        (mooncake(), "2xh100,6xa100", ["--slots", "256"]),
        (azure("conv"), MIXED, []),
        (azure("code"), MIXED, []),
    ]
    for trace, pool, options in cases:
        own, theirs = (makespan(trace, pool, rule, *options) for rule in ("berth", "cache-aware"))
        yield simulated(f"  {trace.stem} {pool} {' '.join(options)}", own / theirs, "")


def order(scratch: Path) -> Iterator[Figure]:
    """Arrival order is the engine's own queue, with nothing held back by a router."""
    for which in ("second", "first"):
        for name, load in (("conv", "0.95"), ("code", "0.8")):
            trace = half_of(azure(name), which, scratch)
            plain = simulate(trace, "1xh100", "round-robin", "--load", load)["ttft_s"]
            boost = simulate(trace, "1xh100", "berth", "--load", load, "--order", "boost")["ttft_s"]
            for measure, most in (("mean", 0.85), ("p99", 1.0)):
                what = (
                    f"{name}, {which} half: {measure} over arrival order's {plain[measure]:.3g} s"
                )
                target = most if which == "second" else None
                yield simulated(what, boost[measure] / plain[measure], "", at_most=target)


def write_chats(path: Path, prefixes: int, seed: int) -> None:
    """Each request is one of the prefixes, of 32 blocks, and then two blocks of its own."""
    chance = random.Random(seed)
    rows = ["arrival_s,context_tokens,generated_tokens,blocks"]
    now = 0.0
    for request in range(600):
        now += chance.expovariate(10)
        shared, own = 32 * chance.randrange(prefixes), 32 * prefixes + 2 * request
        rows.append(f"{now},{34 * 64},32,{shared}-{shared + 31} {own}-{own + 1}")
    path.write_text("\n".join(rows))


def cold_start(scratch: Path) -> Iterator[Figure | str]:
    """A minute of chats on one quick replica and three that take four times as long."""
    yield "Mean time to first token in the first minute, over that of cache-aware:"
    trace, pool = scratch / "chats.csv", "3x10/0.2/0.2,1x2.5/0.05/0.05"
    for prefixes in (8, 64):
        for share in (4.0, 0.4):
            cache = ["--block-tokens", "64", "--cache-tokens", str(share * prefixes * 2048)]
            ratios = []
            for seed in range(5):
                write_chats(trace, prefixes, seed)
                theirs = first_token(trace, pool, "cache-aware", *cache, "--seed", str(seed))
                ratios.append(first_token(trace, pool, "berth", *cache) / theirs)
            what = f"  {prefixes} prefixes, and each cache {share:g} times their size"
            yield simulated(what, statistics.mean(ratios), "")
