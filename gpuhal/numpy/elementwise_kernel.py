"""CuPy's `ElementwiseKernel`, which is written out as CUDA C for `gh.Kernel`."""

import re
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import lru_cache
from math import prod
from operator import index
from typing import Any

import numpy as np

import gpuhal.numpy.raw_kernels as raw_kernels
from gpuhal.arrays.array import Array
from gpuhal.dispatch import operands
from gpuhal.dispatch.registry import FUNCTIONS
from gpuhal.dispatch.scalars import unwrapped
from gpuhal.dispatch.user_kernel import Kernel
from gpuhal.hal import UnsupportedError
from gpuhal.runtime import dtypes, pickles
from gpuhal.runtime.dtypes import NUMBERS, DType
from gpuhal.runtime.stream import Stream

_INTEGERS = {"int8": "char", "int16": "short", "int32": "int", "int64": "long long"}
_C_TYPES = {
    "bool": "bool",
    "float32": "float",
    "float64": "double",
    **{name: f"signed {spelling}" for name, spelling in _INTEGERS.items()},
    **{f"u{name}": f"unsigned {spelling}" for name, spelling in _INTEGERS.items()},
}
_PARAMETER = re.compile(r"\s*(raw\s+)?(\w+)\s+([A-Za-z]\w*)\s*", re.ASCII)
_NOT_A_MEMBER = r"(?<![\w.])(?<!->)"


@dataclass(frozen=True)
class _Parameter:
    name: str
    type: str
    """A dtype's name, or one letter that stands for an argument's."""
    is_raw: bool
    is_output: bool


@dataclass(frozen=True)
class _Code:
    """All that the author gives."""

    name: str
    parameters: tuple[_Parameter, ...]
    operation: str
    preamble: str
    loop_prep: str
    after_loop: str
    options: tuple[str, ...]


