import os
import shutil
import signal
import subprocess

import h5py
import pytest
from harness import is_running, job, wait_until

NOTE = 'echo "$BERTH_JOB" >> ran'
ONLY_ONCE_SLOW = 'test "$BERTH_ATTEMPT" != 0 || { echo 1 > waiting; exec sleep 100; }'


def ran(berth):
    return sorted((berth.folder / "ran").read_text().split())


def states(berth):
    return {name: entry["state"] for name, entry in berth.jobs().items()}


def stop_while_waiting(berth, jobs, number, **launch):
    run = berth.start(jobs, n=None, **launch)
    berth.number_in("waiting")
    wait_until(lambda: len(berth.table("energy")) > 0)
    run.send_signal(number)
    run.communicate()
    return run.returncode


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 75), (signal.SIGKILL, -9)])
def test_finished_jobs_stay_finished_and_the_rest_go_on_elsewhere(berth, number, status):
    keeps = 'echo "$BERTH_ATTEMPT" >> "$BERTH_JOB_DIR/kept"; echo loss=1 >> "$BERTH_REPORT"'
    jobs = job("done", NOTE) + job("cut", f"{keeps}; {ONLY_ONCE_SLOW}", after="done")
    jobs += job("last", f'{NOTE}; echo accuracy=2 loss=3 >> "$BERTH_REPORT"', after="cut")
    assert stop_while_waiting(berth, jobs, number) == status
    before = berth.report()

    berth.run(jobs, "--resume", nodes={"east": 1, "west": 2})
    after = berth.report()

    assert ran(berth) == ["done", "last"]
    assert (berth.out / "jobs/cut/kept").read_text() == "0\n1\n"
    assert after["jobs"][0] == before["jobs"][0]
    assert after["jobs"][1]["device_joules"] > before["jobs"][1]["device_joules"] > 0
    assert after["jobs"][2]["metrics"] == {"accuracy": 2, "loss": 3}
    assert after["jobs"][2]["ranks"][0]["node"] in ("east", "west")
    metered = berth.table("energy")["microjoules"].sum() / 1e6
    assert after["total"]["device_joules"] == pytest.approx(metered, abs=1e-9)
    legs = berth.table("run")
    assert after["total"]["seconds"] == pytest.approx((legs["end"] - legs["start"]).sum())


def test_an_interruption_uses_no_retry_and_gives_none_back(berth):
    command = 'test "$BERTH_ATTEMPT" = 1 || exit 3; echo 1 > waiting; exec sleep 100'
    jobs = job("a", command, retries=2)
    stop_while_waiting(berth, jobs, signal.SIGKILL)

    berth.run(jobs, "--resume", status=1)

    assert list(berth.table("attempts")["state"]) == [
        b"failed",
        b"interrupted",
        b"failed",
        b"failed",
    ]


def test_the_job_file_may_be_edited(berth):
    jobs = job("s", NOTE, sweep={"i": [1, 3]}) + job("wide", f"test $RANK = 1 || {NOTE}", ranks=2)
    jobs += job("cut", ONLY_ONCE_SLOW, after=["s", "wide"]) + job("dropped", NOTE, after="cut")
    stop_while_waiting(berth, jobs, signal.SIGINT)

    edited = job("new", NOTE, after="s") + job("cut", NOTE) + job("wide", "false", ranks=2)
    result = berth.run(edited + job("s", NOTE, sweep={"i": [1, 2, 3]}), "--resume", n=1)

    assert ran(berth) == ["cut", "new", "s-i=1", "s-i=2", "s-i=3", "wide"]
    assert berth.jobs()["s-i=2"]["parameters"] == {"i": "2"}
    assert berth.jobs()["new"]["start"] >= berth.jobs()["s-i=2"]["end"]
    assert berth.jobs()["dropped"]["failure"] == "it is no longer in the job file"
    assert 'have changed for 1 job that ended in an earlier leg: "wide"' in result.stderr


