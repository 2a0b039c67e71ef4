"""Which GPUs a job has, and how its workers share them."""

from __future__ import annotations

import fcntl
import os
import re
import socket
from pathlib import Path

from muster_node.nvidia_smi import NvidiaSmi
from muster_node.supervisor import LaunchError

MOST_UNSEEN_GPUS = 128


def granted_gpus(count: int, env: dict[str, str]) -> list[str]:
    """The devices that the batch system gave this job. One that sets no variable gave it the whole node."""
    devices = (_named_by_grid_engine(count, env) or _visible(env, count))[:count]
    if len(devices) < count:
        raise LaunchError(
            f"this job needs {count} GPUs, but CUDA_VISIBLE_DEVICES is {env.get('CUDA_VISIBLE_DEVICES')!r}"
        )
    return devices


def claim_gpus(count: int, env: dict[str, str], folder: Path) -> list[str]:
    """With no batch system, jobs take free devices by locks that last as long as this process."""
    present = [] if "CUDA_VISIBLE_DEVICES" in env else NvidiaSmi(env).devices()
    candidates = _visible(env, len(present) or MOST_UNSEEN_GPUS)
    claimed: list[str] = []
    with open(folder / "gpus.lock", "w") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)  # or two jobs could each take half of what one needs
        for position, device in enumerate(candidates):
            lock = os.open(folder / f"gpu-{socket.gethostname()}-{position}.lock", os.O_CREAT | os.O_WRONLY, 0o600)
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                os.close(lock)
                continue
            claimed.append(device)
            if len(claimed) == count:
                return claimed
    raise LaunchError(f"this job needs {count} GPUs, but {len(claimed)} of this machine's {len(candidates)} are free")


def share_gpus(devices: list[str], processes: int) -> list[list[str]]:
    """Each worker gets devices of its own while there are enough."""
    if 0 < len(devices) < processes:
        return [[devices[index % len(devices)]] for index in range(processes)]
    return [devices[index::processes] for index in range(processes)]


def _named_by_grid_engine(count: int, env: dict[str, str]) -> list[str]:
    """Its resource maps leave CUDA's variable unset. Where cgroups hide the other devices, ours count from 0 anyway."""
    granted = [value for name, value in env.items() if re.fullmatch(r"SGE_HGR_(?!TASK_)\w*gpus?(_card)?", name, re.I)]
    devices: list[str] = re.findall(r"(?:GPU|MIG)-[\w-]+|\d+", granted[0]) if granted else []
    if "CUDA_VISIBLE_DEVICES" in env or len(devices) < count or len(NvidiaSmi(env).devices()) == len(devices):
        return []
    return devices


def _visible(env: dict[str, str], present: int) -> list[str]:
    listed = env.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(present))))
    return [entry.strip() for entry in listed.split(",") if entry.strip() not in ("", "-1", "NoDevFiles")]
