"""A whole platform outside gpuhal's tree: the host's C compiler, with every call run on the spot.

It is slow, and is here to be read. docs/extending.md walks through it.
"""

import shutil

from gpuhal import hal

from .compiler import ToyCompiler
from .driver import MAX_GROUP_SIZE, MEMORY_BYTES, ToyDriver

_NO_COMPILER = "There is no C compiler. Install gcc."
_CAPABILITIES = hal.Capabilities(
    kind="cpu",
    cpu_shape=True,
    arch="host",
    compute_units=1,
    memory_bytes=MEMORY_BYTES,
    max_allocation_bytes=MEMORY_BYTES,
    cache_bytes=1 << 20,
    local_memory_bytes=1 << 16,
    max_group_size=MAX_GROUP_SIZE,
    max_block=(MAX_GROUP_SIZE,) * 3,
    max_grid=(2**31 - 1,) * 3,
    max_threads=2**32 - 1,
    max_argument_bytes=4096,
    subgroup_size=1,
    float64=True,
    atomic64=True,
    subnormals=True,
    exact_division=True,
)


def discover() -> hal.Discovery:
    if not shutil.which("gcc"):
        return hal.Discovery(problems=(_NO_COMPILER,))
    return hal.Discovery((hal.DeviceInfo("This processor", "toy 1", _CAPABILITIES, ToyDriver),))


def target(arch: str) -> hal.Target:
    if arch != "host":
        raise ValueError(f"arch: expected 'host', got {arch!r}")
    if not shutil.which("gcc"):
        raise hal.PlatformUnavailableError(_NO_COMPILER)
    return hal.Target(_CAPABILITIES, ToyCompiler())
