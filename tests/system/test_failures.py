import os
import signal

import pytest
from harness import is_running, job, wait_until


@pytest.mark.parametrize("n", [1, 2, 5])
def test_a_failed_rank_stops_its_job_is_named_and_spares_the_others(berth, n):
    crash = 'if [ $RANK = 1 ]; then echo "bad tensor" >&2; exit 7; fi; sleep 600'
    result = berth.run(
        job("crash", crash, ranks=3)
        + job("bystander", "until [ -e mark ]; do sleep 0.05; done")
        + job("next", "touch mark", ranks=3)
        + job("dependent", "true", after=["crash"]),
        "--slots-per-node=4",
        n=n,
        status=1,
    )

    jobs = berth.jobs()
    assert [entry["state"] for entry in jobs.values()] == [
        "failed",
        "succeeded",
        "succeeded",
        "skipped",
    ]
    assert (jobs["crash"]["exit_code"], jobs["crash"]["failed_rank"]) == (7, 1)
    assert (jobs["dependent"]["attempts"], jobs["dependent"]["start"]) == (0, None)
    assert "bad tensor" in result.stdout
    assert "attempt-0.rank-1.err" in result.stdout


def test_a_retry_finds_the_jobs_folder_as_it_was_left(berth):
    third_time_lucky = "echo $BERTH_ATTEMPT >> {job_dir}/tries; test $BERTH_ATTEMPT = 2"
    berth.run(job("a", third_time_lucky, retries=5))

    assert berth.jobs()["a"]["attempts"] == 3
    assert (berth.out / "jobs/a/tries").read_text() == "0\n1\n2\n"


def test_a_timeout_kills_a_job_that_ignores_the_request_to_stop(berth):
    berth.run(job("a", "trap '' TERM; sleep 600", timeout="0.5s", grace=0.2), status=1)

    assert berth.jobs()["a"]["exit_code"] == 124
    assert "timeout" in berth.jobs()["a"]["failure"]


def test_a_missing_program_and_a_crash_are_explained(berth):
    result = berth.run(job("typo", "pyhton x") + job("crash", "kill -SEGV $$"), status=1)

    assert [entry["exit_code"] for entry in berth.jobs().values()] == [127, 139]
    assert "cannot run pyhton" in result.stdout
    assert "killed by SIGSEGV" in result.stdout


def test_no_process_outlives_its_job(berth):
    escape = "setsid sh -c 'echo $$ > pid; exec sleep 600' & until [ -s pid ]; do sleep 0.01; done"
    berth.run(job("a", escape))

    assert not is_running(berth.number_in("pid"))


@pytest.mark.parametrize(
    ("n", "stop"), [(None, signal.SIGINT), (None, signal.SIGTERM), (2, signal.SIGUSR1)]
)
def test_a_signal_lets_jobs_save_and_ends_the_run_with_75(berth, n, stop):
    save_on_stop = "trap 'touch saved; exit' TERM; echo $$ > pid; while :; do sleep 0.05; done"
    run = berth.start(job("a", save_on_stop) + job("b", "true", after=["a"]), n=n)
    berth.number_in("pid")

    run.send_signal(stop)
    berth.finish(run, status=75)

    assert (berth.folder / "saved").exists()
    assert [entry["state"] for entry in berth.jobs().values()] == ["interrupted", "queued"]


def test_jobs_die_with_a_killed_berth(berth):
    run = berth.start(job("a", "echo $$ > pid; sleep 600"), n=None)
    pid = berth.number_in("pid")

    os.kill(run.pid, signal.SIGKILL)

    wait_until(lambda: not is_running(pid))
    assert berth.jobs()["a"]["state"] == "interrupted"
