"""The HTML report of real runs, in headless Chromium."""

import json
import re
import shutil
import time
from datetime import datetime, timezone
from pathlib import Path

import h5py
import numpy as np
import pytest
from engines import LlmService, engine, llm_file
from harness import Berth, job
from services import Service, doubler, service_file
from test_tenants import run_side_by_side
from test_tune import study, tune

webdriver = pytest.importorskip("selenium.webdriver", reason="Selenium is not installed")

GPUS = "".join(f"Tesla V100-SXM2-16GB,{bus},16,250,counter;" for bus in range(4))
PROFILE = "node,slot,score_compute\nn,0,1\nn,1,1\nn,2,1\nn,3,1.3\n"
HOSTILE_NAME = "<img src=x onerror=alert(1)>&amp;'\"{{script}}"
HOSTILE_COMMAND = "sleep 0.3 # </script><script>alert(2)</script><!-- <img src=x>"
# Every rank's step takes 0.2 s, as in a synchronous job, and rank 2 is the one that does not wait.
TRAIN = """
waited=0.1; [ "$RANK" = 2 ] && waited=0.02
for step in $(seq 20); do echo seconds=0.2 collective_seconds=$waited; done >> "$BERTH_REPORT"
sleep 1  # an intensity file's times are whole seconds, and the run must span two of them
"""
BLUE, VERMILION = "0,114,178", "213,94,0"  # of a success and a failure on the timeline
WHITE = "rgb(255, 255, 255)"


class Page:
    """A browser's tab. What it is asked for, it reads from the document as it is displayed."""

    def __init__(self, browser):
        self.browser = browser

    def open(self, berth, *arguments, width=1280, scheme="light"):
        self.file = berth.folder / "report.html"
        self.file.write_text(berth("report", *arguments, "--format", "html").stdout)
        screen = {"width": width, "height": 2400, "deviceScaleFactor": 1, "mobile": False}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        self.browser.get_log("performance")  # to forget the last page's requests
        self.browser.get(self.file.as_uri())

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def text(self, selector):
        return self.find(selector).text

    def each(self, selector, expression="node.textContent"):
        script = f"return [...document.querySelectorAll(arguments[0])].map(node => {expression})"
        return self.browser.execute_script(script, selector)

    def press(self, section, words):
        path = f"//*[@id='{section}']//button[.='{words}']"
        self.browser.find_element("xpath", path).click()

    def pointer_on(self, selector, x=0, y=0):
        """The offsets are from its centre."""
        actions = webdriver.ActionChains(self.browser, duration=0)
        return actions.move_to_element_with_offset(self.find(selector), x, y)

    def job_names(self):
        return self.each("#job-table td:first-child > button")

    def box(self, selector):
        """Of a chart's mark, in that chart's coordinates."""
        script = "const {x, width, height} = arguments[0].getBBox(); return {x, width, height}"
        return self.browser.execute_script(script, self.find(selector))

    def timeline_colours(self):
        return self.browser.execute_script("""
            const canvas = document.querySelector("#timeline canvas");
            const {data} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
            const colours = new Set(new Uint32Array(data.buffer));
            return [...colours].map(rgba => [0, 8, 16].map(bit => (rgba >> bit) & 255).join());
        """)

    def requests(self):
        events = [json.loads(entry["message"]) for entry in self.browser.get_log("performance")]
        return {
            event["message"]["params"]["request"]["url"]
            for event in events
            if event["message"]["method"] == "Network.requestWillBeSent"
        }

    def complaints(self):
        return [entry["message"] for entry in self.browser.get_log("browser")]


@pytest.fixture(scope="module")
def browser():
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("chromium and chromedriver are not installed")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.add_argument("--headless=new")
    options.add_argument("--no-sandbox")  # it will not start as root with one
    options.add_argument("--disable-dev-shm-usage")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    service = webdriver.chrome.service.Service(shutil.which("chromedriver"))
    with webdriver.Chrome(service=service, options=options) as chromium:
        # Far from UTC and from English, so that a page which followed either would show it.
        chromium.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": "Asia/Kathmandu"})
        chromium.execute_cdp_cmd("Emulation.setLocaleOverride", {"locale": "de-DE"})
        yield chromium


@pytest.fixture
def page(browser):
    """Every test also checks that the console stayed empty, and that no figure was mangled."""
    tab = Page(browser)
    yield tab
    assert tab.complaints() == []
    shown = tab.each("main")[0]
    assert [word for word in ("NaN", "undefined", "null", "Infinity") if word in shown] == []


