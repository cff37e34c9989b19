"""Selecting by a bool mask: the true elements are counted, and then visited in order."""

from dataclasses import dataclass
from functools import lru_cache
from weakref import WeakKeyDictionary

import numpy as np

from gpuhal.arrays import casting, execution
from gpuhal.arrays.array import Array, wrap
from gpuhal.dispatch import operands
from gpuhal.dispatch.op import unscheduled_op
from gpuhal.dispatch.operands import Readable, Source
from gpuhal.dispatch.registry import Implementation, register
from gpuhal.engines import elementwise, walk
from gpuhal.engines.elementwise import Operand
from gpuhal.engines.launching import ceil_div
from gpuhal.engines.walk import Walk
from gpuhal.kernels.program import group_size
from gpuhal.kernels.variant import OpKernel
from gpuhal.ops.indexing import filling
from gpuhal.runtime.activity import ACTIVITY
from gpuhal.runtime.device import Context
from gpuhal.runtime.dtypes import BOOL, INT64, HostArray, bits_name
from gpuhal.runtime.view import Shape, View, allocate, dense_strides

_COUNT = OpKernel(__file__, "masks.h", "count_true")
_VISIT = OpKernel(__file__, "masks.h", "visit_true")

_LANES = 16
_CPU_TILE = 65536
_GROUPS_PER_UNIT = 8
_LONGEST_SPAN = 2**30  # a group counts in 32 bits


@dataclass(frozen=True, slots=True)
class Selection:
    """A mask whose true elements have been counted."""

    mask: View
    span: int
    counts: View
    """For each `span` of the mask's elements, how many are true."""
    total: int


_counted: WeakKeyDictionary[View, tuple[object, int, View, int]] = WeakKeyDictionary()
"""For a mask, the last write to its block before it was counted, and the rest of its selection."""


def count(mask: Source, context: Context) -> Selection:
    """Count a bool mask's true elements.

    For a mask on the device this waits, unless it has not changed since it was last counted.
    """
    # A recording is replayed on other values, and another library's writes are not seen.
    if not isinstance(mask, View) or ACTIVITY.get().recorder or mask.block.shared:
        return _count(mask, context)
    last_write = mask.block.writer, mask.block.written
    if (known := _counted.get(mask)) and known[0] == last_write and mask.context is context:
        return Selection(mask, *known[1:])
    chosen = _count(mask, context)
    if chosen.mask is mask:
        _counted[mask] = last_write, chosen.span, chosen.counts, chosen.total
    return chosen


def _count(mask: Source, context: Context) -> Selection:
    dense = operands.on_device(mask, context)
    if not dense.contiguous or dense.offset % 16:
        dense = elementwise.copied(dense)
    capabilities = context.capabilities
    tile = _CPU_TILE if capabilities.cpu_shape else _LANES * group_size(capabilities)
    tiles = ceil_div(dense.size, tile * capabilities.compute_units * _GROUPS_PER_UNIT)
    span = min(max(tiles, 1) * tile, _LONGEST_SPAN)
    counts = allocate(context, (ceil_div(dense.size, span),), INT64)
    if dense.size:
        kernel = _COUNT.variant(context, LANES=_LANES)
        kernel.in_groups(counts.size, (counts, dense), dense.size, span)
    total = wrap(counts).numpy().sum() if isinstance(mask, View) else np.count_nonzero(mask)
    return Selection(dense, span, counts, int(total))


@lru_cache(256)
def _in_order(shape: Shape, strides: Shape) -> tuple[Walk, int]:
    """Return a walk of a layout in C order, and the stride of its fastest axis."""
    merged = walk.merge(shape, [dense_strides(shape, 1), strides])
    axes = [walk.Axis(extent, steps[1:]) for extent, steps in merged]
    return walk.plan(axes, 1, narrow=False), axes[0].strides[0] if axes else 0


def _visit(mode: str, target: View, source: View, chosen: Selection, strides: Shape) -> None:
    mask = chosen.mask
    plan, step = _in_order(mask.shape, strides)
    bits = bits_name(target.dtype.itemsize)
    kernel = _VISIT.variant(
        mask.context, T=bits, MODE=mode, LANES=_LANES, TABLE=walk.table_length(1)
    )
    scalars = mask.size, chosen.span, step, plan.rank, plan.table
    kernel.in_groups(chosen.counts.size, (target, source, mask, chosen.counts), *scalars)


