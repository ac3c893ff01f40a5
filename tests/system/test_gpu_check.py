"""scripts/gpu-check, on a fake NVML. No GPU takes part."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import ROOT


def gpus(count):
    return "".join(f"NVIDIA H100 80GB HBM3,{bus + 1},80,100,power;" for bus in range(count))


@pytest.fixture(autouse=True)
def real(berth):
    program = berth.build / "bin/berth-workload-cuda"
    if not program.exists():
        pytest.skip("berth was built without CUDA")
    berth.env |= {"BERTH_BIN": str(program.parent), "PYTHON": sys.executable, "FAKE_GPUS": gpus(1)}
    return program


def gpu_check(berth, *parts, status):
    return berth.finish(berth.spawn([ROOT / "scripts/gpu-check", *parts]), status)


def stand_in(berth, script):
    """Has the checks run a script for the CUDA program, from a folder of links to the others."""
    folder = berth.folder / "bin"
    folder.mkdir()
    for name in ("berth", "berth-workload-cpu"):
        (folder / name).symlink_to(berth.build / "bin" / name)
    (folder / "berth-workload-cuda").write_text(f'#!/bin/sh\n[ "$1" = --help ] && exit\n{script}\n')
    (folder / "berth-workload-cuda").chmod(0o755)
    berth.env["BERTH_BIN"] = str(folder)


HIDE = """
for library in /usr/lib/{,*/}lib{mpi,open-rte,open-pal,hdf5*,pmix,hwloc,gloo}.so* /bin/orterun; do
    [ ! -f "$library" ] || mount --bind /dev/null "$library"
done
for folder in /usr/lib/*/{openmpi,pmix2} /usr/share/openmpi; do mount -t tmpfs none "$folder"; done
"$0" --version 2> /dev/null && exit 99
exec "$@"
"""

# As in the wheels nvidia-nccl-cu13 2.32, nvidia-cublas 13.11 and nvidia-cublas-cu12 12.9.
IN_WHEELS = {
    "libnccl.so.2": "nvidia/nccl/lib",
    "libcublas.so.13": "nvidia/cu13/lib",
    "libcublasLt.so.13": "nvidia/cu13/lib",
    "libcublas.so.12": "nvidia/cublas/lib",
    "libcublasLt.so.12": "nvidia/cublas/lib",
}


def moves_into_wheels(program, packages):
    """Mounts after which the machine's own cuBLAS and NCCL are only where pip would put them."""
    loaded = subprocess.check_output(["ldd", program], text=True)
    mounts = []
    for name, path in re.findall(r"(lib(?:nccl|cublas)\S+) => (\S+)", loaded):
        place = packages / IN_WHEELS[name] / name
        place.parent.mkdir(parents=True, exist_ok=True)
        place.touch()
        mounts += [["mount", "--bind", path, str(place)], ["mount", "--bind", "/dev/null", path]]
    assert len(mounts) == 6
    return "\n".join(map(shlex.join, mounts))


def test_the_packed_real_program_starts_with_only_pips_libraries_and_no_mpi_or_hdf5(berth, real):
    if os.geteuid() != 0 or not (shutil.which("patchelf") and shutil.which("/usr/bin/orterun")):
        pytest.skip("it needs root, patchelf and Debian's Open MPI")
    if Path("/dev/nvidiactl").exists():
        pytest.skip("the fake GPU's UUID would not be the real one's")
    assert int(gpu_check(berth, "--pack", "packed", status=0).stdout.split()[-2]) < 60
    moved = (berth.folder / "packed").rename(berth.folder / "moved é")
    environment = berth.folder / "environment"
    berth.finish(berth.spawn([sys.executable, "-m", "venv", "--without-pip", environment]))
    (packages,) = environment.glob("lib/python*/site-packages")
    script = moves_into_wheels(real, packages) + HIDE
    command = ["unshare", "--mount", "bash", "-ec", script, berth.program]
    command += [moved / "scripts/gpu-check", "results", "energy"]

    assert "error while loading shared libraries" in berth.finish(berth.spawn(command), 2).stderr

    berth.env["PYTHON"] = str(environment / "bin/python")
    printed = berth.finish(berth.spawn(command), 1).stdout
    # It gets as far as the driver, both by hand and as a job of the packed berth.
    _, by_hand, as_a_job = printed.split("FAILED")
    assert "cudaSetDevice failed with code" in by_hand
    assert "cudaSetDevice failed with code" in as_a_job


def test_the_checks_of_results_and_peers_pass_on_the_fake_cuda(berth):
    stand_in(berth, f'exec "{berth.build}/tests/workload_on_fake_cuda" "$@"')

    lines = gpu_check(berth, "results", "two-ranks", "killed-peer", "plugin", status=0).stdout

    assert lines.count(": met\n") == 5, lines
    assert "plugin: skipped, as this Python has no PyTorch with CUDA" in lines


RATES = 'echo flops_per_second=1 bytes_per_second=1 >> "$BERTH_REPORT"'
DRAW = 'echo "$(date +%s.%N) 1 watts {}" >> "$FAKE_EVENTS"'.format


