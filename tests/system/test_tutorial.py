"""docs/tutorial.md, block by block, from a login node of a real Slurm."""

import json
import os
import re
import sys
from pathlib import Path

import h5py
import pytest
from harness import ROOT

PAGE = (ROOT / "docs/tutorial.md").read_text()


def test_the_tutorials_commands_do_a_days_work(berth, testbed, slurm, onnx_runtime):
    pytest.importorskip("torch")
    if not Path("/usr/share/datasets/fashion-mnist").exists():
        pytest.skip("Fashion-MNIST is not installed")
    folders = [berth.program.parent, Path(sys.executable).parent, berth.env["PATH"]]
    berth.env |= {
        "PATH": os.pathsep.join(map(str, folders)),
        "PYTHONPATH": str(ROOT / "python"),
        "BERTH_HOME": str(ROOT),
        "BERTH_OPTIONS": "--slots-per-node 1",
        "SBATCH_TIMELIMIT": "20",
    }
    shell = "".join(re.findall(r"```sh\n(.*?)```", PAGE, re.S))
    (python,) = re.findall(r"```python\n(.*?)```", PAGE, re.S)
    command = [*testbed.command, "exec", "node3", "bash", "-ec", shell + 'python3 -c "$0"', python]

    day = berth.spawn(command, own_group=True)
    printed, complaints = day.communicate(timeout=600)

    assert day.returncode == 0, complaints + printed
    assert re.search(r"^sent .*: [1-9]\d* answered", printed, re.M)
    runs = [berth.folder / "day" / name for name in ("sweep", "study", "service")]
    report = json.loads(berth("report", *runs, "--format", "json").stdout)
    _, study, service = report["runs"]
    assert study["study"]["best"]["value"] > 0.6
    assert service["service"]["answered"] > 100
    with h5py.File(runs[1] / "run.h5") as record:
        assert len(record["run"]) == 2
        assert {node.decode() for node in record["slots"]["node"]} == {"node1", "node2", "node3"}
