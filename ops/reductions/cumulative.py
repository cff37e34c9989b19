"""Running sums and products, and their inverse, `diff`."""

from functools import partial

import numpy as np
from numpy.typing import DTypeLike

from gpuhal.arrays import execution
from gpuhal.arrays.array import Array, result, wrap
from gpuhal.dispatch import operands
from gpuhal.dispatch.op import op, unscheduled_op
from gpuhal.dispatch.operands import Readable
from gpuhal.dispatch.registry import FUNCTIONS, Implementation, register
from gpuhal.engines import elementwise
from gpuhal.engines.scan.engine import scan, scan_after_initial
from gpuhal.ops.reductions.products_host import running_product
from gpuhal.ops.reductions.statistics import cast_for_host, summed_as
from gpuhal.runtime import dtypes, layout
from gpuhal.runtime.dtypes import BOOL, HostArray
from gpuhal.runtime.view import View


def _on_device(product: bool, y: View, x: View, axis: int) -> None:
    (scan if y.shape == x.shape else scan_after_initial)(y, x, axis, product=product)


def _on_host(product: bool, y: HostArray, x: HostArray, axis: int) -> None:
    values = cast_for_host(x, y.dtype)
    running = running_product(values, axis) if product else values.cumsum(axis, values.dtype)
    y[...] = running if y.shape == x.shape else np.insert(running, 0, product, axis)


_SUM, _PROD = (
    register(Implementation(name, partial(_on_device, product), partial(_on_host, product)))
    for name, product in [("cumulative_sum", False), ("cumulative_prod", True)]
)


def _apply(
    op: Implementation,
    x: Readable,
    axis: int | None,
    dtype: DTypeLike | None,
    initial: bool,
    out: Array | None,
) -> Array:
    name = op.name
    context = operands.context_for(name, x, out)
    view = operands.view(x, context, f"{name}: x")
    if not view.shape:
        view = view.dense((1,))
    if axis is None and len(view.shape) > 1:
        raise ValueError(f"{name}: x has shape {view.shape}, so axis must be given")
    along = 0 if axis is None else layout.checked_axis(axis, len(view.shape), f"{name}: axis")
    kind = summed_as(view.dtype) if dtype is None else dtypes.supported(dtype, f"{name}: dtype")
    shape = layout.with_extent(view.shape, along, view.shape[along] + bool(initial))
    target = operands.output(out, context, shape, kind, name)
    if target.size:
        computed_in = view.dtype if dtypes.needs_float64(view.dtype) else kind
        execution.run(op, computed_in, (target,), (view, along))
    return result(out, target)


@op
def cumulative_sum(
    x: Readable,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
    out: Array | None = None,
) -> Array:
    """Return the running sums along `axis`, after a zero if `include_initial`.

    Integers and bool sum in 64 bits by default. Floats are added in blocks, in an order that
    repeats on one device, so their last bits differ from a loop's.

    >>> gh.cumulative_sum(gh.asarray([1, 2, 3]), include_initial=True).numpy()
    array([0, 1, 3, 6])
    """
    return _apply(_SUM, x, axis, dtype, include_initial, out)


@op
def cumulative_prod(
    x: Readable,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
    out: Array | None = None,
) -> Array:
    """Return the running products along `axis`, after a one if `include_initial`.

    Integers and bool multiply in 64 bits by default. A product of floats, real or complex, that is
    out of range does not spoil the later ones.

    >>> gh.cumulative_prod(gh.asarray([[1, 2], [3, 4]]), axis=0).numpy()
    array([[1, 2],
           [3, 8]])
    """
    return _apply(_PROD, x, axis, dtype, include_initial, out)


@unscheduled_op
def diff(
    x: Readable,
    /,
    *,
    axis: int = -1,
    n: int = 1,
    prepend: Readable = None,
    append: Readable = None,
    out: Array | None = None,
) -> Array:
    """Return the differences of neighbours along `axis`, taken `n` times; for bool, `!=`.

    `prepend` and `append` extend `x` along the axis first. A scalar stands for one slice.

    >>> gh.diff(gh.asarray([1, 4, 9]), prepend=0).numpy()
    array([1, 3, 5])
    """
    context = operands.context_for("diff", x, prepend, append, out)
    view = operands.view(x, context, "diff: x")
    along = layout.checked_axis(axis, len(view.shape), "diff: axis")
    if (order := layout.integer(n, "diff: n")) < 0:
        raise ValueError(f"diff: n must not be negative, got {n}")
    if not order:
        target = operands.output(out, context, view.shape, view.dtype, "diff")
        elementwise.copy(target, view)
        return result(out, target)

    values = wrap(view)
    if prepend is not None or append is not None:
        before, after = _edge(view, along, prepend, "prepend"), _edge(view, along, append, "append")
        values = FUNCTIONS["concat"]([*before, values, *after], axis=along)
    difference = FUNCTIONS["not_equal" if values.dtype is BOOL else "subtract"]
    later, earlier = ((*[slice(None)] * along, part) for part in (slice(1, None), slice(-1)))
    for _ in range(min(order - 1, values.shape[along])):
        values = difference(values[later], values[earlier])
    target = operands.output(out, context, values[later].shape, values.dtype, "diff")
    difference(values[later], values[earlier], out=wrap(target))
    return result(out, target)


def _edge(x: View, axis: int, value: Readable, name: str) -> list[Array]:
    """Return what `diff` joins to one end of `x`: an array, or nothing."""
    if value is None:
        return []
    edge = operands.view(value, x.context, f"diff: {name}")
    extent = edge.shape[axis] if len(edge.shape) == len(x.shape) else 1
    shape = layout.with_extent(x.shape, axis, extent)
    if edge.shape not in ((), shape):
        raise ValueError(
            f"diff: {name} has shape {edge.shape}, which must match {x.shape} but for axis {axis}"
        )
    return [wrap(layout.broadcast(edge, shape))]
