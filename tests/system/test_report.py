import json
import shutil

import pytest
from harness import job

WRAP = 262_143_328_850


def add_zone(berth, folder, name, microjoules):
    zone = berth.folder / "sys/class/powercap" / folder
    zone.mkdir(parents=True)
    (zone / "name").write_text(f"{name}\n")
    (zone / "max_energy_range_uj").write_text(f"{WRAP}\n")
    (zone / "energy_uj").write_text(f"{microjoules}\n")
    return zone / "energy_uj"


@pytest.mark.parametrize("n", [1, 2, 5])
def test_rapl_counts_packages_and_memory_once_and_through_a_wrap(berth, n):
    later = {
        add_zone(berth, "intel-rapl:0", "package-0", WRAP - 10_000_000): 20_000_000,
        add_zone(berth, "intel-rapl:0:0", "core", 0): 25_000_000,
        add_zone(berth, "intel-rapl:0:1", "dram", 0): 4_000_000,
        add_zone(berth, "intel-rapl:1", "psys", 0): 90_000_000,
    }
    draw = "; ".join(f"echo {value} > next; mv next '{path}'" for path, value in later.items())

    berth.run(job("a", f"sleep 0.3; {draw}; sleep 0.3"), n=n)

    report = berth.report()
    assert report["total"]["device_joules"] == 34
    assert report["jobs"][0]["energy_source"] == "measured"


def test_without_meters_energy_is_a_labelled_estimate_that_follows_the_work(berth):
    spin = "timeout 1 sh -c 'while :; do :; done'; true"
    result = berth.run(job("busy", spin) + job("asleep", "sleep 1"))

    report = berth.report()
    busy, asleep = report["jobs"]
    assert busy["energy_source"] == "estimated"
    assert "processors estimated at" in result.stdout
    assert busy["device_joules"] > asleep["device_joules"] > 0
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
