"""On a fake NVML library and a fake sysfs tree. tests/runtime has what needs a known clock."""

import os
import time

import pytest
from harness import job, wait_until

JOB_SLEEP = 0.2
WRAP = 262_143_328_850
NOW = "$(date +%s.%N)"
UNTIL_RELEASED = "until [ -e released ]; do sleep 0.02; done"


def put(berth, file, value):
    path = berth.folder / "sys" / file
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"{value}\n")
    return path


def add_zone(berth, folder, name, microjoules):
    put(berth, f"class/powercap/{folder}/name", name)
    put(berth, f"class/powercap/{folder}/max_energy_range_uj", WRAP)
    return put(berth, f"class/powercap/{folder}/energy_uj", microjoules)


def command_to_write(later):
    return "; ".join(f"echo {value} > next; mv next '{path}'" for path, value in later.items())


def use_gpus(berth, gpus):
    berth.env |= {"FAKE_GPUS": gpus, "FAKE_EVENTS": str(berth.folder / "events")}


def event(bus, what):
    return f'echo "{NOW} {bus} {what}" >> "$FAKE_EVENTS"'


def rows_of(berth, identity):
    meters, energy = berth.table("meters"), berth.table("energy")
    (meter,) = meters["meter"][meters["identity"] == identity.encode()]
    return energy[energy["meter"] == meter]


def mean_watts(rows):
    return rows["microjoules"].sum() / 1e6 / (rows["end"] - rows["start"]).sum()


def assert_drew(berth, identity, watts, since=None):
    """A steady power that berth integrates is exact. A counter moves by its own clock, so all that
    is sure is that it covers the jobs, and no time before `since`."""
    rows = rows_of(berth, identity)
    rows = rows[rows["source"] != b"missing"]
    joules = rows["microjoules"].sum() / 1e6
    if since is None:
        seconds = (rows["end"] - rows["start"]).sum()
        assert joules == pytest.approx(watts * seconds, rel=1e-3, abs=1e-5)
    else:
        assert watts * JOB_SLEEP <= joules <= watts * (time.time() - since)
    assert joules > 0


def run_until_it_says(berth, jobs, *texts, slots=2, profile="none"):
    """Releases the jobs once berth has printed every text. Returns all that it printed."""
    command = berth.command_to_run(jobs, "--slots-per-node", str(slots), profile=profile)
    printed = berth.folder / "printed"
    printed.touch()
    run = berth.spawn(["sh", "-c", 'exec "$@" 2> printed', "sh", *command])
    wait_until(lambda: run.poll() is not None or all(t in printed.read_text() for t in texts))
    (berth.folder / "released").touch()
    berth.finish(run)
    assert all(text in printed.read_text() for text in texts), printed.read_text()
    return printed.read_text()


def launch_with(berth, jobs, *wrappers):
    """One worker for each wrapper, which is the start of its command line."""
    (berth.folder / "jobs.toml").write_text(jobs)
    run = [berth.program, "run", "jobs.toml", "--out", berth.out, "--profile", "none"]
    words = [word for wrapper in wrappers for word in (":", "-n", "1", *wrapper, *run)]
    return berth.finish(berth.spawn(["mpirun", "--oversubscribe", *words[1:]]))


@pytest.mark.parametrize("n", [1, 2, 5])
def test_rapl_counts_packages_and_memory_once_and_through_a_wrap(berth, n):
    later = {
        add_zone(berth, "intel-rapl:0", "package-0", WRAP - 10_000_000): 20_000_000,
        add_zone(berth, "intel-rapl:0:0", "core", 0): 25_000_000,
        add_zone(berth, "intel-rapl:0:1", "dram", 0): 4_000_000,
        add_zone(berth, "intel-rapl:1", "psys", 0): 90_000_000,
    }

    berth.run(job("a", command_to_write(later)), n=n)

    energy = berth.table("energy")
    assert energy["microjoules"][energy["source"] == b"counter"].sum() == 34e6
    assert b"estimated" not in energy["source"]


def test_rapl_without_permission_is_estimated_and_the_remedy_is_given_once(berth):
    add_zone(berth, "intel-rapl:0", "package-0", 0).chmod(0)
    rights = "-dac_override,-dac_read_search"
    as_a_user = ["setpriv", f"--bounding-set={rights}", f"--inh-caps={rights}"]
    wrapper = as_a_user if os.geteuid() == 0 else []

    result = launch_with(berth, job("a", "true"), wrapper, wrapper)

    assert result.stderr.count("an administrator can grant read access") == 1
    assert berth.jobs()["a"]["energy_source"] == "estimated"


