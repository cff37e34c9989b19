"""GPU code written once, with the same answers on CUDA, HIP and OpenCL.

Importing gpuhal touches no driver. The public modules are this one, `gpuhal.ops`, `gpuhal.random`,
`gpuhal.testing` and, for authors of platforms, `gpuhal.hal`; each exports what its `__all__` lists.
"""

from gpuhal import ops, random
from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import (
    array,
    asarray,
    broadcast_to,
    empty,
    full,
    ones,
    permute_dims,
    zeros,
)
from gpuhal.hal import (
    Capabilities,
    CompileError,
    DeviceError,
    Error,
    OutOfMemoryError,
    PlatformUnavailableError,
    UnsupportedError,
)
from gpuhal.kernel.user import Kernel
from gpuhal.ops.custom import register_op
from gpuhal.registry import EmulationWarning, Support, emulation, support
from gpuhal.runtime.device import Device
from gpuhal.runtime.selection import device, devices
from gpuhal.runtime.stream import Event, Stream
from gpuhal.runtime.transfer import pinned_empty

from gpuhal import interop, plans, registry as _registry
from gpuhal.ops import elementwise as _a, fusion as _b, indexing as _c, products as _d, reductions as _e, sorting as _f

_more = {name: getattr(module, name) for module in (_a, _b, _c, _d, _e, _f, plans) for name in module.__all__}
from gpuhal.ops.shaping import data_types as _g, joining as _h, patterns as _i, ranges as _j, views as _k, inspection as _l
from gpuhal.ops.numpy_api import functions as _m, ufuncs as _n
from gpuhal.runtime.dtypes import DTYPES as _D
from math import e, inf, nan, pi
import inspect as _inspect
for _x in (_g,_h,_i,_j,_k,_l):
    _more |= {n: f for n, f in vars(_x).items() if _inspect.isfunction(f) and f.__module__ == _x.__name__ and (n[0] != "_" or n[1] == "_")}
_registry.FUNCTIONS.update(_more, snapshot=ops.snapshot, gather=ops.gather, **{f.__name__: f for f in (array, asarray, broadcast_to, empty, full, ones, permute_dims, zeros)})
globals().update({d.name: d for d in _D})
newaxis = None
__array_api_version__ = "2025.12"
globals().update(_more)
if hasattr(interop, "from_dlpack"):
    from_dlpack = interop.from_dlpack

__version__ = "0.1.0"

__all__ = [
    "Array",
    "Capabilities",
    "CompileError",
    "Device",
    "DeviceError",
    "EmulationWarning",
    "Error",
    "Event",
    "Kernel",
    "OutOfMemoryError",
    "PlatformUnavailableError",
    "Stream",
    "Support",
    "UnsupportedError",
    "arange",
    "asarray",
    "broadcast_to",
    "device",
    "devices",
    "empty",
    "emulation",
    "full",
    "ones",
    "ops",
    "permute_dims",
    "pinned_empty",
    "random",
    "register_op",
    "support",
    "zeros",
]
