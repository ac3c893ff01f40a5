"""Holds and budgets. The forecasts have steps of seconds, so that a clean "hour" comes soon."""

import time

import pytest
from harness import job

ONE_GPU = "Fake,1,16,300,counter"


def forecast(berth, clean_from):
    """Dirty but for five seconds. Returns when those begin."""
    start = int(time.time()) - 10
    clean = range(10 + clean_from, 15 + clean_from)
    rows = [f"{start + second},{1 if second in clean else 900}\n" for second in range(300)]
    (berth.folder / "forecast.csv").write_text("time,g/kWh\n" + "".join(rows))
    return start + clean.start


def test_a_job_with_a_deadline_waits_for_a_clean_grid_while_other_work_keeps_the_slots(berth):
    clean_at = forecast(berth, 5)
    jobs = job("anchor", "true", estimate=200) + job("flexible", "true", estimate=2, deadline="1m")
    result = berth.run('[site]\ncarbon = "forecast.csv"\n' + jobs, n=None)
    anchor, flexible = berth.report()["jobs"]

    assert flexible["start"] >= clean_at - 0.1
    assert anchor["start"] < clean_at
    assert "held for a cleaner grid until" in result.stderr


def test_no_job_waits_where_the_idle_slots_would_emit_more(berth):
    clean_at = forecast(berth, 100)
    jobs = job("flexible", "true", estimate=2, deadline="4m")
    result = berth.run(jobs, "--carbon", "forecast.csv")

    assert berth.jobs()["flexible"]["start"] < clean_at
    assert "no job is held" in result.stderr


def test_a_deadline_may_be_a_date_and_one_that_cannot_be_met_is_warned_of(berth):
    jobs = job("late", "true", estimate=5) + "deadline = 2020-01-01T01:00:00+01:00\n"
    result = berth.run(jobs)

    assert berth.jobs()["late"]["deadline"] == pytest.approx(1577836800, abs=1)
    assert 'will miss the deadline, such as "late"' in result.stderr
    assert "is ambiguous" in berth.run(jobs.replace("+01:00", ""), status=2).stderr


@pytest.mark.parametrize(
    ("budget", "field", "amount"),
    [("0.1Wh", "energy_kwh", 1e-4), ("$1e-5", "electricity_usd", 1e-5), ("0.04g", "co2_kg", 4e-5)],
)
def test_a_budget_stops_the_run_and_a_larger_one_lets_it_go_on(berth, budget, field, amount):
    berth.env["FAKE_GPUS"] = ONE_GPU
    jobs = job("long", 'test "$BERTH_ATTEMPT" != 0 || sleep 100') + job("next", "true")
    stopped = berth.run(jobs, "--budget", budget, n=None, status=75)
    spent = berth.report()["total"][field]

    assert "the budget of" in stopped.stderr
    assert amount <= spent < 30 * amount
    berth.run(jobs, "--resume", "--budget", budget, n=None, status=75)
    assert [entry["attempts"] for entry in berth.report()["jobs"]] == [1, 0]
    berth.run(jobs + "[budget]\nkwh = 1\n", "--resume", n=None)
    assert berth.report()["total"][field] > spent


def test_a_budget_that_cannot_be_counted_is_refused_before_anything_runs(berth):
    berth.env["FAKE_GPUS"] = ONE_GPU
    result = berth.run(job("a", "true"), "--budget", "5cloud-usd", n=None, status=2)

    assert "a device has no price" in result.stderr
    assert not berth.out.exists()


def test_a_resume_says_which_of_the_last_legs_terms_it_drops(berth):
    berth.env["FAKE_GPUS"] = ONE_GPU
    jobs = job("long", 'test "$BERTH_ATTEMPT" != 0 || sleep 100')
    stopped = berth.run(jobs, "--budget", "0.1Wh", "--pue", "1.1", n=None, status=75)
    assert "with a larger budget" in stopped.stderr

    warnings = berth.run(jobs, "--resume", n=None).stderr

    assert "now goes on with none" in warnings
    assert 'pue was "1.1"' in warnings
