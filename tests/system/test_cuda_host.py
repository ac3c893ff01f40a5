"""The CUDA back end's host code, linked to the fakes in tests/fakes. No GPU takes part."""

import os
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
from harness import PATIENCE, ROOT, job, wait_until
from test_workloads import SMALL, weights_of

from benchmarks.ranks import started

GPUS = "".join(f"NVIDIA H100 80GB HBM3,{bus},80,400,counter;" for bus in (1, 2, 3))
ENDLESS = f"train {SMALL} --epochs 1000000"


@pytest.fixture
def fake(berth):
    program = berth.build / "tests" / "workload_on_fake_cuda"
    if not program.exists():
        pytest.skip("berth was built without CUDA")
    berth.env["FAKE_TRACE"] = "1"
    return program


def calls(berth, name, rank=0):
    lines = berth.log(name, rank, ending="err").splitlines()
    return [line.removeprefix("fake: ") for line in lines if line.startswith("fake: ")]


def test_one_rank_and_three_uneven_ones_learn_the_cpus_weights(berth, fake):
    args = f"{SMALL} --epochs 2"
    berth.run(
        job("cpu", workload="train", args=args)
        + job("one", f"{fake} train {args}")
        + job("three", f"BERTH_RANK_SPEEDS=1,0.3,0.6 {fake} train {args}", ranks=3),
        n=3,
    )

    for name in ("one", "three"):
        np.testing.assert_allclose(weights_of(berth, name), weights_of(berth, "cpu"), atol=1e-5)
        assert (
            berth.jobs()[name]["metrics"]["accuracy"] == berth.jobs()["cpu"]["metrics"]["accuracy"]
        )

    # An epoch's 13 steps are only graphs and collectives, and no layer waits for the next.
    for name, step in {
        "one": ["cudaGraphLaunch"],
        "three": ["cudaGraphLaunch", "ncclAllReduce"] * 3 + ["cudaGraphLaunch"],
    }.items():
        made = calls(berth, name)
        first = made.index("cudaGraphLaunch")
        assert made[first : first + 13 * len(step)] == 13 * step
    assert calls(berth, "three")[-2:] == ["ncclCommFinalize", "ncclCommDestroy"]


def test_every_collective_gives_the_right_cells(berth, fake):
    command = f"{fake} collectives --min-bytes 4 --max-bytes 5000 --iterations 2"
    berth.run(job("c", command, ranks=3), n=3)

    wanted = {"ncclAllReduce", "ncclAllGather", "ncclReduceScatter", "ncclBroadcast"}
    assert wanted <= set(calls(berth, "c"))


@pytest.mark.parametrize(
    ("option", "generation", "used"),
    [
        ("", "9", "tf32"),
        ("--precision bf16", "8", "bf16"),
        ("--precision fp32", "9", "fp32"),
        ("", "7", "fp32"),
    ],
)
def test_tensor_cores_are_used_where_the_gpu_has_them(berth, fake, option, generation, used):
    berth.env["FAKE_GENERATION"] = generation
    berth.run(job("t", f"{fake} train {SMALL} --epochs 1 {option}"), n=None)

    assert set(calls(berth, "t")) & {"fp32", "tf32", "bf16"} == {used}


def start_pair(berth, program, first, second):
    """Not under berth, which would stop the survivor itself."""
    return started(
        berth.folder,
        [program, *ENDLESS.split()],
        [{"FAKE_TRACE": "1", **own} for own in (first, second)],
    )


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"FAKE_NCCL_FAULT": "error"}, "a collective failed: a fake error (its fake details)"),
        ({"FAKE_LAUNCH_FAILS": "1"}, "cudaGraphLaunch failed with code 719"),
        ({"FAKE_NCCL_FAULT": "hang", "BERTH_PEER_TIMEOUT": "3"}, "not joined by every rank within"),
    ],
)
def test_a_rank_that_fails_aborts_and_so_does_its_peer(berth, fake, fault, message):
    with start_pair(berth, fake, {}, fault) as (peer, failing):
        assert [rank.process.wait(PATIENCE) for rank in (peer, failing)] == [1, 1]

    assert message in failing.log.read_text()
    assert "rank 1 left during a collective" in peer.log.read_text()
    assert all(rank.log.read_text().count("ncclCommAbort") == 1 for rank in (peer, failing))


def test_initialisation_has_a_deadline(berth, fake):
    with start_pair(
        berth, fake, {"BERTH_PEER_TIMEOUT": "3"}, {"FAKE_NCCL_FAULT": "absent"}
    ) as ranks:
        assert ranks[0].process.wait(PATIENCE) == 1

    assert "ncclCommInitRankConfig was not joined" in ranks[0].log.read_text()
    assert "ncclCommAbort" in ranks[0].log.read_text()


def test_an_abort_that_hangs_still_frees_the_gpu(berth, fake):
    with start_pair(berth, fake, {"FAKE_NCCL_FAULT": "hang and stick"}, {}) as (stuck, victim):
        wait_until(lambda: stuck.log.read_text().count("ncclAllReduce") >= 5)
        victim.process.kill()

        assert stuck.process.wait(PATIENCE) == -signal.SIGALRM


HIDE = """
for library in /usr/lib/{,*/}lib{mpi,open-rte,open-pal,hdf5*,pmix,hwloc,gloo}.so* /bin/orterun; do
    [ ! -f "$library" ] || mount --bind /dev/null "$library"
done
for folder in /usr/lib/*/{openmpi,pmix2} /usr/share/openmpi; do mount -t tmpfs none "$folder"; done
"$0" --version 2> /dev/null && exit 99
exec "$@"
"""


def test_gpu_check_travels_to_a_machine_without_mpi_hdf5_or_gloo_and_can_fail(berth, fake):
    if os.geteuid() != 0 or not (shutil.which("patchelf") and shutil.which("/usr/bin/orterun")):
        pytest.skip("it needs root, patchelf and Debian's Open MPI")
    berth.env |= {"BERTH_BIN": str(berth.build / "bin"), "PYTHON": sys.executable}
    packed = berth.finish(berth.spawn([ROOT / "scripts/gpu-check", "--pack", "packed"])).stdout
    assert int(packed.split()[-2]) < 60
    moved = (berth.folder / "packed").rename(berth.folder / "moved")
    shutil.copy(fake, moved / "bin/berth-workload-cuda")
    berth.env["FAKE_GPUS"] = GPUS.replace("counter", "power")
    berth.env["FAKE_USE"] = "95 20 70"  # so every job looks compute-bound

    parts = ["results", "two-ranks", "killed-peer", "plugin", "energy", "classification", "probes"]
    hidden = ["unshare", "--mount", "bash", "-ec", HIDE, berth.program]
    lines = berth.finish(
        berth.spawn([*hidden, moved / "scripts/gpu-check", *parts]), 1
    ).stdout.splitlines()

    assert sum(line.endswith(": met") for line in lines) == 7, lines
    assert [line.split("  ")[0] for line in lines if "MISSED" in line] == [
        "a memory-bound job was classed as compute"
    ]
    assert sum("skipped, as this Python has no PyTorch with CUDA" in line for line in lines) == 2
    assert not [line for line in lines if "FAILED" in line]


def test_gpu_check_says_when_there_is_no_gpu(berth, fake):
    berth.env["BERTH_BIN"] = str(berth.build / "bin")
    done = subprocess.run(
        [ROOT / "scripts/gpu-check"], env=berth.env, capture_output=True, text=True
    )

    assert (done.returncode, "no NVIDIA GPU" in done.stderr) == (2, True)
