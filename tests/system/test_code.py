"""Which code each attempt ran, and `snapshot`, which freezes it."""

import shutil
import stat
import subprocess

import pytest
from harness import job
from test_tune import LINE, start, study

ONE_AT_A_TIME = ("--slots-per-node", "1")
WARNING = "ran different code"

# The first member edits the code once it has run, as a user might while the second waits.
EDIT = "if [ {i} = 1 ]; then sleep 0.5; %s; fi"

needs_git = pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")


def write(berth, files):
    for name, text in files.items():
        (berth.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (berth.folder / name).write_text(text)


def git(berth, *words):
    command = ["git", "-c", "user.name=a", "-c", "user.email=a@example.org", *words]
    return subprocess.check_output(command, cwd=berth.folder, text=True).strip()


def commit_all(berth):
    git(berth, "init", "-q")
    git(berth, "add", ".")
    git(berth, "commit", "-qm", "a")
    return git(berth, "rev-parse", "HEAD")


def versions(berth):
    return [(row["commit"].decode(), row["code"].decode()) for row in berth.table("attempts")]


def sweep(berth, command, members=(1, 2), options=(), status=0, **keys):
    text = job("a", command, sweep={"i": list(members)}, **keys)
    return berth.run(text, *ONE_AT_A_TIME, *options, status=status, n=None).stderr


def printed(berth):
    return [path.read_text().strip() for path in sorted(berth.out.glob("logs/*/*/*.out"))]


@pytest.mark.parametrize("in_git", [False, pytest.param(True, marks=needs_git)])
def test_an_edit_while_a_sweep_waits_is_recorded_and_warned_of_once(berth, in_git):
    write(berth, {"train.py": "from models.net import V; print(V)", "models/net.py": "V = 1"})
    commit = commit_all(berth) if in_git else ""

    said = sweep(berth, "python3 -B train.py; " + EDIT % "echo V = 2 > models/net.py", (1, 2, 3))

    first, second, third = versions(berth)
    assert printed(berth) == ["1", "2", "2"]
    assert first != second == third
    assert {first[0], second[0]} == {commit}
    assert bool(first[1]) != in_git
    assert said.count(f'warning: the members of "a" {WARNING}') == 1
    assert WARNING in berth("report", berth.out).stdout


@pytest.mark.parametrize("in_git", [False, pytest.param(True, marks=needs_git)])
def test_what_jobs_write_beside_their_script_is_no_code(berth, in_git):
    outputs = "results.json config.json hparams.yaml model.pt copy/train.sh copy/config.yaml"
    script = f"mkdir -p copy; for name in {outputs.replace('.', '_')}; do\n"
    script += "echo $1 > $(echo $name | tr _ .); done"
    write(berth, {"train.sh": script, "results.json": "0"})
    if in_git:
        commit_all(berth)

    said = sweep(berth, "sh train.sh {i}; sleep 0.3")
    sweep(berth, "sh train.sh {i}; sleep 0.3", (1, 2, 3), ["--resume"])

    assert (berth.folder / "copy/train.sh").read_text() == "3\n"
    assert len(set(versions(berth))) == 1
    assert WARNING not in said


@needs_git
def test_a_commit_that_leaves_the_code_as_it_is_makes_no_new_version(berth):
    write(berth, {"train.sh": "true"})
    commit = commit_all(berth)
    again = "git -c user.name=a -c user.email=a@example.org commit -q --allow-empty -m b"

    assert WARNING not in sweep(berth, "sh train.sh; " + EDIT % again)

    assert versions(berth) == [(commit, "")] * 2
    assert git(berth, "rev-parse", "HEAD") != commit


def test_an_edit_between_legs_is_warned_of(berth):
    write(berth, {"train.sh": "echo 1"})
    sweep(berth, "sh train.sh {i}", [1])
    write(berth, {"train.sh": "echo 2"})

    assert f'warning: the members of "a" {WARNING}' in sweep(
        berth, "sh train.sh {i}", options=["--resume"]
    )


PROJECT = {
    "train.py": "import util; from models.net import V; "
    "print(util.V, V, open('conf/a.yaml').read())",
    "util.py": "V = 1",
    "models/net.py": "V = 1",
    "conf/a.yaml": "1",
    "run.sh": "python3 train.py",
}


@pytest.mark.parametrize(
    "command",
    [
        "python3 train.py",
        "python3 -m train",
        "sh run.sh",
        "python3 HERE/train.py",
        "cd HERE; sh run.sh",
    ],
)
def test_a_snapshot_freezes_scripts_imports_and_settings(berth, command):
    write(berth, PROJECT)
    edit = "cd $ORIGINAL; sed -i s/1/2/ util.py models/net.py conf/a.yaml; : > train.py"
    command = command.replace("HERE", str(berth.folder))
    berth.env["ORIGINAL"] = str(berth.folder)

    said = sweep(berth, f"{command}; if [ {{i}} = 1 ]; then {edit}; fi", snapshot=True)

    assert printed(berth) == ["1 1 1"] * 2
    assert (berth.folder / "util.py").read_text() == "V = 2"
    assert len(set(versions(berth))) == 1
    assert WARNING not in said
    assert len(list((berth.out / "snapshots").iterdir())) == 1


def test_a_snapshot_is_kept_across_a_resume_until_a_new_one_is_asked_for(berth):
    write(berth, {"train.py": "print(1)"})
    keys = {"snapshot": True, "cwd": "{job_dir}"}
    sweep(berth, "python3 train.py {i}", [1], **keys)
    write(berth, {"train.py": "print(2)"})

    said = sweep(berth, "python3 train.py {i}", [1, 2], ["--resume"], **keys)
    sweep(berth, "python3 train.py {i}", [1, 2, 3], ["--rerun-changed"], **keys)

    assert printed(berth) == ["1", "1", "2"]
    assert "--rerun-changed takes a new copy" in said


def test_data_is_reached_and_not_copied_and_outputs_end_where_they_would_have(berth):
    script = """
        cat ../data/set.bin made.txt
        mkdir -p results; echo $1 > results/$1; echo $1 >> log.csv
        echo $1 > best.tmp; mv best.tmp best.pt
    """
    write(berth, {"code/train.sh": script, "code/best.pt": "old", "data/set.bin": "data "})
    jobs = job("prepare", "echo made > made.txt", cwd="code")
    keys = {"cwd": "code", "after": ["prepare"], "snapshot": True, "sweep": {"i": [1, 2]}}
    jobs += job("train", "sh -e train.sh {i}", **keys)
    jobs += job("sum", "cat results/* log.csv best.pt", cwd="code", after=["train"])

    berth.run(jobs, *ONE_AT_A_TIME, n=None)

    assert printed(berth) == ["data made"] * 2
    assert berth.log("sum").split() == ["1", "2", "1", "2", "2"]
    left = [path for path in (berth.out / "snapshots/0/files").rglob("*") if not path.is_dir()]
    assert [path.name for path in left] == ["train.sh"]
    assert not any(path.is_symlink() for path in berth.folder.rglob("*"))
    assert (berth.folder / "code/best.pt").read_text() == "2\n"
    assert (berth.folder / "code/results/2").read_text() == "2\n"
    assert stat.S_IMODE((berth.out / "snapshots/0").stat().st_mode) == 0o700


def test_a_submitted_file_is_frozen_when_submit_returns(berth):
    run = berth.start(job("gate", "echo 1 > started; until [ -e open ]; do sleep 0.05; done"), n=2)
    berth.number_in("started")
    more = job("b", "sh train.sh", snapshot=True, after=["gate"])
    write(berth, {"train.sh": "echo 1", "more.toml": more})

    berth("submit", berth.out, "more.toml")
    write(berth, {"train.sh": "echo 2", "open": ""})
    berth.finish(run)

    assert berth.log("b") == "1\n"


def test_a_study_runs_from_its_snapshot(berth):
    write(berth, {"train.sh": 'echo loss=1 >> "$BERTH_REPORT"'})
    berth.env["ORIGINAL"] = str(berth.folder)
    command = "sh train.sh {x}; cd $ORIGINAL; sed -i s/1/2/ train.sh"

    berth.finish(start(berth, study(command, LINE, trials=2, parallel=1, snapshot=True)))

    assert list(berth.table("trials")["value"]) == [1, 1]


def test_code_past_the_limit_is_refused_before_anything_starts(berth):
    write(berth, {"train.py": "", "table.py": ""})
    with (berth.folder / "table.py").open("wb") as large:
        large.truncate(10**12)

    said = sweep(berth, "python3 train.py {i}", snapshot=True, status=2)

    assert "jobs.toml:" in said
    assert f"of 256 MB; the largest is {berth.folder}/table.py" in said
    assert not berth.out.exists()
