"""Several jobs on one slot: CPU slots, and GPUs on a fake NVML with a fake of MPS."""

import json
import os
import signal
import sys
from pathlib import Path

import pytest
from harness import is_running, job, wait_until
from test_amd import add_cards
from test_meters import put

ONE_SLOT = ("--slots-per-node", "1")
WHOLE = job("whole", "echo $OMP_NUM_THREADS")
UNTIL_TOLD = "until [ -e go ]; do sleep 0.02; done"


def gpus(count):
    return "".join(f"NVIDIA A100,{bus + 1},40,100,counter;" for bus in range(count))


def barrier(count):
    """Ends only once that many ranks are in it, and so proves that they ran at once."""
    return (
        'mkdir -p in; touch "in/$BERTH_JOB.$RANK"; '
        f'until [ "$(ls in | wc -l)" -ge {count} ]; do sleep 0.05; done'
    )


def sweep(count, command, name="s", **keys):
    return job(name, command + " # {i}", sweep={"i": list(range(count))}, **keys)


def variables(berth, name, **which):
    return dict(line.partition("=")[::2] for line in berth.log(name, **which).splitlines())


@pytest.mark.parametrize("n", [None, 2])
def test_sixteen_jobs_on_each_slot_run_at_once_with_ports_of_their_own(berth, n):
    count = 16 * (n or 1)
    jobs = sweep(count, f"echo $MASTER_PORT; {barrier(count)}", gpus_per_rank=1 / 16)

    berth.run(jobs, "--slots-per-node", str(n or 1), n=n)

    ports = {int(berth.log(f"s/i={i}")) for i in range(count)}
    assert len(ports - {0}) == count
    assert set(berth.table("jobs")["fraction"]) == {1 / 16}
    assert set(berth.table("cpu_use")["job"]) == set(range(count))


def test_halves_of_a_slot_have_cores_of_their_own_and_threads_to_match(berth):
    show = "import os; print(os.environ['OMP_NUM_THREADS'], *os.sched_getaffinity(0))"
    command = f'{sys.executable} -c "{show}"; {barrier(2)}'

    berth.run(sweep(2, command, gpus_per_rank=0.5) + WHOLE, *ONE_SLOT, n=None)

    cores = int(berth.log("whole"))
    if cores < 2:
        pytest.skip("the machine has one core")
    (threads, *first), (_, *second) = (berth.log(f"s/i={i}").split() for i in range(2))
    assert int(threads) == cores // 2
    assert not set(first) & set(second)


def test_the_ranks_of_a_fractional_gang_are_on_different_gpus_and_not_under_mps(berth, fake_mps):
    berth.env["FAKE_GPUS"] = gpus(2)

    berth.run(sweep(2, f"env; {barrier(4)}", gpus_per_rank=0.5, ranks=2))

    for i in range(2):
        ranks = [variables(berth, f"s/i={i}", rank=rank) for rank in range(2)]
        assert [rank["BERTH_SLOT"] for rank in ranks] == ["0", "1"]
        assert ranks[1]["CUDA_VISIBLE_DEVICES"] == "0,1"
    assert fake_mps() == []


def test_frameworks_are_told_their_share_unless_the_job_says_otherwise(berth):
    berth.env |= {"FAKE_GPUS": gpus(1), "XLA_CLIENT_MEM_FRACTION": "0.95"}
    jobs = job("reserves", "env", gpus_per_rank=0.5, memory="4GiB") + job("whole", "env")
    jobs += job("own", "env", gpus_per_rank=0.5, env={"XLA_PYTHON_CLIENT_MEM_FRACTION": "0.3"})

    result = berth.run(jobs)

    reserves, own, whole = (variables(berth, name) for name in ("reserves", "own", "whole"))
    assert reserves["XLA_PYTHON_CLIENT_MEM_FRACTION"] == "0.1"
    assert reserves["TF_PER_DEVICE_MEMORY_LIMIT_MB"] == "4096"
    assert "XLA_CLIENT_MEM_FRACTION" not in reserves
    assert own["XLA_PYTHON_CLIENT_MEM_FRACTION"] == "0.3"
    assert own["BERTH_GPU_MEMORY"] == str(20 * 2**30)
    assert whole["XLA_CLIENT_MEM_FRACTION"] == "0.95"
    assert "BERTH_GPU_FRACTION" not in whole
    assert "warning" not in result.stderr


