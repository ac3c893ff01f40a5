"""AMD's GPUs, on a fake sysfs tree."""

import os

import pytest
from harness import job
from test_gpus import run_on_workers
from test_meters import mean_watts, put, rows_of

NAMES = ("ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES")
SHOW = "echo " + " ".join(f"${{{name}-unset}}" for name in (*NAMES, "GPU_DEVICE_ORDINAL"))
MI210, MI250X = "0x740f", "0x7408"


def add_cards(berth, *watts, model=MI210):
    for card, power in enumerate(watts):
        device = f"devices/0000:0{card}:00.0"
        put(berth, f"{device}/device", model)
        put(berth, f"{device}/mem_info_vram_total", 64 * 2**30)
        put(berth, f"{device}/hwmon/hwmon0/name", "amdgpu")
        put(berth, f"{device}/hwmon/hwmon0/power1_average", power * 10**6)
        link = put(berth, f"class/drm/card{card}/dev", "226:0").with_name("device")
        link.symlink_to(berth.folder / "sys" / device)


def buses(berth):
    return [int(uuid.split(b":")[-2]) for uuid in berth.table("slots")["uuid"]]


def test_gpus_are_slots_that_are_given_by_rocms_variable_alone_and_are_not_probed(berth):
    add_cards(berth, 100, 200, 400)

    result = berth.run(
        job("a", f"{SHOW}; sleep 0.3", ranks=3, device="MI210", memory="60GB"), profile=None
    )

    assert berth.log("a", rank=2) == "0,1,2 unset unset unset\n"
    entry = berth.jobs()["a"]
    assert entry["gpu_joules"] == pytest.approx(700 * entry["seconds"], rel=0.1)
    assert set(berth.table("scores")["source"]) == {b"assumed"}
    assert "warning" not in result.stderr


@pytest.mark.parametrize(
    ("variables", "chosen"),
    [
        ({"ROCR_VISIBLE_DEVICES": "3,1"}, [1, 3]),
        ({"HIP_VISIBLE_DEVICES": "2", "CUDA_VISIBLE_DEVICES": "0"}, [2]),
        ({"CUDA_VISIBLE_DEVICES": "1,2"}, [1, 2]),
        ({"GPU_DEVICE_ORDINAL": "3"}, [3]),
        ({"ROCR_VISIBLE_DEVICES": "1,3", "CUDA_VISIBLE_DEVICES": "1"}, [3]),
        (dict.fromkeys([*NAMES, "GPU_DEVICE_ORDINAL"], "2,3"), [2, 3]),  # as Slurm sets them
    ],
)
def test_inherited_lists_narrow_them_as_they_would_for_hip(berth, variables, chosen):
    add_cards(berth, 100, 100, 100, 100)
    berth.env |= variables

    berth.run(job("a", SHOW, ranks=len(chosen)), n=None)

    assert buses(berth) == chosen
    assert berth.log("a") == ",".join(map(str, chosen)) + " unset unset unset\n"


@pytest.mark.parametrize("variable", NAMES)
@pytest.mark.parametrize("value", ["", "-1"])
def test_any_list_can_hide_them_all(berth, variable, value):
    add_cards(berth, 100)
    berth.env[variable] = value

    berth.run(job("a", "true"), n=None)

    assert set(berth.table("slots")["uuid"]) == {b""}


def test_an_entry_that_names_none_of_them_is_refused(berth):
    add_cards(berth, 100, 100)
    berth.env["ROCR_VISIBLE_DEVICES"] = "1,2"

    assert 'has "2"' in berth.run(job("a", "true"), n=None, status=2).stderr


def test_a_cpu_job_beside_them_sees_none(berth):
    add_cards(berth, 100)
    berth.env["HIP_VISIBLE_DEVICES"] = "0"

    berth.run(job("a", SHOW, device="cpu"), n=None)

    assert berth.log("a") == "-1 -1 -1 unset\n"