@pytest.mark.parametrize(
    ("reports", "source", "watts"),
    [
        ("counter", b"counter", 250),
        ("power", b"sampled", 250),
        ("instant", b"sampled", 250),
        ("limit", b"estimated", 250),
        ("nothing", b"estimated", 300),  # its rated power
    ],
)
def test_energy_comes_from_the_best_source_that_the_gpu_has(berth, reports, source, watts):
    use_gpus(berth, f"Tesla V100-SXM2-16GB,1,16,250,{reports}")
    since = time.time()

    berth.run(job("a", f"sleep {JOB_SLEEP}"))

    entry = berth.jobs()["a"]
    assert rows_of(berth, "GPU-bus1")["source"][0] == source
    assert_drew(berth, "GPU-bus1", watts, since if reports == "counter" else None)
    part = "estimated_joules" if source == b"estimated" else "measured_joules"
    assert entry[part] >= entry["gpu_joules"] > 0
    assert entry["cloud_usd_high"] == pytest.approx(2.48 * entry["seconds"] / 3600)


def test_faults_of_gpus_are_warned_of_once_and_fail_no_job(berth):
    use_gpus(berth, ";".join(f"Fake,{bus},16,100,counter" for bus in range(1, 6)))
    faults = {1: "fail 15", 2: "fail 16", 3: "reset", 4: "stick", 5: "fail 999"}
    events = "; ".join(event(bus, fault) for bus, fault in faults.items())
    # All at once, since the job is stopped and moved as soon as its own GPU is lost.
    command = f"test $BERTH_ATTEMPT != 0 || {{ (FAKE_EVENTS=all; {events}); mv all events; }}"
    warnings = ["GPU-bus1 is lost", "GPU-bus2 is lost", "GPU-bus4 failed", "GPU-bus5 failed"]

    printed = run_until_it_says(berth, job("a", f"{command}; {UNTIL_RELEASED}"), *warnings)

    assert [printed.count(f"the meter of GPU-bus{bus} failed") for bus in (4, 5)] == [1, 1]
    for lost in ("GPU-bus1", "GPU-bus2"):
        assert printed.count(f"{lost} is lost") == 1
        assert rows_of(berth, lost)["source"][-1] == b"missing"
    assert b"sampled" in rows_of(berth, "GPU-bus3")["source"]
    assert rows_of(berth, "GPU-bus4")["source"][-1] == b"sampled"
    assert "GPU-bus5 is lost" not in printed


def test_a_lost_gpu_is_given_no_more_jobs(berth):
    use_gpus(berth, "Fake,1,16,100,counter;Fake,2,16,100,counter")
    first = job("first", f"test $BERTH_ATTEMPT != 0 || {{ {event(1, 'fail 15')}; sleep 1000; }}")
    later = job("later", "true", after=["first"], sweep={"i": [1, 2, 3]})

    berth.run(first + later)

    assert [entry["ranks"][0]["slot"] for entry in berth.report()["jobs"][1:]] == [1, 1, 1]
    assert [bool(fault) for fault in berth.table("slots")["fault"]] == [True, False]


@pytest.mark.parametrize("visible", [None, "MIG-bus1-0,MIG-bus1-1"])
def test_mig_devices_are_slots_that_share_one_meter(berth, visible):
    use_gpus(berth, "NVIDIA A100,1,40,200,counter")
    berth.env["FAKE_MIG"] = "1 20 10"
    if visible:
        berth.env["CUDA_VISIBLE_DEVICES"] = visible
    since = time.time()

    berth.run(job("half", f"echo $CUDA_VISIBLE_DEVICES; sleep {JOB_SLEEP}", device="MIG 20gb"))

    entry = berth.jobs()["half"]
    assert berth.log("half") == "MIG-bus1-0\n"
    assert list(berth.table("slots")["board_share"]) == [0.5, 0.25]
    assert_drew(berth, "GPU-bus1", 200, since)
    assert entry["gpu_joules"] > entry["measured_joules"] == 0


def test_a_gpu_in_mig_mode_with_no_devices_is_not_a_slot(berth):
    use_gpus(berth, "NVIDIA A100,1,40,200,counter;NVIDIA A100,2,40,200,counter")
    berth.env["FAKE_MIG"] = "1"

    result = berth.run(job("a", "echo $CUDA_VISIBLE_DEVICES"), n=None)

    assert "GPU-bus1 is in MIG mode but has no MIG device" in result.stderr
    assert berth.log("a") == "GPU-bus2\n"


