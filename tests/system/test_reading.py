"""Metrics and steps from scripts that never mention berth, with the real packages."""

import json
import shutil
import subprocess
import sys

import pytest
from harness import ROOT, job, wait_until
from test_frameworks import FRAMEWORKS

import berth as package


def use_frameworks(berth, *modules):
    look = f"import importlib.util as u; exit(not all(map(u.find_spec, {modules})))"
    if subprocess.run([FRAMEWORKS / "python3", "-c", look]).returncode:
        pytest.skip(f"one of {', '.join(modules)} is not installed")
    berth.env["PATH"] = f"{FRAMEWORKS}:{berth.env['PATH']}"


def python(berth, text, name="train", program=sys.executable, **keys):
    (berth.folder / f"{name}.py").write_text(text)
    return job(name, [program, f"{name}.py", "{job_dir}"], **keys)


def curves(berth, name):
    """The source and the values of each of a job's metrics."""
    rows = package.load(berth.out).rows_of(name, "metrics")
    return {
        metric: (*set(values["source"]), list(values["value"]))
        for metric, values in rows.groupby("metric")
        if " " not in metric
    }


def tune_example(berth, study, options):
    shutil.copytree(ROOT / "examples/unchanged", berth.folder, dirs_exist_ok=True)
    assert not any("berth" in path.read_text() for path in berth.folder.glob("*.py"))
    text = (berth.folder / study).read_text().replace(".py", f".py {options}")
    (berth.folder / study).write_text(text.replace("trials   = 8", "trials = 2"))
    berth("tune", study, "--out=out", "--profile=none", "--slots-per-node=2")
    return json.loads(berth("results", "out", "--format=json").stdout)["rows"]


def test_a_trainer_is_tuned_from_a_study_file_alone(berth):
    use_frameworks(berth, "transformers", "accelerate", "tensorboard")

    rows = tune_example(berth, "trainer.toml", "--epochs 3 --examples 128")

    state = json.loads((berth.out / "best/trainer_state.json").read_text())
    logged = [entry["eval_accuracy"] for entry in state["log_history"] if "eval_accuracy" in entry]
    read = curves(berth, rows[0]["name"])
    assert read["eval_accuracy"] == ("output", pytest.approx(logged, abs=1e-4))
    assert read["eval/accuracy"] == ("tensorboard", pytest.approx(logged))
    assert rows[0]["mean"] == read["eval_accuracy"][1][-1] >= rows[1]["mean"]
    assert berth.jobs()[rows[0]["name"]]["steps"] == state["global_step"]
    assert "max_steps" not in read


def test_lightning_is_tuned_though_its_trials_share_one_folder_of_logs(berth):
    use_frameworks(berth, "pytorch_lightning", "tensorboard")

    rows = tune_example(berth, "lightning.toml", "--epochs 3 --examples 128")

    losses = [curves(berth, row["name"])["val_loss"] for row in rows]
    assert [(source, len(values)) for source, values in losses] == [("tensorboard", 3)] * 2
    assert [row["mean"] for row in rows] == [values[-1] for _, values in losses]
    assert rows[0]["parameters"]["lr"] > rows[1]["parameters"]["lr"]


def test_lightnings_table_wins_over_its_bar(berth):
    use_frameworks(berth, "pytorch_lightning")
    script = (ROOT / "examples/unchanged/with_lightning.py").read_text()
    (berth.folder / "fit.py").write_text(
        script.replace("self.loss(batch))", "self.loss(batch), prog_bar=True)").replace(
            "enable_checkpointing=False",
            "logger=lightning.loggers.CSVLogger('.'), "
            "callbacks=[lightning.callbacks.TQDMProgressBar()]",
        )
    )

    berth.run(job("fit", "python3 fit.py --lr 0.01 --epochs 3 --examples 128", cwd="{job_dir}"))

    table = (berth.out / "jobs/fit/lightning_logs/version_0/metrics.csv").read_text().split()
    logged = [float(row.split(",")[-1]) for row in table[1:]]
    assert curves(berth, "fit")["val_loss"] == ("csv", logged)
    assert berth.jobs()["fit"]["steps"] == 3 * 128 / 16


