"""Matrix products by CLBlast, which keeps its own programs and takes its own scratch memory."""

from collections.abc import Callable
from importlib import metadata
from typing import Any

import pyclblast
import pyopencl as cl
from pyopencl.array import Array

from gpuhal.hal import Layout, Problem
from gpuhal.platforms.library_layouts import MOST_ELEMENTS, blas_matrices

# It retains each event that it returns once too often.
_LEAKS_EVENTS = metadata.version("pyclblast") == "1.4.0"


def _extent(layout: Layout) -> int:
    last = sum((n - 1) * stride for n, stride in zip(layout.shape, layout.strides, strict=True))
    return last // layout.dtype.itemsize + 1


def prepare(problem: Problem, *_: object) -> tuple[Callable[..., None], int] | None:
    (batch, m, n), _strides, dtype = problem.operands[0]
    k = problem.operands[1].shape[2]
    if max(map(_extent, problem.operands)) > MOST_ELEMENTS // 2:
        return None
    a, b = map(blas_matrices, problem.operands[1:])
    options = {"a_ld": a.leading_dimension, "b_ld": b.leading_dimension, "c_ld": n}
    options |= {"a_transp": a.by_columns, "b_transp": b.by_columns}
    if batch > 1:
        options |= {"a_stride": a.batch_stride, "b_stride": b.batch_stride, "c_stride": m * n}

    def queue(stream: cl.CommandQueue, *operands: tuple[Any, int]) -> None:
        places: dict[str, Any] = {}
        for name, (buffer, offset), layout in zip("cab", operands, problem.operands, strict=True):
            start = offset // dtype.itemsize
            if start + _extent(layout) > MOST_ELEMENTS:
                buffer, start = _nearer(buffer, offset, layout, stream.device)
            # Of an array, pyclblast reads only the buffer and the dtype.
            places[name] = Array(stream, (1, 1), dtype, data=buffer)
            places[f"{name}_offset"] = start
        if batch > 1:
            event = pyclblast.gemmStridedBatched(stream, m, n, k, batch, **places, **options)
        else:
            event = pyclblast.gemm(stream, m, n, k, **places, **options)
        if _LEAKS_EVENTS:
            cl.Event.from_int_ptr(event.int_ptr, retain=False)

    return queue, 0


def _nearer(buffer: cl.Buffer, offset: int, layout: Layout, device: cl.Device) -> tuple[Any, int]:
    """Return a sub-buffer in which an operand's indices fit in an `int`, and its start there."""
    before = offset % (device.mem_base_addr_align // 8)
    nbytes = before + _extent(layout) * layout.dtype.itemsize
    return buffer.get_sub_region(offset - before, nbytes), before // layout.dtype.itemsize
