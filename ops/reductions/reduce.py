"""The reduce engine: any fold of folds.h, over any axes of any layout, in one launch or two.

One kept axis gives the *columns*, and one reduced axis the *rows*. A *tile* is some neighbouring
columns. A *team* shares a tile's rows a *span* at a time, of which each member folds one *run*.
If that gives the device too few tasks, the spans are split into *parts* for a second launch to merge.
"""

from dataclasses import dataclass
from functools import lru_cache
from math import prod
from typing import Any, Literal, NamedTuple

from gpuhal.arrays import elementwise, layout, walk
from gpuhal.arrays.walk import Axis
from gpuhal.hal import Capabilities
from gpuhal.kernel.program import group_size
from gpuhal.kernel.variant import OpKernel
from gpuhal.ops.reductions.launching import (
    CPU_GRAIN,
    MOST_STEPS,
    Launches,
    ceil_div,
    log_above,
    value_types,
)
from gpuhal.runtime.dtypes import INT32, INT64, UINT64, DType
from gpuhal.runtime.view import Form, View, allocate, dense_strides

_REDUCE = OpKernel(__file__, "reduce.h", "reduce")
_FINISH = OpKernel(__file__, "reduce.h", "finish")

_STATE_WORDS = 6  # of 64 bits, in the largest State
_SINGLE = Axis(1, (0, 0))

_CPU_RUN = 8
_CPU_TILE_BYTES = 4096
_CPU_TEAM_BYTES = 256
_CPU_SHORT_ROW = 32
_CPU_TASKS_PER_CORE = 4

_GPU_RUN_BYTES = 64
_GPU_RUN_ACROSS = 4
_GPU_GROUPS_PER_UNIT = 8
_GPU_FEW_SPANS = 8  # take less time than a second launch would


class Fold(NamedTuple):
    """A fold of folds.h."""

    name: Literal["SUM", "PRODUCT", "EXTREME", "POSITION", "SPREAD"]
    greatest: bool = False


class _Split(NamedTuple):
    """How the work is cut up. With `columns` None, each tile is one output."""

    columns: int | None
    rows: int
    tile_width: int
    log_team: int
    run: int


@dataclass(frozen=True, slots=True)
class _Plan:
    shift: int
    """From the view's start to where the kernel starts, in bytes."""
    real: DType
    first: Launches
    scalars: tuple[Any, ...]
    partial_words: int
    second: Launches | None
    second_scalars: tuple[int, ...]