def _walkable(x: View) -> View:
    """Return the view, or a copy if it has more axes than one launch can walk."""
    return elementwise.copied(x) if _in_order(x.shape, walk.element_strides(x))[0].outer else x


def _compress(out: View, x: View, _: View, *, chosen: Selection) -> None:
    x = _walkable(x)
    _visit("COMPRESS", out, x, chosen, walk.element_strides(x))


def _compress_on_host(out: HostArray, x: HostArray, mask: HostArray, **_: object) -> None:
    out[...] = x[mask]


def compress(x: View, chosen: Selection) -> View:
    """Return `x[mask]`, for a mask of the same shape."""
    out = allocate(x.context, (chosen.total,), x.dtype)
    if out.size:
        execution.run(_MASKED_READ, x.dtype, (out,), (x, chosen.mask), True, chosen=chosen)
    return out


def _offsets(out: View, mask: View, *, chosen: Selection, axis: int | None) -> None:
    rank = len(mask.shape)
    steps = dense_strides(mask.shape, 1) if axis is None else [a == axis for a in range(rank)]
    _visit("OFFSETS", out, chosen.counts, chosen, tuple(map(int, steps)))


def _offsets_on_host(out: HostArray, mask: HostArray, *, axis: int | None, **_: object) -> None:
    out[...] = np.flatnonzero(mask) if axis is None else np.nonzero(mask)[axis]


def positions(chosen: Selection, axis: int | None = None, out: View | None = None) -> View:
    """Return the true elements' indices along an axis, or in the flattened mask."""
    out = out or allocate(chosen.mask.context, (chosen.total,), INT64)
    if out.size:
        execution.run(_NONZERO, INT64, (out,), (chosen.mask,), True, chosen=chosen, axis=axis)
    return out


def _assign(x: View, mask: View, values: Operand, *, chosen: Selection | None) -> None:
    if chosen is None:
        filling.where(x, mask, values)
        return
    assert isinstance(values, View)
    target = _walkable(x)
    values = elementwise.apart_from(elementwise.contiguous(values), x)
    chosen = Selection(elementwise.apart_from(mask, x), chosen.span, chosen.counts, chosen.total)
    _visit("EXPAND", target, values, chosen, walk.element_strides(target))
    if target is not x:
        elementwise.copy(x, target)


def _assign_on_host(x: HostArray, mask: HostArray, values: HostArray, *, chosen: object) -> None:
    if chosen is None:
        np.copyto(x, values, where=mask)
    else:
        x[mask] = values


def fill(x: View, mask: View, value: Operand) -> None:
    """Copy `value` into `x` where `mask` is true. Both broadcast, and nothing waits."""
    execution.run(_MASKED_WRITE, x.dtype, (x,), (mask, value), True, chosen=None)


def expand(x: View, chosen: Selection, values: View) -> None:
    """Do `x[mask] = values`, for a mask of the same shape and a value for each true element."""
    if chosen.total:
        execution.run(_MASKED_WRITE, x.dtype, (x,), (chosen.mask, values), True, chosen=chosen)


@unscheduled_op
def nonzero(x: Readable, /) -> tuple[Array, ...]:
    """Return the indices of the elements that are not zero, in C order: an array for each axis.

    It waits for the device, since the data decide the shape.

    >>> [axis.numpy().tolist() for axis in gh.nonzero(gh.asarray([[0, 3], [4, 5]]))]
    [[0, 1, 1], [1, 0, 1]]
    """
    source = operands.source(x, "nonzero: x")
    if not source.shape:
        raise ValueError("nonzero: x must have at least one axis, and has shape ()")
    chosen = count(casting.converted(source, BOOL), operands.context_for("nonzero", x))
    return tuple(wrap(positions(chosen, axis)) for axis in range(len(source.shape)))


_NONZERO = register(Implementation("nonzero", _offsets, _offsets_on_host))
_MASKED_READ = register(Implementation("masked_read", _compress, _compress_on_host, moves=True))
_MASKED_WRITE = register(
    Implementation("masked_write", _assign, _assign_on_host, moves=True, in_place=True)
)
