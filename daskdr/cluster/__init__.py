"""Where work runs: the one place that makes, joins and computes on a Dask cluster."""

from daskdr.cluster.computing import capacity, compute
from daskdr.cluster.joining import connect

__all__ = ["capacity", "compute", "connect"]
