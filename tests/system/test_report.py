import csv
import json
import re
import shutil

import h5py
import pytest
from harness import job


def exactly(joules):
    return pytest.approx(joules, abs=1e-9)


def test_without_meters_energy_is_a_labelled_estimate_that_follows_the_work(berth):
    # The kernel ends the loop once it has used a second of CPU time.
    spin = "sh -c 'ulimit -t 1; while :; do :; done' || true"
    result = berth.run(job("busy", spin) + job("asleep", "sleep 0.2"))

    report = berth.report()
    busy, asleep = report["jobs"]
    assert busy["energy_source"] == "estimated"
    assert "processors estimated at" in result.stdout
    use = berth.table("cpu_use")
    assert use["cpu_seconds"][use["slot"] == busy["ranks"][0]["slot"]].sum() > 0.5
    assert min(busy["device_joules"], asleep["device_joules"]) > 0
    metered = berth.table("energy")["microjoules"].sum() / 1e6
    shared_out = busy["device_joules"] + asleep["device_joules"] + report["idle"]["device_joules"]
    assert shared_out == pytest.approx(metered, abs=1e-9)
    assert report["total"]["device_joules"] == pytest.approx(metered, abs=1e-9)


def test_the_site_prices_a_run_and_options_price_it_again(berth):
    prices = berth.folder / "prices.csv"
    prices.write_text("device;preemptible_usd_per_hour;on_demand_usd_per_hour\nFake;1,5;3,6\n")
    site = 'pue = 1.2\ncarbon = 100\nelectricity_usd_per_kwh = 0.3\ncloud_prices = "prices.csv"'
    berth.env["FAKE_GPUS"] = "Fake,1,16,300,counter"
    berth.run(f"[site]\n{site}\n" + job("a", "sleep 0.3"))
    prices.unlink()

    at_site = berth.report()["jobs"][0]
    again = berth.report("--pue", "2", "--carbon", "0.954lb/kWh")["jobs"][0]

    device_kwh = at_site["device_joules"] / 3.6e6
    assert at_site["energy_kwh"] == pytest.approx(1.2 * device_kwh)
    assert at_site["co2_kg"] == pytest.approx(1.2 * device_kwh * 0.1)
    assert at_site["electricity_usd"] == pytest.approx(1.2 * device_kwh * 0.3)
    assert at_site["cloud_usd_high"] == pytest.approx(at_site["seconds"] / 1000)
    assert again["co2_kg"] == pytest.approx(2 * device_kwh * 0.954 * 0.45359237)


def test_the_text_states_its_assumptions(berth):
    berth.run(job("a", "true"))

    text = berth("report", berth.out, "--carbon", "fr").stdout

    for words in ("1.58 (the default", "$0.12 a kWh", "France", "Ember", "not counted"):
        assert words in text


def test_steps_and_metrics_are_summarised(berth):
    lines = "step=1 seconds=1 loss=9\nstep=2 seconds=2 loss=$RANK\nstep=3 seconds=9 bad=nan oops"
    result = berth.run(job("a", f'printf "{lines}" >> "$BERTH_REPORT"', ranks=2))

    entry = berth.jobs()["a"]
    assert (entry["steps"], entry["step_seconds"]) == (3, 2)
    assert entry["metrics"] == {"loss": 0, "bad": None}
    assert "oops" in result.stderr


def test_several_runs_add_up_and_none_counts_twice(berth):
    berth.run(job("a", "true"))
    first, first_total = berth.out, berth.report()["total"]
    berth.out = berth.folder / "second"
    berth.run(job("b", "false"), status=1)
    copy = shutil.copytree(first, berth.folder / "copy")

    both = json.loads(berth("report", first, berth.out, copy, "--format", "json").stdout)

    assert [entry["name"] for entry in both["jobs"]] == ["a", "b"]
    expected = first_total["co2_kg"] + berth.report()["total"]["co2_kg"]
    assert both["total"]["co2_kg"] == pytest.approx(expected)


def test_ranks_sum_to_their_job_and_jobs_to_their_sweep_and_failures_are_wasted(berth):
    berth.env["FAKE_GPUS"] = "Fake,1,16,300,counter;Fake,2,16,100,counter"
    once = "sleep 0.2; test $BERTH_ATTEMPT = 1"
    jobs = job("s", "sleep {t}", ranks=2, sweep={"t": [0.2, 0.3]}) + job("flaky", once, retries=1)
    berth.run(jobs + job("broken", "sleep 0.2; false"), status=1)
    report = berth.report()
    first, second, flaky, broken = report["jobs"]

    assert sum(rank["device_joules"] for rank in first["ranks"]) == exactly(first["device_joules"])
    assert report["sweeps"][0]["co2_kg"] == pytest.approx(first["co2_kg"] + second["co2_kg"])
    assert report["wasted"]["attempts"] == 2
    assert 0 < report["wasted"]["device_joules"] - broken["device_joules"] < flaky["device_joules"]


