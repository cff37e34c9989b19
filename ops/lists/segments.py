"""Joining any number of pieces of one buffer, in one launch."""

import numpy as np

from gpuhal.arrays import elementwise, layout
from gpuhal.kernel.variant import OpKernel
from gpuhal.runtime import transfer
from gpuhal.runtime.dtypes import INT64, HostArray
from gpuhal.runtime.view import View, allocate

_KERNEL = OpKernel(__file__, "segments.h", "join_segments")
_CPU_TILE = 4096


def on_device(out: View, source: View, *, starts: HostArray, sizes: HostArray) -> None:
    """Fill `out`, in C order, with `source[start:][:size]` for each pair; start -1 is zeros."""
    if not out.size:
        return
    starts, sizes = starts[sizes > 0], sizes[sizes > 0]
    # Items that were stored in order lie in order, so there is often just one segment.
    follows = np.where(starts[:-1] < 0, starts[1:] < 0, starts[1:] == starts[:-1] + sizes[:-1])
    ends = np.cumsum(sizes)[np.append(~follows, True)]
    starts = starts[np.append(True, ~follows)]
    context, itemsize = out.context, out.dtype.itemsize
    if len(starts) == 1:
        whole = source.dense(out.shape, int(starts[0]) * itemsize)
        elementwise.copy(out, whole if starts[0] >= 0 else out.dtype.type(0))
        return

    target = out if out.contiguous else allocate(context, out.shape, out.dtype)
    on_cpu = context.capabilities.cpu_shape
    table = np.stack([ends, starts]) * itemsize
    # A GPU moves the widest unit that divides every boundary.
    boundaries = int(np.bitwise_or.reduce(table[table > 0])) | target.offset | source.offset | 16
    unit = itemsize if on_cpu else boundaries & -boundaries
    rows = transfer.from_host(context, table // unit, INT64)
    tile, size = _CPU_TILE if on_cpu else 1, target.nbytes // unit
    kernel = _KERNEL.variant(context, T=elementwise.bits_name(unit), TILE=tile)
    views = target, source, layout.index(rows, 0), layout.index(rows, 1)
    kernel.over(-(-size // tile), 8, views, len(starts), size)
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
