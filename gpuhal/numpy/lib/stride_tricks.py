"""Views with strides of the caller's choosing. One whose elements may overlap is read-only."""

from functools import partial
from typing import Any

import numpy as np

from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import on_common_device
from gpuhal.dispatch import operands
from gpuhal.numpy.signatures import as_numpy
from gpuhal.runtime import layout, sharing
from gpuhal.runtime.view import checked_shape

__all__ = ["as_strided", "sliding_window_view"]

_as_numpy = partial(as_numpy, module=np.lib.stride_tricks)


@_as_numpy
def as_strided(x: Any, shape: Any = None, strides: Any = None, *, writeable: bool = True) -> Array:
    """Unlike NumPy's, it refuses a view that leaves the allocation or is not aligned."""
    source = (array := on_common_device("as_strided", x))._view
    extents = source.shape if shape is None else checked_shape(shape, "as_strided")
    if strides is None:
        strides = (source.dense(extents) if source.contiguous else source).strides
    steps = tuple(operands.integers(strides, "as_strided: strides"))
    if len(steps) != len(extents):
        raise ValueError(f"as_strided: shape {extents} and strides {steps} differ in length")
    itemsize = source.dtype.itemsize
    if any(step % itemsize for step in steps):
        raise ValueError(f"as_strided: strides {steps} must be multiples of {itemsize} bytes")
    view = source.arranged(extents, steps)
    if view.size:
        start, stop = view.span()
        if not source.size or start < 0 or stop > view.block.nbytes:
            raise ValueError(
                f"as_strided: shape {extents} with strides {steps} reaches outside the memory of x"
            )
    return array._viewed(view if writeable and not sharing.may_repeat(view) else view.read_only())


@_as_numpy
def sliding_window_view(
    x: Any, window_shape: Any, axis: Any = None, *, writeable: bool = False
) -> Array:
    op = "sliding_window_view"
    source = on_common_device(op, x)
    window = checked_shape(window_shape, f"{op}: window_shape")
    given = range(source.ndim) if axis is None else operands.integers(axis, f"{op}: axis")
    axes = [layout.checked_axis(each, source.ndim, f"{op}: axis") for each in given]
    if len(window) != len(axes):
        raise ValueError(f"{op}: window_shape {window} needs an extent for each of axes {axes}")
    places = list(source.shape)
    for along, extent in zip(axes, window, strict=True):
        if extent > places[along]:
            raise ValueError(f"{op}: window_shape {window} does not fit in shape {source.shape}")
        places[along] -= extent - 1
    strides = *source.strides, *(source.strides[along] for along in axes)
    return as_strided(source, (*places, *window), strides, writeable=writeable)
