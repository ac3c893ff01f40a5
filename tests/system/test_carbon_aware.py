"""Holds and budgets, as files and options give them. tests/runtime/energy_test.cpp times them."""

import time

import pytest
from harness import job

ONE_GPU = "Fake,1,16,300,counter"


def write_forecast(berth):
    """The grid is dirty but for the fifth hour from now."""
    start = int(time.time()) - 60
    rows = [f"{start + 3600 * hour},{1 if hour == 4 else 900}\n" for hour in range(24)]
    (berth.folder / "forecast.csv").write_text("time,g/kWh\n" + "".join(rows))


def test_a_job_with_a_deadline_waits_for_a_clean_grid_while_other_work_keeps_the_slots(berth):
    write_forecast(berth)
    jobs = job("anchor", "echo 1 > started", estimate="10h")
    jobs += job("flexible", "true", estimate="1h", deadline="8h")
    run = berth.start('[site]\ncarbon = "forecast.csv"\n' + jobs)
    berth.number_in("started")

    berth("cancel", berth.out, "flexible")

    assert "held for a cleaner grid until" in berth.finish(run, 1).stderr
    assert berth.jobs()["flexible"]["attempts"] == 0


def test_no_job_waits_where_the_idle_slots_would_emit_more(berth):
    write_forecast(berth)
    jobs = job("flexible", "true", estimate="1m", deadline="8h")

    assert "no job is held" in berth.run(jobs, "--carbon", "forecast.csv").stderr


def test_a_deadline_may_be_a_date_and_one_that_cannot_be_met_is_warned_of(berth):
    jobs = job("late", "true", estimate=5) + "deadline = 2020-01-01T01:00:00+01:00\n"
    result = berth.run(jobs)

    assert berth.jobs()["late"]["deadline"] == pytest.approx(1577836800, abs=1)
    assert 'will miss the deadline, such as "late"' in result.stderr
    assert "is ambiguous" in berth.run(jobs.replace("+01:00", ""), status=2).stderr


@pytest.mark.parametrize(
    ("budget", "field", "amount"),
    [
        ("0.01Wh", "energy_kwh", 1e-5),
        ("$1e-6", "electricity_usd", 1e-6),
        ("0.004g", "co2_kg", 4e-6),
    ],
)
def test_a_budget_on_the_real_meters_stops_the_run(berth, budget, field, amount):
    berth.env["FAKE_GPUS"] = ONE_GPU

    stopped = berth.run(job("long", "sleep 1000"), "--budget", budget, n=None, status=75)

    assert "the budget of" in stopped.stderr
    assert berth.report()["total"][field] >= amount


def test_a_spent_budget_holds_until_a_resume_gives_a_larger_one(berth):
    berth.env["FAKE_GPUS"] = ONE_GPU
    jobs = job("long", "test -e open || sleep 1000")
    stopped = berth.run(jobs + "[budget]\nkwh = 1e-5\n", n=None, status=75)
    assert "with a larger budget" in stopped.stderr
    (berth.folder / "open").touch()

    berth.run(jobs, "--resume", n=None, status=75)
    berth.run(jobs + "[budget]\nkwh = 1\n", "--resume", n=None)


def test_a_budget_that_cannot_be_counted_is_refused_before_anything_runs(berth):
    berth.env["FAKE_GPUS"] = ONE_GPU
    result = berth.run(job("a", "true"), "--budget", "5cloud-usd", n=None, status=2)

    assert "a device has no price" in result.stderr
    assert not berth.out.exists()
