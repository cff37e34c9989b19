"""The scan engine: running sums and products along one axis, in one launch or two.

An array is seen as *sheets* of *rows* by *columns*, where the rows are the scanned axis. A task
takes a *tile* of neighbouring columns down the rows, on a GPU a *span* of them at a time. If that
gives the device too few tasks, the rows are split into *parts*, whose totals are found first. So
no group waits for another. Where one may, long single columns take the way of look_back.h.

A caller waits only for the general variant of the kernel. A GPU's tuned ones give the same bits.
"""

from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from itertools import pairwise
from math import prod
from typing import Any

import numpy as np

from gpuhal.engines import elementwise, walk
from gpuhal.engines.launching import CPU_GRAIN, MOST_STEPS, Launches, ceil_div, log_above
from gpuhal.hal import Capabilities
from gpuhal.kernels.background import plan_cache
from gpuhal.kernels.program import group_size, groups_may_wait, has_many_registers
from gpuhal.kernels.trials import Trial
from gpuhal.kernels.variant import OpKernel, Variant
from gpuhal.runtime import dtypes, layout, transfer
from gpuhal.runtime.device import Context
from gpuhal.runtime.dtypes import INT32, INT64, UINT8, DType
from gpuhal.runtime.view import Form, Shape, View, allocate

_SCAN = OpKernel(__file__, "kernel.h", "scan", {"totals": 0})

_CPU_RUN = 8
_CPU_LANES = 2048
_CPU_LEAST_TILE = 256
_CPU_PARTS_PER_CORE = 4

_GPU_RUN_BYTES = 64
_GPU_TILE_BYTES = 64
_GPU_GROUPS_PER_UNIT = 8
_GPU_FEW_SPANS = 4  # take less time than a second launch would

_LOOK_BACK_THREAD_BYTES = 128  # many, since a group has no loads in flight while it waits
_LOOK_BACK_PACKS = 8
_LOOK_BACK_TILES = 4  # in a line, so that a last one that is nearly empty wastes little
_TRIAL_TILES_PER_UNIT = 10  # more groups than can run at once


class Mode(IntEnum):
    """What a launch of the kernel does."""

    SCAN_WHOLE = 0
    FIND_TOTALS = 1
    SCAN_PARTS = 2
    """Start each part from the totals of those before it."""
    CLEAR_STATUS = 3
    LOOK_BACK = 4


@dataclass(frozen=True, slots=True)
class _Plan:
    scratch_bytes: int
    launches: list[Launches]


def scan(y: View, x: View, axis: int, *, product: bool) -> None:
    """Store in `y` the running sum or product of `x`, cast to `y`'s dtype. They are not empty."""
    if y.block is x.block and (y.offset, y.strides, y.dtype) != (x.offset, x.strides, x.dtype):
        x = elementwise.apart_from(x, y)
    y_steps = _steps(y.shape, y.strides, y.dtype, axis)
    if y_steps is None or y_steps[2] not in (0, 1):
        dense = allocate(y.context, y.shape, y.dtype)
        scan(dense, x, axis, product=product)
        elementwise.copy(y, dense)
        return
    x_steps = _steps(x.shape, x.strides, x.dtype, axis)
    if x_steps is None:
        elementwise.copy(y, x)
        x, x_steps = y, y_steps
    plan = _plan(
        x.form or x.find_form(),
        axis,
        x_steps,
        y_steps,
        y.dtype,
        y.offset % 16,
        x.offset % 16,
        product,
    )
    scratch = allocate(y.context, (plan.scratch_bytes,), UINT8) if plan.scratch_bytes else y
    for launches in plan.launches:
        launches(y, scratch, x)


def _scan_a_long_line(context: Context) -> list[View]:
    """Add up integers, so that every order of additions has the same bits."""
    device = context.capabilities
    tile = _LOOK_BACK_THREAD_BYTES // INT64.itemsize * group_size(device)
    length = device.compute_units * _TRIAL_TILES_PER_UNIT * tile - 1
    x = transfer.from_host(context, np.random.default_rng(0).integers(2**40, size=length), INT64)
    scan(x, x, 0, product=False)
    return [x]


