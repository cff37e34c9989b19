"""`gather` and `gather_nd`."""

from dataclasses import replace
from math import prod

import numpy as np

from gpuhal.arrays import execution
from gpuhal.arrays.array import Array, result
from gpuhal.dispatch import operands
from gpuhal.dispatch.op import op
from gpuhal.dispatch.operands import Readable
from gpuhal.dispatch.registry import FUNCTIONS, Implementation, register
from gpuhal.engines import elementwise, walk
from gpuhal.kernels.background import plan_cache
from gpuhal.kernels.variant import OpKernel, Variant
from gpuhal.ops.indexing import keys, rows
from gpuhal.ops.indexing.keys import Bounds
from gpuhal.runtime import layout
from gpuhal.runtime.checks import Checked
from gpuhal.runtime.device import Context
from gpuhal.runtime.dtypes import INT64, UINT64, DType, HostArray, bits_name
from gpuhal.runtime.view import Form, Shape, View, allocate, checked_shape

_KERNEL = OpKernel(__file__, "gather.h", "gather", {"x": 0, "out": 2})
_CPU_TILE = 1024


@op
def gather(
    x: Readable,
    indices: Readable,
    *,
    axis: int = 0,
    batch_dims: int = 0,
    bounds: str = "raise",
    out: Array | None = None,
) -> Array:
    """Take the slices of `x` along `axis` that `indices` name.

    The result has shape `x.shape[:axis] + indices.shape[batch_dims:] + x.shape[axis + 1:]`. The
    first `batch_dims` axes are shared, so each batch has indices of its own.

    Negative indices count from the end. One out of range gives zeros and, unless `bounds` is
    `"drop"`, an `IndexError` at the next wait.

    >>> ops.gather(gh.asarray([10, 20, 30]), [-1, 0]).numpy()
    array([30, 10])
    """
    context = operands.context_for("gather", x, indices, out)
    source, chosen = operands.source(x, "gather: x"), keys.checked_indices(indices, "gather")
    along = layout.checked_axis(axis, len(source.shape), "gather: axis")
    batch = layout.integer(batch_dims, "gather: batch_dims")
    batch += len(chosen.shape) if batch < 0 else 0
    if not 0 <= batch <= min(along, len(chosen.shape)):
        raise ValueError(
            f"gather: batch_dims is {batch_dims}, but can be at most axis ({along}) and the rank "
            f"of indices ({len(chosen.shape)})"
        )
    _require_same_batches("gather", source.shape, chosen.shape, batch)
    extents = source.shape[along : along + 1]
    limits = Bounds(
        "gather", along, extents, operands.dtype_of(chosen), keys.raises(bounds, "gather")
    )
    shape = source.shape[:along] + chosen.shape[batch:] + source.shape[along + 1 :]
    dtype = operands.dtype_of(source)
    target = operands.output(out, context, checked_shape(shape, "gather"), dtype, "gather")
    inputs = operands.on_device(source, context), operands.on_device(chosen, context)
    gather_into(target, *inputs, limits, batch)
    return result(out, target)


def gather_into(out: View, x: View, indices: View, bounds: Bounds, batch: int = 0) -> None:
    """Run `gather` on checked operands."""
    execution.run(GATHER, out.dtype, (out,), (x, indices), True, batch=batch, bounds=bounds)


