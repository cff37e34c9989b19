"""`scatter` and `scatter_nd`."""

from math import prod

import numpy as np

from gpuhal.arrays import casting, execution
from gpuhal.arrays.array import Array
from gpuhal.dispatch import operands
from gpuhal.dispatch.op import op
from gpuhal.dispatch.operands import Readable, Source
from gpuhal.dispatch.registry import Implementation, register
from gpuhal.engines import elementwise
from gpuhal.ops.indexing import algorithms, keys
from gpuhal.ops.indexing.keys import Bounds
from gpuhal.ops.indexing.scatter_host import scatter_on_host
from gpuhal.runtime import dtypes, layout
from gpuhal.runtime.checks import Checked
from gpuhal.runtime.dtypes import FLOAT32, INT32, INT64, DType
from gpuhal.runtime.view import Shape, View, allocate, checked_shape

# The kinds of dtype that each operator is defined for.
_OPERATORS = {
    "update": "biufc",
    "add": "biufc",
    "sub": "iufc",
    "mul": "biufc",
    "div": "iufc",
    "min": "biuf",
    "max": "biuf",
}
_OPERATOR_NAMES = tuple(_OPERATORS)
_MANY = 16384


@op
def scatter(
    ref: Array,
    indices: Readable,
    updates: Readable,
    *,
    op: str = "update",
    axis: int = 0,
    bounds: str = "raise",
    deterministic: bool = True,
) -> Array:
    """Combine `updates` into the slices of `ref` along `axis` that `indices` name; return `ref`.

    `op` is update, add, sub, mul, div, min or max. `updates` broadcasts to
    `ref.shape[:axis] + indices.shape + ref.shape[axis + 1:]`, and is first cast to the dtype of
    `ref`, by the rule `same_kind`. To compute in a wider dtype of `updates`, use `np.add.at`.

    The result has the bits of applying the updates one by one, in order, on every device.
    `deterministic=False` allows another order, for speed. Narrow floats add up in float32.

    Negative indices count from the end. After one that is out of range, an integer division by
    zero, or an integer too wide for `ref` in min, max or div, `ref` is untouched and the next wait
    raises. `bounds="drop"` skips such indices instead.

    >>> ops.scatter(gh.zeros(3, "int32"), [2, 0, 2], [1, 2, 3], op="add").numpy()
    array([2, 0, 4], dtype=int32)
    """
    target = operands.writable(ref, "scatter: ref")
    operands.context_for("scatter", ref, indices, updates)
    along = layout.checked_axis(axis, len(target.shape), "scatter: axis")
    chosen = keys.checked_indices(indices, "scatter")
    extents, raises = target.shape[along : along + 1], keys.raises(bounds, "scatter")
    limits = Bounds("scatter", along, extents, operands.dtype_of(chosen), raises)
    scatter_into(target, chosen, chosen.shape, updates, op, limits, deterministic)
    return ref


@op
def scatter_nd(
    ref: Array,
    indices: Readable,
    updates: Readable,
    *,
    op: str = "update",
    bounds: str = "raise",
    deterministic: bool = True,
) -> Array:
    """Like `scatter`, for the slices that the tuples along the last axis of `indices` name.

    With tuples of `k` indices, `updates` broadcasts to `indices.shape[:-1] + ref.shape[k:]`.

    >>> ops.scatter_nd(gh.zeros((2, 2), "int32"), [[0, 1], [1, 0]], 7).numpy().tolist()
    [[0, 7], [7, 0]]
    """
    target = operands.writable(ref, "scatter_nd: ref")
    operands.context_for("scatter_nd", ref, indices, updates)
    chosen = keys.checked_indices(indices, "scatter_nd")
    depth = keys.tuple_depth(chosen, target.shape, "scatter_nd")
    raises = keys.raises(bounds, "scatter_nd")
    limits = Bounds("scatter_nd", 0, target.shape[:depth], operands.dtype_of(chosen), raises)
    scatter_into(target, chosen, chosen.shape[:-1], updates, op, limits, deterministic)
    return ref


