"""Gathering whole rows by a list of indices, which needs no walk and moves the widest units."""

from math import prod
from typing import Any

import numpy as np

from gpuhal.engines import walk
from gpuhal.engines.launching import ceil_div, outgrows_cache
from gpuhal.kernels.background import plan_cache
from gpuhal.kernels.program import group_size
from gpuhal.kernels.variant import OpKernel, Variant
from gpuhal.ops.indexing.keys import CORE_CACHE_BYTES, INDEXING_GRAIN, PREFETCHING, rows_ahead
from gpuhal.runtime.dtypes import INT32, INT64, bits_name
from gpuhal.runtime.view import Form, View, dense_strides

_KERNEL = OpKernel(__file__, "rows.h", "gather_rows", {"x": 0, "out": 2})
_GPU_IN_FLIGHT, _CPU_BATCH = 4, 32
_CPU_WIDEST_ROW = 1 << 14  # bytes; a core takes whole batches, so more might leave others idle


@plan_cache(256)
def _plan(
    out: Form, x: Form, indices: Form, misalignment: int, raises: bool
) -> tuple[Variant | None, int, int, tuple[Any, ...]] | None:
    """Return the kernel if it is ready, its work and grain, and its scalars."""
    device, itemsize = out.context.capabilities, out.dtype.itemsize
    inner = zip(x.shape[1:], x.strides[1:], dense_strides(x.shape[1:], itemsize), strict=True)
    dense = all(extent == 1 or own == wanted for extent, own, wanted in inner)
    row_bytes = prod(x.shape[1:]) * itemsize
    if not (dense and out.contiguous and indices.contiguous and indices.dtype in (INT32, INT64)):
        return None
    if device.cpu_shape and row_bytes > _CPU_WIDEST_ROW:
        return None

    boundaries = row_bytes | x.strides[0] | misalignment | 16
    unit = boundaries & -boundaries
    width, count = row_bytes // unit, indices.size
    index = INT32 if not device.cpu_shape and count * width < 2**30 else INT64
    types = {"T": bits_name(unit), "I": indices.dtype, "Index": index, "SINGLE": width == 1}
    sizes = {"IN_FLIGHT": _GPU_IN_FLIGHT, "BATCH": _CPU_BATCH, **PREFETCHING}
    kernel = _KERNEL.if_ready(out.context, **types, **sizes)
    team = ceil_div(width, _GPU_IN_FLIGHT)
    if device.cpu_shape:
        work = ceil_div(count, _CPU_BATCH)
    elif width > 1:
        work = count * team
    else:
        work = ceil_div(count, _GPU_IN_FLIGHT * group_size(device)) * group_size(device)
    # Smaller units fill a line too slowly to stream: it would hold a buffer that the reads need.
    streams = unit == 16 and outgrows_cache(device, out.nbytes + x.nbytes + indices.nbytes)
    ahead = rows_ahead(row_bytes) if x.nbytes > CORE_CACHE_BYTES else 0
    divider = np.array([team, *walk.divisor(team, 8 * index.itemsize)], index).tobytes()
    scalars = x.shape[0], x.strides[0] // unit, raises, streams, ahead, work, count, width, divider
    return kernel, work, ceil_div(INDEXING_GRAIN * work, out.size), scalars


def try_gather(report: View, out: View, x: View, indices: View, *, raises: bool) -> bool | None:
    """Gather along the first axis into a non-empty `out`, and say whether the kernel was ready.

    Return None if the layouts do not suit.
    """
    to, of, by = (view.form or view.find_form() for view in (out, x, indices))
    if not (plan := _plan(to, of, by, (out.offset | x.offset) % 16, raises)):
        return None
    kernel, work, grain, scalars = plan
    if kernel:
        kernel.over(work, grain, (report, out, x, indices), *scalars)
    return bool(kernel)
