"""NumPy's functions that tell about an array."""

from typing import Any

from gpuhal.arrays.array import Array
from gpuhal.numpy.signatures import as_numpy
from gpuhal.ops.shaping import data_types

can_cast = as_numpy(data_types.can_cast, "can_cast")
result_type = as_numpy(data_types.result_type, "result_type")


@as_numpy
def imag(val: Array) -> Any:
    return val.imag


@as_numpy
def real(val: Array) -> Any:
    return val.real


@as_numpy
def iscomplexobj(x: Array) -> Any:
    return x.dtype.kind == "c"


@as_numpy
def isrealobj(x: Array) -> Any:
    return x.dtype.kind != "c"


@as_numpy
def ndim(a: Array) -> Any:
    return a.ndim


@as_numpy
def shape(a: Array) -> Any:
    return a.shape
