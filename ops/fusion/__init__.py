"""Tracing elementwise functions into one kernel."""

from gpuhal.ops.fusion.fused import fuse

__all__ = ["fuse"]
