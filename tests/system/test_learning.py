"""What a live run learns. The jobs report made-up step times, so nothing here is timed."""

import json
import signal

import pytest
from harness import job

STEP = """
seconds=0.01
[ $BERTH_SLOT = {slow} ] && [ $i -ge {after} ] && seconds=0.03
echo seconds=$seconds collective_seconds=0 >> "$BERTH_REPORT"
sleep 0.04
"""


def stepping(count, slow, after=0):
    step = STEP.format(slow=slow, after=after)
    return f"for i in $(seq {count}); do {step} done"


def slots_of(entry):
    return [rank["slot"] for rank in entry["ranks"]]


def test_a_slot_that_turns_slow_is_named_recorded_and_avoided(berth):
    result = berth.run(
        job("watch", stepping(90, slow=0, after=25), ranks=3, class_="compute")
        + job("later", "true", ranks=3, class_="compute", after=["watch"]),
        n=4,
    )

    assert ":0 now has a compute score of" in result.stderr
    assert ":0 turned slow" in result.stdout
    assert [slot["slot"] for slot in berth.report()["runs"][0]["slow_slots"]] == [0]
    assert slots_of(berth.jobs()["later"]) == [1, 2, 3]


@pytest.mark.parametrize("checkpoints", [True, False])
def test_only_a_job_that_checkpoints_is_moved_off_it(berth, checkpoints):
    resumable = f"[ $BERTH_ATTEMPT = 0 ] || exit 0; {stepping(120, slow=0, after=25)}"

    berth.run(job("a", resumable, checkpoints=checkpoints, estimate="1h"), "--restart-cost", "0.1")

    entry = berth.jobs()["a"]
    assert (entry["state"], entry["attempts"]) == ("succeeded", 2 if checkpoints else 1)
    assert slots_of(entry) == [1 if checkpoints else 0]
    assert entry["placement_reason"].startswith("moved from") == checkpoints
    if checkpoints:
        replay = json.loads(berth("simulate", "jobs", "--trace", berth.out, "--format=json").stdout)
        assert replay["makespan_s"] == pytest.approx(replay["recorded_makespan_s"], rel=0.1)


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


def test_a_job_is_classified_by_its_step_times_and_its_siblings_inherit_that(berth):
    (berth.folder / "p.csv").write_text("node,score_compute,score_memory\n0,1,1\n0,3,1\n")
    first_only = f"[ {{i}} = 2 ] || {stepping(40, slow=1)}"

    result = berth.run(job("a", first_only, ranks=2, sweep={"i": [1, 2]}), profile="p.csv")

    assert "a as compute, from its step times" in result.stderr
    assert berth.jobs()["a-i=2"]["placement_reason"].startswith("compute score")
    assert "slow slot" not in result.stderr


@pytest.mark.parametrize(
    ("use", "expected"), [("95 80", "memory"), ("95 20 70", "compute"), ("95 75 30", "memory")]
)
def test_a_job_is_classified_by_its_use_of_the_gpu_unless_it_has_a_class(berth, use, expected):
    berth.env |= {"FAKE_GPUS": "Fake,1,16,99,counter;Fake,2,16,99,counter", "FAKE_USE": use}

    berth.run(job("unknown", "sleep 4.5") + job("declared", "sleep 4.5", class_="mixed"))

    assert [entry["class"] for entry in berth.jobs().values()] == [expected, "mixed"]
    assert berth.table("utilisation")["memory"][0] == int(use.split()[1]) / 100


def test_an_earlier_run_tells_the_order_how_long_jobs_take(berth):
    jobs = job("brief", "true") + job("lengthy", "sleep 1")
    berth.run(jobs, n=1)
    earlier, berth.out = berth.out, berth.folder / "again"

    berth.run(jobs, "--history", earlier, n=1)

    assert berth.jobs()["lengthy"]["start"] < berth.jobs()["brief"]["start"]
