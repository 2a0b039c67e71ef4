"""Numbers worker nodes as they call in, and updates the run record, by which the scheduler counts its workers."""

from __future__ import annotations

import threading
import time
from typing import Any

from muster_node.run_folder import RunFolder

GONE_SECONDS = 60


class Roster:
    def __init__(self, run: RunFolder) -> None:
        self._run = run
        self._record = run.record()
        self._target: int = self._record["submissions"][1]["count"]
        self._nodes: dict[str, dict[str, Any]] = {}
        self._lock = threading.Lock()

    def note(self, node: dict[str, Any]) -> int:
        """Returns the node's slot. Slots are never reused, so worker names are not either."""
        with self._lock:
            known = self._nodes.setdefault(node["id"], {"slot": len(self._nodes), "address": node["address"]})
            known["seenAt"] = time.monotonic()
            self._update_record()
            return int(known["slot"])

    def describe(self, target: int) -> list[dict[str, Any]]:
        """`target` is how many nodes the cluster is meant to have, which only the workspace knows."""
        with self._lock:
            self._target = target
            self._update_record()
            now = time.monotonic()
            return [
                {"slot": node["slot"], "address": node["address"], "silentFor": now - node["seenAt"]}
                for node in self._nodes.values()
            ]

    def _update_record(self) -> None:
        horizon = time.monotonic() - GONE_SECONDS
        released = [f"1.{node['slot']}" for node in self._nodes.values() if node["seenAt"] < horizon]
        count = max(len(self._nodes), self._target + len(released))
        workers = self._record["submissions"][1]
        if (released, count) != (self._record["released"], workers["count"]):
            self._record["released"], workers["count"] = released, count
            self._run.write("record.json", self._record)
