"""Connects Python to a Dask cluster that Muster launched."""

from muster.client import ClusterError, connect

__all__ = ["ClusterError", "connect"]
