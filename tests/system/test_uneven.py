"""Jobs that span slots of different speed."""

import sys

import numpy as np
import pytest
from harness import ROOT, job
from test_workloads import SMALL, weights_of


def run_on_uneven_slots(berth, jobs):
    (berth.folder / "profile.csv").write_text("node,score_compute,score_memory\nn,1,1\nn,2,1\n")
    berth.env |= {"BERTH_NODE_NAME": "n", "PYTHONPATH": str(ROOT / "python")}
    berth.run(jobs, "--slots-per-node", "2", n=None, profile="profile.csv")


def test_each_job_is_told_its_ranks_speeds_for_its_own_class(berth):
    show = "printenv BERTH_RANK_SPEEDS"
    run_on_uneven_slots(
        berth, "".join(job(c, show, ranks=2, class_=c) for c in ("compute", "memory"))
    )

    assert [berth.log("compute", rank) for rank in (0, 1)] == ["1,0.5\n"] * 2
    assert berth.log("memory") == "1,1\n"


def test_training_splits_by_speed_and_learns_what_the_even_split_does(berth):
    args = f"{SMALL} --epochs 2 --split {{split}}"
    sweep = {"split": ["speed", "even"]}
    run_on_uneven_slots(
        berth, job("t", workload="train", args=args, ranks=2, sweep=sweep, class_="compute")
    )

    assert " samples=33\n" in berth.log("t/split=speed", 0, ending="report")
    assert " samples=17\n" in berth.log("t/split=speed", 1, ending="report")
    assert " samples=25\n" in berth.log("t/split=even", 1, ending="report")
    np.testing.assert_allclose(
        weights_of(berth, "t/split=speed"), weights_of(berth, "t/split=even"), atol=1e-5
    )
    assert berth.report("--per", "samples")["operational_score"]["units"] == 2 * 2 * 601


def test_a_slow_slot_that_is_given_less_to_do_is_not_taken_to_have_recovered(berth):
    script = """
import berth, time
assert berth.share_of(300).weight in (4 / 3, 2 / 3)
for _ in range(150):
    berth.report(seconds=0.02, collective_seconds=0.001)
    time.sleep(0.02)
"""
    run_on_uneven_slots(berth, job("a", [sys.executable, "-c", script], ranks=2, class_="compute"))

    scores = berth.table("scores")
    first, second = (
        scores[(scores["slot"] == slot) & (scores["job_class"] == b"compute")]["score"][-1]
        for slot in (0, 1)
    )
    assert second / first == pytest.approx(2, rel=0.05)


def test_the_helpers_weights_give_ddp_the_whole_batchs_gradient(berth):
    pytest.importorskip("torch")
    script = """
import berth, torch
torch.distributed.init_process_group("gloo")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1, bias=False))
share = berth.share_of(10)
inputs = torch.arange(10.0).reshape(10, 1)[share.samples]
(model(inputs).mean() * share.weight).backward()
print(len(inputs), round(model.module.weight.grad.item(), 4))
"""
    run_on_uneven_slots(berth, job("a", [sys.executable, "-c", script], ranks=2, class_="compute"))

    assert [berth.log("a", rank) for rank in (0, 1)] == ["7 4.5\n", "3 4.5\n"]
