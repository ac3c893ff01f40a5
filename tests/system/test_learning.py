"""What the user sees of a run's learning. tests/runtime/learning_test.cpp has the exact cases."""

import signal

import pytest
from harness import job
from test_meters import UNTIL_RELEASED, run_until_it_says


def stepping(slow):
    """Made-up step times, until the job is released."""
    return f"""
    seconds=0.01; [ $BERTH_SLOT = {slow} ] && seconds=0.03
    until [ -e released ]; do
        echo seconds=$seconds collective_seconds=0 >> "$BERTH_REPORT"; sleep 0.02
    done"""


def test_a_slow_slot_is_named_at_once_and_in_the_report(berth):
    jobs = job("watch", stepping(slow=0), ranks=3, class_="compute")

    run_until_it_says(berth, jobs, ":0 now has a compute score of", slots=3)

    assert ":0 turned slow" in berth("report", berth.out).stdout
    assert [slot["slot"] for slot in berth.report()["runs"][0]["slow_slots"]] == [0]


def test_a_higher_priority_preempts_a_job_that_checkpoints_without_using_its_retries(berth):
    patient = "[ $BERTH_ATTEMPT = 1 ] || { touch began; sleep 600; }"
    berth.run(
        job("patient", patient, checkpoints=True)
        + job("gate", "until [ -e began ]; do sleep 0.02; done")
        + job("urgent", "true", ranks=2, priority=1, after=["gate"]),
        "--restart-cost=0",
    )

    jobs = berth.jobs()
    assert (jobs["patient"]["state"], jobs["patient"]["attempts"]) == ("succeeded", 2)
    assert jobs["urgent"]["end"] <= jobs["patient"]["end"]
    assert berth.table("attempts")["failure"][0] == b"preempted"


def test_a_failed_save_is_warned_of_and_a_stopped_run_leaves_the_job_interrupted(berth):
    run = berth.start(
        job(
            "low", "trap 'exit 1' TERM; touch began; while :; do sleep 0.02; done", checkpoints=True
        )
        + job("gate", "until [ -e began ]; do sleep 0.02; done")
        + job("high", "echo $$ > pid; sleep 600", ranks=2, priority=1, after=["gate"]),
        "--restart-cost=0",
    )
    berth.number_in("pid")

    run.send_signal(signal.SIGUSR1)

    assert 'job "low" may not have saved' in berth.finish(run, status=75).stderr
    assert berth.jobs()["low"]["state"] == "interrupted"


def test_a_job_is_classified_by_its_step_times(berth):
    (berth.folder / "p.csv").write_text("node,score_compute,score_memory\n0,1,1\n0,3,1\n")
    jobs = job("a", stepping(slow=1), ranks=2)

    run_until_it_says(berth, jobs, "a as compute, from its step times", slots=2, profile="p.csv")

    assert berth.jobs()["a"]["class"] == "compute"


@pytest.mark.parametrize(("use", "expected"), [("95 80", "memory"), ("95 20 70", "compute")])
def test_a_job_is_classified_by_its_use_of_the_gpu_unless_it_has_a_class(berth, use, expected):
    berth.env |= {"FAKE_GPUS": "Fake,1,16,99,counter;Fake,2,16,99,counter", "FAKE_USE": use}
    jobs = job("unknown", UNTIL_RELEASED) + job("declared", UNTIL_RELEASED, class_="mixed")

    run_until_it_says(berth, jobs, f"unknown as {expected}")

    assert [entry["class"] for entry in berth.jobs().values()] == [expected, "mixed"]
    assert berth.table("utilisation")["memory"][0] == int(use.split()[1]) / 100


def test_an_earlier_run_gives_a_job_its_estimate(berth):
    berth.run(job("a", "true"), n=None)
    took = berth.jobs()["a"]["seconds"]
    earlier, berth.out = berth.out, berth.folder / "again"

    berth.run(job("a", "true"), "--history", earlier, n=None)

    assert berth.table("jobs")["estimate"][0] == pytest.approx(took)