_LOOK_BACK_TRIAL = Trial("The scan by decoupled look-back", _SCAN.text, _scan_a_long_line)


def scan_after_initial(y: View, x: View, axis: int, *, product: bool) -> None:
    """Like `scan`, where `y` has one more row, for the sum or product of nothing."""
    before = (slice(None),) * axis
    if x.size:
        scan(layout.index(y, (*before, slice(1, None))), x, axis, product=product)
    elementwise.copy(layout.index(y, (*before, 0)), y.dtype.type(product))


@lru_cache(1024)
def _steps(shape: Shape, strides: Shape, dtype: DType, axis: int) -> Shape | None:
    """Return the strides of sheets, rows and columns in elements, if three can describe them."""
    steps = []
    for side in slice(axis), slice(axis, axis + 1), slice(axis + 1, None):
        axes = [pair for pair in zip(shape[side], strides[side], strict=True) if pair[0] > 1]
        if any(outer != n * inner for (_, outer), (n, inner) in pairwise(axes)):
            return None
        steps.append(axes[-1][1] // dtype.itemsize if axes else 0)
    return tuple(steps)


def _split_for_cpu(device: Capabilities, sheets: int, rows: int, columns: int) -> tuple[int, int]:
    """Return the tile's width, as a power of two, and the rows in a part."""
    cores = min(device.compute_units, ceil_div(sheets * rows * columns, 2 * CPU_GRAIN))
    width = min(max(columns * sheets // cores, _CPU_LEAST_TILE), _CPU_LANES)
    log_width = width.bit_length() - 1
    tasks = sheets * ceil_div(columns, 1 << log_width)
    parts = 1 if 3 * tasks > 2 * cores else ceil_div(cores * _CPU_PARTS_PER_CORE, tasks)
    return log_width, 512 * ceil_div(rows, 512 * parts)


def _split_for_gpu(
    device: Capabilities, sheets: int, rows: int, columns: int, run: int, itemsize: int
) -> tuple[int, int, int, int]:
    """Return the tile's width and the span as powers of two, a part's rows, and its groups."""
    threads = group_size(device)
    log_block = log_above(run * threads)
    roomy = max(log_above(_GPU_TILE_BYTES // itemsize), log_block - log_above(rows))
    log_width = min(log_above(columns), roomy, log_above(threads))
    log_span = min(log_above(rows), log_block - log_width)
    if 1 << log_span < run:  # such sheets are moved whole, so each must fit one move of the group
        log_width = min(log_width, log_above(threads) - log_span)
    blocks = ceil_div(sheets, 1 << log_block - log_width - log_span)
    groups, spans = blocks * ceil_div(columns, 1 << log_width), ceil_div(rows, 1 << log_span)
    parts = 1
    if spans > _GPU_FEW_SPANS and groups < 2 * device.compute_units:
        # Each part adds up the totals before it, which must stay a small share of its work.
        team = threads >> log_width
        parts = min(device.compute_units * _GPU_GROUPS_PER_UNIT // groups, 32 * team)
    return log_width, log_span, min(ceil_div(spans, parts), MOST_STEPS) << log_span, groups


def general_defines(
    device: Capabilities, stored: DType, result: DType, product: bool
) -> dict[str, Any]:
    """Return the defines of the general variant. `PACKS` is 0 if look-back cannot serve."""
    wide = dtypes.wide(result)
    element = wide if result is stored else result
    state = wide.itemsize
    if product and dtypes.is_inexact(wide):  # a fraction, padded to whole words, and an exponent
        state = max(state, INT64.itemsize) + INT64.itemsize
    pack = 16 // max(stored.itemsize, result.itemsize)
    packs = min(_LOOK_BACK_THREAD_BYTES // (pack * state), _LOOK_BACK_PACKS)
    shuffled = groups_may_wait(device) and state >= 4  # shuffles move whole words
    run = min(_GPU_RUN_BYTES // state, 16 if has_many_registers(device) else 8)
    return {
        **{"T": stored, "E": element, "V": wide, "W": wide, "F": dtypes.real_of(wide), "Y": result},
        **{mode.name: mode.value for mode in Mode},
        "PRODUCT": product,
        "STATE_BYTES": state,
        "GENERAL": True,
        "MODE": Mode.SCAN_WHOLE.name,
        "Index": INT64,
        "RUN": _CPU_RUN if device.cpu_shape else run,
        "LANES": _CPU_LANES,
        "PACK": pack,
        "PACKS": packs if shuffled else 0,
    }


@plan_cache(1024)
def _plan(
    x: Form,
    axis: int,
    x_steps: Shape,
    y_steps: Shape,
    dtype: DType,
    y_start: int,
    x_start: int,
    product: bool,
) -> _Plan:
    """Work out the launches. Of where `y` and `x` start, in bytes, only the alignment matters."""
    context, device = x.context, x.context.capabilities
    extents = sheets, rows, columns = prod(x.shape[:axis]), x.shape[axis], prod(x.shape[axis + 1 :])
    defines = general_defines(device, x.dtype, dtype, product)
    state, pack = defines["STATE_BYTES"], defines["PACK"]
    values = {
        "sheets": sheets,
        "rows": rows,
        "columns": columns,
        "x_steps": x_steps,
        "y_steps": y_steps,
    }

    def variant_for(mode: Mode, index: DType) -> Variant:
        tuned = defines | {"GENERAL": False, "MODE": mode.name, "Index": index}
        ready = None if device.cpu_shape else _SCAN.if_ready(context, **tuned)
        return ready or _SCAN.variant(context, **defines)

    tile = defines["PACKS"] * pack * group_size(device)
    fills_tiles = tile and columns == 1 and (rows % tile == 0 or rows >= _LOOK_BACK_TILES * tile)
    if fills_tiles and (
        rows == tile or _LOOK_BACK_TRIAL.passes(context)
    ):  # a lone tile never waits
        variant, tiles = variant_for(Mode.LOOK_BACK, INT64), ceil_div(rows, tile)
        packed = y_start % (pack * dtype.itemsize) == x_start % (pack * x.dtype.itemsize) == 0
        packed &= all(
            between % pack == 0 and along == 1 for between, along, _ in (x_steps, y_steps)
        )
        values |= {
            "parts": tiles,
            "part_rows": tile,
            "packed": packed,
            "log_span": 0,
            "log_width": 0,
        }
        words = 1 + sheets * tiles * state // 4 if tiles > 1 else 0
        groups_by_mode = {
            Mode.CLEAR_STATUS: variant.groups_for(words),
            Mode.LOOK_BACK: sheets * tiles,
        }
        return _Plan(
            8 * words,
            [
                Launches.of(variant, device, n, mode=mode, **values)
                for mode, n in groups_by_mode.items()
            ],
        )

    log_span, index = 0, INT64
    if device.cpu_shape:
        log_width, part_rows = _split_for_cpu(device, *extents)
        groups = sheets * ceil_div(columns, 1 << log_width)
    else:
        split = _split_for_gpu(device, *extents, defines["RUN"], state)
        log_width, log_span, part_rows, groups = split
        axes = [walk.Axis(n, (a, b)) for n, a, b in zip(extents, x_steps, y_steps, strict=True)]
        index = INT32 if walk.fits_32_bits(axes) else INT64
    parts = ceil_div(rows, part_rows)
    values |= {"parts": parts, "part_rows": part_rows, "packed": False}
    values |= {"log_span": log_span, "log_width": log_width}
    launches = []
    for mode in (Mode.FIND_TOTALS, Mode.SCAN_PARTS) if parts > 1 else (Mode.SCAN_WHOLE,):
        variant, tasks = variant_for(mode, index), groups * parts
        if device.cpu_shape:
            tasks = variant.groups_for(tasks, ceil_div(tasks * CPU_GRAIN, x.size))
        launches.append(Launches.of(variant, device, tasks, mode=mode, **values))
    return _Plan(sheets * parts * columns * state if parts > 1 else 0, launches)
