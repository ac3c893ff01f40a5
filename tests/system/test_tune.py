"""`berth tune`, from file to report. tests/runtime/tuner_test.cpp has what needs a clock."""

import json
import random
import signal

import pytest
from harness import ROOT, job, toml

BOWL = """awk 'BEGIN { print "calls=1 loss=" ({x} - 0.3)^2 + ({y} - 0.6)^2 }' >> "$BERTH_REPORT" """
PLANE = {"x": {"uniform": [0, 1]}, "y": {"uniform": [0, 1]}}
LINE = {"x": {"uniform": [0, 1]}}

# The search weighs what each trial costs. With these keys, it depends on no time or order.
UNTIMED = {"cost": "calls", "parallel": 1}


def study(command, space, **keys):
    if "maximize" not in keys:
        keys = {"minimize": "loss", **keys}
    lines = [f"{key} = {toml(value)}" for key, value in {"command": command, **keys}.items()]
    parameters = [f"{name} = {toml(kind)}" for name, kind in space.items()]
    return "\n".join(["[study]", *lines, "[space]", *parameters, ""])


def start(berth, text, *options, n=None):
    (berth.folder / "study.toml").write_text(text)
    command = [berth.program, "tune", "study.toml", "--out", berth.out, "--profile", "none"]
    return berth.launch([*command, "--slots-per-node", "2", "--format", "json", *options], n)


def tune(berth, text, *options, status=0, n=None):
    return json.loads(berth.finish(start(berth, text, *options, n=n), status).stdout)


def states(found):
    return [trial["state"] for trial in found["results"]]


def test_it_finds_a_minimum_and_leaves_a_job_file_that_runs_it(berth):
    command = BOWL + '; echo {x} "$NOTE" $RANK'
    text = study(command, PLANE, trials=40, ranks=2, env={"NOTE": 'a "b"'}, **UNTIMED)
    found = tune(berth, text, n=2)

    assert (found["trials"], found["ending"]) == (40, "trials")
    assert found["best"]["value"] < 0.003
    assert found["best"]["params"] == pytest.approx({"x": 0.3, "y": 0.6}, abs=0.06)
    assert found["spent"] == 40
    assert berth.report()["runs"][0]["study"]["best"] == found["best"]
    assert (
        "It stopped because it had run as many trials as it may"
        in berth("report", berth.out).stdout
    )

    berth(
        "run",
        berth.out / "best.toml",
        "--out",
        "again",
        "--profile",
        "none",
        "--slots-per-node",
        "2",
    )
    (printed,) = (berth.folder / "again").glob("logs/*/*/*rank-1.out")
    assert printed.read_text() == f'{found["best"]["params"]["x"]} a "b" 1\n'


@pytest.mark.parametrize("method", ["gittins", "logeipc", "random"])
def test_every_kind_of_parameter_is_searched_and_no_configuration_twice(berth, method):
    space = {
        "kind": {"choice": ["a b", "$(c)"]},
        "depth": {"int": [1, 3]},
        "width": {"log_int": [2, 3], "when": {"kind": "a b"}},
    }
    command = 'test {kind} = "a b" && w={width} || w=0; d={depth}; '
    command += 'echo score=$((d * w)) >> "$BERTH_REPORT"'
    found = tune(berth, study(command, space, maximize="score", trials=50), "--method", method)

    assert (found["ending"], found["trials"]) == ("exhausted", 9)
    assert found["best"]["params"] == {"kind": "a b", "depth": 3, "width": 3}
    assert found["best"]["value"] == 9
    assert {"kind": "$(c)", "depth": 1} in [trial["params"] for trial in found["results"]]


def test_importances_tell_the_parameter_that_matters(berth):
    command = 'echo calls=1 loss={x} unused={y} >> "$BERTH_REPORT"'
    found = tune(berth, study(command, PLANE, trials=20, **UNTIMED))

    assert found["importances"]["x"] > 0.9
    assert sum(found["importances"].values()) == pytest.approx(1)


def test_a_cost_in_joules_comes_from_the_real_meters(berth):
    berth.env["FAKE_GPUS"] = "Tesla V100-SXM2-16GB,1,16,250,counter;"
    found = tune(berth, study(f"sleep 1000; {BOWL}", PLANE, cost="joules", budget=20), status=1)

    assert (found["ending"], states(found)) == ("budget", ["stopped"])
    assert found["spent"] == pytest.approx(found["jobs"][0]["device_joules"], rel=0.02)


