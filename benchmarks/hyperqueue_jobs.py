"""Runs COUNT empty jobs on CORES under HyperQueue, in this folder, with its default log files."""

import sys
from pathlib import Path

from hyperqueue import Job, LocalCluster
from hyperqueue.cluster import WorkerConfig

count, cores = map(int, sys.argv[1:])
with LocalCluster(str(Path.cwd() / "server"), WorkerConfig(cores=cores)) as cluster:
    client = cluster.client()
    job = Job()
    for _ in range(count):
        job.program(["/bin/true"])
    client.wait_for_jobs([client.submit(job)])