@pytest.fixture(scope="module")
def sample(request, tmp_path_factory, browser):
    """One run of three jobs, which the tests only read."""
    build = Path(request.config.getoption("--build")).resolve()
    berth = Berth(build, tmp_path_factory.mktemp("sample"))
    berth.env |= {"FAKE_GPUS": GPUS, "BERTH_NODE_NAME": "n"}
    (berth.folder / "profile.csv").write_text(PROFILE)
    jobs = (
        job("train", TRAIN, ranks=4, priority=1)
        + job(HOSTILE_NAME, HOSTILE_COMMAND)
        + job("broken", 'echo seconds=1 >> "$BERTH_REPORT"; sleep 0.3; exit 3', ranks=2)
    )
    try:
        berth.run(jobs, n=None, profile="profile.csv", status=1)
    finally:
        berth.end_what_was_started()
    return berth


def enlarge(record, copies):
    """Makes a run of one job into a run of many, which take turns on its slot."""
    with h5py.File(record, "r+") as tables:
        (attempt,) = tables["attempts"]
        edges = np.linspace(attempt["start"], attempt["end"], copies + 1)
        changes = {
            "jobs": {"name": [f"job-{number}".encode() for number in range(copies)]},
            "attempts": {"start": edges[:-1], "end": edges[1:]},
            "placements": {"end": edges[1:]},
            "steps": {"time": edges[1:]},
            "metrics": {"value": range(copies)},
        }
        for name, columns in changes.items():
            if len(tables[name]) == 0:
                continue
            rows = np.repeat(tables[name][:1], copies)
            for column, values in {"job": range(copies), **columns}.items():
                rows[column] = values
            del tables[name]
            # HDF5 1.10.8 loses a table of much text that is filled before it has a name.
            tables.create_dataset(name, rows.shape, rows.dtype)[:] = rows


def test_it_asks_for_nothing_but_itself_and_may_not(page, sample):
    page.open(sample, "out")

    assert page.requests() - {"data:,"} == {page.file.as_uri()}
    # Even this, which would never leave the browser, is refused.
    attempt = "fetch('data:,').then(() => 'allowed', () => 'refused').then(arguments[0])"
    assert page.browser.execute_async_script(attempt) == "refused"
    assert "Content Security Policy" in page.complaints()[0]


def test_the_summary_gives_the_json_reports_figures_in_utc(page, sample):
    report = sample.report("--pue", "100")
    start = datetime.fromtimestamp(round(report["runs"][0]["start"], 3), timezone.utc)

    page.open(sample, "out", "--pue", "100")

    assert f"{report['total']['energy_kwh'] * 1000:.3g} Wh" in page.text("#totals")
    assert f"{report['total']['co2_kg'] * 1000:.3g} g" in page.text("#totals")
    assert f"{start:%Y-%m-%d %H:%M:%S} UTC" in page.text("#subtitle")
    assert "Wasted, in 1 attempt" in page.text("#uses")
    paragraph = sample("report", "out", "--pue", "100", "--format", "paper").stdout
    assert page.text("#paragraph").split() == paragraph.split()
    assumptions = {entry["text"] for entry in report["runs"][0]["assumptions"]}
    assert set(page.each("#assumptions dd")) == assumptions


def test_what_a_run_does_not_hold_is_shown_apart_from_its_uses(page, sample, berth):
    page.open(sample, "out")
    assert "Not held" not in page.text("#uses")
    berth.env["FAKE_GPUS"] = "NVIDIA A100,1,80,2000,counter"
    berth.env |= {"FAKE_MIG": "1 10 10 20 40", "CUDA_VISIBLE_DEVICES": "MIG-bus1-0"}
    berth.run(job("a", "sleep 0.5"), n=None)
    report = berth.report()
    total, apart = (1000 * report[part]["energy_kwh"] for part in ("total", "not_held"))

    page.open(berth, "out")

    def watt_hours(text):
        number, prefix = re.search(r"([\d.]+)\s(m?)Wh", text).groups()
        return float(number) / (1000 if prefix else 1)

    assert watt_hours(page.text("#totals")) == pytest.approx(total, rel=0.01)
    assert watt_hours(page.text("#uses").split("Not held")[1]) == pytest.approx(apart, rel=0.01)


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (400, "dark")])
def test_every_chart_is_drawn_and_fits_the_screen(page, sample, width, scheme):
    page.open(sample, "out", width=width, scheme=scheme)

    assert {BLUE, VERMILION} <= set(page.timeline_colours())
    for marks in ("#power .area.sky", "#scores .area", "#step-spread .area.sky"):
        assert page.box(marks)["width"] > width / 10
        assert page.box(marks)["height"] > 10
    assert page.box("#step-trend .line.vermilion")["width"] > width / 10
    assert page.each("#scores .callout") == ["n:3"]
    assert page.each("html", "node.scrollWidth - node.clientWidth") == [0]
    is_white = page.each("body", "getComputedStyle(node).backgroundColor") == [WHITE]
    assert is_white == (scheme == "light")