def test_a_reported_cost_is_learnt_and_a_price_stops_the_study(berth):
    command = BOWL + '; echo tokens=10 >> "$BERTH_REPORT"'
    price = {"improvement": 0.01, "cost": 10}
    found = tune(berth, study(command, PLANE, cost="tokens", price=price, trials=100, parallel=1))

    assert found["ending"] == "price"
    assert found["spent"] == 10 * found["trials"]
    assert found["best"]["value"] < 0.05


@pytest.mark.parametrize(
    "fault", ['echo loss=nan >> "$BERTH_REPORT"; sleep 100', "echo CUDA out of memory >&2; exit 1"]
)
def test_a_region_that_fails_is_learnt_and_not_retried(berth, fault):
    command = f"awk 'BEGIN {{ exit {{x}} > 0.5 }}' || {{ {fault}; }}; {BOWL}"
    found = tune(berth, study(command, PLANE, trials=40, **UNTIMED))

    assert "failed" in states(found)
    assert states(found)[20:].count("failed") <= 5
    assert found["best"]["value"] < 0.01
    assert all(entry["attempts"] == 1 or entry["state"] == "cancelled" for entry in found["jobs"])


def test_a_lost_trial_runs_again_and_is_no_failure(berth):
    lose = "sleep 0.1; kill -9 $PPID; sleep 9"
    command = f'test "$BERTH_JOB $BERTH_ATTEMPT" != "trial-1 0" || {{ {lose}; }}; {BOWL}'
    found = tune(berth, study(command, PLANE, trials=4))

    assert states(found) == ["finished"] * 4
    assert berth.table("trials")["lost_cost"][1] > 0


@pytest.mark.parametrize(
    ("command", "ending", "words"),
    [("exit 3 {x}", "failures", "all failed"), ("true {x}", "silence", "did not report loss")],
)
def test_a_study_whose_first_trials_give_nothing_stops_and_says_so(berth, command, ending, words):
    found = tune(berth, study(command, LINE, budget="1h"), status=1)

    assert (found["ending"], found["best"]) == (ending, None)
    assert words in found["stopped_because"]
    assert found["trials"] <= 10


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_study_loses_no_finished_trial(berth, number):
    gate = 'test "$BERTH_JOB" != trial-5 -o -e open || { echo 1 > waiting; sleep 100; }'
    text = study(f'{gate}; echo "$BERTH_JOB" >> ran; {BOWL}', PLANE, trials=9, parallel=1)
    first = start(berth, text)
    berth.number_in("waiting")
    first.send_signal(number)
    first.communicate()
    before = berth.report()["runs"][0]["study"]["results"][:5]
    (berth.folder / "open").touch()

    found = tune(berth, text, "--resume")

    assert found["results"][:5] == before
    assert states(found) == ["finished"] * 9
    assert (berth.folder / "ran").read_text().split() == [f"trial-{i}" for i in range(9)]
    assert tune(berth, text.replace("trials = 9", "trials = 11"), "--resume")["trials"] == 11


@pytest.mark.parametrize("edit", [("0.3", "0.9"), ("trials = 2", 'trials = 2\nenv = { A = "b" }')])
def test_a_study_that_was_edited_is_not_resumed_and_keeps_its_best_job(berth, edit):
    text = study(BOWL, PLANE, trials=2)
    tune(berth, text)
    best = (berth.out / "best.toml").read_text()

    for options in ([], ["--dry-run"], ["--rerun-changed"]):
        refusal = berth.finish(start(berth, text.replace(*edit), "--resume", *options), 2).stderr
        assert "command or settings have changed" in refusal
        assert f"--warm-start {berth.out}" in refusal
    assert (berth.out / "best.toml").read_text() == best


def test_a_command_that_gave_no_result_may_be_edited(berth):
    tune(berth, study("no-such-program {x} {y}", PLANE, trials=2), status=1)

    found = tune(berth, study(BOWL, PLANE, trials=2), "--resume", "--retry-failed")

    assert states(found) == ["finished"] * 2
    assert "awk" in (berth.out / "best.toml").read_text()


def test_a_warm_start_begins_where_the_earlier_study_got_to(berth):
    tune(berth, study(BOWL, PLANE, trials=40, **UNTIMED))
    earlier, berth.out = berth.out, berth.folder / "second"

    found = tune(berth, study(BOWL, PLANE, trials=6, **UNTIMED), "--warm-start", earlier)

    assert found["trials"] == 6
    assert found["best"]["value"] < 0.005
    berth.out = berth.folder / "third"
    other = start(berth, study(BOWL, PLANE, maximize="loss", trials=1), "--warm-start", earlier)
    assert "is a study to minimize loss" in berth.finish(other, 2).stderr


