"""Connects Python to a Dask cluster that Muster launched, and runs collectives on it."""

from muster.client import ClusterError, connect
from muster.collective import CollectiveError, run_collective
from muster.rank import RankContext

__all__ = ["ClusterError", "CollectiveError", "RankContext", "connect", "run_collective"]