def test_a_changing_intensity_is_drawn_over_the_power(page, sample):
    (run,) = sample.report()["runs"]
    middle = (run["start"] + run["end"]) / 2
    rows = [
        f"{time.strftime('%Y-%m-%dT%H:%M:%SZ', time.gmtime(middle + second))},{300 + 90 * second}\n"
        for second in range(-3, 60)
    ]
    (sample.folder / "grid.csv").write_text("time,intensity (g/kWh)\n" + "".join(rows))

    page.open(sample, "out", "--carbon", "100")
    assert page.box("#power .line.ink")["height"] == 0
    page.open(sample, "out", "--carbon", "grid.csv")
    assert page.box("#power .line.ink")["height"] > 5


def test_the_straggler_is_named_with_its_slot_and_drawn_tallest(page, sample):
    straggler = f"rank 2 on n:{sample.jobs()['train']['ranks'][2]['slot']}"

    page.open(sample, "out")

    assert f"train has a straggler: {straggler} takes 1.80 times" in page.text("#findings")
    assert page.each("#step-spread .callout") == [straggler]
    slow, rest = (page.box(f"#step-spread .area.{tone}") for tone in ("vermilion", "sky"))
    assert slow["height"] / rest["height"] == pytest.approx(1.8, rel=0.01)

    page.find("#step-choice option:last-child").click()
    assert "straggler would be hidden" in page.text("#step-verdict")
    assert page.each("#step-spread .callout") == []


def test_names_and_commands_stay_text(page, sample):
    page.open(sample, "out")
    page.find("#job-search").send_keys("onerror")
    page.find("#job-table td button").click()

    assert page.job_names() == [HOSTILE_NAME]
    assert page.text("#job-table .details code") == HOSTILE_COMMAND
    assert page.each("img, script", "node.tagName") == ["SCRIPT", "SCRIPT"]

    page.browser.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": True})
    try:
        page.open(sample, "out")
        assert HOSTILE_NAME in page.text("noscript pre")
    finally:
        page.browser.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": False})


def test_the_timeline_zooms_and_leads_to_a_jobs_details(page, sample):
    (run,), train = sample.report()["runs"], sample.jobs()["train"]
    page.open(sample, "out")
    axis = page.box("#timeline .axis")
    share = ((train["start"] + train["end"]) / 2 - run["start"]) / (run["end"] - run["start"])
    x = round(axis["x"] + share * axis["width"] - page.find("#timeline svg").size["width"] / 2)
    whole_run = page.each("#power text")

    drag = page.pointer_on("#timeline svg", x - 10).click_and_hold().move_by_offset(20, 0)
    drag.release().perform()
    assert VERMILION not in page.timeline_colours()
    assert page.each("#power text") != whole_run

    page.press("run", "Show the whole run")
    assert page.each("#power text") == whole_run

    page.pointer_on("#timeline svg", x).perform()
    assert page.text("#tooltip strong") == "train"
    page.pointer_on("#timeline svg", x).click().perform()
    assert "collective_seconds=$waited" in page.text("#job-table .details")


