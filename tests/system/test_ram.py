"""Host memory and max_parallel, with a control group's limit in the fake sysfs."""

import json
import sys

import pytest
from harness import job, wait_until

MB = 1e6
UNTIL_TOLD = "until [ -e go ]; do sleep 0.02; done"
FOUR_SLOTS = ("--slots-per-node", "4")


def limit(berth, size, file="memory.max"):
    path = berth.folder / "sys/fs/cgroup" / file
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"{size}\n")


def most_at_once(berth):
    attempts = berth.table("attempts")
    starts, ends = attempts["start"], attempts["end"]
    return max(((starts <= start) & (start < ends)).sum() for start in starts)


def waves(berth, jobs, **launch):
    plan = berth.run(jobs, *FOUR_SLOTS, "--dry-run", "--format", "json", **{"n": None, **launch})
    return [entry["wave"] for entry in json.loads(plan.stdout)["jobs"]]


def sweep(count, command="true", **keys):
    return job("s", command + " # {i}", sweep={"i": list(range(count))}, **keys)


def test_jobs_wait_for_memory_and_for_their_sweep_and_status_says_which(berth):
    limit(berth, 10**9)
    jobs = job("large", UNTIL_TOLD, ram="600MB") + job("second", "true", ram="600MB")
    jobs += sweep(3, UNTIL_TOLD, max_parallel=1, estimate="1h") + job("free", "true")

    def status():
        return json.loads(berth("status", berth.out, "--format", "json").stdout)

    def reasons():
        return {each["name"]: (each["wait"] or {}).get("reason") for each in status()["jobs"]}

    run = berth.start(jobs, *FOUR_SLOTS, n=None)
    wait_until(lambda: (berth.out / "run.h5").exists())
    wait_until(lambda: reasons().get("second") == "ram" and status()["counts"]["succeeded"] == 1)
    waiting, text, left = reasons(), berth("status", berth.out).stdout, status()
    (berth.folder / "go").touch()
    berth.finish(run)

    assert waiting["s-i=1"] == waiting["s-i=2"] == "max_parallel"
    assert "it needs 0.600 GB of ram" in text
    assert "max_parallel = 1" in text
    assert 2.9 * 3600 < left["estimated_seconds_left"] <= 3 * 3600


@pytest.mark.parametrize("keys", [{"ram": "400MB"}, {"max_parallel": 2}])
def test_a_run_and_its_replay_keep_to_the_limit(berth, keys):
    limit(berth, 10**9)
    berth.run(sweep(4, "sleep 0.2", **keys), *FOUR_SLOTS, n=None)

    replay = berth("simulate", "jobs", "--trace", berth.out, "--format", "json").stdout

    assert most_at_once(berth) == 2
    attempts = berth.table("attempts")
    assert json.loads(replay)["makespan_s"] >= 0.499 * (attempts["end"] - attempts["start"]).sum()


def test_max_parallel_limits_a_for_each_table_by_itself(berth):
    jobs = sweep(4) + job("each", "true {i}", for_each="s", max_parallel=2)

    assert waves(berth, jobs) == [1, 1, 1, 1, 2, 2, 3, 3]


def test_members_that_are_submitted_later_count_against_their_sweeps_limit(berth):
    run = berth.start(sweep(1, UNTIL_TOLD, max_parallel=1), *FOUR_SLOTS, n=None)
    more = job("s", "true {i}", sweep={"i": [1, 2]}, extends=True)
    (berth.folder / "more.toml").write_text(more)
    wait_until(lambda: (berth.out / "run.h5").exists())

    berth("submit", berth.out, "more.toml")
    (berth.folder / "go").touch()
    berth.finish(run)

    assert len(berth.table("attempts")) == 3
    assert most_at_once(berth) == 1


def test_one_command_takes_its_ram_as_an_option(berth):
    limit(berth, 10**9)

    assert "needs 2.00 GB of ram" in berth("run", "--ram", "2GB", "--", "true", status=2).stderr
    assert "1.00 GB for jobs" in berth("doctor").stdout


def test_the_least_of_the_control_groups_and_slurms_grant_counts(berth):
    jobs = sweep(4, ram="1GiB")
    limit(berth, "max")
    berth.env["SLURM_MEM_PER_NODE"] = "3072"
    assert waves(berth, jobs) == [1, 1, 1, 2]
    limit(berth, 2 << 30)
    assert waves(berth, jobs) == [1, 1, 2, 2]
    limit(berth, 1 << 30, "memory/memory.limit_in_bytes")
    assert waves(berth, jobs) == [1, 2, 3, 4]


def test_a_gang_counts_each_rank_on_its_own_node(berth):
    limit(berth, 10**9)

    berth.run(job("gang", "true", ranks=2, ram="600MB"), nodes={"a": 2, "b": 2})

    assert set(berth.table("slots")["node"][berth.table("placements")["slot"]]) == {b"a", b"b"}


