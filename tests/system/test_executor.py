"""berth.Executor, in this process and in scripts of their own, and Hydra's launcher."""

import concurrent.futures
import json
import os
import pickle
import re
import signal
import subprocess
import sys
import textwrap
import threading
import time
from pathlib import Path

import pytest
from harness import PATIENCE, ROOT, is_running, wait_until

from berth import Executor, JobError, RunError

pytest.importorskip("cloudpickle")

RUN_OPTIONS = ["--profile", "none", "--slots-per-node", "2"]
FRAMEWORKS = Path(os.environ.get("BERTH_TEST_FRAMEWORKS", Path(sys.executable).parent))
HOLD = "echo $$ > {0}; exec sleep 1000"


@pytest.fixture
def berth(berth, monkeypatch):
    berth.env["PATH"] = f"{berth.program.parent}:{berth.env['PATH']}"
    berth.env["PYTHONPATH"] = str(ROOT / "python")
    for name, value in berth.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(berth.folder)
    return berth


@pytest.fixture
def pool(berth):
    with Executor("out", run_options=RUN_OPTIONS) as executor:
        yield executor
        executor._queue.run.stop()


def start_script(berth, code, python=sys.executable):
    (berth.folder / "script.py").write_text(textwrap.dedent(code))
    return berth.spawn([python, "script.py"])


def error_of(future):
    return future.exception(PATIENCE)


def test_the_manuals_example_works_again_in_the_same_folder(berth):
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/executor.md").read_text(), re.S)[1]
    example = example.replace('"exp1"', '"out", run_options="--profile none"')

    printed = [berth.finish(start_script(berth, example)).stdout for _ in range(2)]

    assert printed == [f"{[(lr - 0.1) ** 2 for lr in (0.3, 0.1, 0.01)]} 0.0 done\n\n"] * 2
    assert [job["state"] for job in berth.jobs().values()] == ["succeeded"] * 10
    assert not list((berth.out / "submitted").glob("*.call*"))


def test_a_script_that_forgets_to_shut_down_runs_its_modules_and_classes_where_it_stands(berth):
    (berth.folder / "beside.py").write_text("def double(x): return 2 * x")
    (berth.folder / "elsewhere").mkdir()
    script = f"""
        import berth, beside, dataclasses, os, pathlib, sys
        @dataclasses.dataclass
        class Place:
            folder: str
            python: str
        pool = berth.Executor("out", run_options={RUN_OPTIONS})
        os.chdir("elsewhere")
        assert list(pool.map(beside.double, range(5), chunksize=3)) == [0, 2, 4, 6, 8]
        here = lambda: Place(os.getcwd(), sys.executable)
        assert pool.submit(here).result() == here()
        pool.submit(pathlib.Path("last").touch)
    """

    berth.finish(start_script(berth, script))

    assert (berth.folder / "elsewhere/last").exists()
    assert json.loads(berth("status", "out", "--format", "json").stdout)["state"] == "finished"


def test_a_snapshot_holds_the_modules_that_a_function_imports(berth, pool, monkeypatch):
    monkeypatch.syspath_prepend(berth.folder)
    (berth.folder / "edited.py").write_text("version = 1")
    gate = pool.submit("until [ -e open ]; do sleep 0.02; done")
    frozen = pool.options(snapshot=True, after=gate).submit(lambda: __import__("edited").version)
    wait_until(lambda: frozen.name in berth("status", "out", "--format", "json").stdout)
    wait_until(lambda: any(berth.out.rglob("edited.py")))

    (berth.folder / "edited.py").write_text("version = 22")
    (berth.folder / "open").touch()

    assert frozen.result(PATIENCE) == 1


