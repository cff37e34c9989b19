"""NumPy's functions that tell about an array or a dtype, and need no work on the device."""

from math import prod
from typing import Any

import numpy as np

import gpuhal as gh
from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import on_common_device
from gpuhal.numpy.results import dtype_of
from gpuhal.numpy.signatures import as_numpy
from gpuhal.runtime import dtypes, layout, sharing


def _outline(value: Any) -> Any:
    """Return a host array with a device array's dtype and layout, or anything else as it is."""
    return value._view.outline() if isinstance(value, Array) else value


@as_numpy
def can_cast(from_: Any, to: Any, casting: Any = "safe") -> bool:
    return np.can_cast(_outline(from_), to, casting)


@as_numpy
def result_type(*arrays_and_dtypes: Any) -> Any:
    return np.result_type(*map(_outline, arrays_and_dtypes))


@as_numpy
def common_type(*arrays: Any) -> Any:
    given = [_outline(x).dtype for x in arrays]
    found = np.common_type(*(np.empty(0, dtypes.like(each)) for each in given))
    return np.result_type(*given).type if given and found is np.float16 else found


@as_numpy
def min_scalar_type(a: Any, /) -> Any:
    """For a 0-d array, it waits for the value."""
    return np.min_scalar_type(a.numpy() if isinstance(a, Array) and not a.ndim else _outline(a))


@as_numpy
def isfortran(a: Any) -> bool:
    return bool(a.flags.fnc)


@as_numpy
def shape(a: Any) -> tuple[int, ...]:
    return a.shape if isinstance(a, Array) else np.shape(a)


@as_numpy
def ndim(a: Any) -> int:
    return len(shape(a))


@as_numpy
def size(a: Any, axis: Any = None) -> int:
    extents = shape(a)
    return prod(extents[k] for k in layout.axes_or_all(axis, len(extents), "size: axis"))


@as_numpy
def shares_memory(a: Any, b: Any, /, max_work: Any = None) -> bool:
    """If that is very hard to tell, the answer is yes. `max_work=0` compares only the bounds."""
    first, second = (x._view if isinstance(x, Array) else np.asarray(x) for x in (a, b))
    if max_work == 0 and all(isinstance(x, Array) and x.size for x in (a, b)):
        first, second = a._view.span_bytes(), b._view.span_bytes()
    return sharing.shares_memory(first, second)


@as_numpy
def may_share_memory(a: Any, b: Any, /, max_work: Any = 0) -> bool:
    return shares_memory(a, b, max_work)


def show_config() -> None:
    """Print the versions of gpuhal and NumPy, and the current device.

    >>> show_config()  # doctest: +ELLIPSIS
    gpuhal ...
    """
    device = gh.device()
    print(f"gpuhal {gh.__version__}, NumPy {np.__version__}, on {device.spec} ({device.name})")


@as_numpy
def real(val: Any) -> Array:
    return on_common_device("real", val).real


@as_numpy
def imag(val: Any) -> Array:
    return on_common_device("imag", val).imag


@as_numpy
def iscomplexobj(x: Any) -> bool:
    return dtype_of(x).kind == "c"


@as_numpy
def isrealobj(x: Any) -> bool:
    return dtype_of(x).kind != "c"
