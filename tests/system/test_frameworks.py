"""Real PyTorch, Lightning and accelerate, in scripts that know nothing of berth.

BERTH_TEST_FRAMEWORKS names the folder of a `python3` that has them; by default, this one's.
"""

import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from harness import PATIENCE, ROOT, job

OWN_PROGRAMS = Path(sys.executable).parent
FRAMEWORKS = Path(os.environ.get("BERTH_TEST_FRAMEWORKS", OWN_PROGRAMS))

# This Python's own PyTorch is likely an older one, which also starts much faster.
PLAIN_TORCH = OWN_PROGRAMS if find_spec("torch") else FRAMEWORKS

# On Python 3.11, the torchrun of PyTorch 1.13 cannot read its own defaults for these.
TORCHRUN_OPTIONS = {"PET_REDIRECTS": "1", "PET_TEE": "1"}
TORCHRUN_OPTIONS["PET_MONITOR_INTERVAL"] = "0.1"  # and looks at its ranks only every 5 s

# In each script, rank r's gradient is r + 1, so one step of 1 from 0 gives minus their mean.
PREAMBLE = """
import json, os, socket, sys, torch
def tell(rank, world, model):
    weight = next(model.parameters()).item()
    with open(f"{sys.argv[1]}/{rank}.json", "w") as file:
        json.dump({"world": world, "weight": weight, "host": socket.gethostname()}, file)
network = torch.nn.Linear(1, 1, bias=False)
torch.nn.init.zeros_(network.weight)
optimiser = torch.optim.SGD(network.parameters(), lr=1)
"""
SCRIPTS = {
    "torch": """
import torch.distributed as dist
dist.init_process_group("gloo")
model = torch.nn.parallel.DistributedDataParallel(network)
model(torch.tensor([dist.get_rank() + 1.0])).sum().backward()
optimiser.step()
tell(dist.get_rank(), dist.get_world_size(), model)
dist.barrier()
dist.destroy_process_group()
""",
    "pytorch_lightning": """
import pytorch_lightning as lightning
class Model(lightning.LightningModule):
    def training_step(self, batch):
        return self.network(batch * (self.global_rank + 1)).sum()
    def configure_optimizers(self):
        return optimiser
model = Model()
model.network = network
trainer = lightning.Trainer(
    accelerator="cpu", strategy="ddp", num_nodes=int(sys.argv[2]), devices=int(sys.argv[3]),
    max_steps=1, barebones=True,
)
trainer.fit(model, torch.utils.data.DataLoader(torch.ones(8, 1)))
tell(trainer.global_rank, trainer.world_size, model)
trainer.strategy.barrier()
""",
    "accelerate": """
from accelerate import Accelerator
accelerator = Accelerator(cpu=True)
model, optimiser = accelerator.prepare(network, optimiser)
accelerator.backward(model(torch.tensor([accelerator.process_index + 1.0])).sum())
optimiser.step()
tell(accelerator.process_index, accelerator.num_processes, model)
accelerator.wait_for_everyone()
torch.distributed.destroy_process_group()
""",
}


def require(berth, *modules, programs=FRAMEWORKS):
    berth.env["PATH"] = f"{programs}:{berth.env['PATH']}"
    for module in modules:
        look = f"import importlib.util as util; exit(util.find_spec('{module}') is None)"
        if subprocess.run([programs / "python3", "-c", look]).returncode:
            pytest.skip(f"{module} is not installed")
        (berth.folder / f"with_{module}.py").write_text(PREAMBLE + SCRIPTS[module])


def training(module, ranks, name=None, launcher="python3", **keys):
    command = f"{launcher} with_{module}.py {{job_dir}} {{nodes}} {{ranks_per_node}}"
    return job(name or module, command, ranks=ranks, timeout=PATIENCE - 10, **keys)


