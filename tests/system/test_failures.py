import os
import signal
import sys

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


def test_a_job_ends_though_a_background_process_holds_its_output_open(berth):
    berth.run(job("a", "sleep 600 & echo $! > pid; echo done"), n=None)

    assert berth.log("a") == "done\n"
    assert not is_running(berth.number_in("pid"))


def test_a_slot_is_handed_on_only_when_its_last_jobs_orphans_have_gone(berth):
    leaves_an_orphan = "exec 9>> lock; flock -n 9 || exit 9; (setsid sleep 600 &)"
    jobs = job("a", leaves_an_orphan, sweep={"i": list(range(20))})

    berth.run(jobs, "--slots-per-node=1", n=None)


TRAINER = """import os, signal, subprocess, sys, time
loader = subprocess.Popen(["sleep", "600"])
def save(number, frame):
    time.sleep(0.3)
    print(signal.Signals(number).name, "loader", "lives" if loader.poll() is None else "died")
    sys.exit()
signal.signal(signal.SIGTERM, save)
signal.signal(signal.SIGUSR1, save)
print(os.getpid(), file=open("pid", "w"), flush=True)
time.sleep(600)
"""


@pytest.mark.parametrize(
    ("command", "keys", "saved"),
    [
        ("{} train.py", {}, "SIGTERM loader lives"),
        ("{} train.py; echo a shell that swallows the signal", {}, "SIGTERM loader lives"),
        ("{} train.py; echo the same", {"stop_signal": "USR1"}, "SIGUSR1 loader lives"),
        ("{} train.py", {"stop_group": True}, "SIGTERM loader died"),
    ],
)
def test_the_stop_signal_reaches_the_trainer_and_spares_its_loaders(berth, command, keys, saved):
    (berth.folder / "train.py").write_text(TRAINER)
    run = berth.start(job("a", command.format(sys.executable), **keys), n=None)
    berth.number_in("pid")

    run.send_signal(signal.SIGINT)
    berth.finish(run, status=75)

    assert berth.log("a") == saved + "\n"


def test_a_job_is_retried_when_all_its_living_ranks_have_hung(berth):
    talks = "for i in $(seq 30); do echo >> $BERTH_REPORT; sleep 0.1; done; touch {job_dir}/end"
    outlives = "until [ -e {job_dir}/end ]; do sleep 0.05; done; sleep 0.3"
    jobs = {
        "hung": "[ $BERTH_ATTEMPT = 1 ] || sleep 600",
        "left": f"[ $BERTH_ATTEMPT = 1 ] || if [ $RANK = 0 ]; then {talks}; else sleep 600; fi",
        "healthy": f"if [ $RANK = 0 ]; then {talks}; else {outlives}; fi",
    }
    berth.run(
        "".join(job(name, command, ranks=2, stall_timeout="2s") for name, command in jobs.items()),
        "--slots-per-node=6",
        n=None,
    )

    assert [entry["attempts"] for entry in berth.jobs().values()] == [2, 2, 1]


def test_floods_and_nonsense_are_cut_short_and_other_jobs_lose_nothing(berth):
    result = berth.run(
        job("flood", "(yes loss=1 | head -n 20000000; echo loss=2) >> $BERTH_REPORT")
        + job("noise", "head -c 100M /dev/urandom >> $BERTH_REPORT; yes | head -c 50M")
        + job("burst", "seq -f step=%g 100000 >> $BERTH_REPORT"),
        "--slots-per-node=3",
    )

    jobs = berth.jobs()
    assert jobs["flood"]["metrics"] == {"loss": 2}
    assert jobs["burst"]["steps"] == 100_000
    assert "flood/attempt-0.rank-0.report: over 10000 lines" in result.stderr
    assert (berth.out / "run.journal").stat().st_size < 100_000_000
    assert len(result.stderr) < 10_000
