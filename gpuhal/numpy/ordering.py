"""NumPy's sorts. Each is stable, which serves for every `kind`."""

from typing import Any

import numpy as np

import gpuhal as gh
from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import all_on_common_device, on_common_device
from gpuhal.arrays.methods import check_sort_options
from gpuhal.numpy.signatures import as_numpy
from gpuhal.runtime import layout


@as_numpy
def sort(a: Any, axis: int | None = -1, kind: Any = None, *, stable: bool | None = None) -> Array:
    check_sort_options(kind, None, stable)
    return gh.sort(on_common_device("sort", a), axis=axis)


@as_numpy
def argsort(
    a: Any, axis: int | None = -1, kind: Any = None, *, stable: bool | None = None
) -> Array:
    return on_common_device("argsort", a).argsort(axis, kind, stable=stable)


@as_numpy
def sort_complex(a: Any) -> Array:
    x = on_common_device("sort_complex", a)
    return gh.sort(x).astype(np.sort_complex(np.empty(0, x.dtype)).dtype, copy=False)


@as_numpy
def lexsort(keys: Any, axis: int = -1) -> Array:
    """The last key is the most significant.

    >>> gh.numpy.lexsort(([2, 1, 0], [5, 5, 7])).tolist()
    [1, 0, 2]
    """
    each = all_on_common_device("lexsort", *keys)
    if not each:
        raise TypeError("lexsort: there must be at least one key")
    if len(shapes := {key.shape for key in each}) > 1:
        raise ValueError(f"lexsort: the keys must have one shape, got {sorted(shapes)}")
    along = layout.checked_axis(axis, max(each[0].ndim, 1), "lexsort: axis")
    if not each[0].ndim:
        return gh.zeros((), "int64", each[0].device)
    order = gh.argsort(each[0], axis=along)
    for key in each[1:]:
        change = gh.argsort(gh.take_along_axis(key, order, axis=along), axis=along)
        order = gh.take_along_axis(order, change, axis=along)
    return order
