"""GPU code written once, with the same answers on CUDA, HIP and OpenCL.

Importing gpuhal touches no driver. The public modules are this one, `gpuhal.ops`, `gpuhal.random`,
`gpuhal.testing` and, for authors of platforms, `gpuhal.hal`; each exports what its `__all__` lists.
"""

from gpuhal import ops, random
from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import (
    arange,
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
_registry.FUNCTIONS.update(_more)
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
