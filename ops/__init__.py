"""The ops, each written once for every platform."""

from gpuhal.ops.indexing.gather import gather, gather_nd
from gpuhal.ops.indexing.scatter import scatter, scatter_nd
from gpuhal.ops.moving import select, snapshot

__all__ = ["gather", "gather_nd", "scatter", "scatter_nd", "select", "snapshot"]