def test_two_dies_share_one_meter_whichever_workers_have_them(berth):
    add_cards(berth, 500, 0, 300, 0, model=MI250X)
    workers = [{"ROCR_VISIBLE_DEVICES": dies} for dies in ("0", "1,3")]

    run_on_workers(berth, job("a", "sleep 0.3", ranks=3), *workers)

    slots = berth.table("slots")
    assert list(slots["board_uuid"]) == [b"0000:00:00.0", b"0000:00:00.0", b"0000:02:00.0"]
    assert set(slots["board_share"]) == {0.5}
    assert list(berth.table("meters")["kind"]).count(b"gpu") == 2
    assert mean_watts(rows_of(berth, "0000:00:00.0")) == pytest.approx(500)
    entry = berth.jobs()["a"]
    assert entry["gpu_joules"] == pytest.approx(650 * entry["seconds"], rel=0.1)


def test_one_that_is_denied_is_no_slot_and_has_no_number(berth):
    add_cards(berth, 100, 100, 100)
    for card in range(3):
        properties = f"simd_count 416\nlocation_id {card << 8}\ndrm_render_minor {128 + card}"
        # A control group makes the properties unreadable, and a container lacks the render node.
        put(berth, f"class/kfd/kfd/topology/nodes/{card}/properties", properties if card else "")
    for device in ("kfd", "dri/renderD128", "dri/renderD130"):
        put(berth, f"../dev/{device}", "")

    berth.run(job("a", SHOW), n=None)

    assert buses(berth) == [2]
    assert berth.log("a") == "0 unset unset unset\n"


def test_built_in_workloads_and_the_survey_are_refused(berth):
    add_cards(berth, 100, 100)

    result = berth.run(job("a", workload="collectives"), n=None, status=2)

    assert "cannot run on AMD GPUs" in result.stderr
    assert "no probe for AMD GPUs" in berth("profile", status=2).stderr


def test_their_scores_are_learnt(berth):
    add_cards(berth, 100, 100, 100)

    step = "seconds=0.0$((BERTH_SLOT == 0 ? 3 : 1)) collective_seconds=0"
    steps = f"for i in $(seq 50); do echo {step} >> $BERTH_REPORT; sleep 0.04; done"

    berth.run(
        job("watch", steps, ranks=3, class_="compute")
        + job("later", "true", ranks=2, class_="compute", after=["watch"]),
        n=None,
        profile=None,
    )

    assert b"learnt" in berth.table("scores")["source"]
    assert [rank["slot"] for rank in berth.jobs()["later"]["ranks"]] == [1, 2]


@pytest.mark.parametrize(("ranks", "status"), [(2, 0), (3, 2)])
def test_no_gang_mixes_vendors(berth, ranks, status):
    add_cards(berth, 100, 100)
    nvidia = {"BERTH_NODE_NAME": "a", "BERTH_SYSFS_ROOT": "/nowhere", "FAKE_GPUS": "L4,1,1,1,power"}

    result = run_on_workers(
        berth,
        job("a", SHOW, ranks=ranks, shape="any"),
        nvidia,
        {"BERTH_NODE_NAME": "b"},
        status=status,
    )

    if status == 0:
        assert berth.log("a") == "0,1 unset unset unset\n"
    else:
        assert "of one vendor" in result.stderr


def test_a_sensor_that_never_answers_holds_up_nothing_else(berth):
    add_cards(berth, 100, 200)
    sensor = berth.folder / "sys/devices/0000:00:00.0/hwmon/hwmon0/power1_average"
    sensor.unlink()
    os.mkfifo(sensor)

    berth.run(job("a", "sleep 0.3", ranks=2), n=None)

    assert set(rows_of(berth, "0000:00:00.0")["source"]) == {b"missing"}
    assert mean_watts(rows_of(berth, "0000:01:00.0")) == pytest.approx(200)
