"""What shared file systems do to a run: odd locks, quotas, stalls, and folders that go."""

import fcntl
import shutil
import signal
import time
from pathlib import Path

import h5py
import pytest
from harness import is_running, job

WAITS = "echo $$ >> pid$RANK; until [ -e go ]; do sleep 0.05; done"


class Faults:
    """The switches of tests/fakes/faulty_file_system.cpp."""

    def __init__(self, berth):
        self.folder = berth.folder / "faults"
        self.folder.mkdir()
        berth.env |= {
            "LD_PRELOAD": str(berth.build / "tests/libfaulty_file_system.so"),
            "ASAN_OPTIONS": berth.env.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
            "FAULTY_FOLDER": str(berth.out),
            "FAULTY_SWITCHES": str(self.folder),
        }

    def on(self, name):
        (self.folder / name).touch()

    def off(self, name):
        (self.folder / name).unlink()


@pytest.fixture
def faults(berth):
    return Faults(berth)


def let_go(berth):
    (berth.folder / "go").touch()


def is_paused(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] == "T"


@pytest.mark.parametrize("locks", ["no-locks", "local-locks"])
def test_a_live_run_keeps_its_folder_whatever_locks_do(berth, faults, locks):
    faults.on(locks)
    run = berth.start(job("a", WAITS), n=None)
    pid = berth.number_in("pid0")

    run.send_signal(signal.SIGSTOP)
    second = berth.run(job("a", WAITS), "--resume", n=None, status=2)
    run.send_signal(signal.SIGCONT)

    assert "another berth is running" in second.stderr
    assert is_running(pid)
    assert berth.jobs()["a"]["state"] == "running"
    let_go(berth)
    berth.finish(run)


def test_an_owner_on_another_host_is_told_by_its_heartbeat(berth, faults, testbed):
    faults.on("local-locks")
    jobs = job("a", f"test $BERTH_ATTEMPT = 1 || {{ echo $PPID > supervisor; {WAITS}; }}")
    command = berth.command_to_run(jobs, "--resume")
    first = berth.spawn([*testbed.command, "exec", "node1", *command], own_group=True)
    berth.number_in("pid0")

    def resume_on_node2(status):
        return berth.finish(berth.spawn([*testbed.command, "exec", "node2", *command]), status)

    assert "another berth is running" in resume_on_node2(2).stderr

    # An owner that has been suspended for too long loses the folder, and writes no more.
    owner = (berth.out / "run.owner").read_text().split()[2]
    testbed.on("node1", "kill", "-STOP", owner)
    resume_on_node2(0)
    record = (berth.out / "run.journal").read_bytes()
    testbed.on("node1", "kill", "-CONT", owner)
    berth.send(first, signal.SIGCONT)

    assert "another berth has taken it over" in berth.finish(first, 75).stderr
    assert (berth.out / "run.journal").read_bytes() == record
    assert berth.jobs()["a"]["state"] == "succeeded"


def test_no_readers_lock_blocks_a_resume(berth):
    jobs = job("a", f"test $BERTH_ATTEMPT = 1 || {{ {WAITS}; }}")
    run = berth.start(jobs, n=None)
    berth.number_in("pid0")
    run.kill()
    run.communicate()

    files = [path.open() for path in berth.out.glob("run.*")]
    for file in files:
        fcntl.flock(file, fcntl.LOCK_EX)
        fcntl.lockf(file, fcntl.LOCK_SH)

    assert "killed" in berth("status", berth.out).stdout
    berth.run(jobs, "--resume", n=None)


@pytest.mark.parametrize("quota", ["quota-fsync", "quota-close"])
def test_a_quota_that_shows_late_is_a_full_disk(berth, faults, quota):
    jobs = job("a", WAITS) + job("b", "true", after="a")
    run = berth.start(jobs, n=None)
    berth.number_in("pid0")

    faults.on(quota)

    assert "Disk quota exceeded" in berth.finish(run, 75).stderr
    faults.off(quota)
    assert berth.jobs()["a"]["state"] == "interrupted"
    let_go(berth)
    berth.run(jobs, "--resume", n=None)


def test_a_run_whose_last_rows_meet_a_quota_does_not_exit_0(berth, faults):
    jobs = job("a", "echo ran >> ran; touch faults/quota-fsync")

    assert "Disk quota exceeded" in berth.run(jobs, n=None, status=75).stderr

    faults.off("quota-fsync")
    berth.run(jobs, "--resume", n=None)
    assert (berth.folder / "ran").read_text() == "ran\n"
    assert list(berth.table("jobs")["state"]) == [b"succeeded"]


def test_a_stalled_server_neither_ends_the_leg_nor_pauses_a_job(berth, faults):
    reports = "echo $$ > pid$RANK; until [ -e go ]; do echo x=1 >> $BERTH_REPORT; sleep 0.05; done"
    run = berth.start(job("a", reports, ranks=2), "--heartbeat-timeout=2s", nodes={"a": 1, "b": 1})
    ranks = [berth.number_in(f"pid{rank}") for rank in (0, 1)]

    faults.on("stall")
    time.sleep(1)
    size = (berth.out / "run.journal").stat().st_size
    time.sleep(4)
    assert (berth.out / "run.journal").stat().st_size == size
    assert not any(map(is_paused, ranks))
    faults.off("stall")
    let_go(berth)

    assert "silent" not in berth.finish(run).stderr
    assert berth.jobs()["a"]["attempts"] == 1


def test_a_folder_that_a_node_does_not_share_is_refused(berth, testbed):
    berth.out = testbed.folder / "local" / "new" / "out"

    result = testbed.run(berth, job("a", "touch ran"), status=2)

    assert "on node2 and 1 other worker cannot see what is written there" in result.stderr
    assert not (berth.folder / "ran").exists()
    assert "new" not in testbed.on("node1", "ls", testbed.folder / "local")


@pytest.mark.parametrize("job_ends", [False, True])
def test_a_run_whose_folder_is_deleted_says_so(berth, job_ends):
    run = berth.start(job("a", WAITS), n=None)
    berth.number_in("pid0")

    run.send_signal(signal.SIGSTOP)
    shutil.rmtree(berth.out)
    if job_ends:
        let_go(berth)
    run.send_signal(signal.SIGCONT)

    assert "it was moved or deleted" in berth.finish(run, 75).stderr
    assert not berth.out.exists()


def test_a_moved_run_ends_in_its_own_folder_and_spares_the_one_that_took_its_name(berth):
    first = berth.start(job("old", WAITS), n=None)
    berth.number_in("pid0")
    first.send_signal(signal.SIGSTOP)
    moved = berth.out.rename(berth.folder / "moved")
    second = berth.start(job("new", WAITS.replace("pid", "new")), n=None)
    berth.number_in("new0")

    first.send_signal(signal.SIGCONT)

    assert berth.finish(first, 75).stdout == ""
    with h5py.File(moved / "run.h5") as record:
        assert record["jobs"][:][["name", "state"]].tolist() == [(b"old", b"interrupted")]
    assert (berth.out / "requests").is_dir()
    let_go(berth)
    berth.finish(second)
    assert list(berth.jobs()) == ["new"]