@op
def gather_nd(
    x: Readable,
    indices: Readable,
    *,
    bounds: str = "raise",
    out: Array | None = None,
    batch_dims: int = 0,
) -> Array:
    """Take the slices of `x` that the tuples along the last axis of `indices` name.

    With tuples of `k` indices, the result has shape `indices.shape[:-1] + x.shape[k:]`. Indices
    are checked as by `gather`.

    The first `batch_dims` axes are shared, as in ONNX's GatherND. Each batch then has tuples of its
    own, which address the axes after those, and `x.shape[batch_dims + k:]` ends the result's shape.

    >>> ops.gather_nd(gh.asarray([[1, 2], [3, 4]]), [[1, 0], [0, -1]]).numpy()
    array([3, 2])
    >>> ops.gather_nd(gh.asarray([[1, 2], [3, 4]]), [[1], [0]], batch_dims=1).numpy()
    array([2, 3])
    """
    op = "gather_nd"
    context = operands.context_for(op, x, indices, out)
    source, chosen = operands.source(x, f"{op}: x"), keys.checked_indices(indices, op)
    batch = layout.integer(batch_dims, f"{op}: batch_dims")
    if batch and not 0 < batch < min(len(source.shape), len(chosen.shape)):
        raise ValueError(
            f"{op}: batch_dims is {batch}, but must be from 0 to below the ranks of x "
            f"{source.shape} and indices {chosen.shape}"
        )
    _require_same_batches(op, source.shape, chosen.shape, batch)
    depth = batch + keys.tuple_depth(chosen, source.shape[batch:], op)
    limits = Bounds(op, 0, source.shape[:depth], operands.dtype_of(chosen), keys.raises(bounds, op))
    shape = checked_shape(chosen.shape[:-1] + source.shape[depth:], op)
    dtype = operands.dtype_of(source)
    target = operands.output(out, context, shape, dtype, op)
    view, tuples = operands.on_device(source, context), operands.on_device(chosen, context)
    if batch and depth == batch + 1:
        limits = replace(limits, first_axis=batch, extents=limits.extents[batch:])
        gather_into(target, view, layout.index(tuples, (..., 0)), limits, batch)
    else:
        gather_nd_into(target, view, _with_batches(tuples, batch) if batch else tuples, limits)
    return result(out, target)


def _require_same_batches(op: str, x: Shape, indices: Shape, batch: int) -> None:
    if x[:batch] != indices[:batch]:
        raise ValueError(
            f"{op}: x {x} and indices {indices} differ in their first batch_dims={batch} axes"
        )


def _with_batches(tuples: View, batch: int) -> View:
    """Return tuples of indices that each start with the position of their batch."""
    *listed, depth = tuples.shape
    dtype = UINT64 if tuples.dtype is UINT64 else INT64
    whole = allocate(tuples.context, (*listed, batch + depth), dtype)
    elementwise.copy(layout.index(whole, (..., slice(batch, None))), tuples)
    for axis in range(batch):
        positions = FUNCTIONS["arange"](listed[axis], dtype=dtype, device=tuples.context.device)
        along = layout.index(positions._view, (..., *[None] * (len(listed) - axis - 1)))
        elementwise.copy(layout.index(whole, (..., axis)), along)
    return whole


def gather_nd_into(out: View, x: View, indices: View, bounds: Bounds) -> None:
    """Run `gather_nd` on checked operands."""
    execution.run(_GATHER_ND, out.dtype, (out,), (x, indices), True, bounds=bounds)


def _gather(out: View, x: View, indices: View, *, batch: int, bounds: Bounds) -> None:
    x, indices = elementwise.apart_from(x, out), elementwise.apart_from(indices, out)
    with Checked(out.context, bounds.error, (out,)) as report:
        if out.size:
            _slices(report, out, x, indices, bounds.first_axis, batch, raises=bounds.raises)
        elif bounds.raises:
            keys.check(report, indices, bounds.extents[0])


def _gather_nd(out: View, x: View, indices: View, *, bounds: Bounds) -> None:
    if len(bounds.extents) == 1:
        _gather(out, x, layout.index(indices, (..., 0)), batch=0, bounds=bounds)
        return
    x = elementwise.apart_from(x, out)
    with Checked(out.context, bounds.error, (out,)) as report:
        positions, folded = keys.resolve(report, indices, x, bounds)
        if out.size:
            _slices(report, out, folded, positions, 0, 0, raises=False)


def _slices(
    report: View, out: View, x: View, indices: View, axis: int, batch: int, *, raises: bool
) -> None:
    tries_rows = not axis and keys.worth_tuning(out.size)
    by_rows = rows.try_gather(report, out, x, indices, raises=raises) if tries_rows else None
    if by_rows:
        # That kernel may have been compiled for another dtype, and the next width must not wait.
        _general(out.context, out.dtype, indices.dtype)
        return
    own, chosen = x.strides, indices.strides
    after = len(own) - axis - 1
    across = own[:axis] + (0,) * (len(chosen) - batch) + own[axis + 1 :]
    listed = chosen[:batch] + (0,) * (axis - batch) + chosen[batch:] + (0,) * after
    launch(report, out, x, indices, axis, (across, listed), raises=raises, tunes=by_rows is None)