def test_every_way_for_a_job_to_go_wrong_is_an_exception(pool):
    class Unbuildable(Exception):
        def __init__(self, first, second):
            super().__init__(first + second)

    def raise_it(make):
        raise make()

    raised = pool.submit(raise_it, lambda: KeyError("lr"))
    futures = {
        "unbuildable": pool.submit(raise_it, lambda: Unbuildable("a", "b")),
        "result": pool.submit(threading.Lock),
        "argument": pool.submit(print, threading.Lock()),
        "killed": pool.submit(lambda: os.kill(os.getpid(), signal.SIGKILL)),
        "exited": pool.submit(os._exit, 0),
        "command": pool.submit("echo oops >&2; exit 3"),
        "late": pool.submit(["sleep", 1000], timeout=0.1),
        "wide": pool.options(ranks=3).submit(print),
        "misspelt": pool.options(rank=1).submit(print),
        "skipped": pool.submit("true", after=raised),
    }
    sound = pool.submit(pow, 2, 5)
    errors = {name: error_of(future) for name, future in futures.items()}

    assert sound.result(PATIENCE) == 32
    assert error_of(raised).args == ("lr",)
    assert "in raise_it" in str(error_of(raised).__cause__)
    assert "Unbuildable: ab" in str(errors["unbuildable"].__cause__)
    assert isinstance(errors.pop("result"), pickle.PicklingError)
    assert isinstance(errors.pop("argument"), TypeError)
    assert all(isinstance(error, JobError) for error in errors.values())
    assert "SIGKILL" in str(errors["killed"])
    assert "before its function returned" in str(errors["exited"])
    assert (errors["command"].returncode, str(errors["command"])[-4:]) == (3, "oops")
    assert "timeout" in str(errors["late"])
    assert "3 slots" in str(errors["wide"])
    assert "ranks" in str(errors["misspelt"])
    assert [errors[name].state for name in ("wide", "skipped")] == ["refused", "skipped"]


def test_job_keys_reach_the_job_and_any_ranks_exception_comes_back(pool):
    def of_rank(failing):
        assert os.environ["RANK"] != failing, "this rank"
        return [os.environ[name] for name in ("RANK", "WORLD_SIZE", "WORD")]

    def second_time():
        return 1 / int(os.environ["BERTH_ATTEMPT"])

    gang = pool.options(ranks=2, env={"WORD": 'é "\x7f\n'})
    words = pool.submit(["printf", "%s|"], "{x}", Path("a b"), name="words")

    assert gang.submit(of_rank, None).result(PATIENCE) == ["0", "2", 'é "\x7f\n']
    assert "this rank" in str(error_of(gang.submit(of_rank, "1")))
    assert pool.options(retries=1).submit(second_time).result(PATIENCE) == 1
    assert (words.result(PATIENCE).stdout, words.name) == ("{x}|a b|", "words")
    assert "duplicate" in str(error_of(pool.submit("true", name="words")))


def test_queued_jobs_can_be_cancelled_and_running_ones_stopped(berth, pool):
    holder = pool.submit(HOLD.format("pid"), ranks=2)
    wait_until(holder.running)
    first, second, third = (pool.submit(Path(name).touch) for name in "abc")
    wait_until(lambda: third.name in berth("status", "out", "--format", "json").stdout)
    for call in (berth.out / "submitted").glob("*.call"):
        assert not (call.stat().st_mode | call.parent.stat().st_mode) & 0o077

    assert not holder.cancel()
    assert first.cancel()
    assert list(concurrent.futures.as_completed([first], PATIENCE)) == [first]
    berth("cancel", "out", second.name)
    assert error_of(second).state == "cancelled"
    pool.shutdown(wait=False, cancel_futures=True)
    holder.stop()
    pool.shutdown()

    assert third.cancelled()
    assert error_of(holder).state == "cancelled"
    assert {job["state"] for job in berth.jobs().values()} == {"cancelled"}
    with pytest.raises(RuntimeError, match="after shutdown"):
        pool.submit(print)


def test_a_live_run_outlasts_an_executor_and_its_kill_fails_the_futures(berth):
    run = berth.spawn([berth.program, "run", "--keep-open", "--out", "out", *RUN_OPTIONS])
    wait_until((berth.out / "requests").exists)
    with Executor("out") as first:
        assert first.submit(abs, -1).result(PATIENCE) == 1

    with Executor("out", ranks=2) as second:
        futures = [second.submit(time.sleep, 1000) for _ in range(2)]
        wait_until(lambda: futures[1].name in berth("status", "out", "--format", "json").stdout)
        run.kill()

        assert all("killed" in str(error_of(future)) for future in futures)
        wait_until(lambda: second._queue._end)
        with pytest.raises(RunError, match="killed"):
            second.submit(print)


