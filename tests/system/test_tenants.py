"""What status and the reports say of jobs that share a GPU, on a fake NVML library."""

import csv
import json

import pytest
from harness import job, wait_until

ONE_GPU = {"FAKE_GPUS": "Tesla V100-SXM2-16GB,0,16,250,counter;", "FAKE_USE": "40 10"}
UNTIL_LET_GO = "until [ -e go ]; do sleep 0.05; done"


def status_of(berth):
    return json.loads(berth("status", "out", "--format", "json").stdout)


def run_side_by_side(berth):
    """Returns the status while "quarter" and "half" were both on the only GPU."""
    berth.env |= ONE_GPU
    jobs = job("quarter", f"echo 1 > quarter; {UNTIL_LET_GO}; sleep 3", gpus_per_rank=0.25)
    jobs += job("half", f"echo 1 > half; {UNTIL_LET_GO}; sleep 3", gpus_per_rank=0.5)
    run = berth.start(jobs, n=None)
    assert berth.number_in("quarter") == berth.number_in("half")
    wait_until(lambda: status_of(berth)["counts"]["running"] == 2)
    status = status_of(berth)
    (berth.folder / "go").touch()
    berth.finish(run)
    return status


def test_tenants_are_named_and_their_parts_add_up_to_the_meter_and_the_rent(berth):
    status = run_side_by_side(berth)
    report = berth.report()
    quarter, half = report["jobs"]
    meters, readings = berth.table("meters"), berth.table("energy")
    (gpu,) = meters["meter"][meters["kind"] == b"gpu"]

    assert [slot["tenants"] for slot in status["slots"]] == [["quarter", "half"]]
    parts = [round(1e6 * part["gpu_joules"]) for part in (quarter, half, report["idle"])]
    assert sum(parts) == readings["microjoules"][readings["meter"] == gpu].sum()
    both = min(quarter["end"], half["end"]) - max(quarter["start"], half["start"])
    for entry, share in ((quarter, 1 / 3), (half, 2 / 3)):
        assert entry["slot_seconds"] == pytest.approx(entry["seconds"] - (1 - share) * both)
        rent = report["total"]["cloud_usd_high"] / report["total"]["seconds"]
        assert entry["cloud_usd_high"] == pytest.approx(rent * entry["slot_seconds"])


def test_every_format_gives_gpu_use_and_the_run_counts_its_idle_gpu(berth):
    berth.env |= ONE_GPU
    berth.env["FAKE_GPUS"] += "Tesla V100-SXM2-16GB,1,16,250,counter;"

    closing = berth.run(job("a", "sleep 3"), n=None).stdout

    report = berth.report()
    (entry,), (run,) = report["jobs"], report["runs"]
    assert entry["gpu_use"] == pytest.approx(0.4)
    assert run["gpu_use"] == pytest.approx(0.4 * entry["seconds"] / (2 * run["total"]["seconds"]))
    own, idle = csv.DictReader(berth("report", "out", "--format", "csv").stdout.splitlines())
    assert (float(own["gpu_use"]), float(idle["run_gpu_use"])) == (entry["gpu_use"], run["gpu_use"])
    assert f"busy for {run['gpu_use']:.0%} of" in berth("report", "out", "--format", "paper").stdout
    for text in (closing, berth("report", "out").stdout):
        assert "GPU use\n" in text
        assert " 40%\n" in text
