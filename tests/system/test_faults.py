"""Faults of berth's own processes and of the network. Those of jobs are in test_failures.py."""

import os
import shutil
import signal
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from harness import is_running, job, wait_until

from benchmarks.kills import processes_with, torment

QUICK = "--heartbeat-timeout=3s"

# The first attempt leaves a process outside its session, which holds the rank's lock while it
# lives. A later attempt fails if it cannot have the lock.
ONCE = """exec 9>> "$BERTH_JOB_DIR/lock$RANK"; flock -n 9 || exit 9
test $BERTH_ATTEMPT -gt 0 && exit
setsid sleep 600 & echo $! > stray$BERTH_NODE$BERTH_SLOT
echo $$ > pid$BERTH_NODE$BERTH_SLOT; wait"""

SAVES = "trap 'exit 0' TERM; echo $$ > pid; while :; do sleep 0.05; done"


def status_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()


def lineage(pid):
    """A rank's supervisor, spawner and worker."""
    supervisor = int(status_of(pid)[1])
    spawner = int(status_of(supervisor)[1])
    return {"supervisor": supervisor, "spawner": spawner, "worker": int(status_of(spawner)[1])}


def processes_of(berth):
    return processes_with(f"BERTH_SYSFS_ROOT={berth.env['BERTH_SYSFS_ROOT']}")


def playing(role, berth):
    return [pid for pid, its_role in processes_of(berth).items() if its_role == role]


def send(number, *pids):
    for pid in pids:
        os.kill(pid, number)


@contextmanager
def frozen(*pids):
    send(signal.SIGSTOP, *pids)
    try:
        yield
    finally:
        send(signal.SIGCONT, *filter(is_running, pids))


def failures(berth):
    return [failure.decode() for failure in berth.table("attempts")["failure"]]


@pytest.fixture
def ulfm(open_mpi_5):
    """Open MPI 5, with fault tolerance on."""
    script = open_mpi_5.read_text().replace(",tcp", "")
    open_mpi_5.write_text(script.replace("--mca pml", "--with-ft ulfm --mca pml"))


def start_on_two_nodes(berth, *options, nodes=None):
    """A job for each slot of the nodes a and b, of which only that on b:0 lasts."""
    nodes = nodes or {"a": 1, "b": 1}
    others_end = "test $BERTH_NODE$BERTH_SLOT = b0 -o $BERTH_ATTEMPT = 1 || exit 0"
    jobs = job("j", f"{others_end}; {ONCE}", sweep={"i": list(range(sum(nodes.values())))})
    run = berth.start(jobs, *options, nodes=nodes)
    return jobs, run, lineage(berth.number_in("pidb0"))


def test_a_killed_supervisors_processes_are_ended_and_its_job_starts_again_without_a_retry(berth):
    berth.env["BERTH_NODE_NAME"] = "a"
    run = berth.start(job("a", ONCE), "--slots-per-node=1", n=None)

    send(signal.SIGKILL, lineage(berth.number_in("pida0"))["supervisor"])
    berth.finish(run)

    assert not is_running(berth.number_in("straya0"))
    assert failures(berth) == ["lost: its supervisor was killed, or could not be started", ""]


def test_a_killed_spawner_ends_the_run_resumably(berth):
    jobs = job("a", SAVES) + job("b", "true", sweep={"i": [1, 2, 3]}, priority=-1)
    run = berth.start(jobs, "--slots-per-node=1", n=None)

    send(signal.SIGKILL, lineage(berth.number_in("pid"))["spawner"])
    result = berth.finish(run, status=75)

    assert "It stopped because the spawner of worker 0" in result.stderr
    assert [entry["state"] for entry in berth.jobs().values()] == ["interrupted"] + ["queued"] * 3


@pytest.mark.parametrize("victim", ["mpirun", "coordinator", "worker"])
def test_a_kill_leaves_no_process_and_the_run_resumes(berth, victim):
    jobs, run, _ = start_on_two_nodes(berth)
    (pid,) = playing(victim, berth)

    send(signal.SIGKILL, pid)
    run.communicate()
    wait_until(lambda: not processes_of(berth))

    assert run.returncode != 0
    berth.run(jobs, "--resume", n=None)


def test_a_resume_ends_its_own_leftovers_and_a_copys_resume_does_not(berth):
    berth.env["BERTH_NODE_NAME"] = "a"
    run = berth.start(job("a", ONCE), "--slots-per-node=1", n=None)
    family = lineage(berth.number_in("pida0")).values()
    stray = berth.number_in("straya0")
    send(signal.SIGSTOP, *family)
    send(signal.SIGKILL, *family)
    run.communicate()
    shutil.copytree(berth.out, berth.folder / "copy")

    berth("run", "jobs.toml", "--out=copy", "--resume", "--profile=none")
    assert is_running(stray)

    # From a shell that the dead run has left, and that has its mark.
    mark = berth.table("run")["mark"][0].decode()
    berth.env |= {"BERTH_RUN_MARK": mark, "BERTH_JOB_DIR": str(berth.out / "jobs" / "a")}
    result = berth.run(job("a", ONCE), "--resume")
    assert "ended 1 process that" in result.stderr
    assert not is_running(stray)


@pytest.mark.parametrize(
    ("first", "ending"), [("rank", "exit 0"), ("rank", "exit 1"), ("supervisor", "exit 0")]
)
def test_a_rank_that_ends_when_slurm_signals_every_process_is_interrupted(berth, ending, first):
    run = berth.start(job("a", SAVES.replace("exit 0", ending)), n=None)
    rank = berth.number_in("pid")
    family = lineage(rank)

    send(signal.SIGCONT, rank, *family.values())
    send(signal.SIGTERM, rank if first == "rank" else family["supervisor"])
    wait_until(lambda: not is_running(rank))
    send(signal.SIGTERM, *filter(is_running, family.values()))
    berth.finish(run, status=75)

    assert berth.jobs()["a"]["state"] in ("interrupted", "queued")