def hosts_that_trained(berth, name, ranks):
    folder = berth.out / "jobs" / name
    told = [json.loads((folder / f"{rank}.json").read_text()) for rank in range(ranks)]
    assert [rank["world"] for rank in told] == [ranks] * ranks
    assert [rank["weight"] for rank in told] == pytest.approx([-(ranks + 1) / 2] * ranks)
    return [rank["host"] for rank in told]


def test_three_frameworks_train_at_once_on_one_host_inside_a_slurm_step(berth):
    require(berth, *SCRIPTS)
    berth.env |= {"SLURM_NTASKS": "8", "SLURM_JOB_NAME": "outer", "PMI_SIZE": "8"}

    berth.run("".join(training(module, 2) for module in SCRIPTS), "--slots-per-node=6", n=None)

    for module in SCRIPTS:
        hosts_that_trained(berth, module, 2)
    jobs = berth.jobs().values()
    assert max(entry["start"] for entry in jobs) < min(entry["end"] for entry in jobs)


@pytest.mark.parametrize("module", SCRIPTS)
def test_a_framework_trains_across_hosts(berth, testbed, module):
    require(berth, module, programs=PLAIN_TORCH if module == "torch" else FRAMEWORKS)

    testbed.run(berth, training(module, 2), hosts={"node1": 1, "node2": 1})

    assert hosts_that_trained(berth, module, 2) == ["node1", "node2"]


def test_torchrun_itself_forms_one_world_across_hosts(berth, testbed):
    require(berth, "torch", programs=PLAIN_TORCH)
    per_node = training("torch", 4, launcher="torchrun", launch="per-node", env=TORCHRUN_OPTIONS)

    testbed.run(berth, per_node, hosts={"node1": 2, "node2": 2})

    assert hosts_that_trained(berth, "torch", 4) == ["node1", "node1", "node2", "node2"]


def test_a_rank_finds_all_that_real_torchrun_would_have_given_it(berth):
    require(berth, "torch")
    show = ["sh", "-c", 'env -0 > "$0/$RANK.env"']
    for folder in ("berth", "torchrun"):
        (berth.folder / folder).mkdir()
    berth.run(job("a", [*show, "berth"], ranks=2))
    berth.env |= TORCHRUN_OPTIONS
    torchrun = ["torchrun", "--nproc_per_node=2", "--standalone", "--max_restarts=0", "--no_python"]
    berth.finish(berth.spawn([*torchrun, *show, "torchrun"]))

    def given_by(launcher, rank):
        entries = (berth.folder / launcher / f"{rank}.env").read_text().split("\0")[:-1]
        found = dict(entry.split("=", 1) for entry in entries)
        return {name: value for name, value in found.items() if name not in berth.env}

    its_own = ["MASTER_ADDR", "MASTER_PORT", "OMP_NUM_THREADS"] + [
        f"TORCHELASTIC_{name}" for name in ("RUN_ID", "ERROR_FILE", "USE_AGENT_STORE")
    ]
    for rank in (0, 1):
        ours, theirs = given_by("berth", rank), given_by("torchrun", rank)
        # The first has been renamed since PyTorch 1; the others are for torchrun's own use.
        if "NCCL_ASYNC_ERROR_HANDLING" in theirs:
            theirs["TORCH_NCCL_ASYNC_ERROR_HANDLING"] = theirs.pop("NCCL_ASYNC_ERROR_HANDLING")
        theirs.pop("TORCHELASTIC_SIGNALS_TO_HANDLE", None)

        assert theirs["LOCAL_RANK"] == str(rank)
        assert set(theirs) - set(ours) == set()
        assert [name for name in theirs if ours[name] != theirs[name] and name not in its_own] == []


def test_the_example_learns(berth):
    require(berth, "torch", programs=PLAIN_TORCH)
    example = ROOT / "examples" / "pytorch" / "jobs.toml"

    command = [berth.program, "run", example, "--out", berth.out, "--profile=none"]
    berth.finish(berth.launch(command))

    assert float(berth.log("circle/lr=0.3").split()[-1]) > 0.9
    assert (berth.out / "jobs/circle/lr=0.3/weights.pt").exists()
