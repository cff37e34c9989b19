"""A reduction that computes its elements as it goes, with the bits that storing them would give.

The order of a fold follows the layout of what it reads. So it is worked out for the contiguous
array that is never made, and the expression's operands are then read in that order.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from gpuhal.engines import elementwise
from gpuhal.engines.elementwise import Operand, Patience
from gpuhal.engines.launching import Launches
from gpuhal.engines.reduce.engine import Fold, casting, partial_words, reduce, starts_of
from gpuhal.engines.reduce.planning import Ending, Planner, merged_axes
from gpuhal.engines.reduce.variants import FusedVariants, NotCompiledError, Variants
from gpuhal.engines.walk import Axis
from gpuhal.expressions import nodes
from gpuhal.expressions.emitter import Passing
from gpuhal.expressions.nodes import Computation
from gpuhal.kernels.background import plan_cache
from gpuhal.runtime import layout
from gpuhal.runtime.dtypes import UINT64, DType
from gpuhal.runtime.view import Form, Shape, View, allocate, dense_form


class Reduction(NamedTuple):
    """The arguments of `reduce` for an operand of `shape`; see `gpuhal.engines.fusion`."""

    shape: Shape
    fold: Fold
    axes: Shape
    cast: DType
    divisor: float
    root: bool

    def run(self, target: View, operand: View) -> None:
        """Reduce an operand that is stored."""
        reduce(target, operand, *self[1:])

    def try_fused(
        self, target: View, element: Computation, inputs: Sequence[Operand], patience: Patience
    ) -> bool:
        """Reduce the values of `element` with the bits that `run` gives, or else return False."""
        views = [x for x in inputs if isinstance(x, View)]
        if not views:
            return False
        forms = tuple(x.form or x.find_form() if isinstance(x, View) else None for x in inputs)
        try:
            plan = _plan(self, element, forms, starts_of(views), target.dtype, patience != "none")
        except NotCompiledError:
            return False
        if plan is None:
            return False
        words, folding, merging = plan
        direct = target.contiguous and not any(map(target.overlaps, views))
        y = target if direct else allocate(target.context, target.shape, target.dtype)
        partial = allocate(y.context, (words,), UINT64) if words else y
        folding(y, partial, *views, first=[x.tobytes() for x in inputs if not isinstance(x, View)])
        for launches in merging:  # which read no elements
            launches(y, partial, partial.arranged((), ()))
        if not direct:
            elementwise.copy(target, y)
        return True


@lru_cache(256)
def _cast_to(element: Computation, dtype: DType) -> Computation:
    return Computation(element.name, element.inputs, (nodes.cast(element.outputs[0], dtype),))


@plan_cache(1024)
def _plan(
    reduction: Reduction,
    element: Computation,
    inputs: tuple[Form | None, ...],
    starts: Shape,
    result: DType,
    wait: bool,
) -> tuple[int, Launches, list[Launches]] | None:
    """Return the words of partial states, the folding and the merging, if it can be fused."""
    shape, fold, axes, cast, divisor, root = reduction
    arrays = [x for x in inputs if x]
    context, dtype = arrays[0].context, element.outputs[0].dtype
    stored = Variants(context, casting(dtype, cast), fold.name, result)
    passing = tuple(Passing.ARRAY if x else Passing.SCALAR for x in inputs)
    fused = FusedVariants(stored, _cast_to(element, cast), passing, wait=wait)

    forms = [dense_form(context, shape, dtype)]
    forms += [Form(context, shape, layout.broadcast_strides(x, shape), x.dtype) for x in arrays]
    others, ordered = [a for a in range(len(shape)) if a not in axes], fold.name == "POSITION"
    dense_kept, kept = (merged_axes(each, others, numbered=True) for each in (forms[:1], forms))
    dense_reduced, reduced = (merged_axes(x, axes, numbered=ordered) for x in (forms[:1], forms))
    if max(len(kept), len(reduced)) > fused.most_axes:
        return None

    ending = Ending(divisor, root, fold.greatest)
    dense = Planner(stored, ending, dense_kept, dense_reduced)
    planner = Planner(fused, ending, _without_first(kept), _without_first(reduced))
    if len(reduced) == len(dense_reduced):
        order = dense.order(0, (0,))
        step = dense_kept[order.split.columns].strides[0]
        columns = [axis.strides[0] for axis in kept].index(step)
        order = order._replace(split=order.split._replace(columns=columns))
    elif ordered or stored.types["W"].kind in "biu":  # any order gives the same answer
        order = Planner(stored, ending, kept, reduced).order(0, (0, *starts))
    else:  # some operand has gaps in what the stored array would fold as one run
        return None
    return (
        partial_words(dense.outputs, order.parts),
        planner.fold(order, starts),
        dense.merge(order),
    )


def _without_first(axes: list[Axis]) -> list[Axis]:
    return [Axis(extent, strides[1:]) for extent, strides in axes]