def test_a_run_starts_under_mpirun_or_says_why_not(berth):
    with pytest.raises(RunError, match="PATH"):
        Executor("out", program="no-such-berth")
    with pytest.raises(RunError, match="--order"):
        Executor("out", run_options="--order sideways")

    with Executor(
        "out", launcher="mpirun --oversubscribe -n 3", run_options="--profile none"
    ) as pool:
        assert pool.submit("echo $WORLD_SIZE", ranks=3).result(PATIENCE).stdout == "3\n"


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_nothing_outlives_a_script_that_is_killed(berth, number):
    script = start_script(
        berth,
        f"""
        import berth, os, signal, time
        signal.signal(signal.SIGINT, signal.default_int_handler)
        pool = berth.Executor("out", run_options={RUN_OPTIONS})
        if os.fork() == 0:
            os.closerange(0, 3)
            while not os.path.exists("over"): time.sleep(0.05)
            os._exit(0)
        pool.submit({HOLD.format("pid")!r}).result()
        """,
    )
    job = berth.number_in("pid")

    def of_the_run():
        listed = subprocess.run(["pgrep", "-f", str(berth.out)], capture_output=True, check=False)
        return listed.stdout.split()

    try:
        assert of_the_run()
        script.send_signal(number)
        wait_until(lambda: not is_running(job) and not of_the_run())
    finally:
        (berth.folder / "over").touch()
    berth.finish(script, -number)
    assert [job["state"] for job in berth.jobs().values()] == ["interrupted"]


def test_commands_need_no_other_package_and_a_missing_one_is_named(berth):
    script = f"""
        import sys
        sys.modules.update(cloudpickle=None, h5py=None)
        import berth
        assert "concurrent.futures" not in sys.modules
        with berth.Executor("out", run_options={RUN_OPTIONS}) as pool:
            pool.submit("true").result()
            for use in (lambda: pool.submit(print), lambda: berth.load):
                try: use()
                except ImportError as error: print(error)
    """

    printed = berth.finish(start_script(berth, script)).stdout

    assert re.findall("pip install .*", printed) == [
        "pip install cloudpickle",
        "pip install h5py pandas",
    ]


APP = """
import hydra, json
from hydra.core.hydra_config import HydraConfig

@hydra.main(version_base=None, config_path=".", config_name="config")
def main(cfg):
    assert cfg.seed < 9, "a bad seed"
    acc = 1 - cfg.model.lr - cfg.seed / 100
    with open(HydraConfig.get().runtime.output_dir + "/metrics.json", "w") as file:
        json.dump({"acc": acc}, file)
    return -acc

main()
"""


@pytest.fixture
def multirun(berth):
    python = FRAMEWORKS / "python3"
    if not list(FRAMEWORKS.parent.glob("lib/python*/site-packages/hydra")):
        pytest.skip("Hydra is not installed")
    (berth.folder / "app.py").write_text(APP)
    (berth.folder / "config.yaml").write_text("seed: 0\nmodel: {lr: 0.5}\n")

    def run(*overrides, status=0):
        settings = ["hydra.sweep.dir=sweep", f"hydra.launcher.run_options={RUN_OPTIONS}"]
        command = [python, "app.py", "-m", "hydra/launcher=berth", *settings, *overrides]
        berth.out = berth.folder / "sweep/berth"
        return berth.finish(berth.spawn(command), status)

    return run


def test_hydras_batches_are_one_sweep_whose_results_can_be_ranked(berth, multirun):
    multirun("model.lr=0.1,0.3", "seed=1,3", "hydra.sweeper.max_batch_size=3")

    def means(*metric):
        ranked = berth("results", berth.out, *metric, "--over", "seed", "--format", "json")
        rows = json.loads(ranked.stdout)["rows"]
        return [(row["parameters"], row["n"], round(row["mean"], 6)) for row in rows]

    files = [berth.folder / f"sweep/{number}/metrics.json" for number in range(4)]
    accuracies = [json.loads(file.read_text())["acc"] for file in files]
    assert accuracies == pytest.approx([0.89, 0.87, 0.69, 0.67])
    best, worst = {"model.lr": 0.1}, {"model.lr": 0.3}
    assert means("--minimize", "return_value") == [(best, 2, -0.88), (worst, 2, -0.68)]
    assert means("--maximize", "acc") == [(best, 2, 0.88), (worst, 2, 0.68)]


def test_hydra_hears_of_a_failure_after_the_rest_and_may_repeat_a_point(berth, multirun):
    errors = multirun("seed=9,1,1", "+data.nodes='a b'", "+ranks=1", status=1).stderr

    assert "AssertionError: a bad seed" in errors
    assert {name: job["state"] for name, job in berth.jobs().items()} == {
        "app-data.nodes=a b,ranks_=1,seed=9": "failed",
        "app-data.nodes=a b,ranks_=1,seed=1": "succeeded",
        "app-2-data.nodes=a b,ranks_=1,seed=1": "succeeded",
    }
