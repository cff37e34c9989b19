"""Fourier transforms by VkFFT.

pyvkfft takes only operands that start a buffer. Any other goes through a sub-buffer of the
workspace.
"""

from collections.abc import Callable
from math import prod
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl
from pyvkfft.opencl import VkFFTApp

from gpuhal.hal import Layout, Problem
from gpuhal.platforms.library_layouts import (
    MOST_ELEMENTS,
    Transform,
    bytes_of,
    plain_transform,
    workspace_parts,
)
from gpuhal.platforms.library_plans import PlanCache

_Place = tuple[Any, int]
_enqueue_copy: Any = cl.enqueue_copy  # its type stubs lack some of its forms


class _Pass(NamedTuple):
    """What one plan does. With a real dtype it is a transform from or to real numbers."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    axes: tuple[int, ...]

    def plan(self, plans: PlanCache, stream: Any) -> Any:
        return plans.take(self, stream, lambda: self._create(stream))

    def queue(self, plans: PlanCache, stream: Any, y: Any, x: Any, inverse: bool) -> None:
        plan = self.plan(plans, stream)
        if plan.queue != stream and plan.tmp_buffer_nbytes:  # streams take turns with its scratch
            cl.enqueue_barrier(stream, wait_for=[cl.enqueue_marker(plan.queue)])
            plan.queue.flush()
        plan.queue = stream
        real = self.dtype.kind == "f"
        spectrum = (*self.shape[:-1], self.shape[-1] // 2 + 1) if real else self.shape
        source, target = (spectrum, self.shape) if inverse else (self.shape, spectrum)
        (plan.ifft if inverse else plan.fft)(self._array(x, source), self._array(y, target), stream)

    def _array(self, buffer: Any, shape: tuple[int, ...]) -> SimpleNamespace:
        """Return all that pyvkfft reads of an array."""
        return SimpleNamespace(data=buffer, shape=shape, size=prod(shape), dtype=self.dtype)

    def _create(self, stream: Any) -> Any:
        return VkFFTApp(
            self.shape,
            self.dtype,
            stream,
            inplace=False,
            norm=0,
            r2c=self.dtype.kind == "f",
            axes=self.axes,
            useLUT=1,  # a GPU's quick sines lose digits
            # Otherwise two real rows share one complex transform, and each other's errors and NaNs.
            forceCallbackVersionRealTransforms=1,
        )


def prepare(
    problem: Problem, idle_stream: cl.CommandQueue, plans: PlanCache
) -> tuple[Callable[..., None], int] | None:
    transform = plain_transform(problem)
    if transform is None or transform.lengths[-1] == 1:  # VkFFT refuses to do nothing
        return None
    target, source = transform.y, transform.x
    if max(bytes_of(target), bytes_of(source)) > MOST_ELEMENTS:
        return None
    passes = _passes(transform)
    try:
        for each in passes:
            each.plan(plans, idle_stream)
    except RuntimeError:  # it is beyond VkFFT's limits on this device
        return None
    alignment = idle_stream.device.mem_base_addr_align // 8
    staged = [target, source, source] if transform.to_real else [target, source]
    *starts, size = workspace_parts(*map(bytes_of, staged), alignment=alignment)

    def queue(stream: Any, y: _Place, x: _Place, workspace: _Place) -> None:
        first = workspace[1] + -workspace[1] % alignment
        parts = [(workspace[0], first + start) for start in starts]

        def sub_buffer(index: int) -> Any:
            return workspace[0].get_sub_region(parts[index][1], bytes_of(staged[index]))

        given, result = sub_buffer(1) if x[1] else x[0], sub_buffer(0) if y[1] else y[0]
        if transform.to_real and len(passes) == 1:
            _copy(stream, parts[2], x, source)
        elif x[1]:
            _copy(stream, parts[1], x, source)
        if transform.to_real:
            if len(passes) > 1:
                passes[0].queue(plans, stream, sub_buffer(2), given, True)
            _clear_imaginary_parts(stream, transform, parts[2], zeros=y)
            given = sub_buffer(2)
        passes[-1].queue(plans, stream, result, given, transform.inverse)
        if y[1]:
            _copy(stream, y, parts[0], target)

    return queue, size + alignment


def _passes(transform: Transform) -> list[_Pass]:
    """A transform to real numbers does its other axes first, if it has any."""
    outer, lengths, inner, _, target, source = transform
    axes = tuple(range(1, len(lengths) + 1))
    if not transform.to_real:
        return [
            _Pass((outer, *lengths, inner) if inner > 1 else (outer, *lengths), source.dtype, axes)
        ]
    others = _Pass((outer, *lengths[:-1], transform.half), source.dtype, axes[:-1])
    last = _Pass((transform.rows, lengths[-1]), target.dtype, (1,))
    return [others, last] if others.axes else [last]


def _copy(stream: Any, target: _Place, source: _Place, layout: Layout) -> None:
    offsets = {"dst_offset": target[1], "src_offset": source[1]}
    _enqueue_copy(stream, target[0], source[0], byte_count=bytes_of(layout), **offsets)


def _clear_imaginary_parts(
    stream: Any, transform: Transform, spectrum: _Place, zeros: _Place
) -> None:
    """Copy zeros over those that a real result ignores. PoCL crashes if this is to a sub-buffer."""
    part, rows = transform.y.dtype.itemsize, transform.rows
    pitch = transform.half * 2 * part
    cl.enqueue_fill_buffer(stream, zeros[0], np.zeros(1, transform.y.dtype), zeros[1], rows * part)
    source = {"src_origin": (0, zeros[1] // part), "src_pitches": (part,)}
    for column in transform.real_columns:
        row, start = divmod(spectrum[1] + (2 * column + 1) * part, pitch)
        target = {"dst_origin": (start, row), "dst_pitches": (pitch,)}
        _enqueue_copy(stream, spectrum[0], zeros[0], region=(part, rows), **source, **target)