def test_failed_jobs_run_again_only_when_asked(berth):
    jobs = job("ok", NOTE) + job("bad", f"{NOTE}; test -e fixed") + job("then", NOTE, after="bad")
    berth.run(jobs, "--resume", n=None, status=1)
    (berth.folder / "fixed").touch()

    berth.run(jobs, "--resume", n=None, status=1)
    assert ran(berth) == ["bad", "ok"]

    (berth.out / "run.journal").unlink()
    berth.run(jobs, "--resume", "--retry-failed", n=None)
    assert ran(berth) == ["bad", "bad", "ok", "then"]

    whole = berth.report()
    berth.run(jobs, "--resume", n=None)
    assert berth.report() == whole


def test_two_runs_cannot_share_a_folder(berth):
    jobs = job("a", f"{NOTE}; {ONLY_ONCE_SLOW}")
    berth.start(jobs, n=None)
    berth.number_in("waiting")

    assert "another berth is running" in berth.run(jobs, "--resume", n=None, status=2).stderr
    assert "add --resume" in berth.run(jobs, n=None, status=2).stderr
    assert (ran(berth), states(berth)) == (["a"], {"a": "running"})


def test_a_time_limit_drains_what_checkpoints_and_starts_nothing_that_cannot_finish(berth):
    saves = "trap 'echo saved; exit 0' TERM; test $BERTH_ATTEMPT = 1 || { sleep 100 & wait; }"
    jobs = job("saves", saves, checkpoints=True, estimate="1h") + job("long", NOTE, estimate="1h")
    options = ["--time-limit=5", "--restart-cost=0"]
    result = berth.run(jobs + job("short", NOTE, estimate=0.1), *options, n=None, status=75)

    assert states(berth) == {"saves": "interrupted", "long": "queued", "short": "succeeded"}
    assert berth.log("saves") == "saved\n"
    assert "time limit" in berth.jobs()["long"]["failure"]
    assert "--resume" in result.stderr
    berth.run(jobs, "--resume")
    assert set(states(berth).values()) == {"succeeded"}


def test_a_slot_that_fails_jobs_which_succeed_elsewhere_is_set_aside(berth):
    jobs = job("s", 'test "$BERTH_SLOT" != 1 && sleep 0.05', sweep={"i": [*range(30)]}, retries=1)
    result = berth.run(jobs, "--slots-per-node", "3", n=None)

    assert "was set aside: it kept failing jobs" in result.stdout
    assert [bool(fault) for fault in berth.table("slots")["fault"]] == [False, True, False]
    assert (berth.table("attempts")["state"] == b"failed").sum() < 10


def test_no_slot_is_blamed_for_jobs_that_fail_everywhere(berth):
    jobs = job("s", "test {i} -gt 12", sweep={"i": [*range(24)]}, retries=1)
    berth.run(jobs, "--slots-per-node", "3", n=None, status=1)

    assert not any(berth.table("slots")["fault"])


@pytest.fixture
def small_disk(berth):
    disk = berth.folder / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", disk]
    if os.geteuid() != 0 or not shutil.which("mount") or subprocess.run(mount).returncode != 0:
        pytest.skip("a small disk cannot be mounted")
    berth.out = disk / "out"
    yield disk
    berth.end_what_was_started()
    subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.mark.parametrize(
    "then", ["exit 1", 'while :; do echo step=1 x=1 >> "$BERTH_REPORT"; sleep 1; done']
)
def test_a_full_disk_stops_the_run_clearly_and_fails_no_job(berth, small_disk, then):
    fill = f"test $BERTH_ATTEMPT != 0 || {{ cat /dev/zero > disk/filler || true; {then}; }}"
    jobs = job("done", NOTE) + job("fills", fill, after="done") + job("last", NOTE, after="fills")
    result = berth.run(jobs, n=None, status=75)

    assert "No space left on device" in result.stderr
    h5py.File(berth.out / "run.h5").close()
    assert states(berth)["done"] == "succeeded"
    (small_disk / "filler").unlink()
    berth.run(jobs, "--resume", n=None)
    assert ran(berth) == ["done", "last"]


