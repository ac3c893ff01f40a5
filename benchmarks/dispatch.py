"""How fast berth hands out jobs: beside other launchers, with a long queue, and on many hosts."""

import contextlib
import importlib.util
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import h5py

from benchmarks.figure import BERTH, BUILD, Figure
from benchmarks.overhead import berth_processes_by_rank, cpu_seconds

Command = Sequence[str | Path]

TESTBED = BUILD.parent / "scripts" / "testbed"
CORES = min(len(os.sched_getaffinity(0)), 4)
MPIRUN = ["mpirun", "--oversubscribe", "-n", str(CORES)]
ROUNDS = 3
TURNS = 5
JOBS = 5000
MOST_OVER_XARGS = 1.2
ALONE = "berth with no launcher"
SRUN_SAMPLE = 200
LONG_QUEUE, SHORT_QUEUE = 100_000, 10_000
HOSTS = 16
LISTENING_SECONDS = 10


def new_folder(scratch: Path) -> Path:
    return Path(tempfile.mkdtemp(dir=scratch))


def seconds_of(command: Command, folder: Path) -> float:
    """What it prints goes to a file, as in a batch job."""
    with (folder / "printed").open("w") as log:
        start = time.monotonic()
        ended = subprocess.run(
            command, cwd=folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
        seconds = time.monotonic() - start
    if ended.returncode != 0:
        raise RuntimeError(f"{command} failed:\n{(folder / 'printed').read_text()[-2000:]}")
    return seconds


def berth_run(folder: Path, keys: str) -> list[str | Path]:
    (folder / "jobs.toml").write_text(f'[[job]]\nname = "job"\n{keys}\n')
    return [BERTH, "run", folder / "jobs.toml", "--out", folder / "out", "--profile", "none"]


def empty_jobs(folder: Path, count: int) -> list[str | Path]:
    sweep = f"sweep = {{ i = {list(range(count // 10))}, j = {list(range(10))} }}"
    return berth_run(folder, f'command = ["/bin/true"]\n{sweep}')


def for_each_job(count: int, launcher: str) -> Command:
    return ["sh", "-c", f"seq {count} | {launcher} /bin/true"]


def can_make_hosts() -> bool:
    trial = ["unshare", "-nuimpf", "--mount-proc", "true"]
    return bool(shutil.which("ip")) and subprocess.run(trial, capture_output=True).returncode == 0


@contextlib.contextmanager
def testbed(scratch: Path, hosts: int, slots: int) -> Iterator[Command]:
    folder = scratch / "testbed"
    command: Command = ["env", f"TESTBED_DIR={folder}", f"TESTBED_SLOTS={slots}", TESTBED]
    scratch.chmod(0o755)
    subprocess.run([*command, "up", str(hosts)], check=True)
    try:
        yield command
    finally:
        subprocess.run([*command, "down"], check=True)


def seconds_for_srun_steps(scratch: Path) -> float:
    """Of a sample, timed inside the allocation and scaled to all the jobs."""
    steps = f"seq {SRUN_SAMPLE} | xargs -P {CORES} -n 1 srun -n 1 --exact /bin/true"
    folder = new_folder(scratch)
    with testbed(scratch, 1, CORES) as cluster:
        subprocess.run([*cluster, "slurm"], check=True, stdout=subprocess.DEVNULL)
        salloc = ["env", f"SLURM_CONF={scratch}/testbed/slurm.conf", "salloc", "-n", str(CORES)]
        timed = f"set -e; date +%s.%N > times; {steps}; date +%s.%N >> times"
        seconds_of([*cluster, "exec", "node1", *salloc, "sh", "-c", timed], folder)
    start, end = map(float, (folder / "times").read_text().split())
    return (end - start) * JOBS / SRUN_SAMPLE


def beside_other_launchers(scratch: Path) -> Iterator[Figure | str]:
    rivals: dict[str, Command] = {"xargs -P": for_each_job(JOBS, f"xargs -P {CORES} -n 1")}
    if shutil.which("parallel"):
        rivals["GNU parallel"] = for_each_job(JOBS, f"parallel -j {CORES}")
    else:
        yield "GNU parallel: skipped, as it is not installed"
    if importlib.util.find_spec("hyperqueue"):
        driver = Path(__file__).with_name("hyperqueue_jobs.py")
        rivals["HyperQueue"] = [sys.executable, driver, str(JOBS), str(CORES)]
    else:
        yield "HyperQueue: skipped, as it is not installed"

    # In turns, so that a change in the machine's load falls on all alike.
    launchers: dict[str, Command] = {"berth": MPIRUN, ALONE: []}
    times: dict[str, list[float]] = {name: [] for name in (*launchers, *rivals)}
    for _ in range(TURNS):
        for name, launcher in launchers.items():
            folder = new_folder(scratch)
            slots = [] if launcher else ["--slots-per-node", str(CORES)]
            times[name].append(seconds_of([*launcher, *empty_jobs(folder, JOBS), *slots], folder))
        for name, command in rivals.items():
            times[name].append(seconds_of(command, new_folder(scratch)))
    medians = {name: statistics.median(seconds) for name, seconds in times.items()}
    for name, seconds in medians.items():
        yield Figure(f"{JOBS} empty jobs, {CORES} at a time: {name}", seconds, "s")
    for name in rivals:
        at_most = MOST_OVER_XARGS if name == "xargs -P" else 1
        yield Figure(f"berth over {name}", medians["berth"] / medians[name], "x", at_most)
    ratio = medians[ALONE] / medians["xargs -P"]
    yield Figure(f"{ALONE} over xargs -P", ratio, "x", MOST_OVER_XARGS)

    if not (can_make_hosts() and shutil.which("slurmctld")):
        yield "srun steps: skipped, as they need Slurm, root and namespaces"
        return
    srun = seconds_for_srun_steps(scratch)
    yield Figure(f"srun steps, scaled from {SRUN_SAMPLE} of them", srun, "s", kind="estimated")
    yield Figure("berth over srun steps", medians["berth"] / srun, "x", 0.1, "estimated")


def beside_torchrun(scratch: Path) -> Iterator[Figure | str]:
    torchrun = Path(sys.executable).with_name("torchrun")
    if not torchrun.exists():
        yield "torchrun: skipped, as it is not installed"
        return
    stamp = "date +%s.%N >> started"

    def delay(name: str) -> float:
        """Until both ranks have begun."""
        folder = new_folder(scratch)
        command: Command = [torchrun, "--standalone", "--nproc_per_node=2", "--no_python"]
        command = [*command, "sh", "-c", stamp]
        if name == "berth":
            keys = f'command = "{stamp}"\nranks = 2'
            command = ["mpirun", "--oversubscribe", "-n", "2", *berth_run(folder, keys)]
        launched = time.time()
        seconds_of(command, folder)
        return max(map(float, (folder / "started").read_text().split())) - launched

    rounds = [(delay("berth"), delay("torchrun")) for _ in range(TURNS)]
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    yield Figure("from launch to a 2-rank job's first instruction: berth", ours, "s")
    yield Figure("from launch to a 2-rank job's first instruction: torchrun", theirs, "s")
    yield Figure("berth over torchrun", ours / theirs, "x", at_most=1 / 3)


def long_queue(scratch: Path) -> Iterator[Figure]:
    # Each rank runs under this, which keeps the kernel's count of its peak memory.
    gauge = (
        "import os, sys\n"
        "_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)\n"
        "print(usage.ru_maxrss, file=open('peak.' + os.environ['OMPI_COMM_WORLD_RANK'], 'w'))\n"
        "sys.exit(status != 0)"
    )
    each = {}
    for count in (SHORT_QUEUE, LONG_QUEUE):
        folder = new_folder(scratch)
        command = [*MPIRUN, sys.executable, "-S", "-c", gauge, *empty_jobs(folder, count)]
        each[count] = seconds_of(command, folder) / count
        megabytes = int((folder / "peak.0").read_text()) * 1024 / 1e6
        shutil.rmtree(folder)
        yield Figure(f"{count} queued jobs: time for each", 1000 * each[count], "ms")
        at_most = 200 if count == LONG_QUEUE else None
        yield Figure(
            f"{count} queued jobs: the coordinator's peak memory", megabytes, "MB", at_most
        )
    # Linear, with a fifth for the noise between two runs.
    growth = each[LONG_QUEUE] / each[SHORT_QUEUE]
    yield Figure("time for each job of the long queue, over the short", growth, "x", at_most=1.2)


def dispatch_rate(launcher: Command, folder: Path) -> float:
    """From the first job's start to the last one's end, so without MPI's own start-up."""
    seconds_of([*launcher, *empty_jobs(folder, JOBS)], folder)
    with h5py.File(folder / "out" / "run.h5") as record:
        attempts = record["attempts"][:]
    return JOBS / float(attempts["end"].max() - attempts["start"].min())


def many_hosts(scratch: Path) -> Iterator[Figure | str]:
    if not can_make_hosts():
        yield "hosts: skipped, as the testbed needs root and namespaces"
        return
    with testbed(scratch, HOSTS, 4) as cluster:
        launchers = [
            [*cluster, "mpirun", "--bind-to", "none", "-n", str(n)] for n in (4, 4 * HOSTS)
        ]
        rounds = [
            [dispatch_rate(launcher, new_folder(scratch)) for launcher in launchers]
            for _ in range(ROUNDS)
        ]
    few, many = map(statistics.median, zip(*rounds, strict=True))
    yield Figure("dispatch rate: 4 workers on one host", few, "jobs/s")
    yield Figure(f"dispatch rate: {4 * HOSTS} workers on {HOSTS} hosts, same cores", many, "jobs/s")
    yield Figure("the few workers' rate over the many's", few / many, "x", at_most=1)


def load_of_coordinator(scratch: Path, ranks: int, script: str) -> tuple[float, float]:
    """Its share of a core, and the messages of steps that it receives each second."""
    folder = new_folder(scratch)
    (folder / "job.py").write_text(
        f"import os, time\nopen('up' + os.environ['RANK'], 'w')\n{script}"
    )
    keys = f'command = ["{sys.executable}", "-S", "job.py"]\nranks = {ranks}'
    command = ["mpirun", "--oversubscribe", "-n", "9", *berth_run(folder, keys)]
    command += ["--slots-per-node", str(ranks)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as mpirun:
        while len(list(folder.glob("up*"))) < ranks and mpirun.poll() is None:
            time.sleep(0.1)
        time.sleep(1)
        coordinator = berth_processes_by_rank(mpirun.pid)["0"][:1]
        start, before = time.time(), cpu_seconds(coordinator)
        time.sleep(LISTENING_SECONDS)
        end, used = time.time(), cpu_seconds(coordinator) - before
        subprocess.run([BERTH, "cancel", folder / "out", "--all"], check=True, capture_output=True)
    with h5py.File(folder / "out" / "run.h5") as record:
        steps = record["steps"][:]
    # The lines of one message have one time.
    messages = {(step["rank"], step["time"]) for step in steps if start <= step["time"] < end}
    return used / (end - start), len(messages) / (end - start)


def cost_of_a_message(scratch: Path) -> Iterator[Figure]:
    ranks, nodes, ranks_a_node = 72, 1000, 8
    reporter = (
        "report = open(os.environ['BERTH_REPORT'], 'a', buffering=1)\n"
        "while True:\n    report.write('seconds=0.2 loss=1\\n')\n    time.sleep(0.2)"
    )
    quiet, _ = load_of_coordinator(scratch, ranks, "time.sleep(3600)")
    busy, messages = load_of_coordinator(scratch, ranks, reporter)
    cost = (busy - quiet) / messages
    yield Figure(f"messages from {ranks} reporting ranks", messages, "a second")
    yield Figure("the coordinator's CPU for each, its record included", 1e6 * cost, "µs")
    yield Figure("messages that one core could take", 1 / cost, "a second", kind="projected")
    for steps in (1, 5):
        # Each second, a node also sends its meters' readings, and each rank its use of CPU and GPU.
        load = cost * nodes * (1 + ranks_a_node * (2 + steps))
        what = f"{nodes} nodes of {ranks_a_node} ranks at {steps} steps a second"
        yield Figure(what, 100 * load, "% of a core", kind="projected")
