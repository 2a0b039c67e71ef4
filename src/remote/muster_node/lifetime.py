"""Decides when a scheduler has nothing left to wait for.

Dask's own idle time-out would end a launch whose workers are still queued, and never
fires while one task cannot run.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from muster_node.run_folder import Plan


class Census(NamedTuple):
    expected: int
    usable: int
    lost: int
    awaited: int


def take_census(plan: Plan, reachability: Mapping[str, bool | None], awaits_added: bool) -> Census:
    usable = lost = awaited = 0
    for worker in plan.wanted:
        reachable = reachability.get(worker.name)
        if reachable:
            usable += 1
        elif reachable is False or worker.has_ended(plan.events):
            lost += 1
        elif awaits_added or not worker.was_added:
            awaited += 1
    return Census(len(plan.wanted), usable, lost, awaited)


class IdleClock:
    def __init__(self, timeout: float, now: float) -> None:
        self._timeout = timeout
        self._since = now
        self._launching = True

    def has_run_out(self, now: float, census: Census, busy: bool, has_worked: bool, last_activity: float) -> bool:
        # Once work has run, nobody is waiting for the launch any more.
        self._launching = self._launching and census.awaited > 0 and not has_worked
        waiting_on_the_queue = self._launching or (census.awaited > 0 and census.usable == 0)
        self._since = now if busy or waiting_on_the_queue else max(self._since, last_activity)
        return 0 < self._timeout <= now - self._since
