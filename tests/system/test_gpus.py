"""On a fake NVML library."""

import pytest
from harness import job

# NVML's order is not that of the PCI bus.
MIXED = (
    "NVIDIA H100 80GB HBM3,9,80,400,counter;NVIDIA L4,3,24,60,counter;NVIDIA L4,5,24,60,counter;"
)
SHOW = 'echo "$CUDA_VISIBLE_DEVICES $LOCAL_RANK"'


def watts(entry):
    return entry["gpu_joules"] / entry["seconds"]


@pytest.mark.parametrize("n", [1, 2, 5])
def test_each_gpu_is_one_slot_and_one_meter_for_any_number_of_workers(berth, n):
    berth.env["FAKE_GPUS"] = MIXED

    berth.run(job("all", f"{SHOW}; sleep 1", ranks=3), n=n)

    assert list(berth.table("slots")["uuid"]) == [b"GPU-bus3", b"GPU-bus5", b"GPU-bus9"]
    assert berth.log("all", rank=2) == "0,1,2 2\n"
    assert watts(berth.jobs()["all"]) == pytest.approx(520, rel=0.1)


def test_an_inherited_cuda_visible_devices_is_honoured(berth):
    berth.env |= {"FAKE_GPUS": MIXED, "CUDA_VISIBLE_DEVICES": "2,GPU-bus3"}

    berth.run(job("both", SHOW, ranks=2))

    assert list(berth.table("slots")["uuid"]) == [b"GPU-bus3", b"GPU-bus9"]
    assert berth.log("both") == "0,2 0\n"


def test_device_and_memory_choose_the_gpu(berth):
    berth.env["FAKE_GPUS"] = MIXED

    berth.run(job("big", SHOW, memory="40GB") + job("small", SHOW, device="l4", ranks=2))

    assert (berth.log("big"), berth.log("small")) == ("2 0\n", "0,1 0\n")


@pytest.mark.parametrize(
    ("reports", "part"),
    [("counter", "measured_joules"), ("power", "measured_joules"), ("limit", "estimated_joules")],
)
def test_energy_comes_from_the_best_source_that_the_gpu_has(berth, reports, part):
    berth.env["FAKE_GPUS"] = f"Tesla V100-SXM2-16GB,1,16,250,{reports};"

    berth.run(job("a", "sleep 1"))

    entry = berth.jobs()["a"]
    assert watts(entry) == pytest.approx(250, rel=0.1)
    assert entry[part] >= entry["gpu_joules"]
    assert entry["cloud_usd_high"] == pytest.approx(2.48 * entry["seconds"] / 3600)


def test_a_known_gpu_that_tells_nothing_is_estimated_at_its_rated_power(berth):
    berth.env["FAKE_GPUS"] = "Tesla V100-SXM2-16GB,1,16,7,nothing;"

    berth.run(job("a", "sleep 1"))

    entry = berth.jobs()["a"]
    assert entry["energy_source"] == "estimated"
    assert watts(entry) == pytest.approx(300, rel=0.1)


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
