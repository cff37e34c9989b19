"""The reduce engine: any fold of folds.h, over any axes of any layout, in one launch or two."""

from dataclasses import dataclass
from functools import lru_cache
from math import gcd, prod
from typing import Any, Literal, NamedTuple

from gpuhal.engines import elementwise, walk
from gpuhal.engines.launching import CPU_GRAIN, Launches, ceil_div, log_above, value_types
from gpuhal.engines.reduce import splits
from gpuhal.engines.walk import Axis
from gpuhal.kernels.program import group_size
from gpuhal.kernels.variant import OpKernel
from gpuhal.runtime import layout
from gpuhal.runtime.device import Context
from gpuhal.runtime.dtypes import INT32, INT64, UINT64, DType
from gpuhal.runtime.view import Form, Shape, View, allocate, dense_strides

_REDUCE = OpKernel(__file__, "reduce.h", "reduce", {"partial": 0, "w": 0})
_LINES = OpKernel(__file__, "lines.h", "reduce_lines", {"partial": 0, "w": 0})
_SHORT = OpKernel(__file__, "short.h", "reduce_short", {"partial": 0, "w": 0})
_FINISH = OpKernel(__file__, "reduce.h", "finish")

_STATE_WORDS = 6  # of 64 bits, in the largest State
_SHORTEST_LINE = 32
_LEAST_BY_LINES = 16384  # fewer elements are not worth compiling another kernel for
_STREAMS = 4
_LONGEST_SHORT, _LEAST_SHORT_ROWS = 16, 1 << 14  # each length gets a kernel of its own


class Fold(NamedTuple):
    """A fold of folds.h."""

    name: Literal["SUM", "PRODUCT", "EXTREME", "POSITION", "SPREAD"]
    greatest: bool = False
    conjugated: int = 0
    """For a dot product, the operand to conjugate, counting from 1."""


@dataclass(frozen=True, slots=True)
class _Finish:
    """The launches that merge each output's parts."""

    partial_words: int
    launches: Launches
    scalars: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class _Plan:
    shift: int
    """From the view's start to where the kernel starts, in bytes."""
    real: DType
    first: Launches
    scalars: tuple[Any, ...]
    finish: _Finish | None


def reduce(
    y: View, x: View, fold: Fold, axes: Shape, cast: DType, divisor: float = 1, root: bool = False
) -> None:
    """Fold the sorted `axes` of `x`, cast to `cast`, into `y`. Neither is empty.

    `y` has the other axes, with or without ones between. A sum or spread is then divided by
    `divisor`, and with `root` a spread's square root is taken.
    """
    _run(y, x, None, fold, axes, cast, divisor, root)


def dot(y: View, a: View, b: View, *, conjugate: bool) -> None:
    """Sum `a * b`, or `conj(a) * b`, over the last axis. They have one shape and dtype."""
    conjugated = int(conjugate and a.dtype.kind == "c")
    if 0 in a.strides and _stored(b) > _stored(a):  # the first operand's layout sets the order
        a, b, conjugated = b, a, 2 * conjugated
    _run(y, a, b, Fold("SUM", conjugated=conjugated), (len(a.shape) - 1,), a.dtype, 1, False)


def _stored(x: View) -> int:
    return prod(extent for extent, stride in zip(x.shape, x.strides, strict=True) if stride)


def _run(
    y: View,
    x: View,
    w: View | None,
    fold: Fold,
    axes: Shape,
    cast: DType,
    divisor: float,
    root: bool,
) -> None:
    if not y.contiguous or y.overlaps(x) or (w and y.overlaps(w)):
        apart = allocate(y.context, y.shape, y.dtype)
        _run(apart, x, w, fold, axes, cast, divisor, root)
        elementwise.copy(y, apart)
        return
    forms = x.form or x.find_form(), w and (w.form or w.find_form())
    misalignment = (x.offset | (w or x).offset) % 16
    plan = _plan(*forms, misalignment, fold, axes, cast, y.dtype)
    if plan is None:
        x, w = _as_rows(x, axes, y.size), w and _as_rows(w, axes, y.size)
        _run(y, x, w, fold, (1,), cast, divisor, root)
        return
    if plan.shift:
        x = x.arranged((), (), plan.shift)
    ending, finish = (_as_scalar(divisor, plan.real), root), plan.finish
    partial = allocate(y.context, (finish.partial_words,), UINT64) if finish else y
    plan.first((y, partial, x, w or x), (*ending, *plan.scalars))
    if finish:
        finish.launches((y, partial), (*ending, *finish.scalars))


