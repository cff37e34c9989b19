"""Checking the launch sizes that users give."""

import operator
import reprlib
from collections.abc import Sequence
from itertools import islice
from math import prod
from typing import Any, SupportsIndex

from gpuhal.hal import Capabilities, Dim3
from gpuhal.kernels.program import USUAL_GROUP_SIZE
from gpuhal.kernels.variant import Variant

Extent = SupportsIndex | Sequence[SupportsIndex]


def _dimensions(value: Any, what: str) -> Dim3:
    given = islice(value, 4) if isinstance(value, Sequence) else [value]
    try:
        sizes = list(map(operator.index, given))
    except TypeError:
        got = reprlib.repr(value)
        raise TypeError(f"{what} must be an int or up to three ints, got {got}") from None
    if (bits := max((n.bit_length() for n in sizes), default=0)) > 63:
        raise ValueError(f"{what} must be below 2^63, got a number of {bits} bits")
    if not 1 <= len(sizes) <= 3 or min(sizes) < 0:
        got = reprlib.repr(value)
        raise ValueError(f"{what} must be one to three sizes, none negative, got {got}")
    x, y, z = [*sizes, 1, 1][:3]
    return x, y, z


def dividing(
    variant: Variant, capabilities: Capabilities, size: Extent, block: Extent | None
) -> tuple[Dim3, Dim3]:
    """Return a grid and a block of exactly `size` threads by axis, as OpenCL's launches have."""
    name = variant.program.signature.name
    threads = _dimensions(size, f"{name}: size")
    if block is None:
        room, chosen = min(USUAL_GROUP_SIZE, variant.max_group_size), []
        for count, most in zip(threads, capabilities.max_block, strict=True):
            chosen.append(next(n for n in range(min(room, most), 0, -1) if count % n == 0))
            room //= chosen[-1]
        block = chosen
    sides = _dimensions(block, f"{name}: block")
    if any(not side or count % side for count, side in zip(threads, sides, strict=True)):
        raise ValueError(
            f"{name}: block={block!r} does not divide size={size!r}; if the kernel checks its ids, "
            "round the size up"
        )
    x, y, z = (count // side for count, side in zip(threads, sides, strict=True))
    return (x, y, z), sides


def resolve(
    variant: Variant,
    capabilities: Capabilities,
    size: Extent | None,
    grid: Extent | None,
    block: Extent | None,
    *,
    loops: bool,
    one_dimensional: bool,
) -> tuple[Dim3, Dim3]:
    """Return the grid and block. `loops` says that `HAL_FOR` spreads `size` over any launch."""
    name = variant.program.signature.name
    if (size is None) == (grid is None) or (grid is not None and block is None):
        raise TypeError(f"{name}: give either size=, or grid= with block=")
    threads = (variant.group_size, 1, 1)
    if block is not None:
        threads = _dimensions(block, f"{name}: block")
        if not 1 <= prod(threads) <= variant.max_group_size or any(
            n > most for n, most in zip(threads, capabilities.max_block, strict=True)
        ):
            raise ValueError(
                f"{name}: block={block!r} is outside this kernel's limits on this device: "
                f"1 to {variant.max_group_size} threads, at most {capabilities.max_block} by axis"
            )
    if size is None:
        groups = _dimensions(grid, f"{name}: grid")
    else:
        if not hasattr(size, "__index__"):
            raise TypeError(f"{name}: size must be an int, got {reprlib.repr(size)}")
        count = _dimensions(size, f"{name}: size")[0]
        groups = (variant.groups_for(count) if loops else -(-count // threads[0]), 1, 1)
        if loops and block is None:
            return groups, threads
    if (one_dimensional or size is not None) and groups[1:] + threads[1:] != (1, 1, 1, 1):
        raise ValueError(f"{name}: size=, HAL_FOR and group operations need a launch of one axis")
    for n, per_group, most in zip(groups, threads, capabilities.max_grid, strict=True):
        if n > most or n * per_group > capabilities.max_threads:
            raise ValueError(
                f"{name}: a grid of {groups} is above this device's limits: "
                f"{capabilities.max_grid} groups and {capabilities.max_threads} threads by axis"
            )
    return groups, threads
