"""GPU code written once, with the same answers on CUDA, HIP and OpenCL.

This module is a namespace of the Python Array API standard, and importing it touches no driver. The
other public modules are `gpuhal.numpy`, `gpuhal.ops`, `gpuhal.linalg`, `gpuhal.fft`,
`gpuhal.random`, `gpuhal.interop`, `gpuhal.dask`, `gpuhal.testing` and, for authors of platforms,
`gpuhal.hal`. Each exports what its `__all__` lists.
The names are declared in `__init__.pyi`, and most are imported when they are first used.
"""

from math import e, inf, nan, pi  # noqa: F401

import numpy as _np

from gpuhal import hal, ops  # noqa: F401
from gpuhal.lazy import Namespace as _Namespace
from gpuhal.lazy import fetch as _fetch
from gpuhal.runtime import dtypes as _dtypes

__version__ = "0.4.0"
__array_api_version__ = "2025.12"

newaxis = None
globals().update({dtype.name: dtype for dtype in _dtypes.TRAITS})

# xarray asks an array's namespace for these, though the standard has none of them.
_ASKED_BY_XARRAY = {"cross", "cumprod", "cumsum", "einsum", "gradient", "lib", "median", "pad"}
_ASKED_BY_XARRAY |= {"quantile", "transpose"}


def _advice(name: str) -> str:
    if name.startswith("_") or not callable(vars(_np).get(name)):
        return ""
    return str(_fetch("gpuhal.numpy.functions", "advice")(name))


def __getattr__(name: str) -> object:
    if name in _dtypes.BY_NUMPY_NAME:
        return globals().setdefault(name, _dtypes.parsed(name))
    if name in _ASKED_BY_XARRAY:
        return _fetch("gpuhal.numpy.functions", "ours_named")(name)
    return _namespace.load(name)


_namespace = _Namespace(__name__, _advice)
__dir__ = _namespace.names
__all__ = sorted({*_namespace.exported} - {"__version__", "hal"})