def test_a_gpu_in_exclusive_mode_is_given_whole_with_one_warning(berth, fake_mps):
    berth.env |= {"FAKE_GPUS": gpus(1), "FAKE_EXCLUSIVE": "1"}
    alone = "mkdir held; env; sleep 0.1; rmdir held"

    result = berth.run(sweep(2, alone, gpus_per_rank=0.5) + job("b", alone, share=True))

    assert result.stderr.count("exclusive-process mode") == 1
    assert "XLA_PYTHON_CLIENT_MEM_FRACTION" not in variables(berth, "s/i=0")
    assert fake_mps() == []


@pytest.mark.parametrize("vendor", ["nvidia", "amd"])
def test_the_memory_in_use_on_a_gpu_is_recorded(berth, vendor):
    if vendor == "amd":
        add_cards(berth, 100)
        files = {"gpu_busy_percent": 10, "mem_busy_percent": 5, "mem_info_vram_used": 2**30}
        for name, value in files.items():
            put(berth, f"devices/0000:00:00.0/{name}", value)
    else:
        berth.env |= {"FAKE_GPUS": gpus(1), "FAKE_USE": "10 5", "FAKE_USED_MIB": "1024"}

    berth.run(job("a", "sleep 3"))

    assert set(berth.table("utilisation")["memory_bytes"]) == {2**30}


def test_a_reservation_that_no_gpu_holds_has_its_line(berth):
    berth.env["FAKE_GPUS"] = gpus(1)

    result = berth.run(job("a", "true", gpus_per_rank=0.5, memory="50GB"), status=2)

    assert 'jobs.toml:5: job "a" reserves 50.0 GB' in result.stderr
    assert "(NVIDIA A100) has 42.9 GB" in result.stderr


def test_one_command_takes_a_fraction_and_a_reservation(berth):
    berth.env["FAKE_GPUS"] = gpus(1)
    run = ("run", "--profile", "none", "--out", berth.out, "--gpus-per-rank")

    assert "over 1 and not whole" in berth(*run, "1.5", "--", "env", status=2).stderr
    assert "no part of a GPU" in berth(*run, "0.0", "--", "env", status=2).stderr
    assert "a fraction like 0.25" in berth(*run, "1/4", "--", "env", status=2).stderr
    printed = berth(*run, ".25", "--memory", "1GB", "--", "env").stdout
    assert {"BERTH_GPU_FRACTION=0.25", "BERTH_GPU_MEMORY=1000000000"} <= set(printed.split())


def test_a_service_refuses_a_fraction(berth):
    variant = '[[variant]]\nname = "v"\ncommand = "serve {port}"\ngpus_per_rank = 0.5\n'
    (berth.folder / "s.toml").write_text('[service]\nname = "m"\nqos_ms = 50\n' + variant)

    assert (
        's.toml:7: variant "v" has gpus_per_rank = 0.5' in berth("serve", "s.toml", status=2).stderr
    )


def test_jobs_past_the_limit_of_open_files_fail_with_the_remedy_and_the_run_goes_on(berth):
    run = berth.command_to_run(sweep(50, "true", gpus_per_rank=0.02), *ONE_SLOT)

    result = berth.finish(berth.spawn(["sh", "-c", 'ulimit -n 100; exec "$@"', "sh", *run]), 1)

    assert "ulimit -Hn" in result.stderr
    assert {entry["state"] for entry in berth.jobs().values()} == {"succeeded", "failed"}


OUT_OF_MEMORY = {
    "words": "echo 'torch.OutOfMemoryError: CUDA out of memory' >&2; seq 500 >&2; exit 1",
    "killed": "kill -9 $$",
}


@pytest.mark.parametrize("how", OUT_OF_MEMORY)
def test_a_job_that_runs_out_of_memory_beside_another_starts_over_alone(berth, how):
    berth.env["FAKE_GPUS"] = gpus(1)
    first_try = f'echo stray=1 >> "$BERTH_REPORT"; {barrier(2)}; {OUT_OF_MEMORY[how]}'
    greedy = 'env; echo $BERTH_ATTEMPT >> "$BERTH_JOB_DIR/tries"; '
    greedy += f"if [ $BERTH_ATTEMPT = 0 ]; then {first_try}; fi"
    jobs = job("greedy", greedy, gpus_per_rank=0.5, metrics="none")
    jobs += job("modest", f"{barrier(2)}; {UNTIL_TOLD}", gpus_per_rank=0.5)

    run = berth.start(jobs)
    wait_until((berth.out / "jobs/.superseded/greedy/attempt-0/tries").exists)
    (berth.folder / "go").touch()
    result = berth.finish(run)

    assert "it ran out of memory beside another job; it will run again alone" in result.stderr
    attempts = berth.table("attempts")
    assert list(attempts["end_reason"][attempts["job"] == 0]) == [b"crowded_out", b"none"]
    assert berth.table("jobs")["failures"][0] == 0
    assert berth.jobs()["greedy"]["metrics"] == {}
    assert (berth.out / "jobs/greedy/tries").read_text() == "1\n"
    assert "XLA_PYTHON_CLIENT_MEM_FRACTION" not in variables(berth, "greedy", attempt=1)


