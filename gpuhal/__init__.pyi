# `import x as x` makes a name public. `gpuhal.lazy` reads this file to import each on first use.

from math import e as e
from math import inf as inf
from math import nan as nan
from math import pi as pi
from typing import Any

import numpy as np

from gpuhal import fft as fft
from gpuhal import hal as hal
from gpuhal import interop as interop
from gpuhal import linalg as linalg
from gpuhal import ops as ops
from gpuhal import random as random
from gpuhal.arrays.array import Array as Array
from gpuhal.arrays.creation import array as array
from gpuhal.arrays.creation import asarray as asarray
from gpuhal.arrays.creation import broadcast_to as broadcast_to
from gpuhal.arrays.creation import empty as empty
from gpuhal.arrays.creation import full as full
from gpuhal.arrays.creation import ones as ones
from gpuhal.arrays.creation import permute_dims as permute_dims
from gpuhal.arrays.creation import zeros as zeros
from gpuhal.dispatch.checked_mode import checked as checked
from gpuhal.dispatch.fusion_mode import fusion as fusion
from gpuhal.dispatch.registry import EmulationWarning as EmulationWarning
from gpuhal.dispatch.registry import Support as Support
from gpuhal.dispatch.registry import emulation as emulation
from gpuhal.dispatch.registry import support as support
from gpuhal.dispatch.user_kernel import Kernel as Kernel
from gpuhal.dispatch.vendor_libraries import libraries as libraries
from gpuhal.hal import Capabilities as Capabilities
from gpuhal.hal import CompileError as CompileError
from gpuhal.hal import DeviceError as DeviceError
from gpuhal.hal import Error as Error
from gpuhal.hal import OutOfMemoryError as OutOfMemoryError
from gpuhal.hal import PlatformUnavailableError as PlatformUnavailableError
from gpuhal.hal import UnsupportedError as UnsupportedError
from gpuhal.interop.arrays import from_dlpack as from_dlpack
from gpuhal.kernels.local_memory import LocalMemory as LocalMemory
from gpuhal.kernels.user.hazards import KernelWarning as KernelWarning
from gpuhal.kernels.variant import finish_compiling as finish_compiling
from gpuhal.ops.contractions import matmul as matmul
from gpuhal.ops.contractions import tensordot as tensordot
from gpuhal.ops.contractions import vecdot as vecdot
from gpuhal.ops.custom import register_op as register_op
from gpuhal.ops.elementwise.arithmetic import abs as abs
from gpuhal.ops.elementwise.arithmetic import add as add
from gpuhal.ops.elementwise.arithmetic import divide as divide
from gpuhal.ops.elementwise.arithmetic import floor_divide as floor_divide
from gpuhal.ops.elementwise.arithmetic import hypot as hypot
from gpuhal.ops.elementwise.arithmetic import maximum as maximum
from gpuhal.ops.elementwise.arithmetic import minimum as minimum
from gpuhal.ops.elementwise.arithmetic import multiply as multiply
from gpuhal.ops.elementwise.arithmetic import negative as negative
from gpuhal.ops.elementwise.arithmetic import positive as positive
from gpuhal.ops.elementwise.arithmetic import pow as pow
from gpuhal.ops.elementwise.arithmetic import reciprocal as reciprocal
from gpuhal.ops.elementwise.arithmetic import remainder as remainder
from gpuhal.ops.elementwise.arithmetic import sign as sign
from gpuhal.ops.elementwise.arithmetic import sqrt as sqrt
from gpuhal.ops.elementwise.arithmetic import square as square
from gpuhal.ops.elementwise.arithmetic import subtract as subtract
from gpuhal.ops.elementwise.choosing import clip as clip
from gpuhal.ops.elementwise.choosing import where as where
from gpuhal.ops.elementwise.logic import bitwise_and as bitwise_and
from gpuhal.ops.elementwise.logic import bitwise_invert as bitwise_invert
from gpuhal.ops.elementwise.logic import bitwise_left_shift as bitwise_left_shift
from gpuhal.ops.elementwise.logic import bitwise_or as bitwise_or
from gpuhal.ops.elementwise.logic import bitwise_right_shift as bitwise_right_shift
from gpuhal.ops.elementwise.logic import bitwise_xor as bitwise_xor
from gpuhal.ops.elementwise.logic import equal as equal
from gpuhal.ops.elementwise.logic import greater as greater
from gpuhal.ops.elementwise.logic import greater_equal as greater_equal
from gpuhal.ops.elementwise.logic import less as less
from gpuhal.ops.elementwise.logic import less_equal as less_equal
from gpuhal.ops.elementwise.logic import logical_and as logical_and
from gpuhal.ops.elementwise.logic import logical_not as logical_not
from gpuhal.ops.elementwise.logic import logical_or as logical_or
from gpuhal.ops.elementwise.logic import logical_xor as logical_xor
from gpuhal.ops.elementwise.logic import not_equal as not_equal
from gpuhal.ops.elementwise.parts import ceil as ceil
from gpuhal.ops.elementwise.parts import conj as conj
from gpuhal.ops.elementwise.parts import copysign as copysign
from gpuhal.ops.elementwise.parts import floor as floor
from gpuhal.ops.elementwise.parts import imag as imag
from gpuhal.ops.elementwise.parts import isfinite as isfinite
from gpuhal.ops.elementwise.parts import isinf as isinf
from gpuhal.ops.elementwise.parts import isnan as isnan
from gpuhal.ops.elementwise.parts import nextafter as nextafter
from gpuhal.ops.elementwise.parts import real as real
from gpuhal.ops.elementwise.parts import round as round
from gpuhal.ops.elementwise.parts import signbit as signbit
from gpuhal.ops.elementwise.parts import trunc as trunc
from gpuhal.ops.elementwise.transcendental import acos as acos
from gpuhal.ops.elementwise.transcendental import acosh as acosh
from gpuhal.ops.elementwise.transcendental import asin as asin
from gpuhal.ops.elementwise.transcendental import asinh as asinh
from gpuhal.ops.elementwise.transcendental import atan as atan
from gpuhal.ops.elementwise.transcendental import atan2 as atan2
from gpuhal.ops.elementwise.transcendental import atanh as atanh
from gpuhal.ops.elementwise.transcendental import cos as cos
from gpuhal.ops.elementwise.transcendental import cosh as cosh
from gpuhal.ops.elementwise.transcendental import exp as exp
from gpuhal.ops.elementwise.transcendental import expm1 as expm1
from gpuhal.ops.elementwise.transcendental import log as log
from gpuhal.ops.elementwise.transcendental import log1p as log1p
from gpuhal.ops.elementwise.transcendental import log2 as log2
from gpuhal.ops.elementwise.transcendental import log10 as log10
from gpuhal.ops.elementwise.transcendental import logaddexp as logaddexp
from gpuhal.ops.elementwise.transcendental import sin as sin
from gpuhal.ops.elementwise.transcendental import sinh as sinh
from gpuhal.ops.elementwise.transcendental import tan as tan
from gpuhal.ops.elementwise.transcendental import tanh as tanh
from gpuhal.ops.indexing.masks import nonzero as nonzero
from gpuhal.ops.indexing.taking import repeat as repeat
from gpuhal.ops.indexing.taking import take as take
from gpuhal.ops.indexing.taking import take_along_axis as take_along_axis
from gpuhal.ops.reductions.cumulative import cumulative_prod as cumulative_prod
from gpuhal.ops.reductions.cumulative import cumulative_sum as cumulative_sum
from gpuhal.ops.reductions.cumulative import diff as diff
from gpuhal.ops.reductions.statistics import all as all
from gpuhal.ops.reductions.statistics import any as any
from gpuhal.ops.reductions.statistics import argmax as argmax
from gpuhal.ops.reductions.statistics import argmin as argmin
from gpuhal.ops.reductions.statistics import count_nonzero as count_nonzero
from gpuhal.ops.reductions.statistics import max as max
from gpuhal.ops.reductions.statistics import mean as mean
from gpuhal.ops.reductions.statistics import min as min
from gpuhal.ops.reductions.statistics import prod as prod
from gpuhal.ops.reductions.statistics import std as std
from gpuhal.ops.reductions.statistics import sum as sum
from gpuhal.ops.reductions.statistics import var as var
from gpuhal.ops.shaping.data_types import astype as astype
from gpuhal.ops.shaping.data_types import can_cast as can_cast
from gpuhal.ops.shaping.data_types import finfo as finfo
from gpuhal.ops.shaping.data_types import iinfo as iinfo
from gpuhal.ops.shaping.data_types import isdtype as isdtype
from gpuhal.ops.shaping.data_types import result_type as result_type
from gpuhal.ops.shaping.inspection import __array_namespace_info__ as __array_namespace_info__
from gpuhal.ops.shaping.joining import concat as concat
from gpuhal.ops.shaping.joining import roll as roll
from gpuhal.ops.shaping.joining import stack as stack
from gpuhal.ops.shaping.joining import tile as tile
from gpuhal.ops.shaping.patterns import empty_like as empty_like
from gpuhal.ops.shaping.patterns import eye as eye
from gpuhal.ops.shaping.patterns import full_like as full_like
from gpuhal.ops.shaping.patterns import meshgrid as meshgrid
from gpuhal.ops.shaping.patterns import ones_like as ones_like
from gpuhal.ops.shaping.patterns import tril as tril
from gpuhal.ops.shaping.patterns import triu as triu
from gpuhal.ops.shaping.patterns import zeros_like as zeros_like
from gpuhal.ops.shaping.ranges import arange as arange
from gpuhal.ops.shaping.ranges import linspace as linspace
from gpuhal.ops.shaping.views import broadcast_arrays as broadcast_arrays
from gpuhal.ops.shaping.views import broadcast_shapes as broadcast_shapes
from gpuhal.ops.shaping.views import expand_dims as expand_dims
from gpuhal.ops.shaping.views import flip as flip
from gpuhal.ops.shaping.views import matrix_transpose as matrix_transpose
from gpuhal.ops.shaping.views import moveaxis as moveaxis
from gpuhal.ops.shaping.views import reshape as reshape
from gpuhal.ops.shaping.views import squeeze as squeeze
from gpuhal.ops.shaping.views import unstack as unstack
from gpuhal.ops.sorting.searches import isin as isin
from gpuhal.ops.sorting.searches import searchsorted as searchsorted
from gpuhal.ops.sorting.sets import unique_all as unique_all
from gpuhal.ops.sorting.sets import unique_counts as unique_counts
from gpuhal.ops.sorting.sets import unique_inverse as unique_inverse
from gpuhal.ops.sorting.sets import unique_values as unique_values
from gpuhal.ops.sorting.sorts import argsort as argsort
from gpuhal.ops.sorting.sorts import sort as sort
from gpuhal.runtime.device import Device as Device
from gpuhal.runtime.selection import device as device
from gpuhal.runtime.selection import devices as devices
from gpuhal.runtime.stream import Event as Event
from gpuhal.runtime.stream import Stream as Stream
from gpuhal.runtime.transfer import pinned_empty as pinned_empty
from gpuhal.transforms.fusion.fused import fuse as fuse
from gpuhal.transforms.plans.replay import Plan as Plan
from gpuhal.transforms.plans.replay import plan as plan
from gpuhal.transforms.profiler import Profile as Profile
from gpuhal.transforms.profiler import profile as profile
from gpuhal.transforms.python_kernels.decorator import kernel as kernel
from gpuhal.transforms.python_kernels.indices import parallel as parallel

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
bfloat16: np.dtype[Any]
float32: np.dtype[Any]
float64: np.dtype[Any]
complex64: np.dtype[Any]
complex128: np.dtype[Any]
