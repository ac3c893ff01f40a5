"""Jobs that follow a sweep member by member, and a summary that outlives a failure."""

import json

import pytest
from harness import job, wait_until


def pipeline(seeds=(1, 2, 3), train=""):
    """Seed 2 fails while the file `broken` exists."""
    return (
        job("prepare", "echo 10 > {job_dir}/data")
        + job(
            "train",
            "test {seed} != 2 -o ! -e broken; "
            "echo $(( $(cat {dir:prepare}/data) + {seed} )) > {job_dir}/model" + train,
            sweep={"seed": list(seeds)},
            after=["prepare"],
        )
        + job("eval", "cp {dir:train}/model {job_dir}/score", for_each="train")
        + job("summary", "cat {dir:eval}/*/score > {job_dir}/all", after_any=["eval"])
    )


def summary(berth):
    return (berth.out / "jobs/summary/all").read_text().split()


def attempts(berth):
    names = [name.decode() for name in berth.table("jobs")["name"]]
    return sorted(names[row["job"]] for row in berth.table("attempts"))


def states(berth):
    status = json.loads(berth("status", berth.out, "--format", "json").stdout)
    return {entry["name"]: entry for entry in status["jobs"]}


@pytest.fixture
def broken(berth):
    path = berth.folder / "broken"
    path.touch()
    return path


def test_a_pipeline_survives_a_failed_member_and_is_mended_by_a_retry(berth, broken):
    berth.run(pipeline(), status=1)
    assert summary(berth) == ["11", "13"]
    assert berth.jobs()["eval-seed=2"]["state"] == "skipped"
    assert berth.table("dependencies")["any_outcome"].tolist() == [0] * 6 + [1]
    first = attempts(berth)

    berth.run(pipeline(), "--resume", status=1, n=None)
    assert attempts(berth) == first

    broken.unlink()
    plan = berth.run(pipeline(), "--retry-failed", "--dry-run", "--format", "json", n=None)
    waves = {entry["name"]: entry["wave"] for entry in json.loads(plan.stdout)["jobs"]}
    assert waves == {"train-seed=2": 1, "eval-seed=2": 2, "summary": 3}
    assert "cp {dir:train-seed=2}/model" in plan.stdout

    berth.run(pipeline(), "--retry-failed", n=None)
    assert summary(berth) == ["11", "12", "13"]
    assert attempts(berth) == sorted([*first, *waves])
    assert (berth.out / "jobs/.superseded/summary/attempt-0/all").read_text() == "11\n13\n"


def test_a_new_member_or_a_changed_command_reruns_only_what_follows_it(berth):
    berth.run(pipeline([1]), n=None)
    first = attempts(berth)

    resumed = berth.run(pipeline([4, 1]), "--resume", n=None)
    assert attempts(berth) == sorted([*first, "train-seed=4", "eval-seed=4", "summary"])
    assert "--rerun-changed" not in resumed.stderr

    berth.run(pipeline([4, 1], "; echo 0 >> {job_dir}/model"), "--rerun-changed", n=None)
    assert summary(berth) == ["11", "0", "14", "0"]
    assert attempts(berth).count("prepare") == 1


def test_a_replay_makes_the_summary_wait_for_the_failure_that_skipped_its_input(berth):
    jobs = (
        job("train", "sleep 0.2; false")
        + job("eval", "true", after=["train"])
        + job("summary", "sleep 0.2", after_any=["eval"])
    )
    berth.run(jobs, status=1)

    replay = json.loads(berth("simulate", "jobs", "--trace", berth.out, "--format", "json").stdout)

    ran = berth.table("attempts")
    assert replay["makespan_s"] == pytest.approx((ran["end"] - ran["start"]).sum())


def test_a_count_of_gpus_is_not_taken_for_a_misspelt_count_of_cpus(berth):
    for refused in (
        berth.run(job("a", "true", gpus=4), status=2, n=None),
        berth("run", "--gpus", "4", "--", "true", status=2),
    ):
        assert "ranks" in refused.stderr
        assert "cpus" not in refused.stderr


def test_placeholders_name_a_members_counterpart(berth):
    jobs = job(
        "train",
        "test {seed} != 2; echo {lr} {seed} > {job_dir}/model",
        sweep={"seed": [1, 2], "lr": 0.1},
    ) + job(
        "eval",
        "cat {dir:train-seed={seed},lr=0.1}/model",
        sweep={"seed": [1, 2]},
        after=["train-lr=0.1,seed={seed}"],
    )
    berth.run(jobs, status=1, n=None)

    assert berth.log("eval/seed=1") == "0.1 1\n"
    assert berth.jobs()["eval-seed=2"]["state"] == "skipped"


