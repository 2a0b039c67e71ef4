"""Many real workers in one process, since two hundred processes would not fit a small machine."""

from __future__ import annotations

import asyncio
import logging
import sys

import dask
from distributed import Worker

# Each worker's own clocks would leave the scheduler no processor. Heartbeats keep Dask's pace.
CALM = {
    "distributed.admin.tick.interval": "10s",
    "distributed.admin.tick.limit": "1h",
    "distributed.admin.tick.cycle": "10s",
    "distributed.admin.system-monitor.interval": "10s",
    "distributed.worker.memory.monitor-interval": "10s",
    "distributed.worker.profile.enabled": False,
}


async def main(address: str, first: int, count: int, preload: list[str]) -> None:
    logging.disable(logging.WARNING)
    dask.config.set(CALM)
    workers = [
        await Worker(address, name=f"cpu-{slot}-0", nthreads=1, memory_limit=0, preload=preload, dashboard_address=None)
        for slot in range(first, first + count)
    ]
    await asyncio.gather(*(worker.finished() for worker in workers))


asyncio.run(main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), sys.argv[4:]))
