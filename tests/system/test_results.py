"""`berth results` on real runs. tests/analysis/results_test.cpp has its rules, case by case."""

import csv
import io
import json
import os
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from harness import Berth, job, wait_until
from test_tune import study, tune

from berth import load

# A member's accuracy peaks in its second step. That of lr=0.5 with seed 2 fails.
TRAIN = """
for acc in 0.1 0.9{seed} {lr}{seed}; do echo seconds=0.1 acc=$acc epoch=1; done >> "$BERTH_REPORT"
sleep 0.03; test {lr}{seed} != 0.52
"""
SWEEP = {"lr": [0.25, 0.5], "seed": [1, 2, 3], "opt": ["sgd"]}
BY_SEEDS = ("--maximize", "acc", "--over", "seed")
HOSTILE = ["=1+1", "a|b <b>*c*</b> [d](http://e)", "\\input{x} 5% $y$ & z_1"]


@pytest.fixture(scope="module")
def swept(request, tmp_path_factory):
    """One run, which the tests only read."""
    berth = Berth(Path(request.config.getoption("--build")).resolve(), tmp_path_factory.mktemp("s"))
    berth.env["FAKE_GPUS"] = "Tesla V100-SXM2-16GB,0,16,250,counter;"
    jobs = job("prepare", "true") + job("train", TRAIN, sweep=SWEEP)
    jobs += job("odd", ': {text}; echo "@a|b_=1" >> "$BERTH_REPORT"', sweep={"text": HOSTILE})
    try:
        berth.run(jobs, n=None, status=1)
    finally:
        berth.end_what_was_started()
    return berth


def results(berth, *arguments):
    return json.loads(berth("results", *arguments, "--format", "json").stdout)


def test_it_ranks_means_over_seeds_with_the_energy_of_each_row(swept):
    found = results(swept, "out", *BY_SEEDS)

    assert found["metric"] == "acc"
    best, worst = found["rows"]
    assert (best["parameters"], worst["parameters"]["lr"]) == ({"lr": 0.5, "opt": "sgd"}, 0.25)
    assert (best["n"], best["left_out"], worst["n"]) == (2, {"failed": 1}, 3)
    assert best["mean"] == pytest.approx(0.52)
    assert best["sd"] == pytest.approx(statistics.stdev([0.51, 0.53]))
    members = [one for one in swept.jobs().values() if one["parameters"].get("lr") == "0.5"]
    assert best["energy_kwh"] == pytest.approx(sum(one["energy_kwh"] for one in members))
    assert best["energy_kwh"] > 0
    assert best["energy_source"] == members[0]["energy_source"]


def test_each_job_is_a_row_unless_it_is_pooled(swept):
    found = results(swept, "--minimize", "acc", "--top", "2", "--show", "epoch")
    pooled = results(swept, "out", "--maximize", "acc", "--over", "seed,lr", "--result", "best")

    assert [(row["mean"], row["n"], row["sd"]) for row in found["rows"]] == [
        (0.251, 1, None),
        (0.252, 1, None),
    ]
    assert found["rows"][0]["metrics"] == {"epoch": 1}
    (row,) = pooled["rows"]
    assert row["mean"] == pytest.approx(statistics.mean([0.91, 0.92, 0.93, 0.91, 0.93]))


def test_every_format_has_the_figures_and_says_what_was_left_out(swept):
    shown = {
        name: swept("results", "out", *BY_SEEDS, "--format", name)
        for name in ("text", "csv", "md", "latex")
    }

    assert "1 0.5 sgd 2 0.5200 0.0141" in " ".join(shown["text"].stdout.split())
    assert "| 1 | 0.5 | sgd | 2 | 0.5200 ± 0.0141 |" in shown["md"].stdout
    assert r"$2$ & 0.25 & sgd & $3$ & $0.2520 \pm 0.0010$" in shown["latex"].stdout
    rows = list(csv.DictReader(io.StringIO(shown["csv"].stdout)))
    assert [(row["lr"], row["n"]) for row in rows] == [("0.5", "2"), ("0.25", "3")]
    assert float(rows[0]["mean"]) == pytest.approx(0.52)
    for done in shown.values():
        assert "Jobs that do not count: 1 failed." in done.stdout + done.stderr


