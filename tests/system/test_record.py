import json
import os
import re
import shutil
import signal
import sys
from pathlib import Path

import h5py
import pytest
from harness import ROOT, is_running, job, wait_until

TICK = """
sed -n 's/^PPid:\\s*//p' /proc/$PPID/status > spawner
while :; do echo seconds=0.05 collective_seconds=0.01 loss=1 >> "$BERTH_REPORT"; sleep 0.05; done
"""

RELEASES = sorted(ROOT.glob("tests/data/record-v*"))


def parent_of(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[1])


def test_plain_h5py_opens_it_in_mid_run_and_after_kill_9(berth):
    run = berth.start(job("tick", TICK), n=1)
    coordinator = parent_of(berth.number_in("spawner"))

    with h5py.File(berth.out / "run.h5"):  # a reader that stays must not hold the writer up
        wait_until(lambda: len(berth.table("steps")) > 0 and len(berth.table("energy")) > 0)
    assert berth.jobs()["tick"]["state"] == "running"
    seen = len(berth.table("steps"))
    os.kill(coordinator, signal.SIGKILL)
    run.communicate()
    wait_until(lambda: not is_running(coordinator))

    assert len(berth.table("steps")) >= seen
    assert berth.table("steps")["compute_seconds"][0] == pytest.approx(0.04)
    entry = berth.jobs()["tick"]
    assert entry["state"] == "interrupted"
    assert entry["steps"] >= seen
    assert entry["device_joules"] > 0


def test_a_finished_record_stands_alone(berth):
    berth.run(job("a", 'echo step=1 loss=2 >> "$BERTH_REPORT"'))
    whole = berth.report()

    (berth.out / "run.journal").unlink()
    shutil.rmtree(berth.out / "logs")

    assert berth.report() == whole


def test_every_table_and_column_is_documented_and_times_have_units(berth):
    berth.run(job("a", "true"))
    manual = (ROOT / "docs/record.md").read_text()

    with h5py.File(berth.out / "run.h5") as record:
        assert record.attrs["format_version"] == 3
        assert record["steps"].attrs["seconds_unit"] == "s"
        for name, table in record.items():
            row = next(line for line in manual.splitlines() if line.startswith(f"| `{name}` |"))
            assert not [column for column in table.dtype.names if f"`{column}`" not in row]


def test_the_manuals_pandas_example_runs(berth):
    berth.out = berth.folder / "exp1"
    berth.run(job("mine", 'echo seconds=0.75 collective_seconds=0.25 >> "$BERTH_REPORT"'))
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/record.md").read_text(), re.S)[1]

    printed = berth.finish(berth.spawn([sys.executable, "-c", example])).stdout

    assert len(example.splitlines()) == 5
    assert re.search(r"mine +0 +0.5 +0.25", printed)


@pytest.mark.parametrize("kept", ["run.h5", "run.journal"])
@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
def test_every_format_version_still_opens(berth, release, kept):
    berth.out.mkdir()
    shutil.copy(release / kept, berth.out)
    expected = json.loads((release / "jobs.json").read_text())

    for entry, wanted in zip(berth.report()["jobs"], expected, strict=True):
        assert {key: entry[key] for key in wanted} == wanted


def test_a_service_of_version_2_still_has_its_figures(berth):
    release = ROOT / "tests/data/record-v2"
    expected = json.loads((release / "service.json").read_text())

    report = json.loads(berth("report", release / "run.h5", "--format", "json").stdout)

    assert {key: report["runs"][0]["service"][key] for key in expected} == expected


@pytest.mark.parametrize("lost", [None, "run.h5", "run.journal"])
def test_a_run_of_version_1_is_resumed_from_its_own_job_file(berth, lost):
    shutil.copytree(ROOT / "tests/data/record-v1", berth.out)
    jobs = (berth.out / "jobs.toml").read_text()
    if lost:
        (berth.out / lost).unlink()

    berth.run(jobs + job("new", "true"), "--resume", status=1)

    assert berth.jobs()["new"]["state"] == "succeeded"
    assert len(berth.table("run")) == 2
    assert len(berth.table("attempts")) == 5
    assert berth.table("jobs")["failures"][2] == 2


def test_a_killed_run_of_version_2_is_resumed_and_keeps_its_rows(berth):
    release = ROOT / "tests/data/killed-v2"
    shutil.copytree(release, berth.out)
    before = berth.jobs()

    berth.run((release / "jobs.toml").read_text(), "--resume", n=None)

    assert [entry["state"] for entry in before.values()] == ["succeeded", "interrupted"]
    assert berth.jobs()["done"] == before["done"]
    assert berth.jobs()["cut"]["state"] == "succeeded"
    assert list(berth.table("run")["stop_reason"]) == [b"killed", b"none"]
    assert list(berth.table("metrics")["value"]) == [1, 2, 3]


def test_a_killed_run_of_version_3_is_resumed_with_its_segments(berth):
    release = ROOT / "tests/data/killed-v3"
    shutil.copytree(release, berth.out)
    assert list(berth.out.glob("run.segments/*.h5"))
    assert berth.jobs()["cut"]["state"] == "interrupted"

    result = berth.run((release / "jobs.toml").read_text(), "--resume", n=None)

    assert "keeps its budget of 5.00 kWh" in result.stderr
    assert "have changed" not in result.stderr
    assert list(berth.table("attempts")["state"]) == [b"succeeded", b"interrupted", b"succeeded"]
    assert list(berth.table("steps")["step"]) == [1, *range(1, 3001), *range(1, 3001)]
    assert berth.table("metrics")["value"].sum() == 1 + 2 * 3000 * (1 + 2 + 3 + 4 + 5)


@pytest.mark.parametrize(
    ("command", "file"),
    [
        ("run", "record-v1/jobs.toml"),
        ("serve", "record-v2/service.toml"),
        ("tune", "study-v1.toml"),
    ],
)
def test_the_files_of_earlier_releases_are_still_taken(berth, command, file):
    options = ["--dry-run", "--profile", "none", "--slots-per-node", "2"]

    assert berth(command, ROOT / "tests/data" / file, *options).stdout


def test_a_newer_format_is_refused(berth):
    berth.out.mkdir()
    shutil.copy(ROOT / "tests/data/record-v1/run.h5", berth.out)
    with h5py.File(berth.out / "run.h5", "r+") as record:
        record.attrs.modify("format_version", 99)

    assert "use a newer berth" in berth("report", berth.out, status=2).stderr
