"""Loaded by the scheduler: guards it, serves telemetry, publishes its addresses and ends it when idle."""

from __future__ import annotations

import asyncio
import json
import logging
import os
import time

from distributed import Scheduler
from tornado import web
from tornado.ioloop import PeriodicCallback

import muster.tls_guard  # noqa: F401
from muster.access import CONTACT_FILE
from muster_node import http_guard
from muster_node.interfaces import own_interfaces
from muster_node.lifetime import Census, IdleClock, take_census
from muster_node.run_folder import RunFolder
from muster_node.telemetry import Telemetry

TICK_SECONDS = 2
SAMPLE_SECONDS = 1
LOOPBACK = "127.0.0.1"

logger = logging.getLogger("distributed.muster")


class Steward:
    """File work happens in threads: a slow shared file system must not stall the scheduler."""

    def __init__(self, scheduler: Scheduler) -> None:
        self.scheduler = scheduler
        self.run = RunFolder()
        self.telemetry = Telemetry(scheduler)
        self._idle = IdleClock(float(os.environ["MUSTER_IDLE_TIMEOUT"]), time.monotonic())

    async def census(self) -> Census:
        return await asyncio.get_running_loop().run_in_executor(None, self._take_census, self.telemetry.reachability())

    def _take_census(self, reachability: dict[str, bool | None]) -> Census:
        return take_census(self.run.wanted_workers(), self.run.events(), reachability)

    async def tick(self) -> None:
        census = await self.census()
        busy = any(worker.processing for worker in self.scheduler.workers.values())
        if census.expected and census.lost == census.expected and not self.scheduler.workers:
            self._end("no-workers")
        elif self._idle.has_run_out(
            time.monotonic(), census, busy, self.telemetry.has_worked, self.telemetry.last_activity
        ):
            self._end("idle")
        # For login nodes that reach none of our addresses, and for whoever asks after the end.
        report = self.telemetry.report()
        await asyncio.get_running_loop().run_in_executor(None, self.run.write, "telemetry.json", report)

    def _end(self, reason: str) -> None:
        logger.info("Ending the cluster. Reason: %s", reason)
        try:
            self.run.note("scheduler.end", reason=reason)
        finally:
            self.scheduler.loop.add_callback(self.scheduler.close)


class Route(web.RequestHandler):
    def initialize(self, steward: Steward) -> None:
        self.steward = steward


class State(Route):
    def get(self) -> None:
        self.write(self.steward.telemetry.report())


class SignInLink(Route):
    def post(self) -> None:
        self.write(f"{http_guard.SIGN_IN_PATH}?ticket={http_guard.issue_ticket()}")


class Retire(Route):
    async def post(self) -> None:
        """Moves the named workers' results to the others, ahead of their job's cancellation."""
        names = set(json.loads(self.request.body))
        scheduler = self.steward.scheduler
        leaving = [address for address, worker in scheduler.workers.items() if worker.name in names]
        if leaving:
            await scheduler.retire_workers(workers=leaving, close_workers=True)


def own_addresses() -> list[dict[str, str]]:
    """Every IPv4 address that the scheduler listens on: the fastest first, and loopback last."""
    loopback = [{"interface": "lo", "host": LOOPBACK}]
    if os.environ["MUSTER_LISTEN"] == LOOPBACK:
        return loopback
    usable = (interface for interface in own_interfaces() if interface.is_usable)
    return [{"interface": name, "host": str(address)} for name, address, _ in usable] + loopback


def dask_setup(scheduler: Scheduler) -> None:
    steward = Steward(scheduler)

    async def census() -> dict[str, int]:
        return (await steward.census())._asdict()

    async def shutdown(**_: object) -> None:
        steward.run.note("scheduler.end", reason="shutdown")
        await scheduler.close()

    scheduler.handlers["terminate"] = shutdown  # what Client.shutdown calls
    scheduler.add_plugin(steward.telemetry)
    scheduler.handlers["muster_census"] = census
    scheduler.periodic_callbacks["muster"] = PeriodicCallback(steward.tick, TICK_SECONDS * 1000)
    scheduler.periodic_callbacks["muster-waits"] = PeriodicCallback(
        steward.telemetry.waits.sample, SAMPLE_SECONDS * 1000
    )
    routes = {"/muster/v1/state": State, "/muster/v1/retire": Retire, "/muster/v1/sign-in-link": SignInLink}
    scheduler.http_application.add_handlers(
        ".*", [(path, route, {"steward": steward}) for path, route in routes.items()]
    )

    contact = {
        "protocol": scheduler.address.partition("://")[0],
        "port": scheduler.port,
        "httpPort": scheduler.service_ports["dashboard"],
        "addresses": own_addresses(),
    }
    steward.run.write(CONTACT_FILE, contact)
