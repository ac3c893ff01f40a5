"""These tests run the real program under the real mpirun. Only missing hardware is faked."""

import json
import os
from pathlib import Path

import pytest
from cluster import cgroup_testbed, slurm, testbed  # noqa: F401 (fixtures)
from harness import ROOT, Berth


def pytest_addoption(parser):
    parser.addoption("--build", default="build", help="the folder that berth was built in")


@pytest.fixture
def berth(request, tmp_path):
    harness = Berth(Path(request.config.getoption("--build")).resolve(), tmp_path)
    yield harness
    harness.end_what_was_started()


@pytest.fixture
def test_data():
    if "BERTH_TEST_DATA" not in os.environ:
        pytest.skip("BERTH_TEST_DATA is not set")
    return Path(os.environ["BERTH_TEST_DATA"])


@pytest.fixture
def open_mpi_5(berth):
    """Puts Open MPI 5 in place of the MPI that berth was built with. Returns its mpirun."""
    prefix = Path(os.environ.get("BERTH_TEST_OPENMPI5", berth.build / "openmpi5"))
    if not (prefix / "bin" / "prterun").exists():
        pytest.skip("Open MPI 5 is not installed; set BERTH_TEST_OPENMPI5 to its prefix")
    programs = berth.folder / "bin"
    programs.mkdir()
    berth.program, program = programs / "berth-5", berth.program
    scripts = {
        "berth-5": f'LD_LIBRARY_PATH="{prefix}/lib" exec "{program}" "$@"',
        "prted": f'exec "{prefix}/bin/prted" "$@"',
        "mpirun": f'exec "{prefix}/bin/mpirun" --mca pml ob1 '
        '--mca btl "${OMPI_MCA_btl:-self,sm,tcp}" "$@"',
    }
    for name, script in scripts.items():
        (programs / name).write_text(f"#!/bin/sh\n{script}\n")
        (programs / name).chmod(0o755)
    berth.env["PATH"] = f"{programs}:{berth.env['PATH']}"
    return programs / "mpirun"


@pytest.fixture
def fake_mps(berth):
    """Puts a fake of MPS's control program on the PATH. Returns a reader of its daemons' events."""
    log = berth.folder / "mps.jsonl"
    log.touch()
    berth.env |= {"PATH": f"{ROOT / 'tests/fakes'}:{berth.env['PATH']}", "FAKE_MPS_LOG": str(log)}
    return lambda: [json.loads(line) for line in log.read_text().splitlines()]


@pytest.fixture
def gloo(berth):
    if "BERTH_HAS_GLOO:INTERNAL=ON" not in (berth.build / "CMakeCache.txt").read_text():
        pytest.skip("berth was built without Gloo")


@pytest.fixture
def onnx_runtime(berth):
    if not berth.program.with_name("berth-workload-onnx").exists():
        pytest.skip("berth was built without ONNX Runtime")


@pytest.fixture
def clients():
    """The programs of the environment that scripts/test fills from PyPI."""
    if not (ROOT / "build/clients/packages").exists():
        pytest.skip("tritonclient is not in build/clients")
    return ROOT / "build/clients/bin"