def scatter_into(
    ref: View,
    indices: Source,
    listed: Shape,
    updates: Readable,
    op: str,
    limits: Bounds,
    deterministic: bool = True,
    *,
    loop: DType | None = None,
) -> None:
    """Check the rest, and bring all scatters to one form: indexed axes first, and a list of tuples.

    `indices` has a tuple for the axes of `limits` at each place of the shape `listed`. With
    `loop`, each update is computed in that dtype, and the result is cast to that of `ref`.
    """
    name, context, axis, depth = limits.op, ref.context, limits.first_axis, len(limits.extents)
    operands.choice(op, _OPERATOR_NAMES, f"{name}: op")
    dtype = ref.dtype if loop is None else loop
    if dtypes.like(dtype).kind not in _OPERATORS[op]:
        raise TypeError(f"{name}: op={op!r} is not defined for ref's dtype, {ref.dtype}")
    values = operands.source_like(updates, dtype, f"{name}: updates")
    shape = checked_shape(ref.shape[:axis] + listed + ref.shape[axis + depth :], name)
    layout.require_broadcast(values.shape, shape, f"{name}: updates")
    if not (count := prod(listed)):
        return

    tuples = elementwise.contiguous(operands.on_device(indices, context))
    tuples = elementwise.apart_from(tuples, ref).dense((count, depth))
    # Wrapping an integer into a narrower dtype is harmless for sums and products, but would
    # change which is least, and by how much to divide. For those, the originals are checked.
    originals = []
    if op in ("min", "max", "div") and dtype.kind in "iu" and not np.can_cast(values.dtype, dtype):
        values = operands.on_device(values, context)
        originals.append(values)
    rows = elementwise.apart_from(casting.on_device(values, context, dtype), ref)
    if rows.shape != shape:
        rows = layout.broadcast(rows, shape)
    if axis:
        ref = layout.move_axes(ref, axis, 0, depth)
        rows = layout.move_axes(rows, axis, 0, len(listed))
    flat = (count, *ref.shape[depth:])
    if rows.shape != flat:
        rows = elementwise.reshaped(rows, flat)
    keywords = {
        "op": op,
        "bounds": limits,
        "deterministic": deterministic,
        "rounds": loop is not None,
    }
    entry = _SCATTER if indices.shape == listed else _SCATTER_ND
    execution.run(entry, dtype, (ref,), (tuples, rows, *originals), op == "update", **keywords)


def _are_keys(indices: View, bounds: Bounds) -> bool:
    """Say whether kernels can read the indices as they are, with no `keys.resolve`."""
    return len(bounds.extents) == 1 and indices.dtype in (INT32, INT64)


def _choose(ref: View, updates: View, op: str, deterministic: bool, rounds: bool) -> str:
    if rounds:
        return "owners" if ref.context.capabilities.cpu_shape else "sorting"
    if ref.context.capabilities.cpu_shape:
        # Owners keep narrow floats' sums in a draft of ref, which must not outweigh the updates.
        too_sparse = dtypes.is_narrow(ref.dtype) and op != "update" and ref.size > 8 * updates.size
        return "sorting" if too_sparse else "owners"
    any_order = not deterministic or ref.dtype.kind in "iu"
    return "atomics" if any_order and algorithms.has_atomics(ref, op) else "sorting"


def _scatter(
    ref: View,
    indices: View,
    updates: View,
    *originals: View,
    op: str,
    bounds: Bounds,
    deterministic: bool,
    rounds: bool,
) -> None:
    algorithm = _choose(ref, updates, op, deterministic, rounds)
    widened = (
        algorithm == "owners" and dtypes.is_narrow(ref.dtype) and op != "update" and not rounds
    )
    # If ref is small, updating a draft of it is cheaper than a separate pass to check the indices.
    small = algorithm != "sorting" and bounds.raises and indices.size >= max(4 * ref.size, _MANY)
    stored = FLOAT32 if widened else ref.dtype
    copy = algorithms.draft_copier(ref, stored) if ref.size and (widened or small) else None
    index = indices.dtype if _are_keys(indices, bounds) else INT32
    if widened and not (algorithms.tuned_owners(updates, stored, index, op) and copy):
        algorithm, copy = "sorting", None  # which serves every size
    with Checked(ref.context, bounds.error, (ref,)) as report:
        for wide in originals:
            code = keys.SIGNED_TOO_WIDE if wide.dtype.kind == "i" else keys.UNSIGNED_TOO_WIDE
            keys.check(report, wide, np.iinfo(ref.dtype).max + 1, code)
        if not copy:
            _apply(report, ref, indices, updates, op, bounds, algorithm, rounds, draft=False)
            return
        draft = allocate(ref.context, ref.shape, stored)
        with ref.context.lock:  # or the commit would undo another thread's write
            copy(report, draft, False)
            _apply(report, draft, indices, updates, op, bounds, algorithm, rounds, draft=True)
            copy(report, draft, True)


def _apply(
    report: View,
    ref: View,
    indices: View,
    updates: View,
    op: str,
    bounds: Bounds,
    algorithm: str,
    rounds: bool,
    *,
    draft: bool,
) -> None:
    """Check and apply the updates. A `draft` may be spoilt by an error, so one pass does both."""
    if _are_keys(indices, bounds) and algorithm != "sorting":
        if bounds.raises and not draft:
            keys.check(report, indices, bounds.extents[0])
    else:
        indices, ref = keys.resolve(report, indices, ref, bounds)
    if not ref.size:
        return
    job = algorithms.Job(report, ref, indices, updates, op, rounds)
    if op == "div" and ref.dtype.kind in "iu":
        algorithms.find_zero_divisor(job)
    if algorithm == "owners":
        algorithms.by_owners(job, raises=bounds.raises)
    elif algorithm == "sorting":
        algorithms.by_sorting(job, any_dropped=not bounds.raises)
    else:
        algorithms.atomically(job, raises=bounds.raises and draft)


_SCATTER = register(Implementation("scatter", _scatter, scatter_on_host, in_place=True))
_SCATTER_ND = register(Implementation("scatter_nd", _scatter, scatter_on_host, in_place=True))