def _as_rows(x: View, axes: Shape, outputs: int) -> View:
    kept = [axis for axis in range(len(x.shape)) if axis not in axes]
    return elementwise.copied(layout.permute(x, [*kept, *axes])).dense((outputs, x.size // outputs))


@lru_cache(256)
def _as_scalar(divisor: float, real: DType) -> bytes | int:
    """Return the divisor as a launch takes it. Only floats are ever divided."""
    if real.kind in "fb":
        return bytes(real.type(divisor).tobytes())
    return 1


def _merged(x: Form, w: Form | None, axes: list[int], *, numbered: bool) -> list[Axis]:
    """Return the axes, fastest first, with strides in `x`, in C order if `numbered`, and in `w`."""
    shape, unused = tuple(x.shape[axis] for axis in axes), (0,) * len(axes)
    in_x, in_w = (
        tuple(v.strides[a] // v.dtype.itemsize for a in axes) if v else unused for v in (x, w)
    )
    if not numbered and not w:
        in_x = tuple(map(abs, in_x))
    found = walk.merge(shape, [in_x, dense_strides(shape, 1) if numbered else unused, in_w])
    return sorted(found, key=lambda axis: axis.strides[0] == 0) or [Axis(1, (0, 0, 0))]


def _tiled(axes: list[Axis], at: int, size: int, *, narrow: bool) -> walk.Walk:
    """Return a walk in steps of `size` along one axis, whose last operand is the place on it."""
    tiled = [Axis(axis.extent, (*axis.strides, 0)) for axis in axes]
    count = ceil_div(axes[at].extent, size)
    jump = size if count > 1 else 0
    tiled[at] = Axis(count, (*(jump * stride for stride in axes[at].strides), jump))
    return walk.plan(tiled, len(tiled[0].strides), narrow=narrow)


def _types(fold: Fold, stored: DType, cast: DType, result: DType) -> dict[str, DType]:
    """Return the types that folds.h expects. Runs of small integers are summed in 32 bits."""
    types = value_types(stored, cast, result)
    if fold.name != "SUM" or result.kind not in "iu":
        return types | {"V": types["W"]}
    small = cast.kind == "b" or (stored.itemsize <= 2 and stored.kind in "biu")
    return types | {
        "W": result,
        "F": result,
        "V": INT32 if small else result,
    }


@lru_cache(1024)
def _plan(
    x: Form, w: Form | None, misalignment: int, fold: Fold, axes: Shape, cast: DType, result: DType
) -> _Plan | None:
    """Work out the launches. Return None for a layout of too many axes that do not merge."""
    context, device, itemsize = x.context, x.context.capabilities, x.dtype.itemsize
    ordered, paired = fold.name == "POSITION", w is not None
    kept = _merged(x, w, [a for a in range(len(x.shape)) if a not in axes], numbered=True)
    reduced = [
        Axis(extent, (in_x, position or in_w))
        for extent, (in_x, position, in_w) in _merged(x, w, list(axes), numbered=ordered)
    ]
    if max(len(kept), len(reduced)) > walk.MAX_AXES:
        return None
    # Where order does not matter, an axis that runs backwards is read forwards.
    shift = 0 if ordered or w else sum(min(x.strides[a], 0) * (x.shape[a] - 1) for a in axes)
    every = [Axis(n, (strides[0], strides[-1])) for n, strides in (*kept, *reduced)]
    narrow = not device.cpu_shape and walk.fits_32_bits(every)
    types = _types(fold, x.dtype, cast, result)
    defines: dict[str, object] = {
        **types,
        "Index": INT32 if narrow else INT64,
        "Place": INT32 if narrow or (ordered and x.size < 2**30) else INT64,
        "FOLD": fold.name,
        "GREATEST": fold.greatest,
    }
    plain = fold.name in ("SUM", "EXTREME") and "c" not in (x.dtype.kind, cast.kind)
    dense = len(reduced) == 1 and reduced[0].strides == (1, paired or ordered)
    long = reduced[0].extent >= _SHORTEST_LINE and x.size >= _LEAST_BY_LINES
    if device.cpu_shape and plain and dense and long:
        return _Plan(shift, types["F"], *_by_lines(x, defines, kept, paired=paired))

    length = reduced[0].extent
    end_to_end = len(kept) == 1 and kept[0].strides in (
        (length, 1, length * paired),
        (length, 1, 0),
    )
    if dense and end_to_end and length <= _LONGEST_SHORT and kept[0].extent >= _LEAST_SHORT_ROWS:
        defines |= {"PAIRED": paired, "CONJUGATED": fold.conjugated}
        launches = _by_short_rows(x, misalignment + shift, defines, kept[0])
        return _Plan(shift, types["F"], launches, (kept[0].extent,), None)

    widest = max(itemsize, types["V"].itemsize)
    if device.cpu_shape:
        split = splits.for_cpu(kept, reduced, itemsize, widest, paired=paired)
    else:
        split = splits.for_gpu(kept, reduced, itemsize, widest, device)

    along = reduced[split.rows]
    across = kept[split.columns]
    tiles = _tiled(kept, split.columns, split.tile_width, narrow=narrow)
    spans = _tiled(reduced, split.rows, split.run << split.log_team, narrow=narrow)
    groups = ceil_div(tiles.steps, max(group_size(device) >> split.log_team, 1))
    per_part = splits.spans_in_part(device, groups, spans.steps, x.size)
    parts = ceil_div(spans.steps, per_part)

    form = {"RUN": split.run, "PAIRED": paired, "CONJUGATED": fold.conjugated}
    form |= {"KEPT_TABLE": walk.table_length(4), "REDUCED_TABLE": walk.table_length(3)}
    if device.cpu_shape:
        tasks, packed = tiles.steps * parts, split.along_rows
        variant = _REDUCE.variant(context, **defines, **form, LANES=splits.CPU_TILE_BYTES // widest)
        groups = variant.groups_for(tasks, ceil_div(tasks * CPU_GRAIN, x.size))
    else:
        tasks, groups, in_team = tiles.steps, groups * parts, split.along_rows
        packing, pack = (along, 16 // itemsize) if in_team else (across, split.tile_width)
        packed = (misalignment + shift) % (pack * itemsize) == 0 and all(
            axis.strides[k] == 1 if axis is packing else axis.strides[k] % pack == 0
            for axis in (*kept, *reduced)
            for k in ((0, -1) if paired and in_team else (0,))
        )
        form |= {"ACROSS": not in_team, "LANES": split.tile_width, "PACK": pack}
        variant = _REDUCE.variant(context, **defines, **form)
    scalars = (
        *(packed, split.log_team, split.tile_width, per_part, tiles.rank, spans.rank),
        *(tasks, parts, spans.steps, across.extent, *across.strides, along.extent, *along.strides),
        *(tiles.table, spans.table),
    )
    first = Launches.of(variant, device, groups)
    outputs = prod(axis.extent for axis in kept)
    return _Plan(shift, types["F"], first, scalars, _finish(context, defines, outputs, parts))


def _by_lines(
    x: Form, defines: dict[str, object], kept: list[Axis], *, paired: bool
) -> tuple[Launches, tuple[Any, ...], _Finish | None]:
    """Return the launches of lines.h, their scalars, and what follows them."""
    context, lines = x.context, walk.plan(kept, 3, narrow=False)
    length = x.size // lines.steps
    wanted = splits.parts_for_cpu(context.capabilities, 1, x.size)
    parts = ceil_div(wanted * _STREAMS, lines.steps) if wanted > 1 else 1
    variant = _LINES.variant(
        context,
        **defines,
        RUN=1,
        STREAMS=_STREAMS,
        PAIRED=paired,
        CONJUGATED=0,
        KEPT_TABLE=walk.table_length(3),
    )
    pieces = lines.steps * parts
    tasks = ceil_div(pieces, _STREAMS)
    groups = variant.groups_for(tasks, ceil_div(tasks * CPU_GRAIN, x.size))
    scalars = lines.rank, tasks, pieces, parts, *divmod(length, parts), lines.table
    finish = _finish(context, defines, lines.steps, parts)
    return Launches.of(variant, context.capabilities, groups), scalars, finish


def _by_short_rows(x: Form, offset: int, defines: dict[str, object], rows: Axis) -> Launches:
    """Return the launches of short.h."""
    device, (length, _, w_step) = x.context.capabilities, rows.strides
    row_bytes = length * x.dtype.itemsize
    at_once = 64 if device.cpu_shape else min(ceil_div(64, row_bytes), 4)
    pack = 1 if device.cpu_shape else gcd(row_bytes, offset, 16) // x.dtype.itemsize
    sizes = {"Index": INT64, "RUN": length, "W_STEP": w_step, "ROWS": at_once, "PACK": pack}
    variant = _SHORT.variant(x.context, **defines | sizes)
    groups = ceil_div(rows.extent, at_once * group_size(device))
    if device.cpu_shape:
        groups = variant.groups_for(groups, ceil_div(CPU_GRAIN, at_once * length))
    return Launches.of(variant, device, groups)


def _finish(
    context: Context, defines: dict[str, object], outputs: int, parts: int
) -> _Finish | None:
    if parts == 1:
        return None
    device = context.capabilities
    variant = _FINISH.variant(context, **defines, RUN=2, LANES=1)
    log_team = log_above(min(ceil_div(parts, 2), group_size(device)))
    if device.cpu_shape:
        groups = variant.groups_for(outputs, ceil_div(CPU_GRAIN // 16, parts))
    else:
        groups = ceil_div(outputs << log_team, group_size(device))
    launches = Launches.of(variant, device, groups)
    return _Finish(outputs * parts * _STATE_WORDS, launches, (log_team, outputs, parts))