def test_a_short_job_that_checkpoints_starts_near_the_time_limit_as_the_dry_run_says(berth):
    jobs = job("short", NOTE, checkpoints=True, estimate=1) + job("long", NOTE, estimate="1h")
    plan = berth.run(jobs, "--time-limit=20", "--dry-run", n=None).stdout
    assert "1 job, such as long" in plan

    berth.run(jobs, "--time-limit=20", n=None, status=75)

    assert states(berth) == {"short": "succeeded", "long": "queued"}


def test_an_idle_supervisor_that_is_told_to_end_does_not_lose_the_next_job(berth):
    jobs = job("first", "echo $PPID > supervisor")
    jobs += job("gate", "until test -e open; do sleep 0.05; done")
    run = berth.start(jobs + job("both", "true", ranks=2, after=["gate"]))
    supervisor = berth.number_in("supervisor")
    wait_until(lambda: states(berth)["first"] == "succeeded")

    os.kill(supervisor, signal.SIGTERM)
    wait_until(lambda: not is_running(supervisor))
    (berth.folder / "open").touch()

    berth.finish(run)
    assert berth.jobs()["both"]["attempts"] == 1


def test_a_summary_runs_again_once_seeds_are_added(berth):
    def pipeline(seeds):
        train = job("train", "echo {seed} > {job_dir}/result", sweep={"seed": seeds})
        return train + job("compare", "cat {dir:train}/*/result", after=["train"])

    berth.run(pipeline([1, 2]), n=None)
    result = berth.run(pipeline([1, 2, 3]), "--resume", n=None)

    assert 'will run again, after new or repeated jobs: "compare"' in result.stderr
    assert berth.log("compare", attempt=1).split() == ["1", "2", "3"]


def test_a_job_with_a_new_env_is_named_and_then_runs_again_from_an_empty_folder(berth):
    def train(rate):
        command = "test -e {job_dir}/model || echo $RATE > {job_dir}/model"
        return job("train", command, env={"RATE": rate}) + job("other", NOTE)

    model = berth.out / "jobs/train/model"
    berth.run(train("0.1"), n=None)
    assert '"train"; the old results stand' in berth.run(train("0.2"), "--resume", n=None).stderr
    assert model.read_text() == "0.1\n"

    berth.run(train("0.2"), "--rerun-changed", n=None)

    assert model.read_text() == "0.2\n"
    assert (berth.out / "jobs/.superseded/train/attempt-0/model").read_text() == "0.1\n"
    assert ran(berth) == ["other"]


def test_a_plain_resume_keeps_the_budget_until_it_is_lifted(berth):
    jobs = job("long", ONLY_ONCE_SLOW)
    berth.run(jobs, "--budget", "1e-9kWh", n=None, status=75)

    assert "no job would start" in berth.run(jobs, "--resume", "--dry-run", n=None).stderr
    assert "keeps its budget" in berth.run(jobs, "--resume", n=None, status=75).stderr
    berth.run(jobs, "--resume", "--budget", "none", n=None)


def test_a_rerun_shows_none_of_the_old_commands_metrics_and_counts_only_its_own_failures(berth):
    berth.run(job("a", "echo step=1 acc=0.99 >> $BERTH_REPORT"), n=None)

    failed = berth.run(job("a", "exit 3"), "--rerun-changed", n=None, status=1)
    assert "a failed: rank 0" in failed.stdout
    assert "1 attempt " in failed.stdout
    assert berth.jobs()["a"]["metrics"] == {}

    berth.run(job("a", "echo loss=7 >> $BERTH_REPORT"), "--rerun-changed", n=None)
    assert berth.jobs()["a"]["metrics"] == {"loss": 7}
