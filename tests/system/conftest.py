"""These tests run the real program under the real mpirun. Only missing hardware is faked."""

import os
from pathlib import Path

import pytest
from cluster import testbed  # noqa: F401 (a fixture)
from harness import Berth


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