def _defines(dtype: DType, tile: int) -> dict[str, object]:
    return {"T": bits_name(dtype.itemsize), "TILE": tile, "TABLE": walk.table_length(4)}


def _general(context: Context, dtype: DType, index: DType) -> tuple[Variant, int]:
    """Return the kernel that serves any size and layout, and its tile."""
    tile = _CPU_TILE if context.capabilities.cpu_shape else 1
    defines = keys.general(index) | _defines(dtype, tile)
    return _KERNEL.variant(context, Index=INT64, **defines), tile


@plan_cache(256)
def _prepare(
    out: Form, strides: tuple[Shape, ...], index: DType, tunes: bool
) -> tuple[Variant, walk.Tiling, int, int, tuple[object, ...]]:
    """Return the kernel, its tiling and tile, a CPU's grain, and the kernel's last arguments."""
    on_cpu, itemsize = out.context.capabilities.cpu_shape, out.dtype.itemsize
    size = _CPU_TILE if on_cpu else 16 // itemsize
    pairs = zip((out.strides, *strides), (itemsize, itemsize, index.itemsize), strict=True)
    steps = [tuple(s // unit for s in own) for own, unit in pairs]
    tiling = walk.tile(out.shape, steps, size, on_cpu=on_cpu)
    defines = {"I": index, "Index": tiling.walk.index, **_defines(out.dtype, size)}
    tunes = tunes and keys.worth_tuning(out.size)
    if not (tunes and (kernel := _KERNEL.if_ready(out.context, **defines, **keys.PREFETCHING))):
        kernel, size = _general(out.context, out.dtype, index)
        tiling = walk.tile(out.shape, steps, size, on_cpu=True)  # which counts in 64 bits
    plan = tiling.walk
    grain = keys.INDEXING_GRAIN // min(size, max(tiling.width, 16))
    tables = plan.steps, tiling.width, plan.rank, tiling.step_table(), plan.table
    return kernel, tiling, size, grain, tables


def launch(
    report: View,
    out: View,
    x: View,
    indices: View,
    axis: int,
    strides: tuple[Shape, Shape],
    *,
    raises: bool,
    tunes: bool = True,
) -> None:
    """Gather along `axis` of `x`, from operands that do not overlap a non-empty `out`.

    `strides` has the bytes by which `x` and `indices` step along each axis of `out`. Unless this
    `tunes`, no tuned kernel is asked for.
    """
    form = out.form or out.find_form()
    kernel, tiling, size, grain, tables = _prepare(form, strides, indices.dtype, tunes)
    stride = x.strides[axis] // out.dtype.itemsize
    # A pack of x comes from one row, and every row must be aligned.
    usable = 3 if tiling.steps[2] == 0 and stride % size == 0 else 1
    for views in tiling.walk.launches((out, x, indices)):
        packed = 0 if size == _CPU_TILE else walk.pack_mask(tiling, views, size) & usable
        scalars = packed, indices.dtype is INT64, x.shape[axis], stride, raises
        kernel.over(tiling.walk.steps, grain, (report, *views), *scalars, *tables)


def _gather_on_host(
    out: HostArray, x: HostArray, indices: HostArray, *, batch: int, bounds: Bounds
) -> None:
    axis = bounds.first_axis
    places, good, error = keys.resolve_on_host(indices[..., None], bounds)
    out[...] = 0
    if x.size and out.size:
        batches, after = prod(x.shape[:batch]), prod(x.shape[axis + 1 :])
        lines = x.reshape(batches, -1, x.shape[axis], after)
        taken = np.take_along_axis(lines, places.reshape(batches, 1, -1, 1), axis=2)
        np.copyto(out.reshape(taken.shape), taken, where=good.reshape(batches, 1, -1, 1))
    if error:
        raise execution.DeferredError(error)


def _gather_nd_on_host(out: HostArray, x: HostArray, indices: HostArray, *, bounds: Bounds) -> None:
    places, good, error = keys.resolve_on_host(indices, bounds)
    out[...] = 0
    if good.any():
        out[good] = x.reshape(prod(bounds.extents), *x.shape[len(bounds.extents) :])[places[good]]
    if error:
        raise execution.DeferredError(error)


GATHER = register(Implementation("gather", _gather, _gather_on_host, moves=True))
_GATHER_ND = register(Implementation("gather_nd", _gather_nd, _gather_nd_on_host, moves=True))
