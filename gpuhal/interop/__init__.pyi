# `import x as x` makes a name public. `gpuhal.lazy` reads this file to import each on first use.

from gpuhal.interop.arrays import from_dlpack as from_dlpack
from gpuhal.interop.arrays import from_native as from_native
from gpuhal.interop.arrays import to_native as to_native
from gpuhal.interop.handles import adopt as adopt
from gpuhal.interop.handles import native_stream as native_stream
from gpuhal.interop.handles import outside as outside
from gpuhal.runtime.pickles import _restore  # noqa: F401  (every pickle names it here)
