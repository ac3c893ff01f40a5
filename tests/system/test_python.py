import os
import re
import shutil
import subprocess
import sys
import textwrap

import h5py
import numpy as np
import pandas as pd
import pytest
from harness import ROOT, Berth, job

from berth import RecordError, StaleRecordWarning, load

PACKAGE = ROOT / "python"
LOOP, *ANALYSIS = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)

# The second slot is three times as slow. A lower rate takes longer, and 0.1 ends best.
TRAIN = """
import os, sys, time, berth
lr, is_slow = float(sys.argv[1]), os.environ["BERTH_SLOT"] == "1"
for step in range(4):
    time.sleep(0.01 if lr > 0.2 else 0.1)
    waited = 0.1 if is_slow else 0.3
    berth.report(step=step, seconds=0.4, collective_seconds=waited, loss=abs(lr - 0.1) + 3 - step)
berth.report({"top 1": 0.75})
"""


@pytest.fixture(scope="module")
def swept(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    harness = Berth((ROOT / request.config.getoption("--build")).resolve(), folder)
    harness.out = folder / "exp1"
    harness.env |= {
        "PYTHONPATH": str(PACKAGE),
        "FAKE_GPUS": "A,1,16,100,counter;A,2,16,200,counter",
    }
    (folder / "train.py").write_text(TRAIN)
    command, sweep = [sys.executable, "train.py", "{lr}"], {"lr": [0.5, 0.1], "kind": ["é"]}
    harness.run(job("t", command, ranks=2, sweep=sweep, priority=-1), n=None)
    return harness


@pytest.fixture
def copy(swept, tmp_path):
    for name in ("run.h5", "run.journal"):
        shutil.copy(swept.out / name, tmp_path)
    return tmp_path / "run.h5"


def python(code, report, path=PACKAGE):
    env = {**os.environ, "PYTHONPATH": str(path), "BERTH_REPORT": str(report)}
    if report is None:
        del env["BERTH_REPORT"]
    command = [sys.executable, "-W", "error", "-c", textwrap.dedent(code)]
    return Berth.finish(
        subprocess.Popen(
            command, env=env, text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE
        )
    )


def recorded(berth, code):
    """The record of a job that runs that code, of whose reports berth has no complaint."""
    berth.env["PYTHONPATH"] = str(PACKAGE)
    (berth.folder / "job.py").write_text(textwrap.dedent(code))
    assert "ignoring" not in berth.run(job("a", [sys.executable, "job.py"]), n=None).stderr
    return load(berth.out)


def test_pip_installs_it_typed_and_reporting_imports_nothing_heavy(tmp_path):
    pytest.importorskip("pip")
    source = shutil.copytree(PACKAGE, tmp_path / "source")
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
    subprocess.run([*pip, "--target", tmp_path / "site", source], check=True)
    code = """
        import sys, berth
        berth.report(loss=2)
        assert not {"numpy", "pandas", "h5py"} & set(sys.modules)
        print(berth.load.__code__.co_filename)
    """

    printed = python(code, tmp_path / "report", tmp_path / "site").stdout

    assert printed.startswith(str(tmp_path / "site"))
    assert (tmp_path / "site/berth/py.typed").exists()
    assert (tmp_path / "report").read_text() == "loss=2.0\n"


def test_the_package_has_the_programs_version():
    version = re.search(r"project\(berth VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
    assert f'version = "{version}"' in (PACKAGE / "pyproject.toml").read_text()


def test_outside_berth_no_value_is_even_looked_at():
    code = """
        import berth
        class Tensor:
            def item(self): print("waited for the GPU")
        for batch in berth.steps([1, 2]):
            berth.report(loss=Tensor())
            print(batch)
    """
    result = python(code, report=None)
    assert (result.stdout, result.stderr) == ("1\n2\n", "")


@pytest.mark.parametrize("report", ["/dev/full", "/no/such/folder/report"])
def test_a_report_that_cannot_be_written_is_mentioned_once(report):
    result = python("import berth\nfor i in berth.steps(range(3)): print(i)", report)
    assert result.stdout == "0\n1\n2\n"
    assert result.stderr.count("reports are being lost") == 1


def test_the_manuals_loop_gives_each_metric_to_its_own_step(berth):
    run = recorded(berth, "loader, train_on = [5, 6, 7], lambda batch: 10 * batch\n" + LOOP)

    assert run.steps["step"].tolist() == [0, 1, 2]
    assert run.steps["seconds"].notna().all()
    assert run.history["loss"].droplevel([0, 1, 2]).to_dict() == {0: 50, 1: 60, 2: 70}


def test_steps_number_on_across_epochs_a_break_and_numbers_of_the_jobs_own(berth):
    code = """
        import berth
        loader = berth.steps("ab")
        for epoch in range(len(loader)):
            for batch in loader:
                pass
            berth.report(epoch=epoch)
        for batch in loader:
            berth.report(cut=1)
            break
        for batch in loader:
            berth.report({"step": 100} if batch == "a" else {}, seconds=2, collective_seconds=0.5)
    """
    run = recorded(berth, code)

    steps = run.steps.set_index("step")
    assert steps.index.tolist() == [0, 1, 2, 3, 4, 100, 101]
    assert steps.index[steps["seconds"].isna()].tolist() == [4]
    assert steps.loc[101, "compute_seconds"] == 1.5
    assert run.metrics[["metric", "step"]].to_numpy().tolist() == [
        ["epoch", 1],
        ["epoch", 3],
        ["cut", 4],
    ]


def test_odd_names_and_values_arrive_or_are_left_out(berth):
    code = r"""
        import berth, numpy as np
        berth.report({"a b=c\n": 1, "": 2, "é" * 80: 3, 7: 4, "\ud800x": 5}, values=6)
        berth.report(half=np.float16(0.5), one=np.ones((1, 1)), yes=True, lost=float("nan"))
        berth.report(many=np.ones(2), none=None, text="high", huge=10**400, kept=float("-inf"))
        berth.report(3)
        berth.report({f"{i:0100}": -i / 3e100 for i in range(300)}, step=9)
    """
    metrics = recorded(berth, code).metrics

    assert metrics[metrics["step"] == 9]["value"].tolist() == [-i / 3e100 for i in range(300)]
    named = metrics[:-300].set_index("metric")["value"]
    assert np.isnan(named.pop("lost"))
    names = {"a_b_c_": 1, "_": 2, "é" * 50: 3, "7": 4, "_x": 5, "values": 6}
    assert named.to_dict() == {**names, "half": 0.5, "one": 1, "yes": 1, "kept": -np.inf}
    assert berth.log("a", ending="err").count("ignoring") == 2


def test_threads_and_a_child_forked_in_mid_step_lose_and_double_nothing(tmp_path):
    code = """
        import os, sys, threading, berth
        def count():
            for i in range(200): berth.report(thread=i)
        for _ in berth.steps([0]):
            berth.report(seconds=1, parent=1)
            if os.fork() == 0:
                berth.report(child=1)
                sys.exit()
            os.wait()
            threads = [threading.Thread(target=count) for _ in range(4)]
            for thread in threads: thread.start()
            for thread in threads: thread.join()
    """
    python(code, tmp_path / "report")

    expected = [f"thread={i}.0" for i in range(200)] * 4
    expected += ["child=1.0", "step=0.0 seconds=1.0 parent=1.0"]
    assert sorted((tmp_path / "report").read_text().splitlines()) == sorted(expected)


def test_loops_that_overlap_or_never_end_hold_nothing_back(tmp_path):
    code = """
        import berth
        for _ in zip(berth.steps("ab"), berth.steps("cd")):
            pass
        berth.report(after=1)
        batches = iter(berth.steps("ef"))
        next(batches)
        berth.report(last=1)
    """
    assert python(code, tmp_path / "report").stderr == ""

    assert re.search(r"^after=1.0\nstep=\S+ last=1.0\n\Z", (tmp_path / "report").read_text(), re.M)


def test_the_manuals_analysis_finds_what_was_planted(swept, monkeypatch):
    monkeypatch.chdir(swept.folder)
    monkeypatch.setenv("PATH", str(swept.program.parent))
    found = {}
    exec("\n".join(ANALYSIS), found)

    assert found["slowdown"].droplevel("node").to_dict() == pytest.approx({0: 1, 1: 3})
    assert set(found["watts"]) >= {"cpu", "gpu"}
    sweep = found["sweep"].set_index("lr")
    assert sweep["metrics.loss"].to_dict() == pytest.approx({0.5: 0.4, 0.1: 0})
    assert sweep.loc[0.1, "worth_it"]


def test_frames_have_text_names_times_and_na(swept):
    run, jobs = load(swept.out / "run.h5"), swept.jobs()

    assert run.attempts["job_name"].tolist() == list(jobs)
    assert run.jobs["state"].tolist() == ["succeeded"] * 2
    assert run.attempts["failed_rank"].isna().all()
    assert run.jobs["priority"].tolist() == [-1, -1]
    start = run.attempts["start"][0]
    assert str(start.tz) == "UTC"
    assert start.timestamp() == pytest.approx(next(iter(jobs.values()))["start"], abs=1e-5)
    assert run.sweeps.sort_values("lr").to_dict("list") == {"kind": ["é"] * 2, "lr": [0.1, 0.5]}
    assert run.history["top_1"].dropna().index.unique("step").tolist() == [3]
    assert run.energy["joules"].sum() == pytest.approx(swept.report()["total"]["device_joules"])


def test_costs_are_the_reports(swept):
    costs = load(swept.out).costs(pue=2, carbon=100, program=swept.program)

    for entry in swept.report("--pue", "2", "--carbon", "100")["jobs"]:
        assert costs.loc[entry["name"], "co2_kg"] == entry["co2_kg"] > 0
    assert costs["failed_rank"].dtype == float
    with pytest.raises(RecordError, match="pue"):
        load(swept.out).costs(pue=-1, program=swept.program)
    with pytest.raises(RecordError, match="put berth on the PATH"):
        load(swept.out).costs(program=swept.folder / "berth")


def replace_table(path, name, rows):
    with h5py.File(path, "r+") as record:
        units = dict(record[name].attrs)
        del record[name]
        record.create_dataset(name, data=rows).attrs.update(units)


def test_power_spreads_readings_over_periods_and_shows_a_gap(swept, copy):
    rows = np.repeat(swept.table("energy")[:1], 4)
    rows["start"], rows["end"] = [0, 1.5, 2, 3], [1.5, 2, 3, 3.5]
    rows["microjoules"] = [150e6, 100e6, -1, 20e6]
    replace_table(copy, "energy", rows)

    run = load(copy)

    np.testing.assert_allclose(run.energy["watts"], [100, 200, np.nan, 40])
    np.testing.assert_allclose(run.power().squeeze(), [100, 150, np.nan, 40])
    np.testing.assert_allclose(run.power("1min").to_numpy(), [[270 / 2.5]])
    assert run.power().index[1] == pd.Timestamp("1970-01-01 00:00:01Z")


def test_tables_without_rows_give_empty_frames(swept, copy):
    for name in ("energy", "metrics", "metric_names", "parameters"):
        replace_table(copy, name, swept.table(name)[:0])

    run = load(copy)

    assert all(frame.empty for frame in (run.energy, run.power(), run.history, run.sweeps))
    assert [len(run[name]) for name in run.tables] == [len(h5py.File(copy)[n]) for n in run.tables]


def test_a_table_from_a_later_berth_comes_through(copy):
    rows = np.array([(1, 60, b"up", -1)], [("job", "i4"), ("at", "f8"), ("way", "S4"), ("n", "i8")])
    with h5py.File(copy, "r+") as record:
        table = record.create_dataset("novel", data=rows)
        table.attrs["at_unit"] = record["run"].attrs["start_unit"]

    run = load(copy)

    minute = pd.Timestamp("1970-01-01 00:01Z")
    assert run.novel.iloc[0].tolist() == [1, run.jobs["name"][1], minute, "up", pd.NA]


@pytest.mark.parametrize("kept", sorted((ROOT / "tests/data").glob("*/*.h5")), ids=lambda p: p.name)
def test_every_kept_format_loads(kept):
    with load(kept) as run:
        assert set(run.steps["job_name"]) <= set(run.jobs["name"])
        assert not run.power().empty


def test_a_journal_that_is_ahead_gives_a_warning(copy, recwarn):
    assert not load(copy.parent).is_stale
    assert not [caught for caught in recwarn if caught.category is StaleRecordWarning]
    with (copy.parent / "run.journal").open("ab") as journal:
        journal.write(b"more")

    with pytest.warns(StaleRecordWarning, match="live or was killed"):
        load(copy.parent)


def test_a_record_that_is_replaced_on_nfs_while_or_after_it_is_loaded_still_reads(copy, tmp_path):
    shim = tmp_path / "stale_nfs.so"
    source = ROOT / "tests/fakes/stale_nfs.cpp"
    subprocess.run(["c++", "-std=c++20", "-shared", "-fPIC", source, "-o", shim], check=True)
    shutil.copy(copy, tmp_path / "next.h5")
    code = """
        import errno, os, shutil, berth
        run = berth.load(".")
        assert not os.path.exists("next.h5")
        with open("run.h5", "rb", buffering=0) as old:
            os.rename(shutil.copy("run.h5", "last.h5"), "run.h5")
            try:
                old.read(1)
            except OSError as error:
                print(errno.errorcode[error.errno])
        print(len(run.jobs), len(run.steps))
    """
    env = {"PYTHONPATH": str(PACKAGE), "LD_PRELOAD": str(shim), "REPLACEMENT": "next.h5"}
    command = [sys.executable, "-c", textwrap.dedent(code)]

    printed = subprocess.check_output(command, env=os.environ | env, cwd=tmp_path, text=True)

    assert printed == "ESTALE\n2 16\n"


def make_newer(path):
    with h5py.File(path, "r+") as record:
        record.attrs["format_version"] += 1


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: os.truncate(path, path.stat().st_size // 2), "is damaged"),
        (lambda path: path.write_text("job,seconds\n"), "not a record of berth's"),
        (lambda path: h5py.File(path, "w").close(), "no format version"),
        (make_newer, "install a newer one"),
        (lambda path: path.unlink(), "reads the run's journal"),
        (lambda path: shutil.rmtree(path.parent), "no such file"),
    ],
)
def test_a_record_that_cannot_be_read_says_why(copy, spoil, message):
    spoil(copy)
    with pytest.raises(RecordError, match=message):
        load(copy.parent)
