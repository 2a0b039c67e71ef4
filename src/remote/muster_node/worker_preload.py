"""Loaded by every worker and its nanny: guards them, and tells the scheduler where the worker runs."""

from __future__ import annotations

import os
import socket

from distributed import Nanny, Worker

import muster.tls_guard  # noqa: F401
import muster_node.http_guard  # noqa: F401


def dask_setup(worker: Worker | Nanny) -> None:
    if isinstance(worker, Nanny):
        return
    # Dask's own idea of a host is an IP address.
    gpus = os.environ.get("MUSTER_GPUS", "")
    place = {"host": socket.gethostname(), "pid": os.getpid(), "gpus": gpus.split(",") if gpus else []}
    worker.startup_information["muster"] = lambda _: place