def test_a_cpu_job_and_a_gpu_job_share_their_nodes_memory(berth):
    limit(berth, 10**9)
    berth.env["FAKE_GPUS"] = "NVIDIA L4,3,24,60,counter;"
    jobs = job("gpu", "true", ram="600MB") + job("cpu", "true", device="cpu", ram="600MB")

    assert waves(berth, jobs) == [1, 2]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"ram": "2GB"}, "needs 2.00 GB of ram, but the run may use 1.00 GB on its node; lower"),
        ({"ram": "600MB", "ranks": 2}, "for each of its 2 ranks, but the run may use 1.00 GB"),
        ({"memory": "2GB", "device": "cpu"}, "needs 2.00 GB of ram"),
        ({"memory": "1MB", "ram": "1MB", "device": "cpu"}, "keep only ram"),
        ({"ram": 4}, "which is not a size"),
        ({"max_parallel": 0}, "max_parallel"),
    ],
)
def test_what_can_never_run_is_refused_before_anything_starts(berth, keys, message):
    limit(berth, 10**9)
    jobs = job("first", "touch ran") + job("bad", "true", **keys)

    error = berth.run(jobs, *FOUR_SLOTS, n=None, status=2).stderr

    assert "jobs.toml:" in error
    assert message in error
    assert not (berth.folder / "ran").exists()


def test_a_file_for_gpus_runs_on_a_laptop_and_says_what_memory_is(berth):
    limit(berth, 10**9)
    jobs = '[defaults]\nmemory = "40GB"\nmax_parallel = 2\n'
    jobs += job("train", "true") + job("more", "true") + job("prepare", "true", device="cpu")

    assert berth.run(jobs, n=None).stderr.count("for host memory, give it ram") == 1


def test_a_study_runs_as_many_trials_at_a_time_as_the_memory_allows(berth):
    limit(berth, 10**9)
    (berth.folder / "study.toml").write_text(
        '[study]\ncommand = "echo {x}"\nminimize = "loss"\ntrials = 9\nram = "300MB"\n'
        "[space]\nx = { uniform = [0, 1] }\n"
    )

    plan = berth("tune", "study.toml", *FOUR_SLOTS, "--profile", "none", "--dry-run")

    assert "3 trials at a time" in plan.stderr


def test_a_profile_gives_a_simulation_its_nodes_memory(berth):
    (berth.folder / "jobs.toml").write_text(sweep(2, ram="6GB", estimate=100))

    def simulate(heading, value):
        rows = f"node,score_compute,{heading}\n" + 2 * f"a,1,{value}\n"
        (berth.folder / "p.csv").write_text(rows)
        options = ("--trace", "jobs.toml", "--profile", "p.csv", "--format", "json")
        done = berth("simulate", "jobs", *options)
        return json.loads(done.stdout)["makespan_s"], done.stderr

    assert simulate("node_ram_bytes", 10**10) == (200, "")
    makespan, warning = simulate("island", 0)
    assert makespan == 100
    assert "node_ram_bytes" in warning


# It holds 100 MB, and then forks children that hold more of their own until all of them do.
FORKS = """
import os, sys, time
shared = b"x" * 100_000_000
children, own = map(int, sys.argv[1:])
for child in range(children):
    if os.fork() == 0:
        data = b"y" * own
        open(f"{os.getppid()}.{child}", "w").close()
        while not all(os.path.exists(f"{os.getppid()}.{i}") for i in range(children)):
            time.sleep(0.01)
        time.sleep(1)
        os._exit(0)
for _ in range(children):
    os.wait()
"""


def test_a_peak_counts_a_brief_job_and_shared_pages_once(berth):
    (berth.folder / "forks.py").write_text(FORKS)
    program = f"{sys.executable} -S forks.py"
    jobs = job("brief", f"{program} 0 0") + job("loaders", f"{program} 4 25000000")
    jobs += job("after_a_large_one", "true", after=["brief", "loaders"])
    jobs += job("gang", f"{program} 0 0", ranks=2)
    twice = f"{program} 1 0 & {program} 1 0; wait"
    jobs += job("launcher", twice, ranks=2, launch="per-node")

    berth.run(jobs, *FOUR_SLOTS, n=None)

    attempts = berth.table("attempts")
    names = berth.table("jobs")["name"][attempts["job"]].astype(str)
    peaks = dict(zip(names, attempts["peak_ram_bytes"] / MB, strict=True))
    assert 100 < peaks["brief"] < 125
    assert 200 < peaks["loaders"] < 230
    assert 0 < peaks["after_a_large_one"] < 50
    assert 100 < peaks["gang"] < 125
    assert 100 < peaks["launcher"] < 125
