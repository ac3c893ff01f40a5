"""These tests run the real program under the real mpirun. Only missing hardware is faked."""

import os
from pathlib import Path

import pytest
from cluster import slurm, testbed  # noqa: F401 (fixtures)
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
