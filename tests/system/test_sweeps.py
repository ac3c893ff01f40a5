import csv
import json
import sys

import pytest
from harness import job

SHOW = [sys.executable, "-S", "-c", "import json, sys; print(json.dumps(sys.argv[1:]))"]


def arguments_seen(berth):
    return sorted(json.loads(log.read_text()) for log in berth.out.glob("logs/a/*/*.out"))


def test_points_ranges_and_lists_are_crossed(berth):
    sweep = """
        [job.sweep]
        points = [{ size = "s", lr = 1e-4 }, { lr = [1.0, 0x10], size = "l" }]
        drop = { from = 0.1, to = 0.3, step = 0.2 }
        seed = { range = 1 }
    """

    berth.run(job("a", [*SHOW, "{size}", "{lr}", "{drop}", "{seed}"]) + sweep)

    assert arguments_seen(berth) == [
        [*point, drop, "0"]
        for point in (["l", "0x10"], ["l", "1.0"], ["s", "1e-4"])
        for drop in ("0.1", "0.3")
    ]


@pytest.mark.parametrize(("separator", "encoding"), [(",", "utf-8"), (";", "utf-16")])
def test_a_spreadsheets_rows_arrive_as_typed_and_never_as_shell(berth, separator, encoding):
    rows = [["007", "$(touch pwned); é"], ["#f00", ' "a",\nb '], ["1,50", "'=x"], ["1e-4", ""]]
    with (berth.folder / "points.csv").open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=separator, quoting=csv.QUOTE_ALL).writerows(
            [["Run ID", "prompt"], *rows]
        )
    through_a_shell = f"true && {SHOW[0]} -S -c '{SHOW[-1]}' {{run_id}} \"{{prompt}}\""

    berth.run(job("a", through_a_shell, sweep="points.csv"))

    assert arguments_seen(berth) == sorted(rows)
    assert not (berth.folder / "pwned").exists()


def test_a_value_is_not_run_even_in_one_of_bashs_sums(berth):
    values = ["20", "berth_command[$(touch pwned)]"]

    berth.run(
        job("a", "printenv SUM", setup="SUM=$(({n} + 1))", sweep={"n": values}), n=None, status=1
    )

    assert berth.log("a/n=20") == "21\n"
    assert not (berth.folder / "pwned").exists()


def test_an_edited_sweep_renames_nothing_and_runs_only_its_new_points(berth):
    note = "echo {lr} {seed} >> ran"
    berth.run(job("a", note, sweep={"seed": [1], "lr": {"from": 1, "to": 2}}))
    before = set(berth.jobs())

    finer = {"lr": {"from": 0.5, "to": 2, "step": 0.5}, "seed": [1]}
    berth.run(job("a", note, sweep=finer), "--resume")

    assert sorted((berth.folder / "ran").read_text().splitlines()) == [
        f"{lr} 1" for lr in ("0.5", "1", "1.5", "2")
    ]
    assert set(berth.jobs()) - before == {"a-lr=0.5,seed=1", "a-lr=1.5,seed=1"}


@pytest.mark.parametrize(
    "sweep",
    [
        "{ i = { range = 1_000_000_000_000 } }",
        "{ " + ", ".join(f"{axis} = {list(range(100))}" for axis in "abcdef") + " }",
        "[{ i = { from = 1, to = 1e6 }, j = { range = 1e6 } }]",
    ],
    ids=["range", "lists", "points"],
)
def test_a_trillion_points_are_refused_without_being_made(berth, sweep):
    result = berth.run(job("a", "true") + f"sweep = {sweep}\n", n=None, status=2)

    assert 'jobs.toml:2: job "a" has 1e+12 members' in result.stderr
