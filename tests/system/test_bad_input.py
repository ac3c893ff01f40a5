import re

import pytest
from harness import job

INNOCENT = job("innocent", "touch started")


@pytest.mark.parametrize("n", [None, 5])
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (
            job("a", "true", retires=1),
            'jobs.toml:7: unknown key "retires" in [[job]]; did you mean',
        ),
        (job("innocent", "true"), 'jobs.toml:5: duplicate job name "innocent"'),
        (job("a", "true", after=["a"]), "jobs.toml:7: after makes a cycle"),
        (job("a", "true", ranks=4096), 'jobs.toml:5: job "a" needs 4096 slots'),
        (job("a", "true", device="H100"), 'jobs.toml:5: job "a" needs device "H100"'),
        (job("a", "true", class_="comptue"), 'jobs.toml:7: job "a" has class "comptue"'),
        (job("a", "true", cpus=4096), 'jobs.toml:5: job "a" needs'),
        (job("a", "true", sweep="absent.csv"), "absent.csv: cannot be read"),
    ],
    ids=["key", "name", "cycle", "ranks", "device", "class", "cpus", "csv"],
)
def test_a_bad_job_file_is_refused_once_and_nothing_starts(berth, fault, message, n):
    result = berth.run(INNOCENT + fault, n=n, status=2)

    assert result.stderr.count(message) == 1
    assert [path.name for path in berth.folder.iterdir()] == ["jobs.toml"]


def test_a_job_that_fits_only_unevenly_is_told_about_shape(berth):
    nodes = {"big": 3, "small": 1}

    assert 'shape = "any"' in berth.run(job("a", "true", ranks=4), nodes=nodes, status=2).stderr
    berth.run(job("a", "true", ranks=4, shape="any"), nodes=nodes)


def test_an_out_that_holds_a_run_is_left_as_it_is(berth):
    def contents():
        return {path: path.read_bytes() for path in berth.out.rglob("*") if path.is_file()}

    berth.run(job("first", "echo precious"))
    before = contents()

    result = berth.run(INNOCENT, status=2)

    assert "already holds a run" in result.stderr
    assert contents() == before
    assert not (berth.folder / "started").exists()


def test_an_out_that_cannot_be_made_is_refused(berth):
    berth.out = berth.folder / "jobs.toml" / "out"

    assert "cannot be written" in berth.run(INNOCENT, status=2).stderr


def test_a_bad_option_is_named_once_under_mpirun(berth):
    result = berth.run(INNOCENT, "--dryrun", n=5, status=2)

    assert result.stderr.count('did you mean "--dry-run"?') == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "name a command"),
        (["rnu"], 'did you mean "run"?'),
        (["run"], "name one job file"),
        (["run", "--"], "give a command after --"),
        (["run", "a.toml", "--", "true"], "but not both"),
        (["run", "a.toml", "--ranks", "2"], "with a job file, set it there"),
        (["run", "--ranks", "4096", "--", "true"], 'berth: job "true" needs 4096 slots'),
        (["run", "--ranks", "2", "--", "torchrun", "a.py"], 'set launch = "per-node"'),
        (["run", "--launch", "pernode", "--", "true"], 'did you mean "per-node"?'),
        (["run", "absent.toml"], "absent.toml: cannot be read"),
        (["run", "a.toml", "--slots-per-node", "0"], "must be a whole number from 1"),
        (["report", "."], "holds no run"),
        (["report", ".", "--pue", "0.5"], "1 or more"),
        (["report", ".", "--carbon", "Narnia"], "neither an intensity in a known unit"),
    ],
)
def test_bad_usage_exits_2(berth, arguments, message):
    assert message in berth(*arguments, status=2).stderr


def test_every_help_ends_with_an_example(berth):
    commands = re.findall(r"^  (\w+(?: \w+)?)  ", berth("--help").stdout, re.M)

    assert len(commands) > 15
    for command in ["", *commands]:
        assert berth(*command.split(), "--help").stdout.splitlines()[-2] == "Example:"
