"""Which transforms a vendor's library gets, and in what form."""

from math import prod

from gpuhal.dispatch import vendor_libraries
from gpuhal.engines import elementwise
from gpuhal.engines.fft.lengths import is_smooth
from gpuhal.expressions.rows import Row
from gpuhal.hal import Layout, Problem
from gpuhal.runtime import dtypes, layout
from gpuhal.runtime.view import View, allocate, dense_strides

_MOST_PLAIN_AXES = 3
# From so many elements on, our kernels are faster on a CPU for smooth lengths. They share even one
# line among the cores, and need no copy into the result.
_LEAST_FOR_OURS = 2**18
_SCALE = Row("fft_scale", "T x, T factor", {"f": "x * factor"}, lambda x, factor: x * factor)


def try_library(y: View, x: View, axes: tuple[int, ...], inverse: bool, scale: float) -> bool:
    """Do as `engine.transform` does for operands that are apart, or return False."""
    if _suits_our_kernels(y, x, axes) or not vendor_libraries.usable(y.context, "fft", y.dtype):
        return False
    batch = [axis for axis in range(len(y.shape)) if axis not in axes]
    if y.dtype is x.dtype or axes[-1] == max(axes):
        axes = tuple(sorted(axes))
        if vendor_libraries.try_call("fft", [y], [x], axes, inverse, scale):
            return True
    y, x = (layout.permute(each, [*batch, *axes]) for each in (y, x))
    return len(axes) <= _MOST_PLAIN_AXES and _try_plain_form(y, x, len(axes), inverse, scale)


def _suits_our_kernels(y: View, x: View, axes: tuple[int, ...]) -> bool:
    whole = x if dtypes.is_float(x.dtype) else y
    return (
        y.context.capabilities.cpu_shape
        and whole.size >= _LEAST_FOR_OURS
        and all(is_smooth(whole.shape[axis]) for axis in axes)
        and (whole.dtype.kind == "c" or whole.shape[axes[-1]] % 2 == 0)
    )


def _try_plain_form(y: View, x: View, rank: int, inverse: bool, scale: float) -> bool:
    """Offer a transform along the last `rank` axes in the form that every library takes."""
    shapes = [(prod(each.shape[:-rank]), *each.shape[-rank:]) for each in (y, x)]
    layouts = tuple(
        Layout(shape, dense_strides(shape, each.dtype.itemsize), each.dtype)
        for shape, each in zip(shapes, (y, x), strict=True)
    )
    options = tuple(range(1, rank + 1)), inverse, 1.0
    call = vendor_libraries.prepare(y.context, Problem("fft", layouts, options))
    if call is None:
        return False
    dense = y if y.contiguous else allocate(y.context, y.shape, y.dtype)
    call([dense.dense(shapes[0]), elementwise.contiguous(x).dense(shapes[1])], 1)
    if scale != 1:  # part by part, since a complex product would turn an infinity into NaN
        real = dtypes.real_of(y.dtype)
        parts = dense.dense((dense.nbytes // real.itemsize,), 0, real)
        elementwise.apply(_SCALE, parts, parts, real.type(scale))
    if dense is not y:
        elementwise.copy(y, dense)
    return True