def test_a_submitted_file_follows_a_sweep_of_the_live_run_and_its_later_members(berth):
    def train(*seeds):
        wait = "until test -e go; do sleep 0.02; done"
        return job("train", wait + "; echo {seed} > {job_dir}/model", sweep={"seed": list(seeds)})

    run = berth.start(train(1, 2), n=None)
    wait_until(lambda: (berth.out / "logs/train/seed=1").exists())
    more = berth.folder / "more.toml"
    more.write_text(job("eval", "echo {sed}", for_each="train"))
    assert 'more.toml:3: job "eval" uses {sed}' in berth("submit", berth.out, more, status=2).stderr
    more.write_text(
        job(
            "eval", "echo {on} $(cat {dir:train}/model)", for_each="train", sweep={"on": ["a", "b"]}
        )
        + job("last", "true", after_any=["eval", "train"])
    )
    berth("submit", berth.out, more)
    assert states(berth)["eval-on=a,seed=2"]["reason"] == 'it comes after "train-seed=2"'
    (berth.folder / "go").touch()
    berth.finish(run)
    assert berth.log("eval/on=b,seed=2") == "b 2\n"

    berth.run(train(1, 2, 3), "--resume", n=None)
    assert berth.log("eval/on=a,seed=3") == "a 3\n"
    assert attempts(berth).count("last") == 2


def test_a_live_retry_runs_the_summary_again(berth, broken):
    run = berth.start(pipeline(), "--keep-open", n=None)
    wait_until(lambda: (berth.out / "jobs/summary/all").exists())
    berth("wait", berth.out, "summary")
    broken.unlink()

    berth("retry", berth.out, "train")
    berth("wait", berth.out)

    assert summary(berth) == ["11", "12", "13"]
    assert (berth.out / "jobs/.superseded/summary/attempt-0/all").read_text() == "11\n13\n"
    berth("cancel", berth.out, "--drain")
    run.communicate()


def test_a_member_is_not_retried_under_a_summary_that_runs(berth):
    jobs = job("train", "false") + job("summary", "echo $$ > pid; sleep 60", after_any=["train"])
    berth.start(jobs, n=None)
    berth.number_in("pid")

    refused = berth("retry", berth.out, "train", status=2)

    assert '"summary" is running' in refused.stderr


def test_a_secret_of_a_sweep_stays_out_of_the_names_of_those_that_follow_it(berth):
    jobs = job("train", "true --password {p}", sweep={"p": ["hunter2hunter2"]})
    berth.run(jobs + job("eval", "test $(printf %s {p} | wc -c) = 14", for_each="train"), n=None)

    assert len(berth.jobs()) == 2
    assert b"hunter2hunter2" not in (berth.out / "run.journal").read_bytes()
    assert "hunter2hunter2" not in json.dumps(berth.report())
    assert not list(berth.out.rglob("*hunter2*"))


def test_a_script_beside_the_job_file_is_found_from_the_jobs_folder(berth):
    (berth.folder / "tool").mkdir()
    for name in ("app.py", "tool/cli.py"):
        (berth.folder / name).write_text(
            "import os; print('beside', os.path.basename(os.getcwd()))"
        )
    (berth.folder / "run.sh").write_text("#!/bin/sh\necho beside $PPID\n")
    (berth.folder / "run.sh").chmod(0o755)
    here = {"cwd": "{job_dir}"}
    jobs = (
        job("text", "python3 -u app.py", **here)
        + job("words", ["env", "A=it's", "python3", "./app.py"], **here)
        + job("module", "true && python3 -m tool.cli", **here)
        + job("program", "./run.sh", **here)
        + job("copy", "python3 app.py", setup="echo 'print(1)' > app.py", **here)
        + job("output", "echo 'print(2)' > new; cp new app.py; python3 app.py", **here)
    )
    berth.run(jobs, n=None)

    for name in ("text", "words", "module"):
        assert berth.log(name) == f"beside {name}\n"
    assert berth.log("program").startswith("beside")
    assert (berth.log("copy"), berth.log("output")) == ("1\n", "2\n")
    assert "beside" in (berth.folder / "app.py").read_text()
