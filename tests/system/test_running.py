import json
import os
import sys

import pytest
from harness import job

WORKERS = pytest.mark.parametrize("n", [1, 2, 5])


def environment_of(berth, name, rank):
    entries = berth.log(name, rank).split("\0")
    return dict(entry.split("=", 1) for entry in entries if entry)


@WORKERS
def test_a_pile_runs_once_each_in_order_and_never_shares_a_slot(berth, n):
    take_slot = "mkdir slot$BERTH_SLOT && sleep 0.02 && echo {i} >> ran && rmdir slot$BERTH_SLOT"
    berth.run(
        job("count", "wc -l < ran", after=["narrow", "wide"])
        + job("narrow", take_slot, sweep={"i": list(range(12))})
        + job("wide", take_slot, ranks=n, sweep={"i": ["a", "b"]}),
        n=n,
    )

    assert int(berth.log("count")) == 12 + 2 * n
    assert {entry["state"] for entry in berth.jobs().values()} == {"succeeded"}
    assert len(berth.table("slots")) == n


def test_with_no_launcher_there_is_a_slot_a_core_or_as_many_as_asked(berth):
    plan = json.loads(berth.run(job("a", "true"), "--dry-run", "--format=json", n=None).stdout)
    berth.run(job("a", "true", ranks=7), "--slots-per-node", "7", n=None)

    assert 1 <= len(plan["slots"]) <= len(os.sched_getaffinity(0))
    assert [rank["slot"] for rank in berth.jobs()["a"]["ranks"]] == list(range(7))


def test_ranks_get_torchruns_variables_and_none_of_mpiruns(berth):
    berth.run(job("a", "env -0", ranks=4, env={"MINE": "{nodes}"}), nodes={"left": 2, "right": 2})

    last = environment_of(berth, "a", 3)
    expected = {
        "RANK": "3",
        "WORLD_SIZE": "4",
        "LOCAL_RANK": "1",
        "LOCAL_WORLD_SIZE": "2",
        "GROUP_RANK": "1",
        "MASTER_ADDR": "left",
        "MASTER_PORT": environment_of(berth, "a", 0)["MASTER_PORT"],
        "BERTH_JOB": "a",
        "BERTH_ATTEMPT": "0",
        "BERTH_NODE": "right",
        "BERTH_SLOT": "1",
        "BERTH_JOB_DIR": str(berth.out / "jobs" / "a"),
        "MINE": "2",
    }
    assert {name: last[name] for name in expected} == expected
    assert not [name for name in last if name.startswith(("OMPI_COMM", "PMIX_"))]


def test_ranks_are_bound_to_their_own_cores_and_together_get_all(berth):
    show = [sys.executable, "-c", "import os; print(list(os.sched_getaffinity(0)))"]
    berth.run(job("a", show, ranks=2), n=2)

    first, second = (set(json.loads(berth.log("a", rank))) for rank in (0, 1))
    assert first | second == os.sched_getaffinity(0)
    assert first == second or not first & second
    assert first != second or len(first) <= 2  # one core's threads


def test_a_sweep_value_arrives_literally_wherever_it_stands(berth):
    values = ["a  b", "$(touch pwned)", "`touch pwned`", 'it\'s "x" \\', "*", "../é;\n{v}"]
    script = """printf '%s\\0' {v} "{v}" '{v}' "$(printf %s {v})" "$E" > {job_dir}/seen"""
    berth.run(job("a", script, sweep={"v": values}, env={"E": "{v}"}))

    seen = [path.read_text().split("\0")[:-1] for path in berth.out.glob("jobs/a/*/seen")]
    assert sorted(seen) == sorted([value] * 5 for value in values)
    assert not (berth.folder / "pwned").exists()


def test_a_job_reads_the_folder_of_the_one_before_it(berth):
    (berth.folder / "sub dir").mkdir()
    berth.run(
        job("make", "pwd > {job_dir}/where", cwd="sub dir")
        + job("use", ["cat", "{dir:make}/where"], after=["make"])
    )

    assert berth.log("use") == f"{berth.folder}/sub dir\n"


def test_json_is_all_that_reaches_standard_output(berth):
    result = berth.run(job("noisy", "echo hello"), "--format", "json")

    assert json.loads(result.stdout) == berth.report()
    assert "succeeded" in result.stderr


DDP = """
import torch
import torch.distributed as dist
dist.init_process_group("gloo")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1, bias=False))
model(torch.tensor([[dist.get_rank() + 1.0]])).sum().backward()
print(model.module.weight.grad.item())
"""


def test_unchanged_pytorch_jobs_run_side_by_side(berth):
    pytest.importorskip("torch")
    (berth.folder / "ddp.py").write_text(DDP)

    berth.run(
        job("two", [sys.executable, "ddp.py"], ranks=2)
        + job("three", [sys.executable, "ddp.py"], ranks=3),
        n=5,
    )

    assert float(berth.log("two", rank=1)) == pytest.approx(1.5)
    assert float(berth.log("three", rank=2)) == pytest.approx(2)
