"""A record that has outgrown a plain run.h5: its segments, mid-run, after a kill and at the end."""

import shutil
import stat
import tracemalloc

import h5py
import numpy as np
import pandas as pd
import pytest
from harness import job, wait_until

from berth import RecordError, load

STEPS = 12_000
BURST = f"seq {STEPS} | sed 's/.*/step=& seconds=0.& a=& b=1.& c=2.& d=3.& e=4.&/' >> $BERTH_REPORT"
# Its first attempt reports a burst and waits; a later one reports another, and ends.
LONG = job("long", f"{BURST}; test $BERTH_ATTEMPT = 1 || until [ -e go ]; do sleep 0.05; done")
SHORT = job("short", "echo step=1 a=7 >> $BERTH_REPORT")

pytestmark = pytest.mark.filterwarnings("ignore::berth.StaleRecordWarning")


def long_steps(record):
    steps = record["steps"][:]
    return steps["step"][steps["job"] == 0].tolist()


@pytest.fixture
def live(berth):
    run = berth.start(LONG + SHORT, "--slots-per-node=2", n=None)
    wait_until((berth.out / "run.h5").exists)
    wait_until(lambda: len(berth.table("metrics")) == 5 * STEPS + 1)
    return run


def test_plain_h5py_reads_segments_mid_run_and_after_kill_9_from_a_moved_folder(berth, live):
    with h5py.File(berth.out / "run.h5") as record:
        assert record["steps"].is_virtual
        assert long_steps(record) == list(range(1, STEPS + 1))
        layout = {name: (table.dtype, dict(table.attrs)) for name, table in record.items()}
    live.kill()
    live.communicate()
    berth.out = berth.out.rename(berth.folder / "moved")

    with h5py.File(berth.out / "run.h5") as record:
        assert long_steps(record) == list(range(1, STEPS + 1))
    assert berth.jobs()["long"]["steps"] == STEPS

    berth.run(LONG + SHORT, "--resume", n=None)
    alone = shutil.copy(berth.out / "run.h5", berth.folder / "alone.h5")
    shutil.rmtree(berth.out)
    with h5py.File(alone) as record:
        assert long_steps(record) == 2 * list(range(1, STEPS + 1))
        assert {name: (table.dtype, dict(table.attrs)) for name, table in record.items()} == layout


def test_pandas_reads_a_long_queue_the_same_while_it_is_live_and_once_it_has_finished(berth):
    def names_and_values():
        with h5py.File(berth.out / "run.h5") as record:
            jobs, values = (pd.DataFrame(record[table][:]) for table in ("jobs", "parameters"))
            assert (
                jobs["name"].str.decode("utf-8").tolist() == load(berth.out).jobs["name"].tolist()
            )
            return record["jobs"].compression, jobs[["name", "command", "folder"]], values

    sweep = job("größe", "until [ -e go ]; do sleep 0.05; done", sweep={"i": list(range(300))})
    run = berth.start(sweep, n=None)
    wait_until((berth.out / "run.h5").exists)
    compression, *live = names_and_values()
    (berth.folder / "go").touch()
    run.communicate()

    assert compression == "gzip"
    for early, late in zip(live, names_and_values()[1:], strict=True):
        pd.testing.assert_frame_equal(early, late)


def test_readers_that_opened_it_mid_run_still_read_it_once_the_segments_have_gone(berth, live):
    with h5py.File(berth.out / "run.h5") as record, load(berth.out) as loaded:
        steps = record["steps"]
        (berth.folder / "go").touch()
        berth.finish(live)

        assert not (berth.out / "run.segments").exists()
        assert np.count_nonzero(steps[:]["job"] == 0) == STEPS
        assert long_steps(record) == list(range(1, STEPS + 1))
        assert loaded.history_of("long")["a"].tolist() == list(range(1, STEPS + 1))


def test_a_live_report_makes_no_copy_and_segments_are_as_private_as_the_rest(berth, live):
    berth.env["TMPDIR"] = str(berth.folder / "none")

    assert berth.jobs()["long"]["steps"] == STEPS
    modes = {stat.S_IMODE(path.stat().st_mode) for path in berth.out.glob("run.segments/*.h5")}
    assert modes == {stat.S_IMODE((berth.out / "run.h5").stat().st_mode)}


def test_a_live_file_without_its_segments_is_refused_and_not_read_as_fill_values(berth, live):
    alone = shutil.copy(berth.out / "run.h5", berth.folder / "alone.h5")

    assert "run.segments" in berth("report", alone, status=2).stderr
    with pytest.raises(RecordError, match=r"run\.segments"):
        load(alone).steps  # noqa: B018


@pytest.mark.parametrize("has_finished", [False, True])
def test_one_jobs_history_takes_memory_for_that_job_alone(berth, live, has_finished, monkeypatch):
    monkeypatch.setattr("berth._storage.ROWS_PER_BLOCK", 1000)
    if has_finished:
        (berth.folder / "go").touch()
        berth.finish(live)
    run = load(berth.out)
    assert run.history_of("long").equals(run.history.loc["long"])

    # One try may coincide with the growth of a table of Python's own.
    peaks = []
    for _ in range(2):
        tracemalloc.start()
        history = run.history_of("short")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()

    assert history["a"].tolist() == [7]
    assert min(peaks) < berth.table("metrics").nbytes / 4
    assert len(run.rows_of("short", "attempts")) == 1
    with pytest.raises(KeyError, match="no job is named 'lung'"):
        run.history_of("lung")


def test_resuming_a_finished_run_with_nothing_to_do_rewrites_nothing(berth, live):
    (berth.folder / "go").touch()
    berth.finish(live)
    before = (berth.out / "run.h5").stat()

    berth.run(LONG + SHORT, "--resume", n=None)

    assert (berth.out / "run.h5").stat().st_mtime_ns == before.st_mtime_ns
    assert not load(berth.out).is_stale
