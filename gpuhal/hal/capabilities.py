"""What a device can do."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class Capabilities:
    """The facts about a device from which kernels, algorithms and launch sizes are chosen."""

    kind: Literal["gpu", "cpu", "other"]
    cpu_shape: bool
    """Kernels run as a few long serial chunks (`HAL_CPU`), not as many short threads."""
    arch: str
    """What kernels are compiled for, such as `sm_90` or `gfx942`."""
    compute_units: int
    memory_bytes: int
    max_allocation_bytes: int
    cache_bytes: int
    """The size of the last-level cache."""
    local_memory_bytes: int
    max_group_size: int
    max_block: tuple[int, int, int]
    """The most threads along each axis of a group."""
    max_grid: tuple[int, int, int]
    """The most groups along each axis of a launch."""
    max_threads: int
    """The most threads along one axis of a launch."""
    max_argument_bytes: int
    subgroup_size: int
    """The warp or wave size; 1 where kernels cannot shuffle."""
    float64: bool
    atomic64: bool
    subnormals: bool
    """float32 arithmetic keeps subnormal numbers."""
    exact_division: bool
    """float32 division and square root are correctly rounded."""
