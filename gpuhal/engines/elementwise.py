"""The elementwise engine: broadcasting, strides, casts, vector widths and overlap, for any op."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from gpuhal.engines import transposing, walk
from gpuhal.engines.elementwise_kernels import (
    ARRAY,
    CPU_ROW,
    CPU_TILE,
    SCALAR,
    UNIFORM,
    Kernels,
    OperandForm,
    gpu_pack,
)
from gpuhal.kernels.variant import MOST_VARIANTS
from gpuhal.runtime import layout
from gpuhal.runtime.device import Context
from gpuhal.runtime.dtypes import DType
from gpuhal.runtime.view import Shape, View, allocate

Operand = View | np.generic
"""An array on the device, or a scalar that travels with the launch."""

_Key = tuple[Context, DType, tuple[OperandForm, ...]]

_CPU_GRAIN = 32768  # elements: fewer are not worth waking another core for
_LEAST_TURNED = 1 << 18  # a smaller array stays in the cache
_MOST_ROUNDS = 2**30 - 1  # counting them in 32 bits saves a GPU many instructions and registers

_tiling = lru_cache(1024)(walk.tile)
_rows = lru_cache(1024)(walk.rows)


class Elementwise:
    """An op given as C statements on named operands.

        Elementwise("lerp", "T y", "T a, T b, W t", "y = a + t * (b - a);")

    An operand's type is `T` (the call's dtype), `W` (the type that `T` computes in) or a dialect
    type. Whatever its dtype, it is cast to that type, and the code sees it widened.

    `in_place` outputs are read as well. `raw` code only moves values: they are not widened, and
    one kernel serves all dtypes of a width. `setup` runs once a thread, and sees the inputs named
    in `constants`, which must be scalars or have one element. `header` has files of helpers.
    """

    _turns = True

    def __init__(
        self,
        name: str,
        outputs: str,
        inputs: str,
        code: str,
        *,
        in_place: bool = False,
        raw: bool = False,
        setup: str = "",
        constants: Sequence[str] = (),
        header: Path | Sequence[Path] = (),
    ) -> None:
        self._outputs = len(outputs.split(","))
        declared = [each.split() for each in f"{outputs},{inputs}".split(",") if each]
        self._constant = [each[1] in constants for each in declared]
        self._in_place = in_place
        headers = [header] if isinstance(header, Path) else header
        kernels = Kernels(name, declared, self._outputs, code, setup, headers, in_place, raw)
        self._variant = lru_cache(MOST_VARIANTS)(kernels.build)

    def __call__(self, first: View, *others: Operand, dtype: DType | None = None) -> None:
        """Run on the outputs, which have one shape, and the inputs, which broadcast to it.

        `T` is `dtype`, or else that of the first output.
        """
        size = first.size
        if not size:
            return
        views = [first]
        arrays = [first]
        scalars: list[object] = []
        forms: list[OperandForm] = [(ARRAY, first.dtype)]
        dense = first.contiguous
        for slot, operand in enumerate(others, 1):
            if not isinstance(operand, View):
                scalars.append(operand.tobytes())
                forms.append((SCALAR, operand.dtype))
                continue
            view = operand
            is_input = slot >= self._outputs
            uniform = is_input and view.size == 1 and (size > 1 or self._constant[slot])
            if is_input:
                for output in views[: self._outputs]:
                    if view.block is output.block and (uniform or not _coincide(view, output)):
                        view = apart_from(view, output)
            views.append(view)
            forms.append((UNIFORM if uniform else ARRAY, view.dtype))
            if not uniform:
                arrays.append(view)
                dense = dense and view.contiguous and view.size == size

        key = first.context, first.dtype if dtype is None else dtype, tuple(forms)
        if dense and size > _CPU_GRAIN and not first.context.capabilities.cpu_shape:
            # A GPU's strided kernel still packs those operands that are aligned.
            if not all(walk.is_aligned(view, gpu_pack(forms)) for view in arrays):
                flat = [view.dense((size,)) for view in arrays]
                self._run_strided(key, views, flat, scalars, ((1,),) * len(flat))
                return
        elif not dense:
            strides = tuple(
                walk.element_strides(view, layout.broadcast_strides(view, first.shape))
                for view in arrays
            )
            if turned := self._turned(first, others, arrays, strides):
                self(first, *turned, dtype=dtype)
                return
            if not _merges_to_dense(first.shape, strides):
                self._run_strided(key, views, arrays, scalars, strides)
                return
        self._run_contiguous(key, views, arrays, scalars)

    def _turned(
        self, first: View, others: Sequence[Operand], arrays: list[View], strides: Sequence[Shape]
    ) -> list[Operand] | None:
        """Copy a large transposed input into a free `first`, and return `others` with that copy.

        Reading it across its rows would take several times as long. The copy gets no memory of its
        own, because ops in place and with `out=` promise to allocate nothing.
        """
        if first.size < _LEAST_TURNED or not first.contiguous or self._in_place or not self._turns:
            return None
        if any(isinstance(other, View) and other.block is first.block for other in others):
            return None
        outputs, inputs = others[: self._outputs - 1], others[self._outputs - 1 :]
        for view, own in zip(arrays[self._outputs :], strides[self._outputs :], strict=True):
            fits = view.shape == first.shape and view.dtype is first.dtype and view in inputs
            if fits and transposing.suits(view, (strides[0], own)):
                copy(first, view)
                return [*outputs, *(first if each is view else each for each in inputs)]
        return None

    def _streams(self, arrays: Sequence[View]) -> bool:
        """Say whether a CPU should write past its cache, which the output would not stay in."""
        return (
            not self._in_place
            and sum(view.nbytes for view in arrays) > arrays[0].context.capabilities.cache_bytes
            and all(view.offset % 16 == 0 for view in arrays[: self._outputs])
            and all(view.block is not arrays[0].block for view in arrays[1:])
        )

    def _run_contiguous(
        self, key: _Key, views: list[View], arrays: list[View], scalars: list[object]
    ) -> None:
        variant, pack, in_flight = self._variant(*key)
        size = arrays[0].size
        if key[0].capabilities.cpu_shape:
            large = size > _CPU_GRAIN
            streams = large and self._streams(arrays)
            # The hardware's prefetcher keeps memory busy for several arrays, but not for one.
            alone = large and all(view.block is arrays[0].block for view in arrays)
            rounds = min(size // pack, _MOST_ROUNDS) if streams or alone else 0
            variant.over(size, _CPU_GRAIN, views, *scalars, rounds, size, streams)
        else:
            packs = all(walk.is_aligned(view, pack) for view in arrays)
            rounds = min(size // (pack * in_flight), _MOST_ROUNDS) if packs else 0
            work = max(rounds, size - rounds * pack * in_flight)
            variant.over(work, 1, views, *scalars, rounds, size, False)

    def _run_strided(
        self,
        key: _Key,
        views: list[View],
        arrays: list[View],
        scalars: list[object],
        strides: tuple[Shape, ...],
    ) -> None:
        on_cpu = key[0].capabilities.cpu_shape
        tile = CPU_TILE if on_cpu else gpu_pack(key[2])
        if on_cpu and (found := _rows(arrays[0].shape, strides, CPU_ROW)):
            tile, (rows, tiling) = CPU_ROW, found
        else:
            rows, tiling = None, _tiling(arrays[0].shape, strides, tile, on_cpu=on_cpu)
        plan = tiling.walk
        variant, _, _ = self._variant(*key, plan.index, rows)
        grain = _CPU_GRAIN // min(tile, max(tiling.width, 16))
        tables = plan.steps, tiling.width, plan.rank, tiling.step_table(), plan.table
        kinds = [kind for kind, _ in key[2] if kind != SCALAR]
        for shifted in plan.launches(arrays):
            moved = iter(shifted)
            now = [next(moved) if k == ARRAY else v for k, v in zip(kinds, views, strict=True)]
            if on_cpu:  # whole cache lines only: streaming part of one is very slow
                group = rows.group if rows else 1
                starts = [tiling.width * group, *(s for s in strides[0] if s not in (1, group))]
                lines = tiling.steps[0] == group and not any(
                    n * arrays[0].dtype.itemsize % 64 for n in starts
                )
                packed = int(lines and self._outputs == 1 and self._streams(shifted))
            else:
                packed = walk.pack_mask(tiling, shifted, tile)
            variant.over(plan.steps, grain, now, *scalars, packed, *tables)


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


class _Copy(Elementwise):
    _turns = False  # it is what turns them

    def _run_strided(
        self,
        key: _Key,
        views: list[View],
        arrays: list[View],
        scalars: list[object],
        strides: tuple[Shape, ...],
    ) -> None:
        y, x = arrays[0], arrays[-1]
        plain = x is not y and x.dtype is y.dtype
        if not (plain and transposing.try_copy(y, x, strides)):
            super()._run_strided(key, views, arrays, scalars, strides)


copy = _Copy("copy", "T y", "T x", "y = x;", raw=True)
"""`copy(target, source)`: broadcast, cast if the dtypes differ, and otherwise keep every bit."""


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