def test_tensorboards_own_writer_is_read_in_both_its_forms(berth):
    use_frameworks(berth, "tensorboard")
    script = """
import sys
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary import Writer
from tensorboard.summary.writer.event_file_writer import EventFileWriter
tensors, simple = Writer(sys.argv[1] + "/a"), EventFileWriter(sys.argv[1] + "/b")
for step in range(3):
    tensors.add_scalar("Loss/val set", step / 10, step)
    image = Summary.Value(tag="image", image=Summary.Image(encoded_image_string=bytes(100_000)))
    for value in image, Summary.Value(tag="acc", simple_value=step / 10):
        simple.add_event(Event(step=step, summary=Summary(value=[value])))
tensors.close(), simple.close()
"""
    berth.run(python(berth, script, program="python3"))

    values = ("tensorboard", [0, 0.1, 0.2])
    assert curves(berth, "train") == {"Loss/val_set": values, "acc": values}


def test_a_bar_gives_status_and_the_report_their_steps(berth):
    pytest.importorskip("tqdm")
    script = """
import os, time, tqdm
print(*(f"setting_{i}={i}" for i in range(9)))
for step in (bar := tqdm.trange(20, mininterval=0)):
    bar.set_postfix(loss=20 - step)
    time.sleep(0.02)
while not os.path.exists("go"): time.sleep(0.02)
"""
    run = berth.start(python(berth, script))
    wait_until(lambda: (berth.out / "run.h5").exists())
    wait_until(lambda: "step=20" in berth("status", "out").stdout)
    assert "loss=1" in berth("status", "out").stdout.split()
    (berth.folder / "go").touch()
    berth.finish(run)

    assert curves(berth, "train")["loss"] == ("bar", list(range(20, 0, -1)))
    assert berth.jobs()["train"]["steps"] == 20
    assert berth.jobs()["train"]["step_seconds"] >= 0.019


def test_a_report_wins_though_it_comes_late(berth):
    script = """
import os, time
print("\\r 50%|#####     | 50/100 [00:01<00:01, 50.00it/s]\\nloss=5 acc=1")
while not os.path.exists("go"): time.sleep(0.02)
with open(os.environ["BERTH_REPORT"], "a") as report: print("seconds=3 loss=1", file=report)
print("loss=7 acc=2")
"""
    run = berth.start(python(berth, script))
    wait_until(lambda: (berth.out / "run.h5").exists())
    wait_until(lambda: "loss=5" in berth("status", "out").stdout)
    (berth.folder / "go").touch()
    berth.finish(run)

    assert curves(berth, "train") == {"loss": ("report", [1]), "acc": ("output", [1, 2])}
    entry = berth.jobs()["train"]
    assert (entry["metrics"], entry["steps"], entry["step_seconds"]) == (
        {"loss": 1, "acc": 2},
        1,
        3,
    )


def test_patterns_and_further_files_can_be_given(berth):
    command = "echo 'loss=1, so it scored 91.5 %'; echo f1: {x} > 'x[{x}].txt'"
    berth.run(
        job("own", command, metrics={"acc": "scored ([0-9.]+)"}, sweep={"x": [0]})
        + job("none", command, metrics="none", metric_files="x?{x}].txt", sweep={"x": [1, 2]})
    )

    assert {name: entry["metrics"] for name, entry in berth.jobs().items()} == {
        "own-x=0": {"acc": 91.5},
        "none-x=1": {"f1": 1},
        "none-x=2": {"f1": 2},
    }


@pytest.mark.parametrize(
    ("key", "cause"),
    [
        ("metrics = { acc = '([0-9' }", "acc is a pattern that does not compile"),
        ("metrics = { acc = 'acc' }", "has 0 groups"),
        ("metrics = { 'my acc' = '(1)' }", "cannot name a metric"),
        ("metrics = ['acc']", "a table of names and patterns"),
        ("metrics = 'non'", "none"),
        ("metric_files = ['{sead}.csv']", "{sead}"),
    ],
)
def test_a_bad_key_is_refused_with_its_line(berth, key, cause):
    errors = berth.run(job("a", "touch ran") + key, status=2, n=None).stderr

    assert "jobs.toml:4:" in errors
    assert cause in errors
    assert not (berth.folder / "ran").exists()


def test_no_output_or_file_fails_a_job(berth):
    command = """cd {job_dir}; echo a=1
        for name in events.out.tfevents.1 metrics.csv log.jsonl results.json; do
            head -c 300000 /bin/sh > $name
        done
        mkfifo history.json; ln -s . loop; mkdir stats.csv; head -c 300000 /bin/sh
        truncate -s 2G /proc/self/fd/1 progress.csv; echo; echo the end; echo b=2"""

    warnings = berth.run(job("odd", command)).stderr

    assert berth.jobs()["odd"]["metrics"].items() >= {"a": 1, "b": 2}.items()
    assert "only parts of it are read" in warnings