def test_a_file_takes_its_format_from_its_ending_and_is_never_overwritten(swept, tmp_path):
    swept("results", "out", *BY_SEEDS, "--out", tmp_path / "table.tex")

    assert (tmp_path / "table.tex").read_text().startswith(r"\begin{tabular}")
    assert "exists" in swept("results", "out", "--out", tmp_path / "table.tex", status=2).stderr


def test_a_jobs_text_stays_text_in_a_spreadsheet_and_in_latex(swept):
    sheet = swept("results", "out", "--show", "@a|b_", "--format", "csv").stdout
    latex = swept("results", "out", "--maximize", "@a|b_", "--format", "latex").stdout

    assert [row["text"] for row in csv.DictReader(io.StringIO(sheet))] == ["'=1+1", *HOSTILE[1:]]
    assert r"\textbackslash{}input\{x\} 5\% \$y\$ \& z\_1" in latex
    assert r"@a\textbar{}b\_" in latex


def test_a_jobs_text_stays_text_in_rendered_markdown(swept):
    python = Path(os.environ.get("BERTH_TEST_FRAMEWORKS", Path(sys.executable).parent)) / "python3"
    render = (
        "import sys, markdown_it\n"
        "print(markdown_it.MarkdownIt().enable('table').render(sys.stdin.read()))"
    )
    markdown = swept("results", "out", "--maximize", "@a|b_", "--format", "markdown").stdout
    done = subprocess.run([python, "-c", render], input=markdown, capture_output=True, text=True)
    if "No module named 'markdown_it'" in done.stderr:
        pytest.skip("markdown-it-py is not installed")

    for text in HOSTILE:
        escaped = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
        assert f"<td>{escaped}</td>" in done.stdout
    assert ">@a|b_</th>" in done.stdout


def test_with_no_metric_it_shows_those_that_there_are(swept):
    text = swept("results", "out", "--over", "seed").stdout

    assert "0.5200" in text
    assert "prepare" not in text
    assert "To rank them, add --maximize acc." in text


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (("--maximize", "accc"), 'did you mean "acc"? The jobs have acc, '),
        (("--maximize", "acc", "--over", "seeds"), 'did you mean "seed"?'),
        (("--maximize", "acc", "--minimize", "epoch"), "give one --maximize or one --minimize"),
        (("--result", "best"), "add --maximize or --minimize"),
        (("--format", "latx"), 'did you mean "latex"?'),
    ],
)
def test_bad_options_are_refused_with_a_remedy(swept, options, complaint):
    assert complaint in swept("results", "out", *options, status=2).stderr


def test_several_runs_pool_their_seeds_and_a_copy_counts_once(swept, berth):
    berth.run(job("train", TRAIN, sweep=SWEEP | {"seed": [7]}), n=None)
    shutil.copytree(berth.out, berth.folder / "copy")

    best, _ = results(berth, swept.out, "out", "copy", *BY_SEEDS)["rows"]

    assert (best["n"], best["runs"]) == (3, [str(swept.out), "out"])
    assert best["mean"] == pytest.approx(statistics.mean([0.51, 0.53, 0.57]))


def test_a_live_run_and_a_killed_one_rank_only_what_has_finished(berth):
    command = 'echo acc={i} >> "$BERTH_REPORT"; test {i} = 1 || exec sleep 100'
    process = berth.start(job("a", command, sweep={"i": [1, 2]}), "--slots-per-node", "2", n=None)
    wait_until((berth.out / "run.h5").exists)

    def standing():
        found = results(berth, "out", "--maximize", "acc")
        rest = [(row["left_out"], row["so_far"]) for row in found["unranked"]]
        return [row["mean"] for row in found["rows"]], rest

    wait_until(lambda: standing() == ([1], [({"running": 1}, 2)]))
    process.kill()
    process.communicate()
    assert standing() == ([1], [({"interrupted": 1}, 2)])