def test_another_failure_beside_a_neighbour_is_the_jobs_own(berth):
    jobs = job("wrong", f"{barrier(2)}; touch go; exit 1", gpus_per_rank=0.5)
    jobs += job("right", f"{barrier(2)}; {UNTIL_TOLD}; sleep 0.3", gpus_per_rank=0.5)

    berth.run(jobs, *ONE_SLOT, n=1, status=1)

    assert (berth.jobs()["wrong"]["state"], berth.jobs()["wrong"]["attempts"]) == ("failed", 1)


def test_jobs_that_share_and_only_wait_are_put_on_one_cpu_slot(berth):
    berth.run(sweep(2, f"env; {barrier(2)}", share=True) + WHOLE, *ONE_SLOT, n=1)

    assert list(berth.table("jobs")["share"]) == [1, 1, 0]
    assert variables(berth, "s/i=1")["OMP_NUM_THREADS"] == berth.log("whole").strip()


# Its steps take five times as long beside the other job, and it goes on until one has been stopped.
LOSES_BY_SHARING = """
import os, pathlib, signal, sys, time
own = pathlib.Path("on", os.environ["BERTH_JOB"])
own.parent.mkdir(exist_ok=True)
own.touch()
with open(os.environ["BERTH_REPORT"], "a", buffering=1) as report:
    def stop(*_):
        print("half_done=1", file=report)
        own.unlink()
        pathlib.Path("stopped").touch()
        sys.exit(143)
    signal.signal(signal.SIGTERM, stop)
    while not os.path.exists("stopped"):
        seconds = 0.02 * 5 ** (len(os.listdir("on")) - 1)
        time.sleep(seconds)
        print(f"seconds={seconds}", file=report)
own.unlink()
"""


def test_a_job_that_is_parted_starts_over_with_no_retry_and_none_of_its_values(berth):
    (berth.folder / "loses.py").write_text(LOSES_BY_SHARING)
    jobs = job("s", [sys.executable, "loses.py"], sweep={"i": [0, 1]}, share=True)

    result = berth.run(jobs, *ONE_SLOT, n=1)

    assert "no faster together than in turn; it will run again, using no retry" in result.stderr
    assert sorted(berth.table("attempts")["end_reason"]) == [b"none", b"none", b"parted"]
    assert [entry["metrics"] for entry in berth.jobs().values()] == [{}, {}]


def test_a_study_fills_its_slot_with_fractional_trials_that_are_not_under_mps(berth, fake_mps):
    berth.env["FAKE_GPUS"] = gpus(1)
    command = json.dumps(f'{barrier(4)}; echo loss={{x}} >> "$BERTH_REPORT"')
    study = f'[study]\ncommand = {command}\nminimize = "loss"\ntrials = 4\ngpus_per_rank = 0.25\n'
    (berth.folder / "study.toml").write_text(study + "[space]\nx = { uniform = [0, 1] }\n")

    berth("tune", "study.toml", "--out", berth.out, "--profile", "none")

    assert [entry["state"] for entry in berth.jobs().values()] == ["succeeded"] * 4
    assert fake_mps() == []


def has_left_nothing(daemon):
    return not any(map(is_running, daemon["pids"])) and not Path(daemon["pipes"]).parent.exists()


