"""Joining any number of pieces of one buffer, in one launch."""

import numpy as np

from gpuhal.engines import elementwise
from gpuhal.engines.launching import ceil_div, outgrows_cache
from gpuhal.kernels.program import group_size
from gpuhal.kernels.variant import OpKernel
from gpuhal.runtime import transfer
from gpuhal.runtime.dtypes import INT64, HostArray, bits_name
from gpuhal.runtime.view import View, allocate

_KERNEL = OpKernel(__file__, "segments.h", "join_segments")
_CPU_PER_TASK, _GPU_PER_TASK = 16384, 4
_ZEROS = -(2**62)  # the shift of a segment that reads as zeros


def on_device(out: View, source: View, *, starts: HostArray, sizes: HostArray) -> None:
    """Fill `out`, in C order, with `source[start:][:size]` for each pair; start -1 is zeros."""
    if not out.size:
        return
    if not sizes.all():
        starts, sizes = starts[sizes > 0], sizes[sizes > 0]
    ends = sizes.cumsum()
    shifts = starts - ends + sizes
    shifts[starts < 0] = _ZEROS
    context, itemsize, device = out.context, out.dtype.itemsize, out.context.capabilities
    per_task = _CPU_PER_TASK if device.cpu_shape else _GPU_PER_TASK
    defines = {"PER_TASK": per_task, "ZEROS": _ZEROS}
    # The kernel is loaded even if a copy will do this time, so that no later call waits for it.
    kernel, unit = _KERNEL.variant(context, T=bits_name(itemsize), **defines), itemsize
    # Items that were stored in order lie in order, so there is often just one segment.
    if (shifts == shifts[0]).all():
        whole = source.dense(out.shape, int(starts[0]) * itemsize)
        elementwise.copy(out, whole if starts[0] >= 0 else out.dtype.type(0))
        return

    target = out if out.contiguous else allocate(context, out.shape, out.dtype)
    table = np.concatenate([ends, shifts])
    if not device.cpu_shape:  # a GPU moves the widest unit that divides every boundary
        starts_at = int(np.bitwise_or.reduce(table)) * itemsize | target.offset | source.offset | 16
        widest = starts_at & -starts_at
        if tuned := _KERNEL.if_ready(context, T=bits_name(widest), **defines):
            kernel, unit = tuned, widest
            np.floor_divide(table, unit // itemsize, out=table, where=table != _ZEROS)
    size, threads = target.nbytes // unit, group_size(device)
    tasks = ceil_div(size, per_task * threads) * threads
    streams = target.offset % 64 == 0 and outgrows_cache(device, 2 * target.nbytes)
    views = target, source, transfer.from_host(context, table, INT64)
    kernel.over(tasks, 2, views, len(ends), size, tasks, streams)
    if target is not out:
        elementwise.copy(out, target)


def on_host(out: HostArray, source: HostArray, *, starts: HostArray, sizes: HostArray) -> None:
    """Do as `on_device` does."""
    flat, at = np.zeros(out.size, out.dtype), 0
    for start, size in zip(starts.tolist(), sizes.tolist(), strict=True):
        if start >= 0:
            flat[at : at + size] = source[start : start + size]
        at += size
    out[...] = flat.reshape(out.shape)