def test_a_series_prices_each_job_at_its_own_time_and_a_gap_is_named(berth):
    berth.run(job("early", "sleep 0.3") + job("late", "sleep 0.3", after="early"))
    switch = berth.jobs()["late"]["start"]
    (berth.folder / "grid.csv").write_text(f"time,g/kWh\n{switch - 3600!r},100\n{switch!r},700\n")
    (berth.folder / "short.csv").write_text(f"time,g/kWh\n{switch - 7200},1\n{switch - 5400},1\n")
    early, late = berth.report("--carbon", "grid.csv")["jobs"]

    assert 1000 * early["co2_kg"] / early["energy_kwh"] == pytest.approx(100)
    assert 1000 * late["co2_kg"] / late["energy_kwh"] == pytest.approx(700)
    assert "has no intensity" in berth("report", "out", "--carbon=short.csv", status=2).stderr
    filled = berth.report("--carbon", "short.csv", "--carbon-fallback", "DE")["jobs"][1]
    assert filled["fallback_kwh"] == pytest.approx(filled["energy_kwh"])


def test_carbon_is_scored_by_the_work_that_was_kept(berth):
    steps = 'printf "step=1 samples=16\\nstep=2 samples=16\\n" >> "$BERTH_REPORT"'
    jobs = job("a", f"{steps}; sleep 0.2; test $BERTH_ATTEMPT = 1", ranks=2, retries=1)
    berth.run("[site]\nembodied_kg_per_slot = 150\n" + jobs)
    report = berth.report("--per", "sample")
    total = report["total"]

    assert total["embodied_co2_kg"] == pytest.approx(300 * total["seconds"] / (4 * 8760 * 3600))
    grams = 1000 * (total["co2_kg"] + total["embodied_co2_kg"])
    assert report["sci"] == {"grams": pytest.approx(grams / 64), "per": "sample", "units": 64}
    assert berth.report("--per", "step")["jobs"][0]["sci"]["units"] == 2


def test_the_csv_sums_to_the_total_and_holds_no_formula(berth):
    names = ["=1+1", "@SUM(A1)", ' +cmd|"x"', "a;=b,c"]
    berth.run("".join(job(name, "-x") for name in names), status=1)
    rows = list(csv.DictReader(berth("report", "out", "--format", "csv").stdout.splitlines()))

    assert [row["name"] for row in rows] == [
        *("'" + name for name in names[:3]),
        names[3],
        "(idle)",
    ]
    assert rows[0]["command"] == "'-x"
    total = berth.report()["total"]["co2_kg"]
    assert sum(float(row["co2_kg"]) for row in rows) == pytest.approx(total)


def test_the_paragraph_gives_the_figures_in_their_right_units_and_the_boundary(berth):
    berth.env["FAKE_GPUS"] = "Tesla V100-SXM2-16GB,1,16,300,counter"
    berth.run(job("a", "sleep 0.5"))
    site = ["--pue", "1.2", "--carbon", "FR"]
    text = berth("report", "out", "--format", "paper", *site).stdout
    total = berth.report(*site)["total"]
    figures = re.search(r"drew (\S+) kWh.*that is (\S+) kWh.*emissions of (\S+) mg", text)

    expected = [total["device_joules"] / 3.6e6, total["energy_kwh"], 1e6 * total["co2_kg"]]
    assert list(map(float, figures.groups())) == pytest.approx(expected, rel=0.01)
    assert text.count("\n") == 1
    for words in ("GPU-hours on Tesla V100", "% estimated", "France", "Embodied carbon is not"):
        assert words in text


def test_a_record_cut_anywhere_or_of_another_program_gets_a_clear_error(berth):
    berth.run(job("a", "true"))
    whole = (berth.out / "run.h5").read_bytes()
    with h5py.File(berth.folder / "foreign.h5", "w") as foreign:
        foreign["weights"] = [1.0, 2.0]
    names = ["foreign.h5"]
    for tenth in range(10):
        names.append(f"cut{tenth}.h5")
        (berth.folder / names[-1]).write_bytes(whole[: len(whole) * tenth // 10])

    for name in names:
        message = berth("report", name, status=2).stderr
        assert message.startswith(f"berth: {name}: is damaged, or is not a record")
        assert message.count("\n") == 1
