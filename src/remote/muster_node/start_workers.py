"""Runs one node's workers, once the scheduler can be reached from it."""

from __future__ import annotations

import sys
import tempfile
import time
from argparse import Namespace
from contextlib import ExitStack
from pathlib import Path

from muster.access import Access
from muster_node import batch
from muster_node.environment import REQUIRE_ENCRYPTION
from muster_node.gpu_sampler import sampling
from muster_node.gpu_shares import claim_gpus, granted_gpus, share_gpus
from muster_node.interfaces import require_interface
from muster_node.route import choose_route
from muster_node.run_folder import SCHEDULER_JOB, RunFolder, worker_name
from muster_node.scratch import make_scratch_folder
from muster_node.supervisor import LaunchError, Supervisor
from muster_node.ucx_check import require_ucx

SCHEDULER_START_SECONDS = 900
QUEUE_CHECK_SECONDS = 60
PRELOAD = "muster_node.worker_preload"
STOCK_COMMAND = ["-m", "distributed.cli.dask_worker"]


def start_workers(run: RunFolder, options: Namespace, env: dict[str, str]) -> int:
    scratch_root = make_scratch_folder(options.local_directory, env)
    if options.interface is not None:
        require_interface(options.interface)
    access = wait_for_scheduler(run)
    route = None if access is None else choose_route(run, access, options.interface)
    if access is None or route is None:
        print("muster: the scheduler has ended, so this job starts no workers")
        return 0

    if access.protocol == "ucx":
        require_ucx(env, has_gpu=options.gpus > 0)
    env[REQUIRE_ENCRYPTION] = str(access.protocol == "tls")
    command = executable_form(options.command)
    flags = launcher_flags(options.command, options.worker_args)
    env["DASK_DISTRIBUTED__WORKER__PRELOAD"] = repr([PRELOAD])
    slot = int((run.path / "slot").read_text()) if options.slot is None else options.slot
    first_place = int(env["MUSTER_RANK"]) * options.processes
    gpus = take_gpus(run, options, env)
    running = {
        worker_name(options.pool, slot, first_place + index): share
        for index, share in enumerate(share_gpus(gpus, options.processes))
    }
    worst = 0
    with ExitStack() as stack:
        # Workers that share a scratch folder delete each other's lock files.
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="muster-", dir=scratch_root)))
        env["MUSTER_GPU_READINGS"] = str(scratch / "gpus.json")
        stack.enter_context(sampling(gpus, env, scratch / "gpus.json"))
        while route is not None:
            supervisor = Supervisor(run, restart_on=route.given_up_by)
            for name, share in running.items():
                own = [route.address, "--name", name, "--local-directory", str(scratch / name)]
                devices = dict.fromkeys(("MUSTER_GPUS", "CUDA_VISIBLE_DEVICES") if share else (), ",".join(share))
                supervisor.start(name, [*command, *own, *flags, *options.worker_args], {**env, **devices})
            for name, status in supervisor.exits(run.is_over):
                run.note(f"worker.{name}.exit", status=status)
                worst = worst or status
                del running[name]
            route = choose_route(run, access, options.interface) if running and supervisor.is_restarting else None
    return worst


def take_gpus(run: RunFolder, options: Namespace, env: dict[str, str]) -> list[str]:
    if options.gpus == 0:
        return []
    env.setdefault("CUDA_DEVICE_ORDER", "PCI_BUS_ID")  # as nvidia-smi and Slurm count; CUDA's default is fastest first
    return claim_gpus(options.gpus, env, run.path) if options.claim_gpus else granted_gpus(options.gpus, env)


def executable_form(command: list[str]) -> list[str]:
    if command == STOCK_COMMAND:
        return [sys.executable, "-m", "muster_node.dask_worker"]
    return [sys.executable, *command] if command[0] == "-m" else command


def launcher_flags(command: list[str], worker_args: list[str]) -> list[str]:
    if command != STOCK_COMMAND:
        return ["--preload", PRELOAD]
    # With --preload, Dask's error for an unknown flag no longer names it, so the variable is better.
    # But any --preload replaces the variable, and dask-cuda always passes one of its own.
    has_own = any(arg.partition("=")[0] == "--preload" for arg in worker_args)
    # Nobody can reach a worker's own dashboard, and importing Bokeh for it is a third of the worker's start.
    return ["--preload" if has_own else "--preload-nanny", PRELOAD, "--no-dashboard"]


def wait_for_scheduler(run: RunFolder) -> Access | None:
    """Returns None if it has ended."""
    started = time.monotonic()
    next_queue_check = started + 1
    while not run.is_over():
        access = Access.read(run.path)
        if access is not None:
            return access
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
