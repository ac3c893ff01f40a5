"""How a job's processes are started: launch, setup, wrapper, gpus_per_rank, cpus, and `run --`."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from harness import job

FOUR_GPUS = "".join(f"NVIDIA L4,{bus},24,60,counter;" for bus in range(4))
TWO_NODES = {"left": 2, "right": 2}
CORES = "grep Cpus_allowed_list /proc/self/status | cut -f2"
ARGUMENTS = [sys.executable, "-c", "import json, sys; print(json.dumps(sys.argv[1:]))"]

MPI_PROGRAM = r"""
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
int main(int argc, char** argv) {
    int rank, sum;
    char host[64];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    gethostname(host, sizeof host);
    printf("%d %d %s %s %s\n", rank, sum, host, getenv("CUDA_VISIBLE_DEVICES"), getenv("SET_UP"));
    MPI_Finalize();
    return 0;
}
"""


@pytest.fixture
def two_cores(berth):
    plan = json.loads(berth.run(job("a", "true"), "--dry-run", "--format=json", n=None).stdout)
    if len(plan["slots"]) < 2:
        pytest.skip("this machine has one core")


def test_per_node_runs_one_process_a_node_with_its_share_of_the_job(berth):
    berth.env["RANK"] = "7"
    show = (
        "echo $PET_NNODES $PET_NODE_RANK $PET_NPROC_PER_NODE {node_rank} {master_addr} ${RANK-no}"
    )

    berth.run(job("a", show, ranks=4, launch="per-node"), nodes=TWO_NODES)

    assert [berth.log("a", rank) for rank in (0, 1)] == ["2 0 2 0 left no\n", "2 1 2 1 left no\n"]
    assert len(list((berth.out / "logs/a").glob("*.out"))) == 2


@pytest.fixture(params=["the system's", "Open MPI 5"])
def use_mpi(request, berth):
    """A line of setup that chooses the job's MPI, which need not be berth's."""
    if request.param == "the system's":
        return "true"
    prefix = Path(os.environ.get("BERTH_TEST_OPENMPI5", berth.build / "openmpi5"))
    if not (prefix / "bin" / "mpirun").exists():
        pytest.skip("Open MPI 5 is not installed")
    return f"PATH={prefix}/bin:$PATH"


def test_a_jobs_own_mpirun_has_just_its_ranks_and_cores(berth, use_mpi):
    show = f"{CORES}; mpirun sh -c 'echo $OMPI_COMM_WORLD_SIZE $({CORES})'"
    pair = job("a", show, ranks=3, launch="once", setup=use_mpi, sweep={"i": [0, 1]})

    berth.run(pair, "--slots-per-node=6", "--placement=packed", n=None)

    for member in ("a/i=0", "a/i=1"):
        cores, *ranks = berth.log(member).splitlines()
        assert ranks == [f"3 {cores}"] * 3


def test_a_jobs_own_mpirun_spans_hosts_without_ssh_on_just_its_gpus(berth, testbed, use_mpi):
    if not shutil.which("mpicc"):
        pytest.skip("mpicc is not installed")
    (berth.folder / "sum.c").write_text(MPI_PROGRAM)
    build = f"{use_mpi}; OMPI_CC=cc mpicc sum.c -o sum"
    subprocess.run(["sh", "-c", build], cwd=berth.folder, check=True)
    (berth.folder / "ssh").write_text("#!/bin/sh\ntouch ssh-was-used; exit 1\n")
    (berth.folder / "ssh").chmod(0o755)
    berth.env |= {"FAKE_GPUS": FOUR_GPUS, "PATH": f"{berth.folder}:{berth.env['PATH']}"}
    keys = {"launch": "once", "setup": [use_mpi, "SET_UP=$(hostname) OMPI_MCA_pml=ob1"]}

    testbed.run(
        berth,
        job("a", "mpirun ./sum", ranks=6, sweep={"x": [1], "y": ["$ y"]}, **keys),
        "--placement=packed",
        hosts={"node1": 1, "node2": 1},
    )

    (log,) = berth.out.glob("logs/a/*/attempt-0.rank-0.out")
    hosts = ["node1"] * 3 + ["node2"] * 3
    assert sorted(log.read_text().splitlines()) == [
        f"{rank} 15 {host} 0,1,2 {host}" for rank, host in enumerate(hosts)
    ]
    assert not (berth.folder / "ssh-was-used").exists()


@pytest.mark.parametrize(
    ("keys", "code", "words"),
    [
        ({"command": "kill -SEGV $$"}, 139, "SIGSEGV"),
        ({"command": "true", "setup": "test $BERTH_NODE = right"}, 1, "rank 0"),
    ],
)
def test_a_job_launched_once_ends_everywhere_as_its_command_does(berth, keys, code, words):
    spread = job("a", ranks=4, launch="once", grace="1h", **keys)

    result = berth.run(spread, nodes=TWO_NODES, status=1)

    assert berth.jobs()["a"]["exit_code"] == code
    assert words in result.stdout


def test_the_far_ranks_of_a_stopped_job_last_until_its_command_has_saved(berth):
    far = "$OMPI_MCA_plm_rsh_agent right 'echo $$ > pid; until [ -e asked ]; do sleep 0.05; done; "
    save = "trap 'touch asked; wait $!; echo $? > saved; exit' TERM; "
    run = berth.start(
        job("a", save + far + "exit 9' & wait", ranks=4, launch="once"), nodes=TWO_NODES
    )
    berth.number_in("pid")

    run.send_signal(signal.SIGUSR1)
    berth.finish(run, status=75)

    assert berth.number_in("saved") == 9


def test_setup_then_wrapper_then_command_are_one_process(berth):
    (berth.folder / "activate").write_text('ARGUMENTS=$#; [[ -n "$RANK" ]]\n')
    (berth.folder / "sub").mkdir()
    setup = ["source ./activate", "cd sub", "FIRST=$$ VALUE={v}"]
    show = (
        'printf "%s\\n" "$VALUE" "$WRAPPED" $ARGUMENTS ${PWD##*/} $((FIRST - $$)) > {job_dir}/seen'
    )
    value = "$(touch pwned) 'x"

    berth.run(job("a", show, setup=setup, wrapper="env WRAPPED={v}$RANK", sweep={"v": [value]}))

    (seen,) = berth.out.glob("jobs/a/*/seen")
    assert seen.read_text().splitlines() == [value, value + "0", "0", "sub", "0"]


def test_a_setup_line_that_fails_ends_the_job_and_is_named(berth):
    result = berth.run(
        job("a", "touch started", setup="true\nmodlue load x\ntrue"), n=None, status=1
    )

    assert "line 2: modlue: command not found" in result.stdout
    assert not (berth.folder / "started").exists()


def test_setup_can_activate_an_environment_with_no_login_shell(berth):
    if not shutil.which("micromamba"):
        pytest.skip("micromamba is not installed")
    (berth.folder / "my-env" / "conda-meta").mkdir(parents=True)
    berth.env["MAMBA_ROOT_PREFIX"] = str(berth.folder / "mamba")

    berth.run(job("a", "printenv PATH", setup="micromamba activate ./my-env"))

    assert berth.log("a").startswith(f"{berth.folder}/my-env/bin:")


def test_keep_env_lets_named_variables_through(berth):
    berth.env |= {"SLURM_JOB_ACCOUNT": "lab", "SLURM_ARRAY_TASK_ID": "4", "SLURM_NTASKS": "8"}
    show = "echo $SLURM_JOB_ACCOUNT $SLURM_ARRAY_TASK_ID $SLURM_NTASKS"

    berth.run(job("a", show, keep_env=["SLURM_JOB_ACCOUNT", "SLURM_ARRAY_*"]) + job("b", show))

    assert (berth.log("a"), berth.log("b")) == ("lab 4\n", "\n")


def test_a_rank_with_several_gpus_has_them_on_one_node(berth):
    berth.env["FAKE_GPUS"] = FOUR_GPUS
    show = "echo $WORLD_SIZE $BERTH_NODE $LOCAL_RANK $CUDA_VISIBLE_DEVICES $JAX_LOCAL_DEVICE_IDS"

    berth.run(
        job("pairs", show, ranks=4, gpus_per_rank=2)
        + job("triples", show, ranks=2, gpus_per_rank=3, shape="any"),
        "--placement=packed",
        nodes={"left": 1, "right": 1},
    )

    assert berth.log("pairs", 3) == "4 right 1 0,1,2,3 2,3\n"
    assert berth.log("triples", 1) == "2 right 0 0,1,2 0,1,2\n"


def test_cpus_takes_more_slots_or_fewer_cores_of_one(berth, two_cores):
    show = [sys.executable, "-c", "import os; print(len(os.sched_getaffinity(0)))"]
    threads = "echo $WORLD_SIZE $OMP_NUM_THREADS"
    berth.run(job("wide", show, cpus=2) + job("threads", threads, cpus=2), n=None)
    wide = int(berth.log("wide"))
    assert berth.log("threads") == "1 2\n"

    berth.out = berth.folder / "one-slot"
    berth.run(job("narrow", show, cpus=1) + job("all", show), n=1)

    assert 2 * int(berth.log("narrow")) == wide
    assert int(berth.log("all")) == len(os.sched_getaffinity(0))


def test_a_cpu_job_runs_while_every_gpu_is_held_and_is_charged_for_none(berth):
    berth.env["FAKE_GPUS"] = FOUR_GPUS
    meet = "touch $BERTH_JOB; until [ -e gpu -a -e cpu ]; do sleep 0.05; done; sleep 0.3"

    berth.run(
        job("gpu", meet, ranks=4, timeout=60)
        + job("cpu", f"{meet}; echo $CUDA_VISIBLE_DEVICES", device="cpu", timeout=60)
    )

    assert berth.log("cpu") == "-1\n"
    assert not berth.jobs()["cpu"]["gpu_joules"]
    assert berth.table("slots")["cpu_threads"].sum() == pytest.approx(len(os.sched_getaffinity(0)))


def run_command(berth, *arguments, n=2, status=0):
    command = [berth.program, "run", "--out", "out", "--profile=none", *arguments]
    return berth.finish(berth.launch(command, n), status)


@pytest.mark.parametrize("n", [None, 2])
def test_one_command_needs_no_job_file_and_gets_its_arguments_untouched(berth, n):
    words = ["{lr}", "{job_dir}", "{{x}}", "--", "--help", "--out", "", "a b", "$HOME", "é\n'\""]

    result = run_command(
        berth, "--slots-per-node=2", "--ranks=2", "--name=a", "--", *ARGUMENTS, *words, n=n
    )

    assert json.loads(berth.log("a", rank=1)) == words
    assert json.loads(result.stdout) == words


def test_one_command_is_resumed_like_any_job(berth):
    command = ["--", "sh", "-c", "echo $BERTH_ATTEMPT >> tries; test $BERTH_ATTEMPT = 1"]
    run_command(berth, "--resume", *command, n=None, status=1)

    run_command(berth, "--retry-failed", *command)
    result = run_command(berth, "--resume", *command)

    assert (berth.folder / "tries").read_text() == "0\n1\n"
    assert "in an earlier leg, and was not run again" in result.stderr