def test_a_study_can_be_cancelled_takes_no_jobs_and_is_no_run_to_resume(berth):
    run = start(berth, study("echo 1 > started; sleep 100 # {x}", LINE, budget="1h"))
    berth.number_in("started")
    (berth.folder / "jobs.toml").write_text(job("a", "true"))
    assert "takes no other jobs" in berth("submit", berth.out, "jobs.toml", status=2).stderr

    berth("cancel", berth.out, "--all")

    assert json.loads(berth.finish(run, 1).stdout)["ending"] == "cancelled"
    assert (
        "holds a study"
        in berth("run", "jobs.toml", "--out", berth.out, "--resume", status=2).stderr
    )


@pytest.mark.parametrize(
    ("change", "line", "words"),
    [
        (("[0, 1]", "[1, 1]"), 6, "x has an empty range"),
        (("[0, 1]", "[1, 0]"), 6, "x has a reversed range"),
        (("uniform = [0, 1]", "log = [-1, 1]"), 6, "reaches zero"),
        (("uniform = [0, 1]", "int = [0.5, 2]"), 6, "whole ends"),
        (("uniform", "unifrom"), 6, '"uniform"?'),
        (("[0, 1] }", '[0, 1], when = { z = "a" } }'), 6, "higher up"),
        (("{x}", "{x} {z}"), 2, "uses {z}, which is not in [space]"),
        (("{x}", ""), 6, "would change nothing"),
        (("budget = 5", "budget = 0"), 4, "must be above 0"),
        (("budget = 5", "budget = -2"), 4, "must be above 0"),
        (("budget = 5", ""), 1, "would never end"),
        (("budget = 5", "price = 5"), 4, "what an improvement is worth"),
        (("budget = 5", "budget = 5\nranks = 3"), 1, "needs 3 slots"),
    ],
)
def test_a_bad_study_is_refused_with_its_line(berth, change, line, words):
    text = study("echo {x}", LINE, budget=5).replace(*change)

    complaint = berth.finish(start(berth, text), 2).stderr

    assert f"study.toml:{line}: " in complaint
    assert words in complaint
    assert not berth.out.exists()


def test_a_dry_run_shows_the_first_trials(berth):
    found = tune(berth, study("train {x}", LINE, trials=9), "--dry-run")

    assert [entry["name"] for entry in found["jobs"]] == ["trial-0", "trial-1"]
    assert not berth.out.exists()


def test_the_example_tunes_the_built_in_training(berth):
    text = (ROOT / "examples/tune-fashion-mnist.toml").read_text()
    text = text.replace("--data /usr/share/datasets/fashion-mnist", "--generated 1200")
    # Trials this short would be stopped or not by a race.
    found = tune(berth, text.replace('budget      = "2m"', 'trials = 8\nearly_stopping = "none"'))

    assert found["best"]["value"] > 0.3
    assert (berth.out / "best.toml").exists()


def test_simulate_tune_beats_random_search_on_a_table_however_it_was_saved(berth):
    rows = [(x, kind, (x / 200 - 0.7) ** 2 + (kind != "b")) for x in range(200) for kind in "abc"]
    clean = "x,kind,loss\n" + "".join(f"{x},{kind},{loss:.6f}\n" for x, kind, loss in rows)
    (berth.folder / "clean.csv").write_text(clean)
    (berth.folder / "saved.csv").write_text(
        "\ufeffResults\r\n" + clean.replace(",", ";").replace(".", ",").replace("\n", "\r\n")
    )

    def simulated(table):
        options = ["--table", table, "--budget", "20", "--method", "all", "--format", "json"]
        return json.loads(berth("simulate", "tune", *options).stdout)["results"]

    gittins, logeipc, random = simulated("clean.csv")
    assert max(gittins["regret"], logeipc["regret"]) < random["regret"] / 3
    assert {each["spent"] for each in gittins["studies"]} == {20}
    assert simulated("saved.csv") == [gittins, logeipc, random]


@pytest.mark.parametrize("fault", ["exit 3", "exit 0"])
def test_a_mended_program_gets_its_trials_again(berth, fault):
    text = study(f"test -e mended || {fault}; {BOWL}", PLANE, trials=3, retries=0)
    before = tune(berth, text, status=1)
    (berth.folder / "mended").touch()

    found = tune(berth, text, "--resume", "--retry-failed")

    assert states(found) == ["finished"] * 3
    assert found["results"][0]["params"] == before["results"][0]["params"]


def test_a_trial_that_the_user_cancelled_waits_for_a_retry(berth):
    text = study(f"test -e started || {{ echo 1 > started; sleep 100; }}; {BOWL}", PLANE, trials=1)
    run = start(berth, text)
    berth.number_in("started")
    berth("cancel", berth.out, "trial-0")

    assert states(json.loads(berth.finish(run, 1).stdout)) == ["cancelled"]
    assert states(tune(berth, text, "--resume", status=1)) == ["cancelled"]
    assert states(tune(berth, text, "--resume", "--retry-failed")) == ["finished"]


