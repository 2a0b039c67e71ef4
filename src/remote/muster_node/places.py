"""Where a worker is, from what worker_preload.py told the scheduler."""

from __future__ import annotations

import re
from collections.abc import Hashable
from typing import Any

from distributed.scheduler import WorkerState


def place_of(worker: WorkerState) -> dict[str, Any]:
    place: dict[str, Any] = worker.extra.get("muster", {})
    return place


def node_of(worker: WorkerState) -> str:
    return str(place_of(worker).get("host", worker.host))


def devices_of(worker: WorkerState) -> set[Hashable]:
    """Two workers share a GPU if these sets meet. An index means something only within a job."""
    place = place_of(worker)
    readings = worker.metrics.get("muster_gpus") or []
    uuids = {reading["uuid"] for reading in readings if reading and reading["uuid"]}
    return {(node_of(worker), place.get("job"), entry) for entry in place.get("gpus", ())} | uuids


def natural_order(worker: WorkerState) -> list[str]:
    """By node, then name, with node2 before node10."""
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(12), text) for text in (node_of(worker), str(worker.name))]
