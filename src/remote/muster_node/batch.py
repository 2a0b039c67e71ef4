"""The batch commands that a job script may lend its node. Compute nodes may lack them."""

from __future__ import annotations

import os
import subprocess


def live_submissions() -> set[str] | None:
    """The ids of the user's queued and running submissions, or None if there is no telling."""
    listing = _run("MUSTER_LIST_JOBS", [])
    return None if listing is None else set(listing.split())


def cancel_pending(ids: list[str]) -> None:
    if ids:
        _run("MUSTER_CANCEL_PENDING", ids)


def release(ids: list[str]) -> bool:
    return bool(ids) and _run("MUSTER_RELEASE", ids) is not None


def _run(variable: str, arguments: list[str]) -> str | None:
    command = os.environ.get(variable)
    if command is None:
        return None
    try:
        argv = ["/bin/sh", "-c", f'{command} "$@"', "sh", *arguments]
        return subprocess.run(argv, capture_output=True, text=True, timeout=20, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return None
