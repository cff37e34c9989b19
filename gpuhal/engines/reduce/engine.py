"""The reduce engine: any fold of an expression of arrays, over any axes, in one launch or two."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from gpuhal.engines import elementwise
from gpuhal.engines.launching import Launches
from gpuhal.engines.reduce import first_hit
from gpuhal.engines.reduce.planning import Ending, Planner, leading, merged_axes
from gpuhal.engines.reduce.variants import MATRIX_PRODUCT, STATE_BYTES, FoldName, Variants
from gpuhal.expressions.nodes import Computation, Function
from gpuhal.kernels.background import plan_cache
from gpuhal.runtime import dtypes, layout
from gpuhal.runtime.dtypes import BOOL, INT32, UINT64, DType
from gpuhal.runtime.view import Form, Shape, View, allocate


class Fold(NamedTuple):
    """A fold of folds.h. One that compares finds the least value, unless `greatest` is set."""

    name: FoldName
    greatest: bool = False


@dataclass(frozen=True, slots=True)
class _Plan:
    shift: int
    """The bytes from the start of a lone operand to where the kernel starts."""
    partial_words: int
    launches: list[Launches]


@cache
def casting(stored: DType, cast: DType) -> Computation:
    """Return the element of a reduction of one array."""
    return Computation.trace("cast", lambda x: x, [stored], [cast])


@cache
def product(dtype: DType, conjugate: bool, on_cpu: bool, /) -> Computation:
    """Return `a * b` or `conj(a) * b`, in a dtype that is wide enough to be summed."""
    given = result = INT32 if dtype.kind in "iu" and dtype.itemsize <= 2 else dtypes.wide(dtype)
    code = "hal_mul(T, a, b)"
    if conjugate:
        code = f"a.im = -a.im; {code}"
    elif dtype.kind in "iu" and dtype.itemsize == 1 and not on_cpu:
        # This is exact in float32. hiprtc crashes when it recognises a sum of products of bytes.
        given, code = dtype, "(i32)hal_fma(f32, (f32)a, (f32)b, 0.0f)"
    function = Function("multiply", ("a", "b"), (given, given), result, code)
    return Computation.trace(
        "dot" if conjugate else MATRIX_PRODUCT, function, [dtype, dtype], [result]
    )


@cache
def _mixed_product(a: DType, b: DType) -> Computation:
    """Return `a * b` for two real floats that widen to one dtype."""
    wide = dtypes.wide(a)
    function = Function("multiply", ("a", "b"), (wide, wide), wide, "a * b")
    return Computation.trace("dot", function, [a, b], [wide])


def reduce(
    y: View, x: View, fold: Fold, axes: Shape, cast: DType, divisor: float = 1, root: bool = False
) -> None:
    """Fold the elements of `x`, cast to `cast`, as `reduce_expression` does."""
    decided_by_one = x.dtype is BOOL and cast is BOOL and fold.name in ("EXTREME", "POSITION")
    if decided_by_one and first_hit.try_search(y, x, axes, fold.greatest):
        return
    reduce_expression(y, casting(x.dtype, cast), [x], fold, axes, divisor, root)


def dot(y: View, a: View, b: View, *, conjugate: bool) -> None:
    """Sum `a * b`, or `conj(a) * b`, over the last axis. They have one shape and wide dtype."""
    conjugate &= a.dtype.kind == "c"
    if a.dtype is b.dtype:
        element = product(a.dtype, conjugate, y.context.capabilities.cpu_shape)
    else:
        element = _mixed_product(a.dtype, b.dtype)
    reduce_expression(y, element, [a, b], Fold("SUM"), (len(a.shape) - 1,))


def reduce_expression(
    y: View,
    element: Computation,
    operands: Sequence[View],
    fold: Fold,
    axes: Shape,
    divisor: float = 1,
    root: bool = False,
) -> None:
    """Fold the values of `element` over the sorted `axes` into `y`, without storing them.

    `element` has one output, and an input for each of `operands`, which are broadcast together and
    are not empty. Kernels are kept by its identity. `y` has the other axes, with or without ones
    between. A sum or variance is divided by `divisor`, and with `root` a variance's root is taken.
    """
    if not y.contiguous or any(map(y.overlaps, operands)):
        apart = allocate(y.context, y.shape, y.dtype)
        reduce_expression(apart, element, operands, fold, axes, divisor, root)
        elementwise.copy(y, apart)
        return
    forms = tuple(x.form or x.find_form() for x in operands)
    ending = Ending(divisor, root, fold.greatest)
    plan = _plan(element, forms, starts_of(operands), fold.name, axes, y.dtype, ending)
    if plan is None:
        shape = _common_shape(forms)
        rows = [_as_rows(layout.broadcast(x, shape), axes, y.size) for x in operands]
        reduce_expression(y, element, rows, fold, (1,), divisor, root)
        return
    if plan.shift:
        operands = [operands[0].arranged((), (), plan.shift)]
    partial = allocate(y.context, (plan.partial_words,), UINT64) if plan.partial_words else y
    plan.launches[0](y, partial, *operands)
    for merging in plan.launches[1:]:  # which reads no elements, as a profile should show
        merging(y, partial, *(x.arranged((), ()) for x in operands))


def starts_of(operands: Sequence[View]) -> Shape:
    """Return as much of each operand's offset, in elements, as its alignment depends on."""
    return tuple(x.offset // x.dtype.itemsize % 16 for x in operands)


def partial_words(outputs: int, parts: int) -> int:
    """Return the size of the states that the parts leave, in words of 64 bits."""
    return outputs * parts * STATE_BYTES // UINT64.itemsize if parts > 1 else 0


def _common_shape(operands: Sequence[Form]) -> Shape:
    return layout.broadcast_shape("reduce", **{f"x{k}": x.shape for k, x in enumerate(operands)})


def _as_rows(x: View, axes: Shape, outputs: int) -> View:
    kept = [axis for axis in range(len(x.shape)) if axis not in axes]
    return elementwise.copied(layout.permute(x, [*kept, *axes])).dense((outputs, x.size // outputs))


@plan_cache(1024)
def _plan(
    element: Computation,
    operands: tuple[Form, ...],
    starts: Shape,
    fold: FoldName,
    axes: Shape,
    result: DType,
    ending: Ending,
) -> _Plan | None:
    """Work out the launches. Return None for a layout of too many axes that do not merge."""
    shape, ordered = _common_shape(operands), fold == "POSITION"
    strides = [list(layout.broadcast_strides(x, shape)) for x in operands]
    shift = 0
    if len(operands) == 1 and not ordered:  # so an axis that runs backwards can be read forwards
        for axis in axes:
            shift += min(strides[0][axis], 0) * (shape[axis] - 1)
            strides[0][axis] = abs(strides[0][axis])
    context = operands[0].context
    forms = [
        Form(context, shape, tuple(s), x.dtype) for s, x in zip(strides, operands, strict=True)
    ]
    kept = merged_axes(forms, [a for a in range(len(shape)) if a not in axes], numbered=True)
    reduced = merged_axes(forms, axes, numbered=ordered)
    variants = Variants(context, element, fold, result)
    if max(len(kept), len(reduced)) > variants.most_axes:
        return None
    planner = Planner(variants, ending, kept, reduced)
    shifted = tuple(start + shift // forms[0].dtype.itemsize for start in starts)
    order = planner.order(leading(forms), shifted)
    first = planner.fold(order, shifted)
    launches = [first, *planner.merge(order, first.variant)]
    return _Plan(shift, partial_words(planner.outputs, order.parts), launches)
