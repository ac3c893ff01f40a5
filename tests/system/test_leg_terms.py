"""A leg is priced by its own [site], and inherits what it does not give."""

import json
import shutil
import time

import h5py
import pytest
from harness import ROOT, job
from test_python import replace_table


class Legs:
    """Each leg adds one job to the file, and runs it."""

    def __init__(self, berth):
        self.berth = berth
        self.jobs = ""

    def run(self, *options, site=""):
        self.jobs += job(f"j{self.jobs.count('[[job]]')}", "sleep 0.05")
        return self.berth.run(f"[site]\n{site}\n{self.jobs}", "--resume", *options, n=None)

    def rates(self, amount, per, *options, times=1):
        jobs = self.berth.report(*options)["jobs"]
        return pytest.approx([times * entry[amount] / entry[per] for entry in jobs])

    def pues(self, *options):
        return self.rates("energy_kwh", "device_joules", *options, times=3.6e6)

    def grams(self, *options):
        return self.rates("co2_kg", "energy_kwh", *options, times=1000)


@pytest.fixture
def legs(berth):
    return Legs(berth)


def write_grid(berth, name, life_cycle, direct):
    """Hourly, from 100 days ago until tomorrow."""
    hour = int(time.time()) // 3600
    rows = [f"{3600 * (hour + i)},{life_cycle},{direct}\n" for i in range(-2400, 24)]
    (berth.folder / name).write_text("time,life cycle (g/kWh),direct (g/kWh)\n" + "".join(rows))


def test_an_option_holds_until_another_replaces_it_and_a_file_is_read_anew(berth, legs):
    legs.run("--pue", "1.1", site="pue = 3\ncarbon = 100")
    changed = legs.run(site="pue = 3\ncarbon = 200").stderr
    legs.run("--pue", "2")

    assert legs.pues() == [1.1, 1.1, 2]
    assert legs.grams() == [100, 200, 200]
    assert 'carbon was "100"' in changed
    assert legs.pues("--pue", "4") == [4, 4, 4]
    (run,) = berth.report()["runs"]
    total = run["total"]
    assert run["pue"] == pytest.approx(3.6e6 * total["energy_kwh"] / total["device_joules"])
    assert [terms["pue"] for terms in run["terms"]] == [1.1, 1.1, 2]
    assert sum(terms["energy_kwh"] for terms in run["terms"]) == pytest.approx(total["energy_kwh"])
    assert "in legs 1-2, 1.1 (" in berth("report", "out").stdout
    assert "effectiveness of 1.1 or 2" in berth("report", "out", "--format", "paper").stdout


def test_an_inherited_option_gives_way_to_a_new_value_in_the_file(legs):
    legs.run("--pue", "1.1", site="pue = 3")
    legs.run(site="pue = 3")
    legs.run(site="pue = 1.5")
    legs.run()

    assert legs.pues() == [1.1, 1.1, 1.5, 1.5]


def test_each_leg_pays_its_own_rent(berth, legs):
    header = "device,preemptible_usd_per_hour,on_demand_usd_per_hour"
    for usd in (36, 72):
        (berth.folder / "rent.csv").write_text(f"{header}\nCPU thread,1,{usd}\n")
        legs.run("--cloud-prices", "rent.csv")
    (berth.folder / "rent.csv").unlink()
    legs.run()

    jobs = berth.report()["jobs"]
    first, second, third = (entry["cloud_usd_high"] / entry["seconds"] for entry in jobs)
    assert [second, third] == pytest.approx([2 * first, 2 * first])


def test_an_earlier_option_wins_over_a_later_preset(legs):
    legs.run("--pue", "1.1", "--preset", "strubell-2019")
    legs.run("--preset", "strubell-2020-cloud")

    assert legs.pues() == [1.1, 1.1]
    assert legs.grams() == [0.954 * 453.59237, 0.477 * 453.59237]


def test_a_series_is_stored_once_and_outlives_its_file(berth, legs):
    write_grid(berth, "grid.csv", 300, 200)
    legs.run("--carbon", "grid.csv", "--carbon-column", "direct")
    legs.run()
    (berth.folder / "grid.csv").unlink()
    legs.run()

    assert legs.grams() == [200, 200, 200]
    assert legs.grams("--carbon-column", "life") == [300, 300, 300]
    assert 24 < len(berth.table("rates")) < 52
    assert list(berth.table("site")["setting"]).count(b"carbon_table") == 1


def test_an_inherited_file_is_read_again_and_its_column_goes_with_it(berth, legs):
    write_grid(berth, "grid.csv", 300, 200)
    legs.run("--carbon", "grid.csv", "--carbon-column", "direct")
    write_grid(berth, "grid.csv", 350, 250)
    legs.run()
    (berth.folder / "other.csv").write_text("time,g/kWh\n2020-01-01T00Z,50\n2120-01-01T00Z,50\n")
    legs.run("--carbon", "other.csv")

    assert legs.grams() == [200, 250, 50]


def test_a_stored_series_does_not_depend_on_how_its_text_reads(berth, legs):
    write_grid(berth, "grid.csv", 300, 200)
    legs.run("--carbon", "grid.csv", "--carbon-column", "direct")
    berth.out = shutil.copy(berth.out / "run.h5", berth.folder)
    with h5py.File(berth.out) as record:
        site = record["site"][:]
    site["value"][site["setting"] == b"carbon_table"] = b"what no reader can parse"
    replace_table(berth.out, "site", site)

    assert legs.grams() == [200]


@pytest.mark.parametrize("name", ["no-unit-or-offset.h5", "passed-over.h5"])
def test_an_old_leg_keeps_its_figures_when_the_run_is_resumed_on_other_terms(berth, legs, name):
    berth.out.mkdir(mode=0o700)
    shutil.copy(ROOT / "tests/data/loose-rates" / name, berth.out / "run.h5")
    before = berth.report()["jobs"]

    legs.run("--pue", "3", "--carbon", "50", "--electricity-usd-per-kwh", "0.5")

    *after, added = berth.report()["jobs"]
    assert after == before
    assert added["co2_kg"] == pytest.approx(0.05 * 3 * added["device_joules"] / 3.6e6)


def test_a_resumed_run_is_replayed_on_the_last_leg_that_fits_all_its_jobs(berth):
    jobs = job("wide", "sleep 0.3", ranks=2)
    berth.run(jobs, n=2)
    berth.run(jobs + job("next", "sleep 0.2", after=["wide"]), "--resume", n=1)

    arguments = ["simulate", "jobs", "--trace", berth.out, "--placement", "packed"]
    replay = json.loads(berth(*arguments, "--format", "json").stdout)

    seconds = [entry["seconds"] for entry in berth.report()["jobs"]]
    assert replay["recorded_makespan_s"] == pytest.approx(sum(seconds))
    assert replay["makespan_s"] == pytest.approx(sum(seconds))
    assert replay["jobs"][1]["start_s"] == pytest.approx(seconds[0])
    assert replay["energy_kwh"] > 0
    assert "the slots are those of leg 1" in " ".join(berth(*arguments).stdout.split())