def test_under_load_the_energy_agrees_and_a_wrong_class_is_a_miss(berth):
    berth.env["FAKE_EVENTS"] = str(berth.folder / "events")
    berth.env["FAKE_USE"] = "95 20 70"  # so every job looks compute-bound
    stand_in(berth, f"{DRAW(150)}; sleep 4.5; {DRAW(100)}; {RATES}")

    lines = gpu_check(berth, "energy", "classification", status=1).stdout.splitlines()

    assert [line.rpartition(": ")[2] for line in lines[1:]] == ["met", "met", "MISSED"], lines
    assert lines[-1].startswith("a memory-bound job was classed as compute")


@pytest.mark.parametrize(
    ("part", "script", "reason"),
    [
        ("energy", "exit 1", "berth run failed"),
        ("energy", RATES, "the load did not show"),
        ("classification", RATES, "the load did not show"),
        ("probes", RATES, "the load did not show"),
        ("training", 'echo seconds=1e-6 loss=2.3 >> "$BERTH_REPORT"', "learnt nothing"),
        ("killed-peer", 'echo step=1 >> "$BERTH_REPORT"; sleep $RANK', "its peer"),
    ],
)
def test_no_check_passes_without_its_load(berth, part, script, reason):
    stand_in(berth, script)

    printed = gpu_check(berth, part, status=1).stdout

    assert f"{part}: FAILED" in printed
    assert reason in printed
    assert ": met" not in printed


# In PyTorch's place: the replay of NCCL's calls, and a step that the plugin makes 5% longer.
WITHOUT_PYTORCH = """
import sys
from benchmarks import gpu_check, training
gpu_check.require_torch = lambda: None
gpu_check.torch_command = lambda *_: ["sh", "-ec", sys.argv[1]]
gpu_check.in_turns = lambda _, **contenders: training.in_turns(1, **contenders)
sys.exit(gpu_check.main(["overhead"]))
"""
STEP = """env | grep ^NCCL_ >> {folder}/variables || true
if [ "$NCCL_PROFILER_PLUGIN" ]; then {replay} 5 {steps} 100 0 200; seconds=1.05; else seconds=1; fi
echo seconds=$seconds >> "$BERTH_REPORT"
"""


@pytest.mark.parametrize(
    ("count", "steps", "status", "printed"),
    [
        (2, 2000, 1, r"recording adds.* 0 %.*met\n.*plugin adds.* 5 %.*MISSED"),
        (2, 0, 1, "FAILED.*it was not at work"),
        (1, 2000, 2, "skipped, as it needs two whole GPUs"),
    ],
)
def test_overhead_has_the_plugin_at_work_on_nccls_own_transport(
    berth, count, steps, status, printed
):
    berth.env |= {"FAKE_GPUS": gpus(count), "PYTHONPATH": str(ROOT)}
    step = STEP.format(folder=berth.folder, replay=berth.build / "tests/nccl_replay", steps=steps)
    (berth.folder / "variables").touch()

    done = berth.finish(berth.spawn([sys.executable, "-B", "-c", WITHOUT_PYTORCH, step]), status)

    assert re.search(printed, done.stdout), done.stdout
    names = set(re.findall(r"^\w+", (berth.folder / "variables").read_text(), re.M))
    assert names - set(berth.env) <= {"NCCL_PROFILER_PLUGIN"}


JOIN = '[ -z "$CUDA_MPS_PIPE_DIRECTORY" ] || echo $$ >> "$CUDA_MPS_PIPE_DIRECTORY/clients"'


@pytest.mark.usefixtures("fake_mps")
def test_each_way_of_sharing_gives_its_throughput_and_its_energy_adds_up(berth):
    seen = 'while [ "$CUDA_MPS_PIPE_DIRECTORY" ] && [ ! -s "$BERTH_REPORT" ]; do sleep 0.1; done'
    # Only the runs that share are metered, for which they must last a while.
    stand_in(berth, f'{JOIN}; {seen}; [ -z "$TF_FORCE_GPU_ALLOW_GROWTH" ] || sleep 2')

    printed = gpu_check(berth, "fractions", "mps", "share", status=0).stdout

    assert printed.count("throughput over whole GPUs'") == 3
    assert len(re.findall(r"nobody's +0 µJ.*met", printed)) == 3, printed
    assert re.search(r"clients of berth's daemon +4 jobs.*met", printed)


@pytest.mark.usefixtures("fake_mps")
def test_jobs_that_never_reach_the_daemon_are_a_miss(berth):
    stand_in(berth, "sleep 0.3")

    printed = gpu_check(berth, "mps", status=1).stdout

    assert re.search(r"clients of berth's daemon +0 jobs.*MISSED", printed)


@pytest.mark.usefixtures("fake_mps")
@pytest.mark.parametrize(
    ("variable", "reason"), [("FAKE_EXCLUSIVE", "only one process"), ("FAKE_PASCAL", "from Volta")]
)
def test_mps_is_skipped_on_a_gpu_that_is_unfit_for_it(berth, variable, reason):
    berth.env[variable] = "1"
    stand_in(berth, "true")

    assert reason in gpu_check(berth, "mps", status=2).stdout


def test_it_says_when_there_is_no_gpu(berth):
    del berth.env["FAKE_GPUS"]

    assert "no NVIDIA GPU" in gpu_check(berth, status=2).stderr
