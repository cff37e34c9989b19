"""The elementwise engine: broadcasting, strides, casts and overlap, for any computation.

One general kernel serves every layout and size. Large arrays get kernels that are tuned to their
layout, once those have been compiled in the background. All give the same bits, but for the
sign and payload of a NaN.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

import numpy as np

from gpuhal.dispatch.scalars import Scalar
from gpuhal.engines import transposing, walk
from gpuhal.engines.elementwise_kernels import CONTIGUOUS, CPU_ROW, Kernels, Loop, kernels_of
from gpuhal.engines.launching import outgrows_cache
from gpuhal.expressions.emitter import Passing
from gpuhal.expressions.nodes import Computation
from gpuhal.expressions.rows import Row
from gpuhal.hal import UnsupportedError
from gpuhal.kernels import background
from gpuhal.runtime import layout
from gpuhal.runtime.view import Shape, View, allocate

Operand = View | np.generic | Scalar
"""An array on the device, or a scalar that travels with the launch."""

Patience = Literal["none", "general", "tuned"]
"""The kernel that a launch waits for, if the compiler has yet to make it."""

_CPU_GRAIN = 32768  # elements: fewer are not worth waking another core for
_LEAST_TUNED = 8192  # on fewer elements, the general kernel takes less time than its launch
_LEAST_TRANSPOSED = 1 << 18  # a smaller array stays in the cache
_MOST_ROUNDS = 2**30 - 1  # counting them in 32 bits saves a GPU many instructions and registers

_traced = lru_cache(4096)(Computation.trace)
_tiling = lru_cache(1024)(walk.tile)
_rows = lru_cache(1024)(walk.rows)
COPY = Row("copy", "T x", "x", np.asarray, raw=True)


def apply(row: Row, target: View, *inputs: Operand) -> None:
    """Store a row's function of the inputs, which broadcast to `target`, cast to its dtype."""
    if row is COPY and isinstance(inputs[0], View) and transposing.try_copy(target, inputs[0]):
        return
    stored, result = row.as_bits([each.dtype for each in inputs], target.dtype)
    computation = _traced(row.name, row, tuple(stored), (result,))
    if row.general is None:
        launch(computation, (target,), inputs)
    elif not (_is_worth_tuning(target) and launch(computation, (target,), inputs, "none")):
        apply(row.general, target, *inputs)


def run(
    name: str,
    compute: Callable[..., Any],
    outputs: Sequence[View],
    inputs: Sequence[Operand],
    *,
    in_place: bool = False,
) -> None:
    """Like `apply`, for a function that calls rows and returns an expression for each output.

    With `in_place`, it gets the outputs' old values before the inputs.
    """
    results = tuple(each.dtype for each in outputs)
    given = (*results * in_place, *(each.dtype for each in inputs))
    launch(_traced(name, compute, given, results), outputs, inputs)


def launch(
    computation: Computation,
    outputs: Sequence[View],
    inputs: Sequence[Operand],
    patience: Patience = "general",
) -> bool:
    """Like `apply`, and say whether it was done, which it always is if there is any patience.

    If the computation has more inputs than are given, its first are the outputs' old values.
    """
    first = outputs[0]
    if not first.size:
        return True
    passing = [Passing.OUTPUT] * (len(computation.inputs) - len(inputs))
    if first.size >= _LEAST_TRANSPOSED and not passing:
        inputs = _transposed_into(first, outputs[1:], inputs)
    views, arrays, scalars = list(outputs), list(outputs), []
    for operand in inputs:
        if not isinstance(operand, View):
            passing.append(Passing.SCALAR)
            scalars.append(operand.tobytes())
            continue
        view, uniform = operand, bool(first.shape) and not operand.shape
        for output in outputs:
            if view.block is output.block and (uniform or not _coincide(view, output)):
                view = apart_from(view, output)
        passing.append(Passing.UNIFORM if uniform else Passing.ARRAY)
        views.append(view)
        if not uniform:
            arrays.append(view)
    job = _Job(kernels_of(first.context, computation, tuple(passing)), views, arrays, scalars)
    return job.launch(patience)


def _is_worth_tuning(target: View) -> bool:
    return target.size >= _LEAST_TUNED or background.mode() == "wait"


def _transposed_into(
    first: View, others: Sequence[View], inputs: Sequence[Operand]
) -> Sequence[Operand]:
    """Copy a transposed input into a free `first`, and return the inputs with that copy for it.

    Reading it across its rows would take several times as long. The copy gets no memory of its
    own, because ops in place and with `out=` promise to allocate nothing.
    """
    views = [each for each in inputs if isinstance(each, View)]
    if first.contiguous and all(view.block is not first.block for view in (*others, *views)):
        for view in views:
            if view.shape == first.shape and transposing.try_copy(first, view):
                return [first if each is view else each for each in inputs]
    return inputs


