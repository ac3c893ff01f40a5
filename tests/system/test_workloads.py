import gzip
import os
import signal
import struct
from pathlib import Path

import numpy as np
import pytest
from harness import ROOT, job, wait_until

FASHION = Path("/usr/share/datasets/fashion-mnist")

# 601 samples in batches of 50 leave a last batch of one, so some ranks get none.
SMALL = "--generated 601 --hidden 16,8 --batch 50 --lr 0.01 --seed 3"


def weights(checkpoint):
    """By the layout in docs/workloads.md."""
    data = checkpoint.read_bytes()
    (layers,) = struct.unpack_from("<Q", data, 48)
    cells = np.frombuffer(data[56 + 8 * layers : -4], "<f4")
    return cells[: len(cells) // 2]


def weights_of(berth, name):
    return weights(berth.out / "jobs" / name / "checkpoint.bin")


@pytest.fixture(params=["auto", "network"])
def transport(request):
    if request.param == "network":
        request.getfixturevalue("gloo")
    return f"--transport {request.param}"


def test_any_number_of_ranks_or_threads_learns_the_same_weights(berth, transport):
    args = f"{SMALL} --epochs 2 --split even {transport}"
    wide = f"{args} --hidden 200,100".replace("--hidden 16,8", "")
    berth.run(
        "".join(job(f"r{k}", workload="train", args=args, ranks=k) for k in (1, 2, 3))
        + job("longer", workload="train", args=f"{SMALL} --epochs 3")
        + job(
            "t", workload="train", args=wide, env={"OMP_NUM_THREADS": "{n}"}, sweep={"n": [1, 3]}
        ),
        n=5,
    )

    for other in ("r2", "r3"):
        np.testing.assert_allclose(weights_of(berth, other), weights_of(berth, "r1"), atol=1e-5)
    assert np.array_equal(weights_of(berth, "t/n=1"), weights_of(berth, "t/n=3"))
    assert np.abs(weights_of(berth, "longer") - weights_of(berth, "r1")).max() > 1e-3
    steps = berth.table("steps")
    steps = steps[steps["job"] == 2]
    assert np.bincount(steps["rank"]).tolist() == [26, 26, 26]
    assert (steps["compute_seconds"] > 0).all()
    assert (steps["collective_seconds"] > 0).all()


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_training_that_loses_a_rank_resumes_to_the_very_same_weights(berth, stop, transport):
    workload = berth.build / "bin" / "berth-workload-cpu"
    epochs = 4 if "network" in transport else 40
    train = (
        f"exec '{workload}' train --generated 3000 --hidden 16 --batch 10 --epochs {epochs}"
        f" --lr 0.002 --split even {transport}"
    )
    run = berth.start(
        job("hurt", f"echo $$ > pid$RANK; {train}", ranks=2, retries=1)
        + job("whole", train, ranks=2)
    )
    wait_until((berth.out / "jobs/hurt/checkpoint.bin").exists)

    os.kill(berth.number_in("pid1"), stop)
    berth.finish(run)

    assert "resuming after step" in berth.log("hurt", attempt=1)
    assert np.array_equal(weights_of(berth, "hurt"), weights_of(berth, "whole"))
    assert stop == signal.SIGTERM or berth.table("attempts")["failed_rank"][0] == 1


def test_inference_takes_a_sweeps_best_model_and_agrees_with_its_training(berth):
    args = "--generated 3000 --hidden 32 --epochs 2 --lr {lr}"
    berth.run(
        job("train", workload="train", args=args, sweep={"lr": [1e-6, 0.05, 1e-7]})
        + job(
            "infer",
            workload="infer",
            args="--generated 3000 --checkpoint {dir:train}",
            ranks=2,
            after=["train"],
        )
    )

    jobs = berth.jobs()
    accuracy = jobs["infer"]["metrics"]["accuracy"]
    assert accuracy == jobs["train-lr=0.05"]["metrics"]["accuracy"] > 0.5
    table = np.loadtxt(berth.out / "jobs/infer/predictions.csv", delimiter=",", skiprows=1)
    assert (table[:, 1] == table[:, 2]).mean() == pytest.approx(accuracy)


def test_collectives_check_their_results_and_report_bandwidth(berth, transport):
    args = f"--min-bytes 4 --max-bytes 120000 --iterations 2 {transport}"
    berth.run(job("c", workload="collectives", args=args, ranks=3), n=5)

    metrics = berth.jobs()["c"]["metrics"]
    assert metrics["bytes"] == 120000
    assert (
        min(
            metrics[f"{name}_GBps"]
            for name in ("all_reduce", "all_gather", "reduce_scatter", "broadcast")
        )
        > 0
    )


def test_ranks_on_different_hosts_fall_back_from_shared_memory_to_gloo(berth, testbed, gloo):
    args = f"{SMALL} --epochs 1"
    jobs = job("far", workload="train", args=args, ranks=2) + job(
        "one", workload="train", args=args
    )
    testbed.run(berth, jobs, hosts={"node1": 1, "node2": 1})

    np.testing.assert_allclose(weights_of(berth, "far"), weights_of(berth, "one"), atol=1e-5)


def write_idx(folder, opener, ending):
    folder.mkdir()
    labels = np.arange(60, dtype=np.uint8) % 3
    images = (np.eye(3, 4)[labels] * 255).astype(np.uint8).reshape(60, 2, 2)
    for split in ("train", "t10k"):
        for kind, cells in (("images-idx3", images), ("labels-idx1", labels)):
            with opener(folder / f"{split}-{kind}-ubyte{ending}", "wb") as file:
                file.write(struct.pack(f">HBB{cells.ndim}I", 0, 8, cells.ndim, *cells.shape))
                file.write(cells.tobytes())


def test_idx_files_read_the_same_gzipped_or_not(berth):
    write_idx(berth.folder / "plain", open, "")
    write_idx(berth.folder / "zipped", gzip.open, ".gz")
    args = "--data {d} --hidden 8 --batch 6"

    berth.run(job("t", workload="train", args=args, sweep={"d": ["plain", "zipped"]}))

    assert np.array_equal(weights_of(berth, "t/d=plain"), weights_of(berth, "t/d=zipped"))
    assert berth.jobs()["t-d=plain"]["metrics"]["accuracy"] == 1


def test_each_fault_in_a_workloads_input_is_explained(berth):
    write_idx(berth.folder / "cut", open, "")
    os.truncate(berth.folder / "cut/train-images-idx3-ubyte", 100)
    faults = {
        "--data absent": "has no train-images-idx3-ubyte",
        "--data cut": "train-images-idx3-ubyte: is cut short",
        "--generated 60 --epoch 2": "unrecognised option '--epoch'",
        "--generated 60 --batch 0": '--batch is "0"',
        "--generated 60 --lr 1e30": "training diverged",
    }

    berth.run(
        "".join(job(str(i), workload="train", args=args) for i, args in enumerate(faults)),
        status=1,
    )

    for i, message in enumerate(faults.values()):
        assert message in berth.log(str(i), ending="err")


def test_a_checkpoint_of_format_version_1_still_opens(berth):
    write_idx(berth.folder / "data", open, "")
    checkpoint = ROOT / "tests/data/checkpoint-v1.bin"

    berth.run(job("i", workload="infer", args=["--data", "data", "--checkpoint", str(checkpoint)]))

    assert berth.jobs()["i"]["metrics"]["accuracy"] == 1


@pytest.mark.skipif(not FASHION.exists(), reason="dataset-fashion-mnist is not installed")
def test_the_example_reaches_87_percent(berth):
    berth.run((ROOT / "examples/fashion-mnist.toml").read_text(), profile=None)

    jobs = berth.jobs()
    accuracy = jobs["infer"]["metrics"]["accuracy"]
    assert accuracy >= 0.87
    assert jobs["count-mistakes"]["metrics"]["mistakes"] == round(10000 * (1 - accuracy))