def test_a_warm_start_is_no_worse_than_a_study_that_tried_everything(berth):
    text = study('echo loss={x} >> "$BERTH_REPORT"', {"x": {"int": [1, 4]}}, trials=4)
    tune(berth, text)
    earlier, berth.out = berth.out, berth.folder / "second"

    assert tune(berth, text, "--warm-start", earlier)["results"][0]["value"] == 1


def curves_table(berth, rows):
    heading = "x," + ",".join(f"loss_{epoch}" for epoch in range(1, 11))
    (berth.folder / "t.csv").write_text("\n".join([heading, *rows, ""]))
    return ["simulate", "tune", "--table", "t.csv", "--format", "json"]


@pytest.mark.parametrize("pausing", [[], ["--no-pause"]])
def test_one_trial_finishes_though_many_share_a_small_budget(berth, pausing):
    rows = [f"{x}," + ",".join(str(x + 1 / epoch) for epoch in range(1, 11)) for x in range(50)]
    options = ["--budget", "5", "--parallel", "16", "--early-stopping", "all", *pausing]

    results = json.loads(berth(*curves_table(berth, rows), *options).stdout)["results"]

    assert None not in [each["best"] for result in results for each in result["studies"]]


def test_a_stopped_trial_runs_again_if_the_leader_fails_and_nothing_else_is_left(berth):
    rows = ["a," + "1," * 8 + "nan,nan", *(f"{x}" + f",{x}" * 10 for x in (2, 3, 4))]

    found = json.loads(berth(*curves_table(berth, rows), "--budget", "1000", "--no-pause").stdout)

    assert None not in [each["best"] for each in found["studies"]]


def test_a_price_ends_a_study_whose_loss_is_too_rugged_to_model(berth):
    draw = random.Random(1).random
    rows = "".join(f"{draw()},{draw()},{draw() ** 0.25}\n" for _ in range(2000))
    (berth.folder / "t.csv").write_text("x,y,loss\n" + rows)
    options = ["--table", "t.csv", "--price", "0.002", "--trials", "400", "--seeds", "3"]

    found = json.loads(berth("simulate", "tune", *options, "--format", "json").stdout)

    assert {each["ending"] for each in found["studies"]} == {"price"}


@pytest.mark.parametrize(
    ("last", "words"), [("Total", "sums up the others"), ("n/a", "must be a number")]
)
def test_a_stray_row_of_a_table_is_refused(berth, last, words):
    rows = [f"{x}" + ",1" * 9 + f",{loss}" for loss, x in enumerate([*range(20), last])]

    complaint = berth(*curves_table(berth, rows), "--budget", "5", status=2).stderr

    assert "t.csv:22: " in complaint
    assert words in complaint


def test_the_best_epoch_of_the_ranks_mean_is_the_result_that_was_asked_for(berth):
    command = 'for v in 9 {x} 7; do echo "Loss=$((v + 2 * RANK))"; done >> "$BERTH_REPORT"'
    text = study(command, {"x": {"int": [1, 2]}}, trials=2, ranks=2, early_stopping="none")

    found = tune(berth, text.replace("trials = 2", 'trials = 2\nresult = "best"'))

    assert (found["result"], found["best"]["value"]) == ("best", 2)
    assert sorted(berth.table("trials")["value"]) == [2, 3]
    assert "result" not in (berth.out / "best.toml").read_text()
    assert 'has result = "best"' in berth.finish(start(berth, text, "--resume"), 2).stderr


def test_a_tuned_real_is_a_real_in_best_toml(berth):
    command = 'echo "calls=1 loss={lr}" >> "$BERTH_REPORT"'
    tune(berth, study(command, {"lr": {"log": [1e-9, 1e-7]}}, trials=1))

    line = (berth.out / "best.toml").read_text().splitlines()[-1]
    assert line.startswith("lr = [0.0000000")
    assert 1e-9 <= json.loads(line.removeprefix("lr = "))[0] <= 1e-7


@pytest.mark.parametrize("trials", [1, 50])
def test_a_study_whose_metric_is_not_found_says_which_were(berth, trials):
    command = 'echo lr={x} eval_accuracy=1 >> "$BERTH_REPORT"'
    run = start(berth, study(command, LINE, maximize="accuracy", trials=trials))
    words = "did not report accuracy; the metrics found were eval_accuracy, lr."

    assert words in berth.finish(run, 1).stderr
    assert words in berth("report", berth.out).stdout
    assert len(berth.table("trials")["job"]) <= 3
