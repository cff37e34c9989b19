"""Sharing memory and streams with other libraries."""

from gpuhal.interop.arrays import from_dlpack, from_native, to_native
from gpuhal.interop.contexts import adopt
from gpuhal.interop.streams import native_stream, outside
from gpuhal.runtime.stored import _restore  # noqa: F401  (every pickle names it here)

__all__ = ["adopt", "from_dlpack", "from_native", "native_stream", "outside", "to_native"]
