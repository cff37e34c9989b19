"""What the engines share: a kernel's arguments by name, and launches of any size."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuhal.hal import Capabilities, Dim3
from gpuhal.kernels.variant import Variant
from gpuhal.runtime.view import View

CPU_GRAIN = 65536
"""Fewer elements are not worth waking another core for."""
MOST_STEPS = 4096
"""In one thread's loop. Some drivers end long loops early."""
ROOMY_LOCAL_BYTES = 48 << 10
"""With less local memory, tiles are smaller: Mesa counts a kernel's use of it twice."""
_MOST_CACHE_PER_UNIT = 16 << 20


def ceil_div(count: int, size: int) -> int:
    """Return how many pieces of `size` cover `count`."""
    return -(-count // size)


def log_above(count: int) -> int:
    """Return the exponent of the least power of two that reaches `count`."""
    return (count - 1).bit_length()


def outgrows_cache(device: Capabilities, nbytes: int) -> bool:
    """Say whether a kernel that moves so many bytes should write past the cache.

    A virtual machine with a few of a processor's cores reports all of its cache, and has a share.
    """
    return nbytes > min(device.cache_bytes, device.compute_units * _MOST_CACHE_PER_UNIT)


def by_name(variant: Variant, /, **values: Any) -> tuple[Any, ...]:
    """Return a kernel's scalars and tables, given by name, as `Variant.launch` takes them.

    A scalar is a number, and a table is bytes or a sequence of numbers. This takes several
    microseconds, so call it where a plan is made, and not for each launch.
    """
    program = variant.program
    wanted = [each for each in program.signature.parameters if not each.pointer]
    if odd := values.keys() ^ {each.name for each in wanted}:
        raise TypeError(f"{program.signature.name}: missing or unknown arguments {sorted(odd)}")
    ordered = []
    for each in wanted:
        value, dtype = values[each.name], program.dtype_of(each)
        if not isinstance(value, bytes) and (each.length or dtype.kind not in "iu"):
            value = np.array(value, dtype).tobytes()
        ordered.append(value)
    return tuple(ordered)


@dataclass(frozen=True, slots=True)
class Launches:
    """A kernel over some groups, in as many launches as the device's limits call for."""

    variant: Variant
    block: Dim3
    each: tuple[tuple[Dim3, tuple[Any, ...]], ...]
    """Each launch's grid and scalars."""

    @classmethod
    def of(
        cls, variant: Variant, device: Capabilities, groups: int, threads: int = 0, /, **values: Any
    ) -> "Launches":
        """Plan for groups of exactly so many threads, or else of `HAL_GROUP_SIZE`.

        `values` are as for `by_name`. The kernel also has a parameter `first_group`, which is
        given the number of each launch's first group.
        """
        block = variant.exact_block(threads)
        most = min(device.max_grid[0], device.max_threads // block[0], 2**22)
        each = (
            ((min(most, groups - first), 1, 1), by_name(variant, first_group=first, **values))
            for first in range(0, groups, most)
        )
        return cls(variant, block, tuple(each))

    def __call__(self, *views: View, first: Sequence[Any] = ()) -> None:
        """Launch with a view for each pointer. `first` replaces as many of the first scalars."""
        for grid, scalars in self.each:
            self.variant.launch(grid, self.block, views, (*first, *scalars[len(first) :]))