@dataclass(slots=True)
class _Job:
    """A kernel's operands. `views` has all its pointers, and `arrays` those that are no uniform."""

    kernels: Kernels
    views: list[View]
    arrays: list[View]
    scalars: list[Any]

    def launch(self, patience: Patience) -> bool:
        wait, waits_for_tuned = patience != "none", patience == "tuned"
        first = self.arrays[0]
        on_cpu, tuned = first.context.capabilities.cpu_shape, _is_worth_tuning(first)
        shape, strides = _merged(first, self.arrays)
        dense = set(strides) == {(1,)}
        if tuned and dense and (on_cpu or first.size <= _CPU_GRAIN or self._is_aligned()):
            done = self._contiguous(wait=waits_for_tuned)
        elif tuned and on_cpu and (found := _rows(shape, strides, CPU_ROW)):
            loop = self.kernels.loop("rows", found[1], found[0])
            done = self._tiled(loop, found[1], strides[0], wait=waits_for_tuned)
        else:
            done = None
        if done or (done is False and not wait):
            return done
        tiling = _tiling(shape, strides, self.kernels.pack(Loop("strided")), on_cpu=on_cpu)
        try:
            return self._tiled(self.kernels.loop("strided", tiling), tiling, strides[0], wait=wait)
        except UnsupportedError:  # the strides of so many arrays do not fit in its arguments
            if not dense:
                raise
        return self._contiguous(wait=wait)

    def _is_aligned(self) -> bool:
        pack = self.kernels.pack(CONTIGUOUS)
        return all(walk.is_aligned(view, pack) for view in self.arrays)

    def _streams(self, arrays: Sequence[View]) -> bool:
        """Say whether a CPU should write past its cache, which the output would not stay in."""
        outputs = arrays[: len(self.kernels.computation.outputs)]
        return (
            not self.kernels.in_place
            and outgrows_cache(arrays[0].context.capabilities, sum(x.nbytes for x in arrays))
            and all(view.offset % 16 == 0 for view in outputs)
            and all(view.block is not arrays[0].block for view in arrays[1:])
        )

    def _contiguous(self, *, wait: bool) -> bool:
        if (variant := self.kernels.variant(CONTIGUOUS, wait=wait)) is None:
            return False
        first = self.arrays[0]
        size, per_round = first.size, self.kernels.pack(CONTIGUOUS) * self.kernels.in_flight()
        rounds = min(size // per_round, _MOST_ROUNDS)
        if first.context.capabilities.cpu_shape:
            large = size > _CPU_GRAIN
            streams = large and self._streams(self.arrays)
            # The hardware's prefetcher keeps memory busy for several arrays, but not for one.
            alone = large and all(view.block is first.block for view in self.arrays)
            rounds *= streams or alone
            variant.over(size, _CPU_GRAIN, self.views, *self.scalars, rounds, size, streams)
        else:
            rounds *= self._is_aligned()
            work = max(rounds, size - rounds * per_round)
            variant.over(work, 1, self.views, *self.scalars, rounds, size, False)
        return True

    def _tiled(self, loop: Loop, tiling: walk.Tiling, output_strides: Shape, *, wait: bool) -> bool:
        if (variant := self.kernels.variant(loop, wait=wait)) is None:
            return False
        plan, tile = tiling.walk, CPU_ROW if loop.rows else self.kernels.pack(loop)
        grain = _CPU_GRAIN // min(tile, max(tiling.width, 16))
        tables = (
            plan.steps,
            tiling.width,
            plan.rank,
            tiling.step_table(),
            plan.first_axes(loop.axes),
        )
        streamable = loop.rows and self._writes_whole_lines(loop.rows.group, tiling, output_strides)
        for arrays in plan.launches(self.arrays):
            moved = dict(zip(map(id, self.arrays), arrays, strict=True))
            views = [moved.get(id(view), view) for view in self.views]
            if loop.rows:
                flags = int(bool(streamable) and self._streams(arrays))
            else:
                flags = walk.pack_mask(tiling, arrays, tile)
            variant.over(plan.steps, grain, views, *self.scalars, flags, *tables)
        return True

    def _writes_whole_lines(self, group: int, tiling: walk.Tiling, strides: Shape) -> bool:
        """Say whether the one output's rows are whole cache lines. Streaming less is very slow."""
        starts = [tiling.width * group, *(each for each in strides if each not in (1, group))]
        return (
            len(self.kernels.computation.outputs) == 1
            and tiling.steps[0] == group
            and not any(start * self.arrays[0].dtype.itemsize % 64 for start in starts)
        )


def _merged(first: View, arrays: Sequence[View]) -> tuple[Shape, tuple[Shape, ...]]:
    """Return a shape, and each array's strides over it in elements. If dense, it has one axis."""
    if not all(view.contiguous and view.size == first.size for view in arrays):
        strides = tuple(
            walk.element_strides(view, layout.broadcast_strides(view, first.shape))
            for view in arrays
        )
        if not _merges_to_dense(first.shape, strides):
            return first.shape, strides
    return (first.size,), ((1,),) * len(arrays)


@lru_cache(1024)
def _merges_to_dense(shape: Shape, strides: tuple[Shape, ...]) -> bool:
    """Operands may be dense in some other order of axes, as Fortran-ordered ones are."""
    axes = walk.merge(shape, strides)
    return len(axes) == 1 and set(axes[0].strides) == {1}


def _coincide(view: View, output: View) -> bool:
    """An input that is its output, element for element, is read before it is overwritten."""
    if view.offset != output.offset or view.dtype.itemsize != output.dtype.itemsize:
        return False
    pairs = zip(layout.broadcast_strides(view, output.shape), output.strides, strict=True)
    return all(n == 1 or a == b for n, (a, b) in zip(output.shape, pairs, strict=True))


def copy(target: View, source: Operand) -> None:
    """Broadcast `source` into `target`. Cast it if the dtypes differ, and else keep every bit."""
    apply(COPY, target, source)


def copied(view: View) -> View:
    """Return a contiguous copy."""
    result = allocate(view.context, view.shape, view.dtype)
    copy(result, view)
    return result


def contiguous(view: View) -> View:
    """Return the view if it is contiguous, else a copy that is."""
    return view if view.contiguous else copied(view)


def reshaped(view: View, shape: Shape) -> View:
    """Return the elements in C order under another shape: a view if strides allow, else a copy."""
    return layout.reshape(view, shape) or copied(view).dense(shape)


def apart_from(view: View, *outputs: View) -> View:
    """Return the view, or a copy if writing the outputs would change it."""
    return copied(view) if any(map(view.overlaps, outputs)) else view
