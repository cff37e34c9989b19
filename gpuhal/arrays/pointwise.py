"""Making a registered op of a line of C and a line of NumPy."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from gpuhal.arrays import dispatch, operands
from gpuhal.arrays.elementwise import Elementwise
from gpuhal.arrays.operands import Source
from gpuhal.registry import Op, of_kinds, register
from gpuhal.runtime import dtypes
from gpuhal.runtime.dtypes import DType, HostArray
from gpuhal.runtime.view import View


def define(
    name: str,
    output: str,
    inputs: str,
    code: str,
    host: Callable[..., object],
    kinds: str,
    *,
    in_place: bool = False,
) -> Op:
    """Register an `Elementwise` with one output, for the dtypes of these NumPy kinds.

    `host` returns the result. It gets the inputs widened, after the output if that is `in_place`.
    """
    native = Elementwise(name, output, inputs, code, in_place=in_place)
    on_host = partial(_on_host, host, in_place)
    return register(Op(name, native, on_host, of_kinds(kinds), in_place=in_place))


def _on_host(
    function: Callable[..., Any], in_place: bool, out: HostArray, *inputs: Any, dtype: DType
) -> None:
    values = (out, *inputs) if in_place else inputs
    out[...] = function(*(np.asarray(value, dtypes.wide(dtype)) for value in values))


def run(op: Op, target: View, sources: Sequence[Source], *scalars: np.generic) -> None:
    """Run on checked operands, in the dtype that they and the target promote to."""
    dtype, context = target.dtype, target.context
    for source in sources:
        if source.dtype is not dtype:
            dtype = dtypes.supported(np.promote_types(dtype, source.dtype), op.name)
    dtypes.require_same_kind(dtype, target.dtype, op.name)
    inputs = [operands.elementwise_operand(source, context, dtype) for source in sources]
    dispatch.run(op, dtype, (target,), (*inputs, *scalars), dtype=dtype)
