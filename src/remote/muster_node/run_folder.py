"""A launch's folder, as the nodes see it. docs/run-folder.md describes the files."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SCHEDULER_JOB = "0.0"


@dataclass(frozen=True)
class WantedWorker:
    name: str
    submission: int
    job: str
    rank: int

    def has_ended(self, events: set[str]) -> bool:
        signs = (
            f"worker.{self.name}.exit",
            f"node.{self.job}.{self.rank}.exit",
            f"job.{self.job}.end",
            f"submission.{self.submission}.gone",
        )
        return not events.isdisjoint(signs)


class RunFolder:
    def __init__(self) -> None:
        self.path = Path(os.environ["MUSTER_RUN"])

    def write(self, name: str, content: object) -> None:
        target = self.path / name
        draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}")
        draft.write_text(json.dumps(content, separators=(",", ":")))
        draft.replace(target)

    def note(self, event: str, **facts: object) -> None:
        self.write(f"events/{event}", {"at": time.time(), **facts})

    def events(self) -> set[str]:
        # Listing the folder sees a new file sooner than stat does, which NFS answers from a cache.
        return set(os.listdir(self.path / "events"))

    def is_over(self) -> bool:
        return not self.events().isdisjoint({"over", f"node.{SCHEDULER_JOB}.0.exit", f"job.{SCHEDULER_JOB}.end"})

    def record(self) -> dict[str, Any]:
        record: dict[str, Any] = json.loads((self.path / "record.json").read_text(encoding="utf-8"))
        return record

    def wanted_workers(self) -> Iterator[WantedWorker]:
        record = self.record()
        pools = {pool["name"]: pool for pool in record["spec"]["pools"]}
        released = set(record["released"])
        for number, submission in enumerate(record["submissions"]):
            pool = pools.get(submission["pool"])
            for index in range(submission["count"]):
                job = f"{number}.{index}"
                if pool is not None and job not in released:
                    for place in range(pool["nodes"] * pool["processes"]):
                        name = worker_name(pool["name"], submission["firstSlot"] + index, place)
                        yield WantedWorker(name, number, job, place // pool["processes"])


def worker_name(pool: str, slot: int, place: int) -> str:
    return f"{pool}-{slot}-{place}"
