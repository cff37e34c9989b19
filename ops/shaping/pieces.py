"""Copying thousands of arrays into one, with a launch for dozens of allocations.

All that is done for each array is done by NumPy or by `map`, since a loop in Python would take
longer than the copies.
"""

from collections.abc import Hashable, Sequence
from itertools import count
from operator import attrgetter
from string import Template
from typing import TypeVar

import numpy as np

from gpuhal.engines import elementwise
from gpuhal.engines.launching import CPU_GRAIN, Launches, ceil_div
from gpuhal.kernels.program import group_size
from gpuhal.kernels.variant import OpKernel, Variant
from gpuhal.runtime import transfer
from gpuhal.runtime.dtypes import INT64, HostArray, bits_name
from gpuhal.runtime.view import Shape, View

_Value = TypeVar("_Value", bound=Hashable)

_SOURCES = 48  # OpenCL guarantees 1024 bytes of arguments, of which each pointer takes 16
_CPU_SHARE, _GPU_THREAD_SHARE = 16384, 16
# A larger piece hides a launch of its own, by a kernel that is tuned to its layout.
_LARGEST_ON_CPU, _LARGEST_ON_GPU = 1 << 17, 1 << 21
_SOURCE, _FROM, _TO, _FIRST, _STOP, _AXES = range(6)  # the columns of the table


def _with_sources(template: str) -> str:
    parameters = ", ".join(f"HAL_GLOBAL const T *source{k}" for k in range(_SOURCES))
    choice = " ".join(f"if (which == {k}) source = source{k};" for k in range(1, _SOURCES))
    return Template(template).substitute(parameters=parameters, choice=choice)


_KERNEL = OpKernel(__file__, "pieces.h", "copy_pieces", fill=_with_sources)


def numbered(values: Sequence[_Value]) -> tuple[list[_Value], HostArray]:
    """Return the distinct values, and the number of each value among those."""
    if values[0] == values[-1] and values.count(values[0]) == len(values):
        return [values[0]], np.zeros(len(values), INT64)
    numbers = dict(zip(dict.fromkeys(values), count()))
    return list(numbers), np.fromiter(map(numbers.__getitem__, values), INT64, len(values))


def field_of(views: Sequence[View], name: str) -> HostArray:
    """Return the `shape` or the `strides` of views of one rank, as a row for each."""
    distinct, numbers = numbered(list(map(attrgetter(name), views)))
    return np.array(distinct, INT64)[numbers]


def try_copy(target: View, steps: Shape, starts: HostArray, views: Sequence[View]) -> bool:
    """Copy each view to `starts` bytes into `target`, with the strides `steps`; or return False.

    The views have one rank and the target's dtype. False means that the kernel is being compiled.
    """
    itemsize, on_cpu = target.dtype.itemsize, target.context.capabilities.cpu_shape
    if (kernel := _KERNEL.if_ready(target.context, T=bits_name(itemsize))) is None:
        return False
    allocations, sources = numbered(list(map(attrgetter("allocation"), views)))
    if target.block in map(attrgetter("block"), allocations):
        views = [elementwise.apart_from(view, target) for view in views]
        _, sources = numbered(list(map(attrgetter("allocation"), views)))
    shapes, strides = field_of(views, "shape"), field_of(views, "strides")
    offsets = np.fromiter(map(attrgetter("offset"), views), INT64, len(views))
    sizes = shapes.prod(axis=1)
    large = sizes > (_LARGEST_ON_CPU if on_cpu else _LARGEST_ON_GPU)
    for k in np.flatnonzero(large).tolist():
        elementwise.copy(target.arranged(views[k].shape, steps, int(starts[k])), views[k])

    order = np.flatnonzero(~large & (sizes > 0))
    if not order.size:
        return True
    order = order[np.argsort(sources[order], kind="stable")]
    shapes, strides, offsets = shapes[order], strides[order], offsets[order]
    changes = np.diff(sources[order], prepend=-1) != 0
    firsts, sources = np.flatnonzero(changes), changes.cumsum() - 1
    # The kernel sees each allocation as the stretch from its first piece's start to its last's end.
    reaches = (shapes - 1) * strides
    lows = np.minimum.reduceat(offsets + np.minimum(reaches, 0).sum(axis=1), firsts)
    highs = np.maximum.reduceat(offsets + np.maximum(reaches, 0).sum(axis=1), firsts) + itemsize
    stretches = [
        views[k].dense(((high - low) // itemsize,), low - views[k].offset)
        for k, low, high in zip(order[firsts].tolist(), lows.tolist(), highs.tolist(), strict=True)
    ]
    axes = _merged(shapes, strides // itemsize, [step // itemsize for step in steps])
    rows = np.zeros((len(order), _AXES + len(axes)), INT64)
    rows[:, _SOURCE], rows[:, _STOP] = sources, sizes[order]
    rows[:, _FROM], rows[:, _TO] = (offsets - lows[sources]) // itemsize, starts[order] // itemsize
    for column, values in enumerate(axes, _AXES):
        rows[:, column] = values
    _launch(kernel, target, stretches, rows)
    return True


def _merged(shapes: HostArray, strides: HostArray, steps: Sequence[int]) -> list[HostArray | int]:
    """Return the fields of each Axis of pieces.h. Axes are merged if they can be in every piece."""
    fields: list[HostArray | int] = []
    for axis in sorted(range(len(steps)), key=lambda axis: abs(steps[axis])):
        extents, from_steps = shapes[:, axis], strides[:, axis]
        if (extents == 1).all():
            continue
        if fields:
            inner, from_step, to_step = fields[-3:]
            follows = (from_steps == inner * from_step) & (steps[axis] == inner * to_step)
            if (follows | (extents == 1)).all():
                fields[-3] = inner * extents
                continue
        fields += extents, from_steps, steps[axis]
    return fields or [1, 1, 1]


def _launch(kernel: Variant, target: View, sources: Sequence[View], rows: HostArray) -> None:
    """Share out the pieces, whose rows are in the order of their sources, and copy them."""
    device = target.context.capabilities
    share = _CPU_SHARE if device.cpu_shape else _GPU_THREAD_SHARE * group_size(device)
    if (shares := -(-rows[:, _STOP] // share)).max() > 1:
        rows = rows.repeat(shares, axis=0)
        rows[:, _FIRST] = (np.arange(len(rows)) - (shares.cumsum() - shares).repeat(shares)) * share
        rows[:, _STOP] = np.minimum(rows[:, _STOP], rows[:, _FIRST] + share)
    firsts = range(0, len(sources), _SOURCES)
    bounds = [*np.searchsorted(rows[:, _SOURCE], firsts).tolist(), len(rows)]
    rows[:, _SOURCE] %= _SOURCES
    table, rank = transfer.from_host(target.context, rows, INT64), (rows.shape[1] - _AXES) // 3
    grain, spare = ceil_div(CPU_GRAIN * len(rows), target.size), sources[0].dense(())
    for first, start, stop in zip(firsts, bounds, bounds[1:], strict=False):
        own, tasks = sources[first : first + _SOURCES], stop - start
        groups = kernel.groups_for(tasks, grain) if device.cpu_shape else tasks
        part = table.dense((tasks, rows.shape[1]), start * table.strides[0])
        launches = Launches.of(kernel, device, groups, tasks=tasks, rank=rank)
        launches(target, part, *own, *[spare] * (_SOURCES - len(own)))
