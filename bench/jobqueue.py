"""dask-jobqueue's side of the benchmarks. It runs on the login node, and prints one line of JSON."""

from __future__ import annotations

import asyncio
import json
import sys
import time
from typing import Any

from dask_jobqueue import SLURMCluster
from distributed import Client

JOB: dict[str, Any] = {"cores": 1, "memory": "1GB", "walltime": "00:20:00", "log_directory": "jobqueue-logs"}


def launch(jobs: int) -> None:
    with SLURMCluster(**JOB) as cluster, Client(cluster) as client:
        cluster.scale(jobs=jobs)
        client.wait_for_workers(jobs)
        print(json.dumps({}), flush=True)


async def queue_and_cancel(jobs: int) -> None:
    async with SLURMCluster(**JOB, job_extra_directives=["--hold"], asynchronous=True) as cluster:
        times = {}
        for name, size in (("queue", jobs), ("cancel", 0)):
            began = time.perf_counter()
            cluster.scale(jobs=size)
            await cluster
            times[name] = time.perf_counter() - began
            assert len(cluster.workers) == size
        print(json.dumps(times), flush=True)


if sys.argv[1] == "launch":
    launch(int(sys.argv[2]))
else:
    asyncio.run(queue_and_cancel(int(sys.argv[2])))
