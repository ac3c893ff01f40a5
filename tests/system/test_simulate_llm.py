import json
from pathlib import Path
from typing import Any

import pytest

HEADER = "arrival_s,context_tokens,generated_tokens,blocks\n"
TRACE = HEADER + "0,1024,3,0-1\n10,1500,1,0 1 7\n"


def simulate(berth: Any, trace: str | Path, pool: str, *options: str) -> Any:
    arguments = ["--trace", trace, "--pool", pool, *options, "--format", "json"]
    return json.loads(berth("simulate", "llm", *arguments).stdout)


def written(berth: Any, text: str) -> str:
    (berth.folder / "t.csv").write_text(text)
    return "t.csv"


def test_a_second_prompt_is_computed_from_where_the_first_left_off(berth: Any) -> None:
    result = simulate(berth, written(berth, TRACE), "1x100/0/1")

    assert result["ttft_s"]["mean"] == pytest.approx((1.124 + 0.576) / 2)
    assert result["makespan_s"] == pytest.approx(10.576)
    assert result["cached"] == pytest.approx(1024 / 2524)


def test_every_router_is_listed_and_equal_parts_only_for_a_batch(berth: Any) -> None:
    command = ["simulate", "llm", "--trace", written(berth, TRACE), "--pool", "1xh100,1xa100"]

    served = berth(*command, "--router", "all").stdout
    batch = berth(*command, "--router", "all", "--batch").stdout

    assert "cache-aware" in served
    assert "equal-parts" not in served
    assert "equal-parts" in batch


@pytest.mark.parametrize(
    ("row", "options", "complaint"),
    [
        ("0,0,1,", [], "t.csv:2: context_tokens"),
        ("0,900,1,5-2", [], 'as in "0 14-27"'),
        ("0,900,1,0-9", [], "t.csv:2: there are too many blocks"),
        ("0,9000,1,0-1", [], "--block-tokens"),
        ("0,900,1,", ["--load", "0.5"], "different times"),
        ("0,900,1,", ["--router", "equal-parts"], "add --batch"),
        ("0,900,1,", ["--batch", "--order", "fcfs"], "leave it out"),
    ],
)
def test_a_fault_is_named(berth: Any, row: str, options: list[str], complaint: str) -> None:
    trace = written(berth, HEADER + row)

    refusal = berth("simulate", "llm", "--trace", trace, "--pool", "1xh100", *options, status=2)

    assert complaint in refusal.stderr


@pytest.mark.parametrize("pool", ["h100", "2xv100", "0xh100", "1x0/1/1", "1x1/1", "999xh100"])
def test_a_pool_that_cannot_be_is_refused(berth: Any, pool: str) -> None:
    refusal = berth("simulate", "llm", "--trace", written(berth, TRACE), "--pool", pool, status=2)

    assert "--pool" in refusal.stderr


@pytest.mark.parametrize(
    ("router", "first_token", "total"),
    [
        ("round-robin", 17.11, 87.8),
        ("fewest-open", 4.05, 38.1),
        ("cache-aware", 3.10, 27.3),
        ("dynamo", 2.75, 33.7),
        ("dynamo-4", 2.19, 31.3),
    ],
)
def test_other_rules_agree_with_an_independent_simulation(
    berth: Any, test_data: Path, router: str, first_token: float, total: float
) -> None:
    trace = test_data / "llm" / "mooncake_conversation.csv"

    result = simulate(berth, trace, "4xh100,4xa100", "--router", router)

    assert result["ttft_s"]["mean"] == pytest.approx(first_token, rel=0.05)
    assert result["total_s"]["mean"] == pytest.approx(total, rel=0.05)


def test_berth_beats_the_other_rules_on_a_mixed_pool(berth: Any, test_data: Path) -> None:
    trace = test_data / "llm" / "mooncake_conversation.csv"

    served, *others = simulate(berth, trace, "4xh100,4xa100", "--router", "all")["results"]
    batch, *batches = simulate(berth, trace, "4xh100,4xa100", "--router", "all", "--batch")[
        "results"
    ]

    assert served["ttft_s"]["mean"] < min(other["ttft_s"]["mean"] for other in others)
    assert batch["makespan_s"] < min(other["makespan_s"] for other in batches)
