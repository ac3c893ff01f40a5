"""What reports advise, and runs that are replayed on other hardware."""

import json
import re

import pytest
from harness import job

V100 = "Tesla V100-SXM2-16GB"


def gpus(count):
    return "".join(f"{V100},{bus},16,100,counter;" for bus in range(count))


def replay(berth, *options):
    command = ["simulate", "jobs", "--trace", berth.out, "--format", "json", *options]
    return json.loads(berth(*command).stdout)


def test_jobs_that_wait_are_told_to_share_and_the_line_works(berth):
    jobs = job("naps", "sleep 2.5; : {n}", sweep={"n": list(range(8))})

    closing = berth.run(jobs).stdout

    (advice,) = berth.report()["advice"]
    assert set(advice) == {"kind", "text", "energy_kwh", "co2_kg", "seconds"}
    assert advice["kind"] == "share"
    assert "simulated" in advice["text"]
    assert 0 < advice["energy_kwh"] < berth.report()["total"]["energy_kwh"]
    (line,) = re.findall("`(.*?)`", advice["text"])
    assert line in closing.partition("How could this have cost less?")[2]

    berth.out = berth.folder / "again"
    berth.run(f"{jobs}{line}\n")

    assert "share" not in [advice["kind"] for advice in berth.report()["advice"]]


def test_idle_gpus_are_priced_by_what_they_drew(berth):
    berth.env |= {"FAKE_GPUS": gpus(4), "FAKE_USE": "95 50"}

    berth.run(job("train", "sleep 3"), n=1)

    report = berth.report()
    (advice,) = report["advice"]
    assert "`#SBATCH --gres=gpu:1`" in advice["text"]
    assert advice["energy_kwh"] == pytest.approx(0.75 * report["total"]["energy_kwh"], rel=0.15)


def test_a_brief_run_gets_no_advice(berth):
    closing = berth.run(job("brief", "true")).stdout

    assert berth.report()["advice"] == []
    assert "cost less" not in closing


def test_a_run_is_replayed_on_other_hardware(berth):
    berth.env["FAKE_GPUS"] = gpus(2)
    berth.run(job("pair", "sleep 0.5; : {n}", ranks=2, sweep={"n": [1, 2]}), n=1)
    for name, device, slots in (("rated", "H100 SXM", 4), ("odd", "Mystery", 4), ("one", V100, 1)):
        rows = "".join(f"n,{slot},{device},0.5\n" for slot in range(slots))
        (berth.folder / f"{name}.csv").write_text("node,slot,device,score_mixed\n" + rows)

    rated, unrated = (replay(berth, "--profile", name) for name in ("rated.csv", "odd.csv"))
    misfit = berth("simulate", "jobs", "--trace", berth.out, "--profile", "one.csv", status=2)

    longest = max(each["seconds"] for each in berth.report()["jobs"])
    assert rated["makespan_s"] == pytest.approx(longest / 2)
    assert rated["energy_kwh"] > 0
    assert unrated["energy_kwh"] is None
    assert 'job "pair-n=1" needs 2 slots' in misfit.stderr
    assert len(replay(berth, "--generate-cluster", "2x2")["jobs"]) == 2
