"""NumPy's text for an array, from only the elements that it shows."""

from math import prod

import numpy as np

from gpuhal.arrays.host import downloaded
from gpuhal.runtime.dtypes import in_numpy
from gpuhal.runtime.view import View

_MOST_SHOWN = 100_000  # many short axes leave NumPy's summary nothing to drop


def text(view: View, separator: str, prefix: str) -> str:
    """Return what `np.array2string` would, under the current print options."""
    options = np.get_printoptions()
    if view.size <= options["threshold"]:
        return np.array2string(in_numpy(downloaded(view)), separator=separator, prefix=prefix)
    edge = options["edgeitems"]
    shown = [min(extent, 2 * edge) for extent in view.shape]
    if not 0 < prod(shown) <= _MOST_SHOWN:
        return "[...]"
    axes = [(1, 0)]
    for extent, stride in zip(view.shape, view.strides, strict=True):
        halves = [(2, (extent - edge) * stride), (edge, stride)]
        axes += (a for a in (halves if extent > 2 * edge else [(extent, stride)]) if a[0] > 1)
    shape, strides = zip(*axes, strict=True)
    corners = in_numpy(downloaded(view.arranged(shape, strides))).reshape(shown)
    for axis, extent in enumerate(view.shape):
        if extent > 2 * edge:  # one element in the middle, for NumPy to leave out
            corners = np.insert(corners, edge, 0, axis)
    return np.array2string(corners, separator=separator, prefix=prefix, threshold=0)
