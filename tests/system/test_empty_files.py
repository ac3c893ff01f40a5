"""Empty logs and folders are removed, and no job can tell."""

import pytest
from harness import job, wait_until
from test_tune import study, tune


def left_in(berth):
    paths = [path for top in ("logs", "jobs") for path in (berth.out / top).rglob("*")]
    return sorted(str(path.relative_to(berth.out)) for path in paths)


@pytest.mark.parametrize("n", [None, 2])
def test_jobs_that_write_nothing_leave_only_their_sweeps_folders(berth, n):
    berth.run(
        job("short", ["true"], sweep={"i": list(range(50))})
        + job("long", "sleep 0.3")
        + job("gang", "true", ranks=2),
        "--slots-per-node=2",
        n=n,
    )

    assert left_in(berth) == ["jobs/short", "logs/short"]
    assert berth("logs", "out").stdout == ""


def test_each_of_a_burst_of_jobs_finds_clean_files_and_keeps_what_it_wrote(berth):
    script = """
        test -f $BERTH_REPORT; test ! -s $BERTH_REPORT; test -z "$(ls -A {job_dir})"
        test -d {job_dir}; test ! -k {job_dir}
        case {does} in
            out) echo {i};;
            err) echo {i} >&2;;
            report) echo i={i} >> $BERTH_REPORT;;
            file) echo {i} > {job_dir}/.kept;;
            mode) chmod +t {job_dir};;
        esac
    """
    kinds = ["nothing", "out", "err", "report", "file", "mode"]
    berth.run(job("a", script, sweep={"i": [0, 1, 2], "does": kinds}), "--slots-per-node=1", n=None)

    files = [berth.out / path for path in left_in(berth) if (berth.out / path).is_file()]
    found = {(path.parent.name, path.name): path.read_text() for path in files}
    assert found == {
        (f"does={does},i={i}", name): f"{prefix}{i}\n"
        for i in range(3)
        for does, name, prefix in [
            ("out", "attempt-0.rank-0.out", ""),
            ("err", "attempt-0.rank-0.err", ""),
            ("report", "attempt-0.rank-0.report", "i="),
            ("file", ".kept", ""),
        ]
    }
    assert len(left_in(berth)) == 2 + 2 * len(files)


def test_a_gangs_folder_stays_until_its_last_rank_has_ended(berth):
    first_has_gone = "[ -e began ] && [ ! -e out/logs/a/attempt-0.rank-0.out ]"
    late = f"until {first_has_gone}; do sleep 0.02; done; touch {{job_dir}}/late"
    berth.run(job("a", f"if [ $RANK = 0 ]; then touch began; else {late}; fi", ranks=2))

    assert left_in(berth) == ["jobs/a", "jobs/a/late"]


def test_a_folder_that_another_job_names_is_there(berth):
    berth.run(
        job("a", ["true"])
        + job("s", ["true"], sweep={"i": [0, 1]})
        + job("b", "ls {dir:s}; touch {dir:a}/x", after=["a", "s"])
    )

    assert (berth.out / "jobs/a/x").exists()


def test_a_submitted_job_finds_the_folder_of_one_that_left_nothing(berth):
    run = berth.start(job("gate", "until [ -e open ]; do sleep 0.02; done") + job("a", "touch ran"))
    wait_until(lambda: (berth.folder / "ran").exists() and not (berth.out / "jobs/a").exists())
    later = job("b", "touch {dir:a}/x || true; touch open", after=["a"])
    (berth.folder / "later.toml").write_text(later)
    berth("submit", "out", "later.toml")
    berth.finish(run)

    assert (berth.out / "jobs/a/x").exists()


def test_a_failure_names_only_a_log_that_is_there(berth):
    result = berth.run(
        job("errors", "echo no; echo no >&2; exit 1")
        + job("output", "echo no; exit 1")
        + job("silent", "exit 1"),
        status=1,
    )

    assert [log.decode() for log in berth.table("attempts")["log"]] == [
        "logs/errors/attempt-0.rank-0.err",
        "logs/output/attempt-0.rank-0.out",
        "",
    ]
    assert "logs/silent" not in result.stdout + result.stderr


def test_following_a_silent_job_prints_nothing(berth):
    run = berth.start(job("a", "touch began; until [ -e open ]; do sleep 0.02; done"))
    wait_until((berth.folder / "began").exists)
    follow = berth.spawn([berth.program, "logs", "out", "a", "--follow"])
    (berth.folder / "open").touch()
    berth.finish(run)

    assert berth.finish(follow).stdout == ""


def test_the_link_to_a_best_trial_that_wrote_no_file_leads_to_a_folder(berth):
    tune(berth, study("echo loss={x} >> $BERTH_REPORT", {"x": {"choice": [1, 2]}}, trials=2))

    assert (berth.out / "best").is_dir()
