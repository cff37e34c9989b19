# `gpuhal.lazy` reads this file too, to import each name when it is first used.

from math import e, inf, nan, pi
from typing import Any

import numpy as np

from gpuhal import hal as hal
from gpuhal import interop, ops, random
from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import (
    array,
    asarray,
    broadcast_to,
    empty,
    full,
    ones,
    permute_dims,
    zeros,
)
from gpuhal.dispatch.registry import EmulationWarning, Support, emulation, support
from gpuhal.dispatch.user_kernel import Kernel
from gpuhal.hal import (
    Capabilities,
    CompileError,
    DeviceError,
    Error,
    OutOfMemoryError,
    PlatformUnavailableError,
    UnsupportedError,
)
from gpuhal.interop.arrays import from_dlpack
from gpuhal.kernels.variant import finish_compiling
from gpuhal.ops.contractions import matmul, tensordot, vecdot
from gpuhal.ops.custom import register_op
from gpuhal.ops.elementwise.arithmetic import (
    abs,
    add,
    divide,
    floor_divide,
    hypot,
    maximum,
    minimum,
    multiply,
    negative,
    positive,
    pow,
    reciprocal,
    remainder,
    sign,
    sqrt,
    square,
    subtract,
)
from gpuhal.ops.elementwise.choosing import clip, where
from gpuhal.ops.elementwise.logic import (
    bitwise_and,
    bitwise_invert,
    bitwise_left_shift,
    bitwise_or,
    bitwise_right_shift,
    bitwise_xor,
    equal,
    greater,
    greater_equal,
    less,
    less_equal,
    logical_and,
    logical_not,
    logical_or,
    logical_xor,
    not_equal,
)
from gpuhal.ops.elementwise.parts import (
    ceil,
    conj,
    copysign,
    floor,
    imag,
    isfinite,
    isinf,
    isnan,
    nextafter,
    real,
    round,
    signbit,
    trunc,
)
from gpuhal.ops.elementwise.transcendental import (
    acos,
    acosh,
    asin,
    asinh,
    atan,
    atan2,
    atanh,
    cos,
    cosh,
    exp,
    expm1,
    log,
    log1p,
    log2,
    log10,
    logaddexp,
    sin,
    sinh,
    tan,
    tanh,
)
from gpuhal.ops.indexing.masks import nonzero
from gpuhal.ops.indexing.taking import repeat, take, take_along_axis
from gpuhal.ops.reductions.cumulative import cumulative_prod, cumulative_sum, diff
from gpuhal.ops.reductions.statistics import (
    all,
    any,
    argmax,
    argmin,
    count_nonzero,
    max,
    mean,
    min,
    prod,
    std,
    sum,
    var,
)
from gpuhal.ops.shaping.data_types import astype, can_cast, finfo, iinfo, isdtype, result_type
from gpuhal.ops.shaping.inspection import __array_namespace_info__
from gpuhal.ops.shaping.joining import concat, roll, stack, tile
from gpuhal.ops.shaping.patterns import (
    empty_like,
    eye,
    full_like,
    meshgrid,
    ones_like,
    tril,
    triu,
    zeros_like,
)
from gpuhal.ops.shaping.ranges import arange, linspace
from gpuhal.ops.shaping.views import (
    broadcast_arrays,
    broadcast_shapes,
    expand_dims,
    flip,
    matrix_transpose,
    moveaxis,
    reshape,
    squeeze,
    unstack,
)
from gpuhal.ops.sorting.searches import isin, searchsorted
from gpuhal.ops.sorting.sets import unique_all, unique_counts, unique_inverse, unique_values
from gpuhal.ops.sorting.sorts import argsort, sort
from gpuhal.runtime.device import Device
from gpuhal.runtime.selection import device, devices
from gpuhal.runtime.stream import Event, Stream
from gpuhal.runtime.transfer import pinned_empty
from gpuhal.transforms.fusion.fused import fuse
from gpuhal.transforms.plans.replay import Plan, plan
from gpuhal.transforms.profiler import Profile, profile