def test_nothing_is_left_to_save_in_the_second_between_mpiruns_term_and_kill(berth):
    run = berth.start(
        job("a", "trap '' TERM; echo loss=3 >> $BERTH_REPORT; echo $$ > pid; sleep 600", grace=2)
    )
    berth.number_in("pid")
    wait_until(lambda: berth.jobs()["a"]["metrics"])

    run.terminate()
    run.communicate()

    assert berth.jobs()["a"]["state"] == "interrupted"
    assert berth.jobs()["a"]["metrics"] == {"loss": 3}
    assert len(berth.table("jobs")) == 1
    wait_until(lambda: not processes_of(berth))


def test_a_limit_on_file_size_is_a_failed_write(berth):
    command = berth.command_to_run(job("a", "true", sweep={"i": list(range(3000))}))
    run = berth.spawn(["prlimit", "--fsize=400000", *command])

    assert "File too large" in berth.finish(run, status=75).stderr


def test_a_frozen_worker_ends_the_run_resumably_and_its_meters_show_as_missing(berth):
    jobs, run, on_b = start_on_two_nodes(berth, QUICK)

    with frozen(on_b["worker"]):
        result = berth.finish(run, status=75)
    wait_until(lambda: not processes_of(berth))

    assert "It stopped because worker 1 on b fell silent" in result.stderr
    meters, energy = berth.table("meters"), berth.table("energy")
    last = energy[np.isin(energy["meter"], meters["meter"][meters["node"] == b"b"])][-1]
    assert last["microjoules"] < 0
    assert last["end"] == pytest.approx(energy["end"].max(), abs=1)
    berth.run(jobs, "--resume", n=None)


def test_probing_does_not_wait_for_a_frozen_worker(berth):
    run = berth.start(job("a", "sleep 600"), QUICK, profile=None)
    wait_until(lambda: "supervisor" in processes_of(berth).values())

    with frozen(*playing("worker", berth)):
        assert "fell silent" in berth.finish(run, status=75).stderr


@pytest.mark.parametrize("suspended", [("coordinator", "worker"), ("coordinator",)])
def test_a_suspension_only_pauses_the_jobs(berth, suspended):
    waits = "echo $$ > pid$RANK; until [ -e go ]; do echo; sleep 0.05; done"
    run = berth.start(job("a", waits, ranks=2, stall_timeout="3s"), QUICK)
    ranks = [berth.number_in(f"pid{rank}") for rank in (0, 1)]

    with frozen(*[pid for role in suspended for pid in playing(role, berth)]):
        wait_until(lambda: all(status_of(rank)[0] in "TD" for rank in ranks))
        time.sleep(1.5)
    (berth.folder / "go").touch()

    assert "silent" not in berth.finish(run).stderr
    assert berth.jobs()["a"]["attempts"] == 1


def test_with_ulfm_a_frozen_workers_job_is_ended_and_moves(berth, ulfm):
    _, run, on_b = start_on_two_nodes(berth, QUICK)

    with frozen(on_b["worker"]):
        berth.finish(run)

    assert "lost: worker 1 on b fell silent" in failures(berth)
    wait_until(lambda: not processes_of(berth))


def test_with_ulfm_a_neighbour_ends_what_a_killed_worker_and_supervisor_have_left(berth, ulfm):
    _, run, on_b = start_on_two_nodes(berth, "--heartbeat-timeout=1h", nodes={"a": 1, "b": 2})

    send(signal.SIGSTOP, *on_b.values())
    send(signal.SIGKILL, *on_b.values())
    berth.finish(run)

    assert "lost: worker 1 on b died or is out of reach" in failures(berth)
    wait_until(lambda: not processes_of(berth))


def test_with_ulfm_workers_do_not_outlive_the_coordinator(berth, ulfm):
    _, run, _ = start_on_two_nodes(berth, "--heartbeat-timeout=1h")

    send(signal.SIGKILL, *playing("coordinator", berth))
    berth.finish(run, status=75)

    wait_until(lambda: not processes_of(berth))


def run_with_a_cut(berth, testbed, status):
    jobs = job("a", f"test $BERTH_NODE$BERTH_ATTEMPT = node10 && exit; {ONCE}", sweep={"i": [1, 2]})
    run = testbed.start(berth, jobs, QUICK, hosts={"node1": 1, "node2": 1})
    berth.number_in("pidnode20")
    on_node2 = f"BERTH_JOB_DIR={berth.out}/jobs/a/i=2"
    assert processes_with(on_node2)
    with testbed.cut("node2"):
        wait_until(lambda: np.isfinite(berth.table("run")["end"][-1]))
        wait_until(lambda: not processes_with(on_node2))
    # mpirun itself waits for its daemon on that host.
    return berth.finish(run, status)


def test_a_host_that_is_cut_off_ends_its_jobs_and_the_run_resumably(berth, testbed):
    result = run_with_a_cut(berth, testbed, status=75)

    assert "It stopped because worker 1 on node2 fell silent" in result.stderr


def test_with_ulfm_the_job_of_a_host_that_is_cut_off_moves(berth, testbed, ulfm):
    run_with_a_cut(berth, testbed, status=0)

    assert "lost: worker 1 on node2 fell silent" in failures(berth)


def test_kills_at_random_moments_lose_nothing(berth):
    tally = torment(berth.program, berth.folder, kills=3, seed=1)

    assert not any(tally.faults().values()), tally
    assert tally.finished_jobs > 0
