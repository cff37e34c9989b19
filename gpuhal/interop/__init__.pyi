# `gpuhal.lazy` reads this file too, to import each name when it is first used.

from gpuhal.interop.arrays import from_dlpack, from_native, to_native
from gpuhal.interop.contexts import adopt
from gpuhal.interop.streams import native_stream, outside
from gpuhal.runtime.pickles import _restore  # noqa: F401  (every pickle names it here)

__all__ = ["adopt", "from_dlpack", "from_native", "native_stream", "outside", "to_native"]