def test_tenants_lie_side_by_side_in_their_slots_row(page, berth):
    run_side_by_side(berth)
    (run,), half = berth.report()["runs"], berth.jobs()["half"]
    page.open(berth, "out")
    axis, size = page.box("#timeline .axis"), page.find("#timeline svg").size
    share = (half["end"] - 1.5 - run["start"]) / (run["end"] - run["start"])
    x = round(axis["x"] + share * axis["width"] - size["width"] / 2)

    names = set()
    for y in range(-size["height"] // 2 + 2, size["height"] // 2, 8):
        page.pointer_on("#timeline svg", x, y).perform()
        names.update(page.each("#tooltip strong"))

    assert names == {"quarter", "half"}
    assert "GPU use" in page.text("#totals")
    assert "40%" in page.text("#job-table")


def test_on_paper_it_is_light_and_its_charts_are_redrawn_to_fit(page, sample):
    page.open(sample, "out", scheme="dark")
    page.browser.execute_script("""
        matchMedia("print").addEventListener("change", () => window.printed ??= {
            paper: getComputedStyle(document.body).backgroundColor,
            chart: document.querySelector("#power svg").viewBox.baseVal.width,
        });
    """)

    page.browser.execute_cdp_cmd("Page.printToPDF", {"paperWidth": 8})

    printed = page.browser.execute_script("return printed")
    assert printed["paper"] == WHITE
    assert printed["chart"] < 8 * 96


def test_unknown_figures_are_not_shown_as_zero(page, berth):
    berth.env["FAKE_GPUS"] = "Mystery 9000,1,16,250,nothing;"
    berth.run(job("a", "true"), n=None)

    page.open(berth, "out")

    assert page.each("#totals .figure")[1].startswith("≥")
    assert page.each("#job-table td")[-1] == "?"
    assert "of readings" in page.text("#sources")
    assert "No job reported step times" in page.text("#step-verdict")


def test_ten_thousand_jobs_can_be_paged_sorted_and_filtered(page, berth):
    berth.env["FAKE_GPUS"] = GPUS
    berth.run(job("one", 'echo seconds=1 >> "$BERTH_REPORT"; sleep 0.2'), n=None)
    (berth.out / "run.journal").unlink(missing_ok=True)
    enlarge(berth.out / "run.h5", 10_000)

    page.open(berth, "out")

    assert BLUE in page.timeline_colours()
    assert len(page.each("*", "0")) < 2000
    page.press("jobs", "Job")
    page.press("jobs", "Next")
    assert page.job_names() == [f"job-{number}" for number in range(25, 50)]
    assert "26\N{EN DASH}50 of 10,000 jobs" in page.text("#job-table .pager")
    page.press("jobs", "Job")
    assert page.job_names()[0] == "job-9999"
    page.find("#job-search").send_keys("job-4321")
    assert page.job_names() == ["job-4321"]


def test_of_a_larger_run_it_lists_the_best_and_still_counts_and_draws_them_all(page, berth):
    berth.env["FAKE_GPUS"] = GPUS
    berth.run(job("one", 'echo seconds=1 acc=1 >> "$BERTH_REPORT"; sleep 0.2'), n=None)
    (berth.out / "run.journal").unlink(missing_ok=True)
    enlarge(berth.out / "run.h5", 11_000)

    page.open(berth, "out")

    assert "11,000 jobs: 11,000 succeeded" in page.text("#subtitle")
    assert "of 10,000 jobs" in page.text("#job-table .pager")
    assert "The other 1,000 are in the totals" in page.text("#unlisted-jobs")
    assert page.each("#result-table td:first-child")[0] == "job-10999"
    (chart,) = json.loads(page.each("#data")[0])["charts"]
    assert 10_000 < len(chart["holdings"]) < 11_000


def test_results_have_metric_columns_and_curves_labelled_by_what_differs(page, berth):
    train = """
    exec >> "$BERTH_REPORT"
    for i in $(seq 2000); do echo step=$i loss=$((2000 - i + {width})) grad_norm=$i; done
    echo "<b>x</b>=1"; : {data} {opt}; test {width} != 5
    """
    data = ["/a/long/path/to/first/train.bin", "/a/long/path/to/second/train.bin"]
    sweep = {"width": [300, 200, 5], "opt": ["sgd"], "data": data}
    berth.run(job("train", train, sweep=sweep), n=None, status=1)

    page.open(berth, "out")

    headings = page.each("#result-table th")
    assert headings == ["Job", "State", "loss", "<b>x</b>", "Energy", "Source"]
    assert page.each("#result-table td:nth-child(3)")[::2] == ["200.0", "300.0", "5.000"]
    assert page.each("#curves .legend li")[0].endswith("data=…first… width=200")
    assert page.each("#curves h3") == ["loss"]
    assert "Step" in page.each("#curves text")
    assert page.box("#curves .line.blue")["width"] > 1000
    (chart, _) = json.loads(page.each("#data")[0])["curves"]
    assert max(len(line["y"]) for line in chart["lines"]) <= 600

    page.find("#metric-choice label:last-of-type").click()
    assert page.each("#curves h3") == ["loss", "grad_norm"]
    page.find("#result-search").send_keys("width=300 second")
    page.pointer_on("#curves svg").perform()
    assert page.text("#tooltip strong") == "data=…second… width=300"
    page.find("#result-table td button").click()
    assert "loss = 300.0 (report)" in page.text("#job-table .details")


def test_values_with_no_steps_are_drawn_in_their_order(page, berth):
    berth.run(job("a", 'printf "loss=%s\\n" 3 nan 2 1 >> "$BERTH_REPORT"'), n=None)

    page.open(berth, "out")

    assert "Values so far" in page.each("#curves text")
    (chart,) = json.loads(page.each("#data")[0])["curves"]
    assert (chart["lines"][0]["x"], chart["lines"][0]["y"]) == ([1, 2, 3, 4], [3, None, 2, 1])


def test_several_runs_share_a_page(page, berth, sample):
    berth.run(job("fit", "true", sweep={"seed": [1, 2]}), n=None)

    page.open(berth, sample.out, "out")

    assert page.text("#title") == "2 runs"
    assert len(page.job_names()) == 5
    assert page.each("#sweep-table td:first-child") == ["fit"]
    assert VERMILION in page.timeline_colours()
    page.find("#run-table tr:last-child td button").click()
    assert VERMILION not in page.timeline_colours()


def test_a_study_gets_its_progress_its_frontier_and_what_mattered(berth, page):
    space = {"x": {"uniform": [0, 1]}, "tag": {"choice": ["<img src=x>", "</script>"]}}
    wild = 'test "$BERTH_JOB" = trial-2 && echo loss=1e12'
    command = f'(: {{tag}}; sleep 0.02; {wild} || echo loss={{x}}) >> "$BERTH_REPORT"'
    best = tune(berth, study(command, space, trials=16))["best"]
    page.open(berth, berth.out)

    assert f"The best is {best['job']}" in page.text("#study-verdict")
    assert f"tag = {best['params']['tag']}" in page.text("#study-verdict")
    for figure in ("money", "carbon", "frontier"):
        assert page.box(f"#study-{figure} .line")["width"] > 0
        assert "e+" not in page.text(f"#study-{figure}")  # the wild trial sets no axis
    assert page.each("#study-importances li")[0].startswith("x")


def test_a_service_shows_its_figures_and_its_traffic_by_variant(berth, page):
    variants = doubler(HOSTILE_NAME.replace("{{script}}", ""), accuracy=0.9, replicas=1)
    service = Service(berth, service_file(variants + doubler("small", accuracy=0.8, replicas=1)))
    large = service.load("--rate", 50, "--duration", 1)["sent"]
    small = service.load("--rate", 50, "--duration", 1, "--variant", "small")["sent"]
    service.stop()

    page.open(berth, berth.out)

    assert f"{large + small} answered" in page.text("#service-facts")
    assert "<img src=x" in page.text("#service-variants")
    assert page.box("#service-traffic .area.sky")["height"] > 50
    page.pointer_on("#service-traffic svg").perform()
    assert "from 1 replica" in page.text("#tooltip")


def test_a_language_model_shows_its_tokens_and_their_cost_by_variant(berth, page):
    variants = engine(HOSTILE_NAME.replace("{{script}}", ""), accuracy=0.9, replicas=1)
    service = LlmService(berth, llm_file(variants + engine("small", accuracy=0.8, replicas=1)))
    service.stream("a b c", model="small")
    service.stop()

    page.open(berth, berth.out)

    assert "10 of prompts and 3 of answers" in page.text("#service-facts")
    assert "On time" not in page.text("#service-facts")
    small, unused = page.each("#service-tokens tbody tr")
    assert "J (estimated)" in small
    assert "<img src=x" in unused


def test_advice_shows_its_line_and_keeps_a_name_as_text(berth, page):
    berth.env |= {"FAKE_GPUS": GPUS, "FAKE_USE": "0 0"}
    berth.run(job(HOSTILE_NAME, "sleep 3"), n=1)

    page.open(berth, berth.out)

    assert page.each("#advice code") == ["#SBATCH --gres=none", "#SBATCH --gres=gpu:1"]
    assert HOSTILE_NAME in page.text("#advice")
    assert page.each("#advice img") == []
