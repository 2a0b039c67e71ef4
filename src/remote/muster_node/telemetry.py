"""The scheduler plug-in that keeps what Dask does not: who has joined, who answers, who has done what."""

from __future__ import annotations

import asyncio
import contextlib
import socket
import time
from collections import Counter, defaultdict, deque
from typing import Any

from distributed import Scheduler
from distributed.comm import connect, get_address_host_port
from distributed.diagnostics.plugin import SchedulerPlugin
from distributed.scheduler import WorkerState

from muster_node.interfaces import own_interfaces
from muster_node.waits import Waits

HANDSHAKE_SECONDS = 1.5
CONNECT_SECONDS = 3.3  # the kernel's third SYN leaves after 3 s
STALL_SECONDS = 0.3
MOST_ATTEMPTS = 3
RETRY_SECONDS = 10
EVENTS_KEPT = 8


class Telemetry(SchedulerPlugin):
    name = "muster"

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._completed: Counter[str] = Counter()
        self._reachable: dict[str, bool] = {}
        self._probes: dict[str, asyncio.Task[None]] = {}
        self._joins: Counter[str] = Counter()
        self._names: dict[str, str] = {}
        self._events: defaultdict[str, deque[dict[str, Any]]] = defaultdict(lambda: deque(maxlen=EVENTS_KEPT))
        self._host = {"host": socket.gethostname(), "interfaces": [entry._asdict() for entry in own_interfaces()]}
        self.waits = Waits(scheduler, self._completed)
        self.last_activity = time.monotonic()
        self.has_worked = False

    def add_worker(self, scheduler: Scheduler, worker: str) -> None:
        state = scheduler.workers[worker]
        name = self._names[worker] = str(state.name)
        self._joins[name] += 1
        if self._joins[name] == 1:
            self._note(name, "joined")
        else:
            self._note(name, "restarted", state.extra.get("muster", {}).get("lastDeath"))
        self._probes[worker] = asyncio.create_task(self._probe(worker))

    def remove_worker(self, scheduler: Scheduler, worker: str, **kwargs: Any) -> None:
        if name := self._names.get(worker):
            self._note(name, "left")
        self._reachable.pop(worker, None)
        if probe := self._probes.pop(worker, None):
            probe.cancel()

    def transition(self, key: Any, start: str, finish: str, *args: Any, **kwargs: Any) -> None:
        self.last_activity = time.monotonic()
        self.has_worked = self.has_worked or start == "processing"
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
            "joins": dict(self._joins),
            "events": {name: list(events) for name, events in self._events.items()},
            "waitingTasks": len(scheduler.queued) + len(scheduler.unrunnable),
            "hasWorked": self.has_worked,
            "stuckTasks": self.waits.stuck_tasks(self._names),
            "scheduler": self._host,
        }

    def _note(self, name: str, kind: str, reason: str | None = None) -> None:
        self._events[name].append({"at": round(time.time()), "kind": kind, "reason": reason})

    def _describe(self, worker: WorkerState) -> dict[str, Any]:
        name, metrics, place = str(worker.name), worker.metrics, worker.extra.get("muster", {})
        return {
            "name": name,
            "address": worker.address,
            "host": place.get("host", worker.host),
            "pid": place.get("pid", worker.pid),
            "interface": place.get("interface"),
            "gpus": place.get("gpus", []),
            "gpuReadings": metrics.get("muster_gpus") or [],
            "age": round(max(0, time.time() - worker.last_seen), 1),
            "reachable": self._reachable.get(worker.address),
            "threads": worker.nthreads,
            "executing": len(worker.executing),
            "assigned": len(worker.processing),
            "completed": self._completed[name],
            "cpu": metrics.get("cpu"),
            "memory": metrics.get("memory"),
            "memoryLimit": worker.memory_limit or None,
            "resources": worker.resources,
            "waits": self.waits.describe(worker),
        }

    async def _probe(self, address: str) -> None:
        """Joining shows only that the worker reaches the scheduler. Results travel the other way."""
        while not await self._answers(address):
            self._reachable[address] = False
            await asyncio.sleep(RETRY_SECONDS)
        self._reachable[address] = True

    async def _answers(self, address: str) -> bool:
        with contextlib.suppress(OSError):
            comm = await connect(address, timeout=HANDSHAKE_SECONDS, **self._scheduler.connection_args)
            await comm.close()
            return True
        # A task that holds the GIL stalls Dask's handshake, but not the kernel's.
        for _attempt in range(MOST_ATTEMPTS):
            began = time.monotonic()
            try:
                opening = asyncio.open_connection(*get_address_host_port(address))
                _, writer = await asyncio.wait_for(opening, CONNECT_SECONDS)
            except asyncio.TimeoutError:
                if time.monotonic() - began > CONNECT_SECONDS + STALL_SECONDS:
                    continue  # the scheduler itself was busy
                return False
            except OSError:
                return False
            writer.close()
            return True
        return False