__version__: str
__array_api_version__: str

newaxis: None
bool: np.dtype[Any]
int8: np.dtype[Any]
int16: np.dtype[Any]
int32: np.dtype[Any]
int64: np.dtype[Any]
uint8: np.dtype[Any]
uint16: np.dtype[Any]
uint32: np.dtype[Any]
uint64: np.dtype[Any]
float16: np.dtype[Any]
float32: np.dtype[Any]
float64: np.dtype[Any]
complex64: np.dtype[Any]
complex128: np.dtype[Any]

__all__ = [
    "Array",
    "Capabilities",
    "CompileError",
    "Device",
    "DeviceError",
    "EmulationWarning",
    "Error",
    "Event",
    "Kernel",
    "OutOfMemoryError",
    "Plan",
    "PlatformUnavailableError",
    "Profile",
    "Stream",
    "Support",
    "UnsupportedError",
    "__array_api_version__",
    "__array_namespace_info__",
    "abs",
    "acos",
    "acosh",
    "add",
    "all",
    "any",
    "arange",
    "argmax",
    "argmin",
    "argsort",
    "array",
    "asarray",
    "asin",
    "asinh",
    "astype",
    "atan",
    "atan2",
    "atanh",
    "bitwise_and",
    "bitwise_invert",
    "bitwise_left_shift",
    "bitwise_or",
    "bitwise_right_shift",
    "bitwise_xor",
    "bool",
    "broadcast_arrays",
    "broadcast_shapes",
    "broadcast_to",
    "can_cast",
    "ceil",
    "clip",
    "complex64",
    "complex128",
    "concat",
    "conj",
    "copysign",
    "cos",
    "cosh",
    "count_nonzero",
    "cumulative_prod",
    "cumulative_sum",
    "device",
    "devices",
    "diff",
    "divide",
    "e",
    "empty",
    "empty_like",
    "emulation",
    "equal",
    "exp",
    "expand_dims",
    "expm1",
    "eye",
    "finfo",
    "finish_compiling",
    "flip",
    "float16",
    "float32",
    "float64",
    "floor",
    "floor_divide",
    "from_dlpack",
    "full",
    "full_like",
    "fuse",
    "greater",
    "greater_equal",
    "hypot",
    "iinfo",
    "imag",
    "inf",
    "int8",
    "int16",
    "int32",
    "int64",
    "interop",
    "isdtype",
    "isfinite",
    "isin",
    "isinf",
    "isnan",
    "less",
    "less_equal",
    "linspace",
    "log",
    "log1p",
    "log2",
    "log10",
    "logaddexp",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "matmul",
    "matrix_transpose",
    "max",
    "maximum",
    "mean",
    "meshgrid",
    "min",
    "minimum",
    "moveaxis",
    "multiply",
    "nan",
    "negative",
    "newaxis",
    "nextafter",
    "nonzero",
    "not_equal",
    "ones",
    "ones_like",
    "ops",
    "permute_dims",
    "pi",
    "pinned_empty",
    "plan",
    "positive",
    "pow",
    "prod",
    "profile",
    "random",
    "real",
    "reciprocal",
    "register_op",
    "remainder",
    "repeat",
    "reshape",
    "result_type",
    "roll",
    "round",
    "searchsorted",
    "sign",
    "signbit",
    "sin",
    "sinh",
    "sort",
    "sqrt",
    "square",
    "squeeze",
    "stack",
    "std",
    "subtract",
    "sum",
    "support",
    "take",
    "take_along_axis",
    "tan",
    "tanh",
    "tensordot",
    "tile",
    "tril",
    "triu",
    "trunc",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "unique_all",
    "unique_counts",
    "unique_inverse",
    "unique_values",
    "unstack",
    "var",
    "vecdot",
    "where",
    "zeros",
    "zeros_like",
]