def test_each_gpu_has_a_private_daemon_which_a_whole_job_does_not_meet(berth, fake_mps):
    berth.env |= {"FAKE_GPUS": gpus(2), "TMPDIR": str(berth.folder)}
    clients = f"env; echo get_server_list | nvidia-cuda-mps-control; {barrier(4)}"
    both_quit = "until [ $(grep -c quit mps.jsonl) = 2 ]; do sleep 0.02; done"
    jobs = sweep(4, clients, gpus_per_rank=0.5, memory="2GiB")

    berth.run(jobs + job("whole", f"env; {both_quit}", ranks=2, after=["s"]))

    daemons = {each["gpu"]: each for each in fake_mps() if each["event"] == "start"}
    assert sorted(daemons) == ["GPU-bus1", "GPU-bus2"]
    for i in range(4):
        client = variables(berth, f"s/i={i}")
        assert client["CUDA_MPS_PIPE_DIRECTORY"] == daemons[client["CUDA_VISIBLE_DEVICES"]]["pipes"]
        assert client["CUDA_MPS_PINNED_DEVICE_MEM_LIMIT"] == "0=2048M"
    assert "CUDA_MPS_PIPE_DIRECTORY" not in variables(berth, "whole")
    for daemon in daemons.values():
        assert daemon["modes"] == [0o700] * 3
        assert len(daemon["pipes"]) < 40
        wait_until(lambda daemon=daemon: has_left_nothing(daemon))


@pytest.mark.parametrize(
    ("settings", "keys"),
    [
        ({"FAKE_PASCAL": "1"}, {}),
        ({"FAKE_MIG": "1 20"}, {}),
        ({"CUDA_MPS_PIPE_DIRECTORY": "of-the-site"}, {}),
        ({"CUDA_MPS_ACTIVE_THREAD_PERCENTAGE": "50"}, {}),
        ({}, {"mps": False}),
        ({}, {"gpus_per_rank": 1, "share": True}),
    ],
)
def test_no_daemon_is_started_where_it_is_not_safe_or_not_wanted(berth, fake_mps, settings, keys):
    berth.env |= {"FAKE_GPUS": gpus(1), **settings}

    berth.run(job("a", "env", **{"gpus_per_rank": 0.5, **keys}), n=None)

    assert fake_mps() == []
    pipes = variables(berth, "a").get("CUDA_MPS_PIPE_DIRECTORY")
    assert pipes == settings.get("CUDA_MPS_PIPE_DIRECTORY")


def test_a_daemon_at_the_usual_place_is_left_alone(berth, fake_mps):
    berth.env["FAKE_GPUS"] = gpus(1)
    put(berth, "../tmp/nvidia-mps/control", "")

    berth.run(job("a", "true", gpus_per_rank=0.5), n=None)

    assert fake_mps() == []


@pytest.mark.usefixtures("fake_mps")
def test_jobs_take_turns_if_the_daemon_does_not_start(berth):
    berth.env |= {"FAKE_GPUS": gpus(1), "FAKE_MPS": "broken"}

    result = berth.run(sweep(2, f"env; {barrier(2)}", gpus_per_rank=0.5))

    assert result.stderr.count("MPS cannot be used") == 1
    assert "already running" in result.stderr
    assert "CUDA_MPS_PIPE_DIRECTORY" not in variables(berth, "s/i=0")


def test_a_daemon_that_never_answers_holds_up_neither_other_jobs_nor_a_stop(berth, fake_mps):
    berth.env |= {"FAKE_GPUS": gpus(1), "FAKE_MPS": "deaf"}
    jobs = job("held", "sleep 100", gpus_per_rank=0.5)
    run = berth.start(jobs + job("free", "echo 1 > ran", gpus_per_rank=0.5, mps=False), n=None)
    berth.number_in("ran")
    wait_until(fake_mps)

    berth("cancel", berth.out, "held")
    result = berth.finish(run, status=1)

    assert "MPS cannot be used" not in result.stderr
    wait_until(lambda: has_left_nothing(fake_mps()[0]))


def test_the_job_after_a_killed_client_gets_a_new_daemon(berth, fake_mps):
    berth.env["FAKE_GPUS"] = gpus(1)
    crashes_once = "[ $BERTH_ATTEMPT = 1 ] || kill -SEGV $$"

    berth.run(job("a", crashes_once, gpus_per_rank=0.5, retries=1))

    assert len({each["pipes"] for each in fake_mps()}) == 2


def test_the_daemon_ends_when_its_worker_is_killed(berth, fake_mps):
    berth.env["FAKE_GPUS"] = gpus(1)
    run = berth.start(job("a", "echo 1 > ran; sleep 100", gpus_per_rank=0.5), n=None)
    berth.number_in("ran")

    os.kill(run.pid, signal.SIGKILL)

    wait_until(lambda: has_left_nothing(fake_mps()[0]))
    assert [each["event"] for each in fake_mps()] == ["start", "quit"]