class ElementwiseKernel:
    """A statement of CUDA C for each element, with CuPy's arguments; see docs/porting.md.

    A type of one letter follows the arguments. Arrays broadcast, but for `raw` ones, which the code
    indexes itself, with `i` and `_ind.size()`. A broadcast or strided one is copied first.

    >>> import gpuhal.numpy as cp
    >>> gap = cp.ElementwiseKernel("T x, T y", "T z", "z = (x - y) * (x - y)", "gap")
    >>> gap(cp.arange(3, dtype="float32"), 5).tolist()
    [25.0, 16.0, 9.0]
    """

    def __init__(
        self,
        in_params: str,
        out_params: str,
        operation: str,
        name: str = "kernel",
        reduce_dims: bool = True,
        preamble: str = "",
        no_return: bool = False,
        return_tuple: bool = False,
        *,
        options: Sequence[str] = (),
        loop_prep: str = "",
        after_loop: str = "",
    ) -> None:
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
            raise ValueError(f"ElementwiseKernel: the name must be an identifier, got {name!r}")
        self._given = in_params, out_params, operation, name, reduce_dims, preamble
        self.name, self.no_return, self.return_tuple = name, no_return, return_tuple
        inputs, outputs = _parsed(name, in_params, False), _parsed(name, out_params, True)
        self.nin, self.nout, self.nargs = len(inputs), len(outputs), len(inputs + outputs)
        if len({"i", *(each.name for each in inputs + outputs)}) <= self.nargs:
            raise ValueError(f"{name}: each parameter needs a name of its own, other than i")
        options = raw_kernels.checked_options(options)
        self._code = _Code(
            name, inputs + outputs, operation, preamble, loop_prep, after_loop, options
        )

    def __call__(
        self,
        *args: Any,
        size: int | None = None,
        stream: Stream | None = None,
        block_size: int = 128,
    ) -> Any:
        """Take the inputs, and perhaps the outputs. `size` is for a call with only raw arrays."""
        if len(args) not in (self.nin, self.nargs):
            raise TypeError(
                f"{self.name}: expected {self.nin} arguments, or {self.nargs} with the outputs; "
                f"got {len(args)}"
            )
        if index(block_size) < 1:
            raise ValueError(f"{self.name}: block_size must be at least 1, got {block_size}")
        with stream or nullcontext(), operands.context_for(self.name, *args).device as device:
            outputs = self._run([*args], size, min(block_size, device.capabilities.max_group_size))
        if self.no_return:
            return None
        return outputs[0] if self.nout == 1 and not self.return_tuple else tuple(outputs)

    def _run(self, given: list[Any], size: int | None, block_size: int) -> list[Array]:
        parameters = self._code.parameters
        for place, each in enumerate(parameters[: len(given)]):
            if each.is_output:
                operands.writable(given[place], f"{self.name}: {each.name}")
            elif each.is_raw or type(unwrapped(given[place])) not in NUMBERS:
                given[place] = FUNCTIONS["asarray"](given[place])
        types, shape = self._types(given), self._shape(given, size)
        for each in parameters[len(given) :]:
            given.append(FUNCTIONS["empty"](shape, types[each.type]))
        passed = [_dense(each, x, shape) for each, x in zip(parameters, given, strict=True)]
        are_scalars = tuple(map(_is_scalar, parameters, passed))
        sizes = [x.size for each, x in zip(parameters, passed, strict=True) if each.is_raw]
        kernel = _kernel(self._code, tuple(types.items()), are_scalars)
        kernel(*passed, *sizes, prod(shape), grid=-(-prod(shape) // block_size), block=block_size)
        for output, written in zip(given[self.nin :], passed[self.nin :], strict=True):
            if written is not output:
                output[...] = written
        return given[self.nin :]

    def _types(self, given: Sequence[Any]) -> dict[str, DType]:
        """Return the dtype of each type. A number decides only a letter that no array does."""
        parameters = self._code.parameters
        types = {each.type: np.dtype(each.type) for each in parameters if len(each.type) > 1}
        pairs = [*zip(parameters, given, strict=False)]
        for each, x in reversed(pairs):
            if isinstance(x, Array) and types.setdefault(each.type, x.dtype) != x.dtype:
                what = f"{self.name}: {each.name}"
                raise TypeError(f"{what}: expected {types[each.type]}, got an array of {x.dtype}")
        for each in (each for each in parameters if each.type not in types):
            numbers = [unwrapped(x) for other, x in pairs if other.type == each.type]
            if not numbers:
                raise TypeError(
                    f"{self.name}: no argument has the type {each.type}; pass the outputs"
                )
            types[each.type] = dtypes.supported(np.result_type(*numbers), self.name)
        if lacking := [dtype for dtype in types.values() if dtype.name not in _C_TYPES]:
            raise UnsupportedError(
                f"{self.name}: C has no arithmetic on {lacking[0]}; write the kernel with gh.kernel"
            )
        return types

    def _shape(self, given: Sequence[Any], size: int | None) -> tuple[int, ...]:
        pairs = zip(self._code.parameters, given, strict=False)
        arrays = [(each, x) for each, x in pairs if isinstance(x, Array) and not each.is_raw]
        if (size is None) != bool(arrays):
            raise ValueError(f"{self.name}: give size= if, and only if, every array is raw")
        shape = np.broadcast_shapes(*([x.shape for _, x in arrays] if size is None else [(size,)]))
        for each, x in arrays:
            if each.is_output and x.shape != shape:
                raise ValueError(f"{self.name}: {each.name}: expected shape {shape}, got {x.shape}")
        return shape

    def __reduce__(self) -> pickles.Reduced:
        named = {key: getattr(self._code, key) for key in ("options", "loop_prep", "after_loop")}
        arguments = (*self._given, self.no_return, self.return_tuple)
        return pickles.reduced("ElementwiseKernel", arguments=arguments, keywords=named)


@pickles.reads("ElementwiseKernel", 1)
def _restored(state: pickles.State) -> ElementwiseKernel:
    return ElementwiseKernel(*state["arguments"], **state["keywords"])


def _parsed(name: str, text: str, is_output: bool) -> tuple[_Parameter, ...]:
    found = []
    for each in text.split(",") if text.strip() else ():
        if not (match := _PARAMETER.fullmatch(each)):
            raise ValueError(
                f"{name}: expected a parameter such as 'raw T x', got {each.strip()!r}"
            )
        kind = match[2]
        kind = kind if len(kind) == 1 else dtypes.supported(kind, f"{name}: {match[3]}").name
        found.append(_Parameter(match[3], kind, bool(match[1]), is_output))
    return tuple(found)


def _is_scalar(parameter: _Parameter, value: Any) -> bool:
    is_indexed = parameter.is_raw or parameter.is_output
    return not is_indexed and not (isinstance(value, Array) and value.ndim)


def _dense(parameter: _Parameter, value: Any, shape: tuple[int, ...]) -> Any:
    """Return a scalar as it is, and an array with its elements side by side in the loop's order."""
    if _is_scalar(parameter, value):
        return value
    if not parameter.is_raw and value.shape != shape:
        value = FUNCTIONS["broadcast_to"](value, shape)
    return value if value._view.contiguous else FUNCTIONS["snapshot"](value)


@lru_cache(256)
def _kernel(code: _Code, types: tuple[tuple[str, DType], ...], scalars: tuple[bool, ...]) -> Kernel:
    spellings = {name: _C_TYPES[dtype.name] for name, dtype in types}
    parameters, sizes, loads = [], [], []
    meanings = {r"_ind\s*\.\s*size\s*\(\s*\)": "_size"}
    for each, is_scalar in zip(code.parameters, scalars, strict=True):
        name, kind = each.name, "const " * (not each.is_output) + spellings[each.type]
        if is_scalar:
            parameters.append(f"{kind} {name}")
        elif each.is_raw:
            parameters.append(f"{kind} *{name}")
            sizes.append(f"long long _size_{name}")
            meanings[rf"{name}\s*\.\s*size\s*\(\s*\)"] = f"_size_{name}"
        else:
            parameters.append(f"{kind} *_array_{name}")
            if each.is_output:  # CuPy has a reference here, which C lacks
                meanings[rf"{name}\b"] = f"_array_{name}[_place]"
            else:
                loads.append(f"{kind} {name} = _array_{name}[_place]; (void){name};")

    def in_c(text: str) -> str:
        for pattern, meaning in meanings.items():
            text = re.sub(_NOT_A_MEMBER + pattern, meaning, text)
        return text

    letters = [f"typedef {x} {name};" for name, x in spellings.items() if len(name) == 1]
    source = f"""{" ".join(letters)}
{code.preamble}
__global__ void {code.name}({", ".join([*parameters, *sizes, "long long _size"])}) {{
    const long long _place = (long long)blockIdx.x * blockDim.x + threadIdx.x;
    {in_c(code.loop_prep)}
    ;
    if (_place < _size) do {{
        long long i = _place; (void)i; {" ".join(loads)}
        {in_c(code.operation)}
        ;
    }} while (0);
    {in_c(code.after_loop)}
    ;
}}"""
    return raw_kernels.kernel_for(source, code.name, code.options)
