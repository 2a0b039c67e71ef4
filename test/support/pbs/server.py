"""What the stand-in PBS knows: a folder for each job or subjob, and a file for each setting that a test has made."""

import json
import os
from pathlib import Path

HOME = Path(os.environ["PBS_HOME"])
NAME = "stand-in"
QUEUES = {"workq": "24:00:00", "debug": "00:30:00"}
NODE_CORES = 8
GPUS_OF = {"node1": "2", "node2": "5"}


def is_set(setting):
    return (HOME / setting).exists()


def job_environment():
    """A job inherits next to nothing from qsub."""
    return {name: os.environ[name] for name in ("HOME", "PBS_HOME")} | {"PATH": f"{HOME}/bin:/usr/bin:/bin"}


def seconds(clock):
    hours, minutes, rest = map(int, clock.split(":"))
    return hours * 3600 + minutes * 60 + rest


class Job:
    def __init__(self, job_id):
        self.id = job_id
        self.folder = HOME / "jobs" / job_id

    @classmethod
    def all(cls):
        return [cls(path.parent.name) for path in sorted(HOME.glob("jobs/*/attributes"))]

    def read(self):
        return json.loads((self.folder / "attributes").read_text())

    def write(self, attributes):
        (self.folder / "next").write_text(json.dumps(attributes))
        (self.folder / "next").replace(self.folder / "attributes")

    def members(self):
        """An array's subjobs, or else the job itself."""
        if "[]" not in self.id:
            return [self]
        return [job for job in self.all() if job.read().get("array_id") == self.id]

    def is_over(self):
        return all(job.read()["job_state"] in "FX" for job in self.members())
