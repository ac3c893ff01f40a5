"""Runs COUNT small functions on CORES through TOOL, in this folder, with that tool's defaults."""

import sys
import time
from pathlib import Path

# submitit's local executor has no queue, and would start all its processes at once.
SUBMITIT_JOBS_PER_CORE = 2
SUBMITIT_POLL_SECONDS = 0.01


def square(number: int) -> int:
    return number * number


def through_berth(count: int, cores: int) -> None:
    import berth

    with berth.Executor("out", run_options=["--slots-per-node", str(cores)]) as pool:
        assert list(pool.map(square, range(count))) == list(map(square, range(count)))


def through_submitit(count: int, cores: int) -> None:
    import submitit

    executor = submitit.LocalExecutor("out")
    running: dict[int, submitit.Job[int]] = {}
    waiting = list(range(count))
    while waiting or running:
        while waiting and len(running) < SUBMITIT_JOBS_PER_CORE * cores:
            number = waiting.pop()
            running[number] = executor.submit(square, number)
        time.sleep(SUBMITIT_POLL_SECONDS)
        for number in [number for number, job in running.items() if job.done()]:
            assert running.pop(number).result() == square(number)


def through_hyperqueue(count: int, cores: int) -> None:
    """Its functions return nothing to their caller."""
    from hyperqueue import Job, LocalCluster
    from hyperqueue.cluster import WorkerConfig
    from hyperqueue.task.function import PythonEnv

    with LocalCluster(str(Path.cwd() / "server"), WorkerConfig(cores=cores)) as cluster:
        client = cluster.client(python_env=PythonEnv(python_bin=sys.executable))
        job = Job()
        for number in range(count):
            job.function(square, args=(number,))
        assert client.wait_for_jobs([client.submit(job)])


if __name__ == "__main__":
    tools = {"berth": through_berth, "submitit": through_submitit, "hyperqueue": through_hyperqueue}
    tools[sys.argv[1]](int(sys.argv[2]), int(sys.argv[3]))