def test_a_study_is_ranked_by_its_own_metric_and_its_text_lists_its_trials(berth):
    text = study('echo loss={x} >> "$BERTH_REPORT"', {"x": {"choice": [3, 1, 2]}}, trials=3)
    best = tune(berth, text)["best"]

    rows = results(berth, "out")["rows"]
    listed = [line.split() for line in berth("report", "out").stdout.splitlines()]

    assert [(row["parameters"]["x"], row["mean"]) for row in rows] == [(1, 1), (2, 2), (3, 3)]
    assert rows[0]["name"] == best["job"]
    assert [line[2] for line in listed if line[1:2] == ["finished"] and "trial" in line[0]] == [
        "1.000",
        "2.000",
        "3.000",
    ]


def test_a_study_that_lacks_its_metric_names_those_that_were_found(berth):
    text = study('echo eval_loss={x} >> "$BERTH_REPORT"', {"x": {"uniform": [0, 1]}}, trials=9)

    assert "eval_loss" in tune(berth, text, status=1)["stopped_because"]


def test_members_that_ran_an_edited_script_are_said_to_everywhere(berth):
    (berth.folder / "train.py").write_text("print('acc=1')\nopen('edit', 'w').write('0\\n')\n")
    wait = "until test -e edited; do sleep 0.02; done; : {i}"
    jobs = job("a", f"python3 -S train.py; {wait}", sweep={"i": [1, 2]})
    process = berth.start(jobs, "--slots-per-node", "1", n=None)
    berth.number_in("edit")
    (berth.folder / "train.py").write_text("print('acc=22')\n")
    (berth.folder / "edited").touch()
    closing = berth.finish(process).stdout

    (row,) = results(berth, "out", "--maximize", "acc", "--over", "i")["rows"]
    report = berth.report()

    assert (row["mean"], len(row["code"])) == (11.5, 2)
    assert 'The members of "a" ran different code' in closing
    assert "ran different code" in berth("results", "out").stdout
    assert [version["jobs"] for version in report["runs"][0]["mixed_code"][0]["versions"]] == [1, 1]
    first, _ = csv.DictReader(berth("report", "out", "--format", "csv").stdout.splitlines()[:3])
    assert first["code"] == report["jobs"][0]["code"]
    assert first["metric_sources"] == "acc=output"
    assert float(first["peak_ram_bytes"]) == report["jobs"][0]["peak_ram_bytes"] > 1e6


def test_in_python_parameters_are_numbers(swept):
    run = load(swept.out)

    costs = run.costs(program=swept.program)

    assert costs.loc["train-lr=0.5,opt=sgd,seed=3", "parameters.lr"] == 0.5
    assert costs["parameters.seed"].sum() == run.sweeps["seed"].sum() == 12
    assert set(costs["parameters.opt"].dropna()) == {"sgd"}


def test_in_python_a_source_that_was_taken_over_does_not_count(swept, tmp_path):
    path = shutil.copy(swept.out / "run.h5", tmp_path / "copy.h5")
    names = [(0, b"acc", b"output"), (1, b"acc", b"tensorboard")]
    with h5py.File(path, "r+") as record:
        rows = np.repeat(record["metrics"][:1], 4)
        rows["job"], rows["metric"], rows["value"] = [1, 2, 1, 1], [0, 0, 1, 1], [90, 80, 0.5, 0.6]
        del record["metrics"], record["metric_names"]
        record["metrics"] = rows
        record["metric_names"] = np.array(
            names, [("metric", "i4"), ("name", "S3"), ("source", "S11")]
        )

    metrics = load(path).metrics

    assert metrics[["job", "value", "source"]].to_numpy().tolist() == [
        [2, 80, "output"],
        [1, 0.5, "tensorboard"],
        [1, 0.6, "tensorboard"],
    ]
