"""Measures a scheduler's processor time at rest and under a flood of small tasks. Prints one line of JSON."""

from __future__ import annotations

import json
import sys
import time

from distributed import Client, wait

address, workers, rest_seconds, tasks = sys.argv[1], *map(int, sys.argv[2:])

with Client(address) as client:
    client.wait_for_workers(workers)

    def flood(count: int) -> None:
        wait(client.map(abs, range(count), pure=False))

    def cpu() -> float:
        return float(client.run_on_scheduler(time.process_time))

    flood(2 * workers)
    time.sleep(5)
    before = cpu()
    time.sleep(rest_seconds)
    rested, began = cpu(), time.perf_counter()
    flood(tasks)
    took = time.perf_counter() - began
    figures = {"resting": (rested - before) / rest_seconds, "working": (cpu() - rested) / tasks, "rate": tasks / took}
    print(json.dumps(figures))
