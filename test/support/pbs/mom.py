"""mom.py JOB: takes one job or subjob through its life, as PBS's scheduler and node daemon would."""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress

from server import GPUS_OF, HOME, NODE_CORES, Job, is_set, job_environment, seconds

KILL_DELAY = 10
WALLTIME_STATUS = -29
DELETED, FINISHED, FAILED = 91, 92, 93

job = Job(sys.argv[1])
attributes = job.read()


def update(**changes):
    attributes.update(changes)
    job.write(attributes)


def is_deleted():
    return (job.folder / "deleted").exists() or not HOME.exists()


def wait_until(condition, patience=float("inf")):
    deadline = time.monotonic() + patience
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


def queue():
    """Returns the job's nodes once it may run."""
    if "depend" in attributes:
        first = Job(attributes["depend"].removeprefix("after:"))
        wait_until(lambda: is_deleted() or first.read()["job_state"] not in "QH")
        del attributes["depend"]
    chunks, *resources = attributes["Resource_List.select"].split(":")
    cores = int(dict(entry.split("=") for entry in resources)["ncpus"])
    if cores > NODE_CORES:
        lack = f"Insufficient amount of resource: ncpus (R: {cores} A: {NODE_CORES} T: {NODE_CORES})"
        update(job_state="Q", comment=f"Can Never Run: {lack}")
        wait_until(is_deleted)
    if is_set("busy"):
        update(job_state="Q", comment="Not Running: Not enough free nodes available")
        wait_until(lambda: is_deleted() or not is_set("busy"))
    nodes = list(GPUS_OF) if "scatter" in attributes.get("Resource_List.place", "") else ["node1"] * int(chunks)
    return nodes[: int(chunks)]


def signal_sessions(sessions, number):
    for session in sessions:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(session, number)


def run(nodes, spool):
    (job.folder / "nodes").write_text("".join(f"{node}\n" for node in nodes))
    env = {
        **job_environment(),
        "PBS_JOBID": job.id,
        "PBS_NODEFILE": str(job.folder / "nodes"),
        "CUDA_VISIBLE_DEVICES": GPUS_OF[nodes[0]],
        **({"PBS_ARRAY_INDEX": attributes["array_index"]} if "array_index" in attributes else {}),
    }
    update(job_state="R", stime=time.ctime(), run_count=1, exec_host="+".join(f"{node}/0" for node in nodes))
    shell = subprocess.Popen(
        [job.folder / "script"], env=env, cwd=env["HOME"], stdout=spool, stderr=spool, start_new_session=True
    )
    limit = seconds(attributes.get("Resource_List.walltime", "24:00:00"))
    is_in_time = wait_until(lambda: shell.poll() is not None or is_deleted(), limit)
    if not is_in_time:
        print(f"=>> PBS: job killed: walltime {limit + 1} exceeded limit {limit}", file=spool, flush=True)
    sessions = [shell.pid, *(int(path.suffix[1:]) for path in job.folder.glob("session.*"))]
    signal_sessions(sessions, signal.SIGTERM)
    wait_until(lambda: shell.poll() is not None, KILL_DELAY)
    signal_sessions(sessions, signal.SIGKILL)
    status = shell.wait()
    return WALLTIME_STATUS if not is_in_time else status if status >= 0 else 256 - status


def main():
    nodes = queue()
    if not is_deleted():
        with open(job.folder / "spool", "a") as spool:
            status = run(nodes, spool)
        wait_until(lambda: not is_set("slow-epilogue"))
        update(job_state="E", Exit_status=status)
        destination = attributes["Output_Path"].replace("^array_index^", attributes.get("array_index", ""))
        with suppress(FileNotFoundError):
            shutil.copy(job.folder / "spool", destination)
    substate = DELETED if is_deleted() else FAILED if attributes["Exit_status"] else FINISHED
    update(job_state="X" if "array_id" in attributes else "F", substate=substate)


main()
