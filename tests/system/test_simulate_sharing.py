"""berth simulate jobs, with jobs that share a slot at the speeds of a table of pairs."""

import pytest
from harness import job
from test_simulate import files, simulate

PROFILE = "node,device,score_A,score_B\nn,Tesla V100-SXM2-16GB,1,1\n"
TRACE = "gpus,class,duration_s\n1,A,8000\n1,B,8000\n"
HEADER = "device,class_a,class_b,speed_a,speed_b\n"


def with_pairs(berth, rows, trace=TRACE):
    (berth.folder / "pairs.csv").write_text(HEADER + rows)
    return [*files(berth, trace, PROFILE), "--no-preempt", "--pairs", "pairs.csv"]


@pytest.mark.parametrize(
    ("rows", "makespan"),
    [
        ("V100,A,B,0.8,0.8\n", 10_000),
        ("V100,A,B,0.3,0.3\n", 16_000),
        ("V100,A,B,0.8,0\n", 16_000),
        ("V100,A,A,1,1\nK80,A,B,1,1\n", 16_000),
    ],
)
def test_a_known_pair_is_made_only_if_it_pays(berth, rows, makespan):
    result = simulate(berth, *with_pairs(berth, rows), "--share")

    assert result["makespan_s"] == pytest.approx(makespan)
    assert result["utilisation"] == pytest.approx(1)
    assert result["restarts"] == 0


def test_with_a_belief_the_scheduler_must_try_a_pair_to_find_that_it_loses(berth):
    options = [*with_pairs(berth, "V100,A,B,0.3,0.3\n"), "--share", "--belief", "none"]

    assert simulate(berth, *options)["restarts"] > 0


def test_a_job_files_own_key_needs_no_option(berth):
    options = with_pairs(berth, "V100,A,B,0.8,0.8\n")[2:]
    jobs = [job(name, "true", class_=name, estimate=8000, share=True) for name in "AB"]
    (berth.folder / "jobs.toml").write_text("".join(jobs))

    assert simulate(berth, "--trace", "jobs.toml", *options)["makespan_s"] == pytest.approx(10_000)


def test_a_traces_fractions_run_side_by_side_and_the_setting_says_how(berth):
    result = simulate(berth, *files(berth, TRACE.replace("\n1,", "\n0.5,"), PROFILE))

    assert result["makespan_s"] == pytest.approx(8000)
    assert "2 jobs with a fraction of a slot" in result["setting"]


def test_jobs_whose_memory_does_not_fit_together_do_not_share(berth):
    trace = "gpus,class,duration_s,memory\n1,A,8000,10GB\n1,B,8000,10GB\n"
    options = with_pairs(berth, "V100,A,B,0.8,0.8\n", trace)
    (berth.folder / "p.csv").write_text(
        "node,device,memory_bytes,score_A,score_B\nn,V100,16e9,1,1\n"
    )

    assert simulate(berth, *options, "--share")["makespan_s"] == pytest.approx(16_000)


@pytest.mark.parametrize(
    ("rows", "trace", "options", "message"),
    [
        ("V100,A,B,1,1\n", TRACE, [], "--pairs has no use without --share"),
        ("V100,A,B,1,1\nV100,A,A,9,9\n", TRACE, ["--share"], 'pairs.csv:3: speed_a is "9"'),
        ("V100,A,B,1,1\n", TRACE + "1.5,A,1\n", ["--share"], 't.csv:4: gpus is "1.5"'),
        ("V100,A,B,1,1\n", TRACE + "-0.5,A,1\n", ["--share"], 't.csv:4: gpus is "-0.5"'),
    ],
)
def test_what_makes_no_sense_is_refused(berth, rows, trace, options, message):
    options = [*with_pairs(berth, rows, trace), *options]

    assert message in berth("simulate", "jobs", *options, status=2).stderr


def test_a_trace_cannot_share_without_pairs(berth):
    refused = berth("simulate", "jobs", *files(berth, TRACE, PROFILE), "--share", status=2)

    assert "--share needs --pairs" in refused.stderr
