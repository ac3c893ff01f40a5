import csv
import json

import pytest
from harness import job

PROFILE = "node,score_A,score_B\nn0,1,1\nn0,2,1\nn1,1,1\nn1,1.2,1\n"
TRACE = "job,submit_s,gpus,model,class,iterations,iter_time_s\n0,0,2,m,A,100,1\n"


def simulate(berth, *options):
    return json.loads(berth("simulate", "jobs", *options, "--format", "json").stdout)


def files(berth, trace=TRACE, profile=PROFILE):
    (berth.folder / "t.csv").write_text(trace)
    (berth.folder / "p.csv").write_text(profile)
    return ["--trace", "t.csv", "--profile", "p.csv"]


@pytest.mark.parametrize(
    ("policy", "column"),
    [
        ("pal", "pal"),
        ("pm-first", "pm_first"),
        ("packed", "packed_nonsticky"),
        ("packed-sticky", "packed_sticky"),
    ],
)
def test_every_finish_time_of_pals_simulator_is_reproduced(berth, test_data, policy, column):
    folder = test_data / "placement"
    published = list(csv.DictReader((folder / "reference-finish.csv").read_text().splitlines()))
    for trace in (f"sia-{number}" for number in range(1, 6)):
        result = simulate(
            berth,
            *("--trace", folder / f"{trace}.csv", "--profile", folder / "profile-64.csv"),
            *("--placement", policy, "--order", "fifo", "--round", "360"),
        )

        expected = {int(r["job"]): float(r[column]) for r in published if r["trace"] == trace}
        assert {entry["job"]: entry["finish_s"] for entry in result["jobs"]} == expected


def test_several_policies_are_compared_in_one_call(berth):
    options = [*files(berth), "--placement", "packed,joint", "--order", "fifo,gittins"]

    results = simulate(berth, *options)["results"]

    assert [(r["placement"], r["order"], r["makespan_s"]) for r in results] == [
        ("packed", "fifo", 200),
        ("joint", "fifo", 120),
        ("packed", "gittins", 200),
        ("joint", "gittins", 120),
    ]
    assert "0.600" in berth("simulate", "jobs", *options).stdout


def test_a_wrong_belief_costs_time_and_learning_wins_it_back(berth):
    options = [*files(berth, TRACE.replace("100,1", "1000,1")), "--round", "10", "--belief", "none"]

    assert simulate(berth, *options)["makespan_s"] == 2000
    assert simulate(berth, *options, "--learn")["makespan_s"] < 1400


def test_a_seed_gives_the_same_trace_and_cluster_which_can_be_saved(berth):
    made_up = ["--generate-jobs", "40", "--generate-cluster", "4x4", "--order", "all"]

    first = simulate(berth, *made_up, "--save-trace", "t.csv", "--save-profile", "p.csv")

    assert simulate(berth, "--trace", "t.csv", "--profile", "p.csv", "--order", "all") == first
    assert simulate(berth, *made_up, "--seed", "1")["mean_jct_s"] != first["mean_jct_s"]
    refusal = berth("simulate", "jobs", *made_up, "--save-trace", "t.csv", status=2)
    assert "exists already" in refusal.stderr


def test_a_job_file_is_simulated_with_its_order_and_devices(berth):
    (berth.folder / "p.csv").write_text("node,device,score_mixed\na,H100,0.5\nb,V100,2\n")
    (berth.folder / "j.toml").write_text(
        job("old", "x", estimate="1m", device="V100") + job("next", "x", estimate=10, after=["old"])
    )

    result = simulate(berth, "--trace", "j.toml", "--profile", "p.csv")

    assert {entry["job"]: entry["finish_s"] for entry in result["jobs"]} == {
        "old": 120,
        "next": 125,
    }


def test_a_finished_run_is_replayed_under_other_policies_with_its_cost(berth):
    (berth.folder / "p.csv").write_text("node,score_compute\n0,3\n0,1\n")
    by_slot = "if [ $BERTH_SLOT = 0 ]; then sleep 0.9; else sleep 0.3; fi"
    jobs = job("a", by_slot, class_="compute") + job("b", by_slot, class_="compute", after=["a"])
    berth.run(jobs, "--placement", "packed", profile="p.csv")

    replay = simulate(berth, "--trace", berth.out, "--placement", "packed,joint")

    packed, joint = replay["results"]
    assert packed["makespan_s"] == pytest.approx(replay["recorded_makespan_s"], rel=0.05)
    assert packed["energy_kwh"] == pytest.approx(berth.report()["total"]["energy_kwh"], rel=0.05)
    assert joint["makespan_s"] == pytest.approx(packed["makespan_s"] / 3)
    assert joint["co2_kg"] < packed["co2_kg"]


@pytest.mark.parametrize(
    ("trace", "profile", "message"),
    [
        (
            TRACE + "1,0,1,m,C,1,1\n",
            PROFILE,
            't.csv:3: job "1" has class "C", for which there are no',
        ),
        (TRACE + "1,0,1,m,,1,1\n", PROFILE, 't.csv:3: job "1" has class ""'),
        (TRACE + "1,0,5,m,A,1,1\n", PROFILE, 't.csv:3: job "1" needs 5 slots, but there are 4'),
        (TRACE + "1,0,0,m,A,1,1\n", PROFILE, 't.csv:3: gpus is "0"'),
        (TRACE + "1,-4,1,m,A,1,1\n", PROFILE, 't.csv:3: submit_s is "-4"'),
        (TRACE + "1,0,1,m,A,0,1\n", PROFILE, 't.csv:3: iterations is "0"'),
        (TRACE + "0,0,1,m,A,1,1\n", PROFILE, 't.csv:3: job "0" already has a row, on line 2'),
        (TRACE.replace("submit_s", "arrival"), PROFILE, 't.csv:1: column "arrival" is not read'),
        (TRACE.replace("class", "clas"), PROFILE, 't.csv:1: column "clas" is not read; did you'),
        ("job,gpus\n0,1\n", PROFILE, "t.csv:1: the header does not give the jobs' lengths"),
        (TRACE, PROFILE + "n2,0,1\n", 'p.csv:6: score_A is "0"'),
        (TRACE, PROFILE + "n2,1,NaN\n", 'p.csv:6: score_B is "NaN"'),
        (TRACE, PROFILE + "-1,1,1\n", 'p.csv:6: node is "-1", an unknown node'),
    ],
)
def test_a_malformed_trace_or_profile_gets_its_line_and_cause(berth, trace, profile, message):
    assert message in berth("simulate", "jobs", *files(berth, trace, profile), status=2).stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--belief", "other.csv"], "other.csv:2: zz:0 is an unknown node"),
        (["--round", "1e20"], "--round is"),
        (["--locality-penalty", "1e308"], "must be 1000 or less"),
    ],
)
def test_options_that_make_no_sense_are_refused(berth, options, message):
    (berth.folder / "other.csv").write_text("node,score_A\nzz,1\n")

    assert message in berth("simulate", "jobs", *files(berth), *options, status=2).stderr
