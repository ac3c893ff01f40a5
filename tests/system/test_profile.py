import csv
import json
import shutil

import pytest
from harness import job

# Stands in for the workloads on GPUs 0 to 3: two of one model, one of those ailing, and an old one.
FAKE_WORKLOAD = """#!/bin/sh
echo "$1" >> {calls}
case $1:$CUDA_VISIBLE_DEVICES in
    probe:0 | probe:1) rates="flops_per_second=400 bytes_per_second=30" ;;
    probe:2) rates="flops_per_second=200 bytes_per_second=30" ;;
    probe:3) rates="flops_per_second=50 bytes_per_second=10" ;;
    *:0,1) rates=all_reduce_GBps=300 ;;
    *) rates=all_reduce_GBps=20 ;;
esac
echo $rates >> "$BERTH_REPORT"
"""
GPUS = "H100,2,80,1,counter;H100,3,80,1,counter;H100,4,80,1,counter;V100,6,16,1,counter"


@pytest.fixture
def calls(berth):
    """Gives berth fake GPUs and their workload, and returns the file that lists its calls."""
    berth.program = shutil.copy(berth.program, berth.folder)
    workload = berth.folder / "berth-workload-cuda"
    workload.write_text(FAKE_WORKLOAD.format(calls=berth.folder / "calls"))
    workload.chmod(0o755)
    berth.env |= {"FAKE_GPUS": GPUS, "FAKE_NVLINK": "1"}
    return berth.folder / "calls"


def profile(berth, *options, status=0, **launch):
    command = [berth.program, "profile", "--rounds", "2", *options]
    return berth.finish(berth.launch(command, **launch), status)


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.mark.usefixtures("gloo")
def test_real_slots_and_links_are_measured_and_run_and_simulate_read_the_file(berth):
    nodes = {"localhost": 2, "127.0.0.2": 2}

    survey = json.loads(profile(berth, "--out", "p.csv", "--format", "json", nodes=nodes).stdout)

    rows = rows_of(berth.folder / "p.csv")
    assert [(row["node"], row["slot"]) for row in rows] == [(n, s) for n in nodes for s in "01"]
    assert min(float(row["noise_compute"]) for row in rows) > 0
    assert float(rows[0]["cost_across_nodes"]) > 0
    assert survey["links"][-1]["link"] == "across nodes"
    berth.run(job("a", "true", estimate=5), profile="p.csv", nodes=nodes)
    assert set(berth.table("scores")["source"]) == {b"profile"}
    berth("simulate", "jobs", "--trace", "jobs.toml", "--profile", "p.csv")


@pytest.mark.usefixtures("calls")
def test_a_devices_type_is_in_its_score_but_only_a_slow_one_of_its_type_is_an_outlier(berth):
    summary = profile(berth, "--out", "p.csv").stdout

    rows = rows_of(berth.folder / "p.csv")
    scores = [float(row["score_compute"]) for row in rows]
    assert [score / scores[0] for score in scores] == pytest.approx([1, 1, 2, 8])
    assert rows[0]["island"] == rows[1]["island"] != rows[2]["island"]
    assert float(rows[0]["cost_across_islands"]) == 15
    assert "NVLink" in summary
    outliers = summary.partition("Outliers:\n")[2].splitlines()
    assert [line.partition(":")[2] for line in outliers] == [
        "2 is 100% slower at compute than the typical H100"
    ]


def test_gpus_that_were_measured_lately_are_not_probed_again(berth, calls):
    profile(berth)
    calls.unlink()
    berth.env["CUDA_VISIBLE_DEVICES"] = "3,1"

    berth.run(job("a", "echo $CUDA_VISIBLE_DEVICES"), profile=None)

    assert not calls.exists()
    assert set(berth.table("scores")["source"]) == {b"cache"}
    assert berth.log("a") == "1\n"
    berth.out = berth.folder / "again"
    berth.run(job("a", "true"), "--no-cache", profile=None)
    assert calls.read_text().split() == ["probe", "probe"]


def test_out_replaces_a_profile_and_nothing_else(berth):
    (berth.folder / "thesis.tex").write_text("precious")
    (berth.folder / "p.csv").write_text("node,score_old\nx,1\n")

    assert "exists already" in profile(berth, "--out", "thesis.tex", status=2).stderr
    profile(berth, "--out", "p.csv", n=1)

    assert (berth.folder / "thesis.tex").read_text() == "precious"
    assert rows_of(berth.folder / "p.csv")[0]["score_compute"] == "1"


NODES = {"n1": 1, "n2": 1, "n3": 1}
TOPOLOGIES = {
    "slurm": "#\nSwitchName=a Nodes=n1\nSwitchName=b Nodes=n[2-9]\nSwitchName=top Switches=a,b\n",
    "table": "node;switch;rack\nn1;1;A\nn[2-3];1;B\n",
}


@pytest.mark.parametrize("kind", TOPOLOGIES)
def test_a_topology_file_keeps_a_job_under_one_switch(berth, kind):
    (berth.folder / "topology").write_text(TOPOLOGIES[kind])

    berth.run(job("a", "true", ranks=2), "--topology", "topology", nodes=NODES)

    assert [rank["node"] for rank in berth.jobs()["a"]["ranks"]] == ["n2", "n3"]


def test_a_node_that_the_topology_lacks_is_refused(berth):
    (berth.folder / "topology").write_text("SwitchName=a Nodes=n[1-2]\n")

    result = berth.run(job("a", "true"), "--topology", "topology", nodes=NODES, status=2)

    assert 'topology: node "n3" is unknown' in result.stderr


def test_slurms_variable_gives_a_nodes_switches_but_not_anothers(berth):
    berth.env["SLURM_TOPOLOGY_ADDR"] = "top.leaf.n2"

    berth.run(job("a", "true"), nodes=NODES)

    assert list(berth.table("slots")["switches"]) == [b"", b"leaf top", b""]
