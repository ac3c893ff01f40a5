"""A language model's live service, beside sglang-router and vllm-router."""

import contextlib
import csv
import dataclasses
import functools
import itertools
import random
import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from benchmarks.figure import Figure, data_folder
from benchmarks.llm_routers import Rival, Router, Server, StandIn, berth, no_router
from benchmarks.serving import cpu_seconds, peak_megabytes

Contender = TypeVar("Contender")
Outcome = dict[str, Any]

RIVALS = {"sglang-router": "sglang_router", "vllm-router": "vllm_router"}
# On this very trace, these did a little better than the defaults.
TUNED = ("--balance-abs-threshold", "4", "--balance-rel-threshold", "1.2")
# With this rule, they do not look at the prompt.
QUICKEST = ("--policy", "round_robin")


def contenders(rivals_options: Sequence[str]) -> dict[str, Router]:
    rivals = {name: Rival(module, rivals_options) for name, module in RIVALS.items()}
    return {"berth": berth, **rivals}


def medians_in_turns(
    count: int, named: Mapping[str, Contender], measure: Callable[[Contender], Mapping[str, float]]
) -> dict[str, dict[str, float]]:
    """Each has a turn in every round, so that a change of load falls on all."""
    rounds = [{name: measure(each) for name, each in named.items()} for _ in range(count)]
    return {
        name: {key: statistics.median(turns[name][key] for turns in rounds) for key in first}
        for name, first in rounds[0].items()
    }


def all_answered(outcome: Outcome) -> Outcome:
    """A request that is refused would otherwise shorten the mean."""
    if outcome["answered"] < outcome["sent"]:
        raise RuntimeError(f"{outcome['answered']} of {outcome['sent']} were answered: {outcome}")
    return outcome


# Llama 2 70B on eight GPUs of a kind, as in `berth simulate llm`.
H100_STEP_MS = (29.7, 0.31, 0.10)
A100_STEP_MS = (43.5, 0.41, 0.18)

# The trace is for 4 + 4 replicas. This share of it loads 1 + 3 as heavily.
SHARE_OF_CONVERSATIONS = 0.44
TRACE_SECONDS = 400
SPEED_UP = 20

MIXED_POOL = [
    StandIn([ms / SPEED_UP for ms in step_ms])
    for step_ms in (H100_STEP_MS, A100_STEP_MS, A100_STEP_MS, A100_STEP_MS)
]


def conversation_of(blocks: str) -> int:
    """Its second block, since every prompt of the trace has the same first."""
    first, *others = blocks.split()
    start, _, end = first.partition("-")
    return int(start) + 1 if end or not others else int(others[0].partition("-")[0])


def write_trace(path: Path, seed: int = 0) -> None:
    with (data_folder() / "llm/mooncake_conversation.csv").open() as source:
        rows = [row for row in csv.DictReader(source) if float(row["arrival_s"]) < TRACE_SECONDS]
    dice = random.Random(seed)
    is_kept = functools.cache(lambda _: dice.random() < SHARE_OF_CONVERSATIONS)
    with path.open("w") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        for row in rows:
            if is_kept(conversation_of(row["blocks"])):
                writer.writerow(row | {"arrival_s": float(row["arrival_s"]) / SPEED_UP})


TTFT = "mean time to first token"
HITS = "prompt tokens found in a cache"


def replay(scratch: Path, router: Router) -> dict[str, float]:
    with router(scratch, MIXED_POOL) as server:
        outcome = all_answered(server.load("--trace", scratch / "trace.csv"))
    return {
        TTFT: outcome["ttft_ms"]["mean"],
        "its p99": outcome["ttft_ms"]["p99"],
        "mean time to the whole answer": outcome["latency_ms"]["mean"],
        HITS: 100 * outcome["cached_tokens"] / outcome["prompt_tokens"],
    }


def mixed_replicas(scratch: Path) -> Iterator[Figure]:
    write_trace(scratch / "trace.csv")
    medians = medians_in_turns(3, contenders(TUNED), functools.partial(replay, scratch))
    for name, figures in medians.items():
        for what, value in figures.items():
            yield Figure(f"{name}: {what}", value, "%" if what == HITS else "ms")
    gain = 1 - medians["berth"][TTFT] / min(medians[name][TTFT] for name in RIVALS)
    yield Figure(f"berth's {TTFT}, under the better rival's", 100 * gain, "%", at_least=25)


def delays(server: Server, seeds: Iterator[int]) -> dict[str, float]:
    """At the median, for an answer of one token to a prompt that is new."""
    times = {}
    for tokens in (100, 8000):
        options = ("--prompt-tokens", tokens, "--output-tokens", 1, "--seed", next(seeds))
        outcome = all_answered(server.load("--rate", 200, "--duration", 0.4, *options))
        times[f"a prompt of {tokens} tokens"] = outcome["ttft_ms"]["p50"]
    return times


def added_delay(scratch: Path) -> Iterator[Figure]:
    """Before an engine that takes no time."""
    with contextlib.ExitStack() as stack:
        servers = {
            name: stack.enter_context(router(scratch, [StandIn()]))
            for name, router in {"none": no_router, **contenders(QUICKEST)}.items()
        }
        medians = medians_in_turns(11, servers, functools.partial(delays, seeds=itertools.count()))
    for what, alone in medians["none"].items():
        added = {name: times[what] - alone for name, times in medians.items()}
        for name in RIVALS:
            yield Figure(f"{what}: {name} adds", added[name], "ms")
        least = min(added[name] for name in RIVALS)
        yield Figure(f"{what}: berth adds", added["berth"], "ms", at_most=round(least, 4))


STREAMS = 2000
TOKEN_MS = 100


def crowd(scratch: Path, router: Router) -> Iterator[Figure]:
    with router(scratch, [StandIn((TOKEN_MS, 0, 0), STREAMS)]) as server:
        before = cpu_seconds(server.pid)
        lengths = ("--prompt-tokens", 16, "--output-tokens", 60)
        outcome = server.load("--concurrency", STREAMS, "--duration", 2, *lengths)
        busy = (cpu_seconds(server.pid) - before) / outcome["seconds"]
        megabytes = peak_megabytes(server.pid)
    gaps = outcome["between_tokens_ms"]
    yield Figure("streams at once", outcome["most_streams"], "streams", at_least=STREAMS)
    yield Figure("refused or broken", outcome["sent"] - outcome["answered"], "streams", at_most=0)
    yield Figure("mean time between tokens", gaps["mean"], "ms", at_most=1.1 * TOKEN_MS)
    yield Figure("its p99", gaps["p99"], "ms")
    yield Figure("use of its core", 100 * busy, "%")
    yield Figure("peak memory", megabytes, "MB")


def many_streams(scratch: Path) -> Iterator[Figure]:
    for name, router in contenders(QUICKEST).items():
        for figure in crowd(scratch, router):
            named = dataclasses.replace(figure, what=f"{name}: {figure.what}")
            yield named if router is berth else Figure(named.what, named.value, named.unit)