def test_on_a_cray_the_meters_sum_to_the_nodes_counter_whichever_worker_owns_a_gpu(berth):
    use_gpus(berth, "Fake,1,16,10,counter;Fake,2,16,10,counter")
    later = {
        put(berth, "cray/pm_counters/cpu_energy", "0 J 1 us"): "300 J 2 us",
        put(berth, "cray/pm_counters/energy", "0 J 1 us"): "5000 J 2 us",
    }
    own_gpus = [["env", f"CUDA_VISIBLE_DEVICES={index}"] for index in (0, 1)]

    launch_with(berth, job("a", command_to_write(later)), *own_gpus)

    assert sorted(berth.table("meters")["kind"]) == [b"cpu", b"gpu", b"gpu", b"rest"]
    rest = rows_of(berth, "rest of node")
    counted_until = rest["end"][rest["microjoules"] > 0].max()
    energy = berth.table("energy")
    assert energy["microjoules"][energy["end"] <= counted_until].sum() == 5000e6


def test_a_gpu_that_is_hidden_from_the_lead_is_read_by_its_owner_at_the_jobs_edges(berth):
    apart = [["env", f"FAKE_GPUS={name},{bus},16,100,counter"] for bus, name in enumerate("AB")]
    pause = f"sleep {JOB_SLEEP}"
    since = time.time()

    launch_with(berth, job("a", pause, device="A") + job("b", pause, device="B", after="a"), *apart)

    assert_drew(berth, "GPU-bus1", 100, since)
    assert len(rows_of(berth, "GPU-bus1")) >= 2


def test_a_mig_device_has_its_slices_share_where_the_boards_memory_cannot_be_read(berth):
    use_gpus(berth, "NVIDIA A100,1,80,200,counter")
    berth.env |= {"FAKE_MIG": "1 10 20 40", "FAKE_UNPRIVILEGED": "1"}

    berth.run(job("a", "true"), n=None)

    assert list(berth.table("slots")["board_share"]) == pytest.approx([1 / 7, 2 / 7, 3 / 7])


def add_superchip(berth, reports):
    use_gpus(berth, f"NVIDIA GH200 480GB,1,96,600,{reports}")
    berth.env["FAKE_GRACE_WATTS"] = "100"
    put(berth, "class/hwmon/hwmon1/device/power1_oem_info", "Grace Power Socket 0")
    put(berth, "class/hwmon/hwmon1/device/power1_average", 100 * 10**6)


@pytest.mark.parametrize("reports", ["counter", "instant"])
def test_a_gh200s_meter_is_the_whole_modules_and_nothing_is_added_to_it(berth, reports):
    add_superchip(berth, reports)
    since = time.time()

    berth.run(job("a", f"sleep {JOB_SLEEP}"), n=None)

    assert list(berth.table("meters")["identity"]) == [b"GPU-bus1"]
    assert_drew(berth, "GPU-bus1", 600, since if reports == "counter" else None)


def test_where_cray_counts_the_grace_a_gh200s_meter_is_the_gpus_alone(berth):
    add_superchip(berth, "instant")
    put(berth, "cray/pm_counters/cpu_energy", "0 J 1 us")

    berth.run(job("a", "true"), n=None)

    assert sorted(berth.table("meters")["identity"]) == [b"GPU-bus1", b"cpu_energy"]
    assert_drew(berth, "GPU-bus1", 500)


@pytest.mark.parametrize(
    ("variables", "cap", "gibibytes"),
    [
        ({"SLURM_MEM_PER_NODE": "1024"}, None, 1),
        ({"SLURM_MEM_PER_CPU": "256", "SLURM_CPUS_ON_NODE": "2"}, None, 0.5),
        ({"SLURM_MEM_PER_NODE": "0"}, 2**28, 0.25),
    ],
)
def test_memory_without_a_meter_is_estimated_for_what_the_run_holds(
    berth, variables, cap, gibibytes
):
    berth.env |= variables
    if cap:
        put(berth, "fs/cgroup/memory.max", cap)
        put(berth, "fs/cgroup/memory/memory.limit_in_bytes", cap)

    berth.run(job("a", "true"), n=None)

    assert set(rows_of(berth, "memory model")["source"]) == {b"estimated"}
    assert_drew(berth, "memory model", 0.392 * gibibytes)
