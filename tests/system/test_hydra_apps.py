"""Real Hydra apps, which know nothing of berth, as the jobs of a sweep and of a study."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from harness import job
from test_frameworks import FRAMEWORKS

APP = """#!/usr/bin/env python3
import json, sys, hydra, yaml
from hydra.core.hydra_config import HydraConfig
from omegaconf import OmegaConf

@hydra.main(version_base=None, config_path="conf", config_name="config")
def main(cfg):
    with open(HydraConfig.get().runtime.output_dir + "/seen.json", "w") as file:
        json.dump(OmegaConf.to_container(cfg), file)
    for word in sys.argv[1:]:
        if word.startswith("model.hidden="):
            text = word.partition("=")[2]
            assert json.loads(text) == yaml.safe_load(text) == cfg.model.hidden
    print(f"loss={cfg.lr + len(cfg.model.hidden)}")

main()
"""
CONFIG = "lr: 0.5\nseed: 0\nsource: null\nmodel: {hidden: [1]}\n"
SWEEP = {"lr": [0.1], "seed": [1, 2]}


@pytest.fixture(autouse=True)
def app(berth):
    if subprocess.run([FRAMEWORKS / "python3", "-c", "import hydra"]).returncode != 0:
        pytest.skip("Hydra is not installed; set BERTH_TEST_FRAMEWORKS")
    berth.env["PATH"] = f"{FRAMEWORKS}:{berth.folder / 'bin'}:{berth.env['PATH']}"
    (berth.folder / "conf").mkdir()
    (berth.folder / "conf/config.yaml").write_text(CONFIG)
    (berth.folder / "app.py").write_text(APP)


def seen(berth, name):
    """What each member of the sweep found in its config, by its folder."""
    files = (berth.out / "jobs" / name).glob("*/seen.json")
    return {path.parent.name: json.loads(path.read_text()) for path in files}


def test_each_member_writes_in_its_own_folder_however_the_app_is_called(berth):
    berth.out = berth.folder / "résultats (1)"
    call = "python3 app.py lr={lr} seed={seed}"
    commands = {
        "told": {"command": call + " hydra.run.dir={job_dir}"},
        "inside": {"command": call, "cwd": "{job_dir}"},
        "neither": {"command": call + " --config-name config"},
        "words": {"command": [*call.split(), "--config-dir", "conf"]},
    }
    berth.run("".join(job(name, sweep=SWEEP, **keys) for name, keys in commands.items()))

    for name in commands:
        seeds = {folder: config["seed"] for folder, config in seen(berth, name).items()}
        assert seeds == {"lr=0.1,seed=1": 1, "lr=0.1,seed=2": 2}, name
    assert not (berth.folder / "outputs").exists()


def test_an_app_that_berth_cannot_see_is_given_links_that_no_glob_finds(berth):
    (berth.folder / "bin").mkdir()
    (berth.folder / "bin/tool").write_text(f'#!/bin/sh\nexec python3 {berth.folder}/app.py "$@"')
    (berth.folder / "bin/tool").chmod(0o755)
    (berth.folder / "run.sh").write_text('python3 app.py hydra.run.dir="$1" source="$2"/seen.json')
    jobs = (
        job("train", "tool seed={seed} hydra.run.dir={job_dir}", sweep=SWEEP)
        + job("eval", "sh run.sh {job_dir} {dir:train}", for_each="train")
        + job("names", "echo {dir:train}/* {dir:eval-lr=0.1,seed=1}", after=["eval"])
    )
    berth.run(jobs)

    source = Path(seen(berth, "eval")["lr=0.1,seed=2"]["source"])
    assert json.loads(source.read_text())["seed"] == 2
    listed = [os.path.relpath(path, berth.out / "jobs") for path in berth.log("names").split()]
    assert listed == ["train/lr=0.1,seed=1", "train/lr=0.1,seed=2", "eval/lr=0.1,seed=1"]


def test_a_run_dir_in_the_apps_config_is_kept(berth):
    (berth.folder / "conf/config.yaml").write_text(CONFIG + "hydra: {run: {dir: 'own/${seed}'}}")

    berth.run(job("app", "python3 app.py seed={seed}", sweep={"seed": 7}), n=None)

    assert (berth.folder / "own/7/seen.json").exists()


def test_hydra_json_and_yaml_read_the_same_list(berth):
    hidden = [[16], [[1e-5, 2.0], "a, b", 'c"d', True, "1"]]
    sweep = f"sweep = {{ model.hidden = {json.dumps(hidden)} }}\n"

    berth.run(job("app", "python3 app.py model.hidden={model.hidden}") + sweep)

    found = [config["model"]["hidden"] for config in seen(berth, "app").values()]
    assert sorted(found, key=len) == hidden


def test_each_trial_of_a_study_has_its_own_folder_and_the_best_runs_again(berth):
    (berth.folder / "study.toml").write_text(
        '[study]\ncommand = "python3 app.py model.hidden={model.hidden}"\n'
        'minimize = "loss"\ntrials = 2\n'
        "[space]\nmodel.hidden = { choice = [[8, 8], [4]] }\n"
    )
    berth("tune", "study.toml", "--out", berth.out, "--profile", "none")
    found = [config["model"]["hidden"] for config in seen(berth, "trial").values()]
    assert sorted(found) == [[4], [8, 8]]

    berth("run", berth.out / "best.toml", "--out", "again", "--profile", "none")
    (best,) = (berth.folder / "again/jobs/trial").glob("*/seen.json")
    assert json.loads(best.read_text())["model"]["hidden"] == [4]
