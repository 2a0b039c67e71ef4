"""Runs one node's workers, once the scheduler can be reached from it."""

from __future__ import annotations

import os
import socket
import sys
import tempfile
import time
from argparse import Namespace
from contextlib import ExitStack
from pathlib import Path

from muster.access import Access
from muster_node import batch
from muster_node.environment import dask_environment, expand
from muster_node.gpu_sampler import sampling
from muster_node.gpu_shares import claim_gpus, granted_gpus, share_gpus
from muster_node.run_folder import SCHEDULER_JOB, RunFolder, worker_name
from muster_node.supervisor import LaunchError, Supervisor

SCHEDULER_START_SECONDS = 900
QUEUE_CHECK_SECONDS = 60
LOCATE_ATTEMPTS = 3
PRELOAD = "muster_node.worker_preload"


def start_workers(run: RunFolder, options: Namespace) -> int:
    env = dask_environment(run.path, options.protocol)
    scratch_root = scratch_folder(options.local_directory, env)
    address = wait_for_scheduler(run, options.interface)
    if address is None:
        print("muster: the scheduler has ended, so this job starts no workers")
        return 0

    command = [sys.executable, *options.command] if options.command[0] == "-m" else options.command
    preload = preload_flag(options.command, options.worker_args)
    env["DASK_DISTRIBUTED__WORKER__PRELOAD"] = repr([PRELOAD])
    first_place = int(env["MUSTER_RANK"]) * options.processes
    gpus = take_gpus(run, options, env)
    supervisor = Supervisor(run)
    with ExitStack() as stack:
        # Workers that share a scratch folder delete each other's lock files.
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="muster-", dir=scratch_root)))
        env["MUSTER_GPU_READINGS"] = str(scratch / "gpus.json")
        stack.enter_context(sampling(gpus, env, scratch / "gpus.json"))
        for index, share in enumerate(share_gpus(gpus, options.processes)):
            name = worker_name(options.pool, options.slot, first_place + index)
            own = ["--name", name, "--local-directory", str(scratch / name)]
            devices = dict.fromkeys(("MUSTER_GPUS", "CUDA_VISIBLE_DEVICES") if share else (), ",".join(share))
            supervisor.start(name, [*command, address, *own, *preload, *options.worker_args], {**env, **devices})
        worst = 0
        for name, status in supervisor.exits(run.is_over):
            run.note(f"worker.{name}.exit", status=status)
            worst = worst or status
    return worst


def take_gpus(run: RunFolder, options: Namespace, env: dict[str, str]) -> list[str]:
    if options.gpus == 0:
        return []
    env.setdefault("CUDA_DEVICE_ORDER", "PCI_BUS_ID")  # as nvidia-smi and Slurm count; CUDA's default is fastest first
    return claim_gpus(options.gpus, env, run.path) if options.claim_gpus else granted_gpus(options.gpus, env)


def preload_flag(command: list[str], worker_args: list[str]) -> list[str]:
    """With --preload, Dask's error for an unknown flag no longer names it, so the variable is better.

    But any --preload replaces the variable, and dask-cuda always passes one of its own.
    """
    is_stock = command == ["-m", "distributed.cli.dask_worker"]
    has_own = any(arg.partition("=")[0] == "--preload" for arg in worker_args)
    return ["--preload-nanny" if is_stock and not has_own else "--preload", PRELOAD]


def scratch_folder(configured: str | None, env: dict[str, str]) -> str:
    if configured is None:
        candidates = (env.get("SLURM_TMPDIR"), env.get("TMPDIR"))
        return next((path for path in candidates if path and os.access(path, os.W_OK)), "/tmp")
    try:
        folder = os.path.expanduser(expand(configured, env, strict=True))
        os.makedirs(folder, mode=0o700, exist_ok=True)
    except KeyError as error:
        raise LaunchError(f"local-directory uses ${error.args[0]}, which is not set on this node") from None
    except OSError as error:
        raise LaunchError(f"cannot create local-directory {error.filename}: {error.strerror}") from None
    return os.path.abspath(folder)


def wait_for_scheduler(run: RunFolder, interface: str | None) -> str | None:
    """Returns the scheduler's address, or None if it has ended."""
    started = time.monotonic()
    next_queue_check = started + 1
    while not run.is_over():
        access = Access.read(run.path)
        if access is not None:
            return locate(run, access, interface)
        now = time.monotonic()
        if now >= next_queue_check:
            next_queue_check = now + QUEUE_CHECK_SECONDS
            if scheduler_left_the_queue(run):
                return None
        if now - started > SCHEDULER_START_SECONDS:
            raise LaunchError(f"the scheduler did not start within {SCHEDULER_START_SECONDS // 60} minutes")
        time.sleep(0.1)
    return None


def scheduler_left_the_queue(run: RunFolder) -> bool:
    """Cancelling a queued scheduler releases the jobs that depend on it, and leaves no file."""
    if f"node.{SCHEDULER_JOB}.0.start" in run.events():
        return False
    scheduler_id = run.record()["submissions"][0]["id"]
    live = batch.live_submissions() if scheduler_id else None
    return live is not None and scheduler_id not in live


def locate(run: RunFolder, access: Access, interface: str | None) -> str | None:
    for _ in range(LOCATE_ATTEMPTS):
        address = access.locate(interface)
        if address is not None or run.is_over():
            return address
        time.sleep(0.3)
    tried = ", ".join(f"{entry['host']} ({entry['interface']})" for entry in access.addresses)
    raise LaunchError(f"{socket.gethostname()} cannot reach the scheduler at any of its addresses: {tried}")
