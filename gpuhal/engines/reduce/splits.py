"""How a reduction's work is cut up for a device.

One kept axis gives the *columns*, and one reduced axis the *rows*. A *tile* is some neighbouring
columns. A *team* shares a tile's rows a *span* at a time, of which each member folds one *run*.
If that gives the device too few tasks, the spans are split into *parts*, which a second launch
merges. Axes come fastest first. The stride that comes first is in the operand that sets the order,
and the strides in the other operands follow it.
"""

from math import prod
from typing import NamedTuple

from gpuhal.engines.launching import CPU_GRAIN, MOST_STEPS, ceil_div, log_above
from gpuhal.engines.walk import Axis
from gpuhal.hal import Capabilities
from gpuhal.kernels.program import group_size, has_many_registers

CPU_TILE_BYTES = 16384
CPU_STRIDED_TILE = 128
_CPU_TILE_SIZE = 32768
_CPU_RUN = 8
_CPU_PAGE = 4096
_CPU_SHORT_ROW = 32
_CPU_TASKS_PER_CORE = 4

_GPU_RUN_BYTES = 64
GPU_RUN_ACROSS = 4
_GPU_SIDE_BY_SIDE = 32  # threads that read neighbours, to use whole cache lines
_GPU_GROUPS_PER_UNIT = 4
_GPU_FEW_SPANS = 8  # take less time than a second launch would


class Split(NamedTuple):
    """The places of the columns' and the rows' axes, and the sizes."""

    along_rows: bool
    """Whether neighbouring lanes or threads share a column, rather than a row."""
    columns: int
    rows: int
    tile_width: int
    log_team: int
    run: int


def _first_long(axes: list[Axis], least: int) -> int:
    """Return the fastest axis that is long enough to be worth running along, or the longest."""
    return max(range(len(axes)), key=lambda at: min(axes[at].extent, least))


def _nearer(axis: Axis, other: Axis) -> bool:
    """Say whether neighbours along one axis are nearer in memory. A broadcast one has none."""
    return 0 < abs(axis.strides[0]) < (abs(other.strides[0]) or float("inf"))


def longest_run(device: Capabilities, stored: int, widest: int) -> int:
    """Return the most values in a run, given the sizes of a stored value and of a computed one."""
    if device.cpu_shape:
        return _CPU_RUN
    most = 32 if has_many_registers(device) else 16
    return max(min(_GPU_RUN_BYTES // stored, 2 * _GPU_RUN_BYTES // widest, most), 16 // stored)


def for_cpu(kept: list[Axis], reduced: list[Axis], stored: int, widest: int) -> Split:
    """Give each task lanes that lie side by side in memory, if any do."""
    rows = _first_long(reduced, _CPU_SHORT_ROW)
    along, nearest, lanes = reduced[rows], kept[0], CPU_TILE_BYTES // widest

    def log_team(width: int) -> int:
        # A run's values are read as one stream, or as several if those can be pages apart.
        most = min(lanes // width, along.extent // (8 * _CPU_RUN))
        if most * width * widest < _CPU_PAGE // 2:
            most = min(ceil_div(max(64 // stored, 16), width), along.extent // _CPU_RUN)
        return max(most, 1).bit_length() - 1

    gapless = tuple(nearest.extent * stride for stride in nearest.strides) == along.strides
    if gapless and nearest.extent * widest < _CPU_PAGE and _nearer(nearest, along):
        return Split(False, 0, rows, nearest.extent, log_team(nearest.extent), _CPU_RUN)
    columns = _first_long(kept, 8)
    across = kept[columns]
    if across.extent >= 8 and (along.extent < _CPU_SHORT_ROW or _nearer(across, along)):
        width = lanes if across.strides[0] == 1 else CPU_STRIDED_TILE
        return Split(False, columns, rows, width, 0, _CPU_RUN)
    # Several short columns make a tile, so that merging their teams vectorises.
    width = min(lanes >> log_team(1), ceil_div(_CPU_TILE_SIZE, along.extent))
    return Split(True, columns, rows, width, log_team(1), _CPU_RUN)


def gpu_tile_width(widest: int) -> int:
    """Return the columns in a tile, where neighbouring threads have neighbouring tiles."""
    return min(4, 16 // widest)


def for_gpu(
    kept: list[Axis], reduced: list[Axis], stored: int, widest: int, device: Capabilities
) -> Split:
    """Let neighbouring threads read neighbours, in the smallest teams that fill the device."""
    threads = group_size(device)
    wanted = device.compute_units * _GPU_GROUPS_PER_UNIT * threads // 2
    sharing = ceil_div(wanted, prod(axis.extent for axis in kept))
    across = _nearer(kept[0], reduced[0])
    if across:
        rows = _first_long(reduced, 1024)
        width, run = gpu_tile_width(widest), GPU_RUN_ACROSS
        tiles = 1 << log_above(ceil_div(kept[0].extent, width))
        team = threads // min(tiles, _GPU_SIDE_BY_SIDE, threads)
        if tiles >= _GPU_SIDE_BY_SIDE:
            team = min(team, sharing * width)
    else:
        rows, width = _first_long(reduced, _GPU_SIDE_BY_SIDE), 1
        run = longest_run(device, stored, widest)
        if sharing == 1:  # very many rows, which if short would leave most of a run empty
            run = min(run, 1 << log_above(reduced[rows].extent))
        run = max(run, 16 // stored)
        team = min(max(_GPU_SIDE_BY_SIDE, sharing), threads)
    team = min(team, ceil_div(reduced[rows].extent, run))
    return Split(not across, 0, rows, width, log_above(team), run)


def parts_for_cpu(device: Capabilities, tasks: int, size: int) -> int:
    """Return how many parts each task needs for all cores to have work."""
    wanted = min(device.compute_units * _CPU_TASKS_PER_CORE, size // CPU_GRAIN)
    return max(ceil_div(wanted, tasks), 1)


def spans_in_part(device: Capabilities, groups: int, spans: int, size: int) -> int:
    """Return how many spans make a part, given the groups that one part of all tiles needs."""
    if device.cpu_shape:
        parts = parts_for_cpu(device, groups, size)
    else:
        parts = device.compute_units * _GPU_GROUPS_PER_UNIT // groups
        if spans <= _GPU_FEW_SPANS or parts <= 2:
            parts = 1
    return min(ceil_div(spans, parts), MOST_STEPS)
