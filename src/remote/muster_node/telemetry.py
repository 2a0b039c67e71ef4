"""The scheduler plug-in that keeps what Dask does not: who has joined, who answers, who has done what."""

from __future__ import annotations

import asyncio
import time
from collections import Counter
from typing import Any

from distributed import Scheduler
from distributed.comm import connect, get_address_host_port
from distributed.diagnostics.plugin import SchedulerPlugin
from distributed.scheduler import WorkerState

CONNECT_SECONDS = 4
ATTEMPTS_BEFORE_VERDICT = 2


class Telemetry(SchedulerPlugin):
    name = "muster"

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._completed: Counter[str] = Counter()
        self._reachable: dict[str, bool] = {}
        self._probes: dict[str, asyncio.Task[None]] = {}
        self.joins: Counter[str] = Counter()
        self.last_activity = time.monotonic()

    def add_worker(self, scheduler: Scheduler, worker: str) -> None:
        self.joins[str(scheduler.workers[worker].name)] += 1
        self._probes[worker] = asyncio.create_task(self._probe(worker))

    def remove_worker(self, scheduler: Scheduler, worker: str, **kwargs: Any) -> None:
        self._reachable.pop(worker, None)
        if probe := self._probes.pop(worker, None):
            probe.cancel()

    def transition(self, key: Any, start: str, finish: str, *args: Any, **kwargs: Any) -> None:
        self.last_activity = time.monotonic()
        if start == "processing" and finish == "memory":
            worker = self._scheduler.workers.get(kwargs.get("worker", ""))
            if worker is not None:
                self._completed[str(worker.name)] += 1

    def reachability(self) -> dict[str, bool | None]:
        """By the name of each connected worker; None while it is being tried."""
        return {str(worker.name): self._reachable.get(address) for address, worker in self._scheduler.workers.items()}

    def report(self) -> dict[str, Any]:
        scheduler = self._scheduler
        return {
            "at": time.time(),
            "workers": [self._describe(worker) for worker in scheduler.workers.values()],
            "joins": dict(self.joins),
            "waitingTasks": len(scheduler.queued) + len(scheduler.unrunnable),
        }

    def _describe(self, worker: WorkerState) -> dict[str, Any]:
        name, metrics, place = str(worker.name), worker.metrics, worker.extra.get("muster", {})
        return {
            "name": name,
            "address": worker.address,
            "host": place.get("host", worker.host),
            "pid": place.get("pid", worker.pid),
            "gpus": place.get("gpus", []),
            "reachable": self._reachable.get(worker.address),
            "threads": worker.nthreads,
            "executing": len(worker.executing),
            "assigned": len(worker.processing),
            "completed": self._completed[name],
            "cpu": metrics.get("cpu"),
            "memory": metrics.get("memory"),
            "memoryLimit": worker.memory_limit or None,
        }

    async def _probe(self, address: str) -> None:
        """Joining shows only that the worker reaches the scheduler. Results travel the other way."""
        failures = 0
        while not await self._answers(address):
            failures += 1
            if failures >= ATTEMPTS_BEFORE_VERDICT:
                self._reachable[address] = False
            await asyncio.sleep(min(failures, 30))
        self._reachable[address] = True

    async def _answers(self, address: str) -> bool:
        try:
            comm = await connect(address, timeout=CONNECT_SECONDS, **self._scheduler.connection_args)
            await comm.close()
            return True
        except OSError:
            pass
        # A task that holds the GIL stalls Dask's handshake, but not the kernel's.
        try:
            opening = asyncio.open_connection(*get_address_host_port(address))
            _, writer = await asyncio.wait_for(opening, CONNECT_SECONDS)
            writer.close()
            return True
        except (OSError, asyncio.TimeoutError):
            return False