def reduce(
    y: View,
    x: View,
    fold: Fold,
    axes: tuple[int, ...],
    cast: DType,
    divisor: float = 1,
    root: bool = False,
) -> None:
    """Fold the sorted `axes` of `x`, cast to `cast`, into `y`. Neither is empty.

    `y` has the other axes, with or without ones between. A sum or spread is then divided by
    `divisor`, and with `root` a spread's square root is taken.
    """
    if not y.contiguous or y.overlaps(x):
        apart = allocate(y.context, y.shape, y.dtype)
        reduce(apart, x, fold, axes, cast, divisor, root)
        elementwise.copy(y, apart)
        return
    plan = _plan(x.form or x.find_form(), x.offset % 16, fold, axes, cast, y.dtype)
    if plan is None:
        kept = [axis for axis in range(len(x.shape)) if axis not in axes]
        gathered = elementwise.copied(layout.permute(x, [*kept, *axes]))
        reduce(y, gathered.dense((y.size, x.size // y.size)), fold, (1,), cast, divisor, root)
        return
    if plan.shift:
        x = x.arranged((), (), plan.shift)
    ending = _as_bytes(divisor, plan.real), root
    if plan.second is None:
        plan.first((y, y, x), (*ending, *plan.scalars))
    else:
        partial = allocate(y.context, (plan.partial_words,), UINT64)
        plan.first((y, partial, x), (*ending, *plan.scalars))
        plan.second((y, partial), (*ending, *plan.second_scalars))


@lru_cache(256)
def _as_bytes(divisor: float, real: DType) -> bytes | int:
    if real.kind == "f":
        return bytes(real.type(divisor).tobytes())
    return b"\1" if real.kind == "b" else 1


def _merged(x: Form, axes: list[int], *, numbered: bool) -> list[Axis]:
    """Return these axes, fastest first, with strides in `x` and, if `numbered`, in C order."""
    shape = tuple(x.shape[axis] for axis in axes)
    strides = tuple(x.strides[axis] // x.dtype.itemsize for axis in axes)
    if numbered:
        found = walk.merge(shape, [strides, dense_strides(shape, 1)])
    else:
        found = walk.merge(shape, [tuple(map(abs, strides)), (0,) * len(axes)])
    return sorted(found, key=lambda axis: axis.strides[0] == 0) or [_SINGLE]


def _first_long(axes: list[Axis], least: int) -> int:
    """Return the fastest axis that is long enough to be worth running along, or the longest."""
    return max(range(len(axes)), key=lambda at: min(axes[at].extent, least))


def _distance(axis: Axis) -> float:
    return abs(axis.strides[0]) or float("inf")


def _split_for_cpu(kept: list[Axis], reduced: list[Axis], itemsize: int) -> _Split:
    rows = _first_long(reduced, _CPU_SHORT_ROW)
    along, team = reduced[rows], _CPU_TEAM_BYTES // itemsize

    def log_team(width: int) -> int:
        return max(min(team // width, along.extent // _CPU_RUN), 1).bit_length() - 1

    nearest = kept[0]
    if _distance(nearest) < _distance(along) and nearest.extent < team:
        if nearest.extent * nearest.strides[0] == along.strides[0]:
            width = nearest.extent
            return _Split(0, rows, width, log_team(ceil_div(width, 4)), _CPU_RUN)
    columns = _first_long(kept, 8)
    across = kept[columns]
    if across.extent >= 8 and (
        along.extent < _CPU_SHORT_ROW or _distance(across) < _distance(along)
    ):
        width = _CPU_TILE_BYTES // itemsize if across.strides[0] == 1 else 128
        return _Split(columns, rows, width, 0, _CPU_RUN)
    return _Split(None, rows, 1, log_team(1), _CPU_RUN)


def _split_for_gpu(
    kept: list[Axis], reduced: list[Axis], stored: int, widest: int, device: Capabilities
) -> _Split:
    threads = group_size(device)
    wanted = device.compute_units * _GPU_GROUPS_PER_UNIT * threads // 2
    outputs = prod(axis.extent for axis in kept)
    if _distance(kept[0]) < _distance(reduced[0]):
        columns, rows = 0, _first_long(reduced, 1024)
        width, run = min(4, 16 // widest), _GPU_RUN_ACROSS
        tiles = ceil_div(kept[0].extent, width)
        # Neighbouring threads should read a few whole cache lines of each row.
        side_by_side = min(1 << log_above(tiles), 32, threads)
        team = threads // side_by_side
        if side_by_side == 32:
            team = min(team, ceil_div(wanted * width, outputs))
    else:
        columns, rows = None, _first_long(reduced, 32)
        width, run = (
            1,
            max(min(_GPU_RUN_BYTES // stored, 2 * _GPU_RUN_BYTES // widest), 16 // stored),
        )
        run = min(run, 32)
        team = min(max(32, ceil_div(wanted, outputs)), threads)
    team = min(team, ceil_div(reduced[rows].extent, run))
    return _Split(columns, rows, width, log_above(team), run)


def _tiled(axes: list[Axis], at: int | None, size: int, *, narrow: bool) -> walk.Walk:
    """Return a walk in steps of `size` along one axis, whose last operand is the place on it."""
    tiled = [Axis(axis.extent, (*axis.strides, 0)) for axis in axes]
    if at is not None:
        count = ceil_div(axes[at].extent, size)
        jump = size if count > 1 else 0
        tiled[at] = Axis(count, (*(jump * stride for stride in axes[at].strides), jump))
    return walk.plan(tiled, 3, narrow=narrow)


def _count_parts(device: Capabilities, groups: int, spans: int, size: int) -> int:
    if device.cpu_shape:
        tasks = min(device.compute_units * _CPU_TASKS_PER_CORE, size // CPU_GRAIN)
        parts = ceil_div(tasks, groups)
    else:
        parts = device.compute_units * _GPU_GROUPS_PER_UNIT // groups
        parts = parts if spans > _GPU_FEW_SPANS and parts > 2 else 1
    return max(min(parts, spans), ceil_div(spans, MOST_STEPS))


@lru_cache(1024)
def _plan(
    x: Form, misalignment: int, fold: Fold, axes: tuple[int, ...], cast: DType, result: DType
) -> _Plan | None:
    """Work out the launches. Return None for a layout of too many axes that do not merge."""
    context, device, itemsize = x.context, x.context.capabilities, x.dtype.itemsize
    ordered = fold.name == "POSITION"
    kept = _merged(x, [axis for axis in range(len(x.shape)) if axis not in axes], numbered=True)
    reduced = _merged(x, list(axes), numbered=ordered)
    if max(len(kept), len(reduced)) > walk.MAX_AXES:
        return None
    # Where order does not matter, an axis that runs backwards is read forwards.
    shift = 0 if ordered else sum(min(x.strides[a], 0) * (x.shape[a] - 1) for a in axes)
    outputs = prod(axis.extent for axis in kept)
    narrow = not device.cpu_shape and walk.fits_32_bits([*kept, *reduced])

    types = value_types(x.dtype, cast, result, product=fold.name == "PRODUCT")
    types["V"] = types["W"]
    if fold.name == "SUM" and result.kind in "iu":
        types["W"] = types["F"] = result
        small = cast.kind == "b" or (itemsize <= 2 and x.dtype.kind in "biu")
        types["V"] = INT32 if small and result.itemsize >= 4 else result
    widest = max(itemsize, types["V"].itemsize)
    if device.cpu_shape:
        split = _split_for_cpu(kept, reduced, widest)
    else:
        split = _split_for_gpu(kept, reduced, itemsize, widest, device)

    along = reduced[split.rows]
    across = Axis(1, (along.strides[0], 0)) if split.columns is None else kept[split.columns]
    tiles = _tiled(kept, split.columns, split.tile_width, narrow=narrow)
    spans = _tiled(reduced, split.rows, split.run << split.log_team, narrow=narrow)
    threads = group_size(device)
    groups = ceil_div(tiles.steps, max(threads >> split.log_team, 1))
    per_part = ceil_div(spans.steps, _count_parts(device, groups, spans.steps, x.size))
    parts = ceil_div(spans.steps, per_part)

    defines: dict[str, object] = {
        **types,
        "Index": INT32 if narrow else INT64,
        "FOLD": fold.name,
        "GREATEST": fold.greatest,
    }
    shape: dict[str, object] = {"RUN": split.run, "TABLE": walk.table_length(3)}
    if device.cpu_shape:
        tasks, packed = tiles.steps * parts, False
        variant = _REDUCE.variant(context, **defines, **shape, LANES=_CPU_TILE_BYTES // widest)
        groups = variant.groups_for(tasks, ceil_div(tasks * CPU_GRAIN, x.size))
    else:
        tasks, groups = tiles.steps, groups * parts
        packing, pack = (
            (along, 16 // itemsize) if split.columns is None else (across, split.tile_width)
        )
        packed = (
            packing.strides[0] == 1
            and (misalignment + shift) % (pack * itemsize) == 0
            and not any(a.strides[0] % pack for a in (*kept, *reduced) if a is not packing)
        )
        shape |= {"ACROSS": split.columns is not None, "LANES": split.tile_width, "PACK": pack}
        variant = _REDUCE.variant(context, **defines, **shape, LOG_GROUP_SIZE=log_above(threads))
    scalars = (
        *(packed, split.log_team, split.tile_width, tasks, parts, per_part, spans.steps),
        *(across.extent, *across.strides, along.extent, *along.strides),
        *(tiles.rank, spans.rank, tiles.table, spans.table),
    )
    first = Launches.of(variant, device, groups)
    if parts == 1:
        return _Plan(shift, types["F"], first, scalars, 0, None, ())

    variant = _FINISH.variant(context, **defines, RUN=2, LANES=1)
    log_team = log_above(min(ceil_div(parts, 2), threads))
    groups = variant.groups_for(outputs << log_team, ceil_div(CPU_GRAIN // 16, parts))
    if not device.cpu_shape:
        groups = ceil_div(outputs << log_team, threads)
    second = Launches.of(variant, device, groups)
    words = outputs * parts * _STATE_WORDS
    return _Plan(shift, types["F"], first, scalars, words, second, (log_team, outputs, parts))
