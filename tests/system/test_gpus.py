"""On a fake NVML library."""

import os
import signal
from pathlib import Path

import pytest
from harness import job

# NVML's order is not that of the PCI bus.
MIXED = (
    "NVIDIA H100 80GB HBM3,9,80,400,counter;NVIDIA L4,3,24,60,counter;NVIDIA L4,5,24,60,counter;"
)
SHOW = 'echo "$CUDA_VISIBLE_DEVICES $LOCAL_RANK"'


@pytest.mark.parametrize("n", [1, 2, 5])
def test_each_gpu_is_one_slot_and_one_meter_for_any_number_of_workers(berth, n):
    berth.env["FAKE_GPUS"] = MIXED

    berth.run(job("all", SHOW, ranks=3), n=n)

    assert list(berth.table("slots")["uuid"]) == [b"GPU-bus3", b"GPU-bus5", b"GPU-bus9"]
    assert berth.log("all", rank=2) == "0,1,2 2\n"
    meters = berth.table("meters")
    assert sorted(meters["identity"][meters["kind"] == b"gpu"]) == list(
        berth.table("slots")["uuid"]
    )


def test_an_inherited_cuda_visible_devices_is_honoured(berth):
    berth.env |= {"FAKE_GPUS": MIXED, "CUDA_VISIBLE_DEVICES": "2,GPU-bus3"}
    berth.env["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"

    berth.run(job("both", SHOW, ranks=2))

    assert list(berth.table("slots")["uuid"]) == [b"GPU-bus3", b"GPU-bus9"]
    assert berth.log("both") == "0,2 0\n"


def test_device_and_memory_choose_the_gpu(berth):
    berth.env["FAKE_GPUS"] = MIXED

    berth.run(job("big", SHOW, memory="40GB") + job("small", SHOW, device="l4", ranks=2))

    assert (berth.log("big"), berth.log("small")) == ("2 0\n", "0,1 0\n")


def test_an_unknown_gpu_with_no_meter_gets_no_invented_figures(berth):
    berth.env["FAKE_GPUS"] = "Mystery 9000,1,16,250,nothing;"

    berth.run(job("a", "sleep 0.2"))

    entry = berth.jobs()["a"]
    assert (entry["state"], entry["energy_source"]) == ("succeeded", "missing")
    assert (entry["gpu_joules"], entry["cloud_usd_low"]) == (None, None)


def test_a_probe_that_fails_does_not_fail_the_run(berth):
    berth.env["FAKE_GPUS"] = ";".join(f"Fake,{bus},1,1,counter" for bus in range(100))
    berth.env["CUDA_VISIBLE_DEVICES"] = "98,99"

    result = berth.run(job("a", "true"), profile=None)

    assert "the probe failed" in result.stderr
    assert set(berth.table("scores")["source"]) == {b"assumed"}


TWO = "A100,1,40,100,counter;A100,2,40,100,counter"
NO_LIBRARY = {"BERTH_NVML_LIBRARY": "/nowhere/libnvidia-ml.so.1"}
GPUS_THAT_WOULD_BE_LOST = [
    ({"FAKE_GPUS": TWO, "FAKE_INIT": "18"}, "nvmlInit_v2 failed with code 18"),
    ({"FAKE_INIT": "9", "SLURM_JOB_GPUS": "0"}, "SLURM_JOB_GPUS=0 says that there are GPUs"),
    ({**NO_LIBRARY, "CUDA_VISIBLE_DEVICES": "0"}, "NVML cannot be loaded"),
    ({**NO_LIBRARY, "SLURM_GPUS_ON_NODE": "4"}, "SLURM_GPUS_ON_NODE=4"),
    ({"ROCR_VISIBLE_DEVICES": "0"}, "ROCR_VISIBLE_DEVICES=0 says"),
    ({"FAKE_GPUS": TWO, "FAKE_DENIED": "1 2", "CUDA_VISIBLE_DEVICES": "0"}, "none is found"),
    ({"FAKE_GPUS": TWO, "CUDA_VISIBLE_DEVICES": "0,2"}, 'has "2", which names none'),
    ({"FAKE_GPUS": TWO, "CUDA_VISIBLE_DEVICES": "GPU-bus"}, 'has "GPU-bus"'),
    ({"FAKE_GPUS": TWO, "CUDA_VISIBLE_DEVICES": "MIG-gone"}, 'has "MIG-gone"'),
    ({"FAKE_GPUS": TWO, "FAKE_MIG": "1;2"}, "has no MIG device"),
    ({"FAKE_GPUS": TWO, "FAKE_PROHIBITED": "1 2"}, "Prohibited"),
    ({"FAKE_GPUS": TWO, "FAKE_BROKEN": "1", "CUDA_VISIBLE_DEVICES": "0"}, "cannot be trusted"),
    ({"FAKE_GPUS": MIXED, "CUDA_VISIBLE_DEVICES": "0"}, "CUDA_DEVICE_ORDER=PCI_BUS_ID"),
]


@pytest.mark.parametrize(("variables", "complaint"), GPUS_THAT_WOULD_BE_LOST)
def test_a_run_that_would_lose_its_gpus_or_take_the_wrong_ones_is_refused(
    berth, variables, complaint
):
    berth.env |= variables

    result = berth.run(job("a", "touch ran"), n=None, status=2)

    assert complaint in result.stderr
    assert not (berth.folder / "ran").exists()
    assert not berth.out.exists()


def test_one_node_whose_driver_fails_is_named_and_no_job_starts_anywhere(berth):
    berth.env["FAKE_GPUS"] = TWO
    broken = {"BERTH_NODE_NAME": "sick", "FAKE_INIT": "999"}

    result = run_on_workers(berth, job("a", "touch ran"), {}, broken, status=2)

    assert "sick: NVML does not work" in result.stderr
    assert not (berth.folder / "ran").exists()


@pytest.mark.parametrize(
    "variables",
    [
        NO_LIBRARY,
        {"FAKE_INIT": "9", "SLURM_GPUS_ON_NODE": "0"},
        {"FAKE_GPUS": TWO, "FAKE_DENIED": "1 2"},
        {
            "FAKE_GPUS": TWO,
            "CUDA_VISIBLE_DEVICES": "",
            "ROCR_VISIBLE_DEVICES": "0",
            "SLURM_GPUS_ON_NODE": "2",
        },
        {"FAKE_GPUS": TWO, "CUDA_VISIBLE_DEVICES": "NoDevFiles"},
        {"FAKE_HANG": "nvmlInit_v2", "CUDA_VISIBLE_DEVICES": "-1", "ROCR_VISIBLE_DEVICES": "0"},
    ],
)
def test_a_run_that_has_or_wants_no_gpus_goes_on_without_a_word(berth, variables):
    berth.env |= variables

    result = berth.run(job("a", SHOW), n=None)

    assert berth.log("a") == "-1 0\n"
    assert "warning" not in result.stderr


@pytest.mark.parametrize(
    ("fault", "shown"), [("FAKE_PROHIBITED", "1"), ("FAKE_BROKEN", "GPU-bus2")]
)
def test_a_gpu_that_can_run_nothing_is_named_and_is_no_slot(berth, fault, shown):
    berth.env |= {"FAKE_GPUS": TWO, fault: "1"}

    result = berth.run(job("a", SHOW), n=None)

    assert "so it is not a slot" in result.stderr
    assert list(berth.table("slots")["uuid"]) == [b"GPU-bus2"]
    assert berth.log("a") == f"{shown} 0\n"


@pytest.mark.parametrize(
    ("variables", "buses"),
    [
        ({"CUDA_VISIBLE_DEVICES": "2,0,1"}, [3, 5, 9]),
        ({"CUDA_VISIBLE_DEVICES": "GPU-bus9,-1,0"}, [9]),
        ({"CUDA_VISIBLE_DEVICES": "1", "SLURM_STEP_GPUS": "1"}, [5]),
    ],
)
def test_mixed_gpus_need_no_order_where_it_cannot_matter_or_is_slurms(berth, variables, buses):
    berth.env |= {"FAKE_GPUS": MIXED, **variables}

    berth.run(job("a", "true"), n=None)

    assert list(berth.table("slots")["uuid"]) == [f"GPU-bus{bus}".encode() for bus in buses]


@pytest.mark.parametrize("keys", [{"ranks": 2}, {"gpus_per_rank": 2}])
def test_a_gang_that_only_mig_devices_could_hold_is_refused(berth, keys):
    berth.env |= {"FAKE_GPUS": TWO, "FAKE_MIG": "1 20 20"}

    result = berth.run(job("a", "true", **keys), n=None, status=2)

    assert "NCCL cannot join MIG devices" in result.stderr


def test_a_gang_waits_for_whole_gpus_while_single_ranks_use_mig_devices(berth):
    berth.env |= {"FAKE_GPUS": f"{TWO};A100,3,40,100,counter", "FAKE_MIG": "1 20 20"}
    gangs = job("gang", SHOW, ranks=2, sweep={"i": [1, 2]})

    berth.run(gangs + job("one", SHOW, device="MIG"), n=None)

    assert {berth.log(f"gang/i={i}") for i in (1, 2)} == {"GPU-bus2,GPU-bus3 0\n"}
    assert berth.log("one").startswith("MIG-bus1-")


def run_on_workers(berth, jobs, *variables, status=0):
    """One worker for each table of variables."""
    run = berth.command_to_run(jobs)
    words = [
        word
        for own in variables
        for word in (":", "-n", "1", "env", *(f"{name}={own[name]}" for name in own), *run)
    ]
    return berth.finish(berth.spawn(["mpirun", "--oversubscribe", *words[1:]]), status)


def test_a_gang_stays_among_gpus_that_see_each_other_and_gets_their_indices(berth):
    berth.env["FAKE_GPUS"] = ";".join(f"A100,{bus},40,100,counter" for bus in range(4))
    meet = "touch here-$BERTH_JOB; until [ -e here-a ] && [ -e here-b ]; do sleep 0.02; done"
    jobs = "".join(job(name, f"{SHOW}; {meet}", ranks=2) for name in "ab")

    run_on_workers(berth, jobs, {"FAKE_DENIED": "1 3"}, {"FAKE_DENIED": "0 2"})

    held = [[rank["slot"] for rank in entry["ranks"]] for entry in berth.jobs().values()]
    assert sorted(held) == [[0, 2], [1, 3]]
    assert berth.log("a") == berth.log("b") == "0,1 0\n"


def test_a_gang_that_would_span_workers_with_a_gpu_each_is_refused(berth):
    berth.env["FAKE_GPUS"] = TWO
    apart = [{"FAKE_DENIED": bus} for bus in (1, 2)]

    result = run_on_workers(berth, job("a", "true", ranks=2), *apart, status=2)

    assert "--gpus-per-task" in result.stderr


def test_a_gang_spans_workers_that_only_a_variable_keeps_apart(berth):
    berth.env["FAKE_GPUS"] = TWO

    run_on_workers(berth, job("a", SHOW, ranks=2), *({"CUDA_VISIBLE_DEVICES": i} for i in (0, 1)))

    assert berth.log("a", rank=1) == "0,1 1\n"


@pytest.mark.parametrize("options", [["--cpu-set", "1"], ["--map-by", "pe-list=1"], []])
def test_open_mpi_5s_binding_is_kept_only_if_the_user_named_the_cores(berth, options):
    mpirun = Path(os.environ.get("BERTH_TEST_OPENMPI5", berth.build / "openmpi5")) / "bin/mpirun"
    if not mpirun.exists() or len(os.sched_getaffinity(0)) < 2:
        pytest.skip("this needs Open MPI 5 in build/openmpi5, and two cores")
    show = "grep Cpus_allowed_list /proc/self/status"
    launch = [mpirun, "-n", "1", *options]
    bound = berth.finish(berth.spawn([*launch, *show.split()])).stdout
    free = berth.finish(berth.spawn(show.split())).stdout
    library = f"LD_LIBRARY_PATH={mpirun.parent.parent / 'lib'}"

    berth.finish(berth.spawn([*launch, "env", library, *berth.command_to_run(job("a", show))]))

    assert berth.log("a") == (bound if options else free)


def test_gpus_whose_driver_lacks_its_library_are_not_passed_over(berth):
    for folder in ("root/sys", "root/dev"):
        (berth.folder / folder).mkdir(parents=True)
    berth.env |= {"BERTH_SYSFS_ROOT": str(berth.folder / "root/sys"), "BERTH_NVML_LIBRARY": "no.so"}
    (berth.folder / "root/dev/nvidiactl").touch()
    berth.run(job("a", "true"), "--dry-run", n=None)

    (berth.folder / "root/dev/nvidia3").touch()

    assert "NVML does not work (no.so" in berth.run(job("a", "true"), n=None, status=2).stderr


def test_a_run_goes_from_gpus_to_cpus_only_when_that_is_asked_for(berth):
    berth.env["FAKE_GPUS"] = "H100,2,80,400,counter"
    jobs = job("a", "echo 1 > started; [ $BERTH_ATTEMPT = 1 ] || exec sleep 100")
    run = berth.start(jobs, n=None)
    berth.number_in("started")
    run.send_signal(signal.SIGUSR1)
    berth.finish(run, 75)
    del berth.env["FAKE_GPUS"]

    refusal = berth.run(jobs, "--resume", n=None, status=2).stderr
    berth.env["CUDA_VISIBLE_DEVICES"] = "-1"
    berth.run(jobs, "--resume", n=None)

    assert "the run's last leg had GPUs" in refusal
