"""Preparing strided layouts for kernels: merging axes, and the tables that `HAL_LOCATE` reads."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from gpuhal.runtime.dtypes import INT32, INT64, DType
from gpuhal.runtime.view import Shape, View

MAX_AXES = 8
"""`HAL_MAX_AXES`. The host loops over any further axes that do not merge."""

_LEAST_ROW = 16
_WORTH_A_KERNEL = 1 << 15  # elements, from which a rarer layout gets a kernel of its own


class Axis(NamedTuple):
    """An extent, and each operand's stride along it, in elements."""

    extent: int
    strides: tuple[int, ...]


def element_strides(view: View, strides: Shape | None = None) -> Shape:
    """Return the view's strides, or others over its memory, in elements."""
    itemsize = view.dtype.itemsize
    return tuple(stride // itemsize for stride in (view.strides if strides is None else strides))


def merge(shape: Shape, strides: Sequence[Shape]) -> list[Axis]:
    """Return the fewest axes that visit the same elements, the first operand's fastest first."""
    axes = (Axis(n, steps) for n, steps in zip(shape, zip(*strides, strict=True), strict=True))
    merged: list[Axis] = []
    for axis in sorted((a for a in axes if a.extent != 1), key=lambda a: abs(a.strides[0])):
        inner = merged[-1] if merged else None
        if inner and axis.strides == tuple(inner.extent * stride for stride in inner.strides):
            merged[-1] = Axis(inner.extent * axis.extent, inner.strides)
        else:
            merged.append(axis)
    return merged


def divisor(extent: int, bits: int) -> tuple[int, int]:
    """Return the multiplier and shift that divide by `extent` (Granlund and Montgomery's)."""
    shift = (extent - 1).bit_length()
    magic = (1 << bits) * ((1 << shift) - extent) // extent + 1
    return magic - (1 << bits) * (magic >> bits - 1), shift  # the same bits, as a signed number


@dataclass(frozen=True)
class Walk:
    """A visit of every point of some axes, in `steps` steps a launch."""

    index: DType
    """The narrowest type that holds every step and offset."""
    steps: int
    rank: int
    table: bytes
    outer: tuple[Axis, ...]

    def first_axes(self, count: int) -> bytes:
        """Return the table of a kernel that has room for only so many axes, `rank` at least."""
        return self.table[: len(self.table) // MAX_AXES * count]

    def launches(self, views: Sequence[View]) -> Iterator[Sequence[View]]:
        """Yield the first operands' views as each launch sees them."""
        if not self.outer:
            yield views
            return
        for point in product(*(range(axis.extent) for axis in self.outer)):
            places = list(zip(point, self.outer, strict=True))
            yield [
                view.arranged(
                    (), (), view.dtype.itemsize * sum(i * a.strides[k] for i, a in places)
                )
                for k, view in enumerate(views)
            ]


def table_length(operands: int, axes: int = MAX_AXES) -> int:
    """Return the length of a walk's table with room for so many axes."""
    return axes * (3 + operands)


def fits_32_bits(axes: Sequence[Axis]) -> bool:
    """Say whether 32 bits hold the position and the offsets at every point."""
    reaches = zip(*([a.extent * abs(stride) for stride in a.strides] for a in axes), strict=True)
    return prod(a.extent for a in axes) < 2**30 and all(sum(reach) < 2**31 for reach in reaches)


def plan(axes: Sequence[Axis], operands: int, *, narrow: bool, keep: int = 0) -> Walk:
    """Plan a walk of `axes`, fastest first. The axis at `keep` is never left to the host."""
    by_need = sorted(range(len(axes)), key=lambda a: (a != keep, -axes[a].extent))
    inner = [axes[a] for a in sorted(by_need[:MAX_AXES]) if axes[a].extent > 1]
    index = INT32 if narrow else INT64
    table = np.zeros((MAX_AXES, 3 + operands), index)
    for row, axis in enumerate(inner):
        table[row] = (axis.extent, *divisor(axis.extent, 8 * index.itemsize), *axis.strides)
    outer = tuple(axes[a] for a in by_need[MAX_AXES:])
    return Walk(index, prod(axis.extent for axis in inner), len(inner), table.tobytes(), outer)


@dataclass(frozen=True)
class Tiling:
    """A walk whose steps are tiles: up to `tile` neighbours along one axis of `width` elements.

    The walk has one more operand than the layout, whose offset is the tile's place on that axis.
    """

    walk: Walk
    width: int
    steps: tuple[int, ...]
    """Each operand's stride within a tile."""
    packed: tuple[bool, ...]
    """For each operand, whether all its tiles are contiguous and aligned if the first is."""

    def step_table(self) -> bytes:
        """Return `steps` as a kernel's table."""
        return np.array(self.steps, self.walk.index).tobytes()


def tile(
    shape: Shape, strides: Sequence[Shape], size: int, *, on_cpu: bool, narrow: bool = True
) -> Tiling:
    """Cut a layout into tiles of `size` elements along the first operand's fastest axis."""
    axes = merge(shape, strides) or [Axis(1, (1,) * len(strides))]
    # A CPU pays for each tile, so it runs along the next axis if the fastest is short.
    along = int(on_cpu and len(axes) > 1 and axes[0].extent < min(8, axes[1].extent))
    return _tile_axes(axes, along, size, narrow=narrow and not on_cpu and fits_32_bits(axes))


def in_tiles(axes: Sequence[Axis], along: int, size: int) -> list[Axis]:
    """Return axes that step by `size` along one, with a last operand that is the place on it."""
    width, steps = axes[along]
    count = -(-width // size)
    jump = size if count > 1 else 0
    tiled = [Axis(axis.extent, (*axis.strides, 0)) for axis in axes]
    tiled[along] = Axis(count, (*(jump * step for step in steps), jump))
    return tiled


def _tile_axes(axes: Sequence[Axis], along: int, size: int, *, narrow: bool) -> Tiling:
    width, steps = axes[along]
    tiled = in_tiles(axes, along, size)
    packed = tuple(
        step == 1 and all(axis.strides[k] % size == 0 for axis in tiled)
        for k, step in enumerate(steps)
    )
    return Tiling(plan(tiled, len(steps) + 1, narrow=narrow, keep=along), width, steps, packed)


class Rows(NamedTuple):
    """Strides that a CPU's kernel is compiled for. A step along a row passes `group` elements."""

    steps: tuple[int, ...]
    group: int
    inner: tuple[int, ...]
    """Each operand's stride within a group."""


def rows(shape: Shape, strides: Sequence[Shape], size: int) -> tuple[Rows, Tiling] | None:
    """Cut a layout into rows of up to `size` steps, if it has one of the few kinds that suit."""
    first, *others = axes = merge(shape, strides) or [Axis(1, (1,) * len(strides))]
    large = prod(shape) >= _WORTH_A_KERNEL
    if first.extent >= _LEAST_ROW:
        if not set(first.strides) <= ({-1, 0, 1, 2} if large else {0, 1}):
            return None
        kind = Rows(first.strides, 1, (0,) * len(strides))
    else:  # such as (n, 3) with (n, 1) or with (3,)
        if not (large and others and others[0].extent >= _LEAST_ROW):
            return None
        pairs = set(zip(first.strides, others[0].strides, strict=True))
        if not pairs <= {(1, first.extent), (0, 1), (1, 0), (0, 0)}:
            return None
        kind, axes = Rows(others[0].strides, first.extent, first.strides), others
    return kind, _tile_axes(axes, 0, size, narrow=False)


def is_aligned(view: View, count: int) -> bool:
    """Say whether a pack of `count` elements can be moved from the view's start."""
    return view.offset % min(16, count * view.dtype.itemsize) == 0


def pack_mask(tiling: Tiling, views: Sequence[View], size: int) -> int:
    """Return a bit for each operand whose whole tiles can be moved as packs."""
    return sum(
        1 << k for k, view in enumerate(views) if tiling.packed[k] and is_aligned(view, size)
    )
