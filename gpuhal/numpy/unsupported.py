"""Why `gpuhal.numpy` lacks some of NumPy's names."""

import numpy as np

_NUMBERS_ONLY = "a device array holds only bools and numbers"
_NAMES_BY_REASON = {
    f"strings are not supported, since {_NUMBERS_ONLY}": (
        "bytes_ char character flexible str_ strings"
    ),
    f"Python objects are not supported, since {_NUMBERS_ONLY}": "frompyfunc object_",
    f"dates and durations are not supported, since {_NUMBERS_ONLY}": (
        "busday_count busday_offset busdaycalendar datetime64 datetime_as_string datetime_data "
        "is_busday isnat timedelta64"
    ),
    f"structured arrays are not supported, since {_NUMBERS_ONLY}; keep an array for each field": (
        "fromregex rec recarray record void"
    ),
    "masked arrays are not supported; keep the mask as an array, and pass it as where=": "ma",
    "long double is not supported, since no device has floats wider than float64": (
        "clongdouble complex192 complex256 float96 float128 longdouble"
    ),
    "the matrix class is not supported; use arrays with two axes, and @": "asmatrix bmat matrix",
    "device memory has no address on the host; use NumPy's on x.numpy()": "ctypeslib memmap",
    "a loop over elements would wait for the device at each; use NumPy's on x.numpy()": (
        "nditer nested_iters"
    ),
}
REASONS = {name: reason for reason, names in _NAMES_BY_REASON.items() for name in names.split()}


def advice(name: str) -> str:
    """Return what to add to the error for a name that the namespace lacks."""
    if name in REASONS:
        return f": {REASONS[name]}"
    if name == "ReductionKernel":
        return "; write the map as an expression and call np.sum or its like on it, which fuse"
    if name in np.__all__:
        return "; NumPy's own works on the host, where x.numpy() brings an array"
    return ""
