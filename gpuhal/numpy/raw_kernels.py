"""CuPy's `RawKernel` and `RawModule`, over `gh.Kernel`."""

import re
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from functools import cached_property, lru_cache
from typing import Any, NoReturn

import numpy as np

from gpuhal.dispatch import operands
from gpuhal.dispatch.user_kernel import Kernel
from gpuhal.hal import UnsupportedError
from gpuhal.kernels.geometry import Extent
from gpuhal.kernels.local_memory import LocalMemory
from gpuhal.runtime import pickles
from gpuhal.runtime.stream import Stream

_WITH_VALUE = re.compile(r"(-[DI]|--define-macro|--include-path)=?(.*)", re.DOTALL)
# These pick a version of C++, tune the code, or allow less accurate math, which we never use.
_HINTS = re.compile(
    r"--?(std|arch|gpu-architecture|maxrregcount|fmad|ftz|prec-div|prec-sqrt|use_fast_math|O\d|w|G"
    r"|lineinfo|generate-line-info|device-debug|disable-warnings|extra-device-vectorization"
    r"|restrict|dopt|diag-suppress|Xptxas|ptxas-options)(=.*)?"
)


class RawKernel:
    """A kernel in CUDA C with CuPy's way of calling it, on any device; see docs/porting.md.

    Of `options`, `-D` and `-I` take effect, and those that only tune the code are ignored. So are
    `backend` and `jitify`. Unlike CuPy's, it checks each argument against its parameter.

    >>> import gpuhal.numpy as cp
    >>> square = cp.RawKernel('''
    ... extern "C" __global__ void square(float *x) { x[threadIdx.x] *= x[threadIdx.x]; }
    ... ''', "square")
    >>> x = cp.arange(3, dtype="float32")
    >>> square((1,), (3,), (x,))
    >>> x.tolist()
    [0.0, 1.0, 4.0]
    """

    def __init__(
        self,
        code: str,
        name: str,
        options: Sequence[str] = (),
        backend: str = "nvrtc",
        translate_cucomplex: bool = False,
        *,
        enable_cooperative_groups: bool = False,
        jitify: bool = False,
    ) -> None:
        _check(type(self).__name__, backend, translate_cucomplex, enable_cooperative_groups)
        self.code, self.name, self.backend = code, name, backend
        self.options = checked_options(options)

    @cached_property
    def kernel(self) -> Kernel:
        """The `gh.Kernel` behind it."""
        return kernel_for(self.code, self.name, self.options)

    def __call__(
        self,
        grid: Extent,
        block: Extent,
        args: Iterable[object],
        *,
        shared_mem: int = 0,
        stream: Stream | None = None,
    ) -> None:
        """Queue the kernel. `shared_mem` is the bytes of its `extern __shared__` memory."""
        if not isinstance(args, tuple | list):
            raise TypeError(f"{self.name}: args must be a tuple, got {type(args).__name__}")
        definition, local = self.kernel._definition, LocalMemory(shared_mem)
        given = [*map(_by_value, args, (each.pointer for each in definition.parameters))]
        given += args[len(given) :]
        given += [local] if definition.foreign and definition.foreign.takes_extern_shared else []
        with stream or nullcontext():
            self.kernel(*given, grid=grid, block=block)

    def compile(self, log_stream: object = None) -> None:
        """Read the source, and raise for what no device can run. The first call builds it."""
        _ = self.kernel

    def __reduce__(self) -> pickles.Reduced:
        return pickles.reduced("RawKernel", code=self.code, name=self.name, options=self.options)


class RawModule:
    """A source in CUDA C with several kernels, as CuPy's. The options are those of `RawKernel`.

    `get_function` takes a template with any arguments, so `name_expressions` need not list them.

    >>> import gpuhal.numpy as cp
    >>> module = cp.RawModule(code="template <class T> __global__ void one(T *x) { *x = 1; }")
    >>> x = cp.zeros(1, "int32")
    >>> module.get_function("one<int>")((1,), (1,), (x,))
    >>> x.tolist()
    [1]
    """

    def __init__(
        self,
        *,
        code: str | None = None,
        path: str | None = None,
        options: Sequence[str] = (),
        backend: str = "nvrtc",
        translate_cucomplex: bool = False,
        enable_cooperative_groups: bool = False,
        name_expressions: Iterable[str] | None = None,
        jitify: bool = False,
    ) -> None:
        if path is not None:
            raise UnsupportedError(
                "RawModule: a cubin or PTX file is only for CUDA; give its source as code="
            )
        if not isinstance(code, str):
            raise TypeError(f"RawModule: code must be a str, got {type(code).__name__}")
        _check("RawModule", backend, translate_cucomplex, enable_cooperative_groups)
        self.code, self.backend, self.options = code, backend, checked_options(options)
        self.name_expressions = None if name_expressions is None else tuple(name_expressions)

    def get_function(self, name: str) -> RawKernel:
        """Return one of its kernels."""
        found = RawKernel(self.code, name, self.options, self.backend)
        found.compile()
        return found

    def get_global(self, name: str) -> NoReturn:
        """Refuse, since OpenCL has no variables at file scope that the host can reach."""
        raise UnsupportedError(
            f"RawModule: the host cannot reach {name}; make it a parameter of each kernel"
        )

    def compile(self, log_stream: object = None) -> None:
        """Read the kernels of `name_expressions`. The first call of each kernel builds it."""
        for name in self.name_expressions or ():
            self.get_function(name)

    def __reduce__(self) -> pickles.Reduced:
        state = {"code": self.code, "options": self.options}
        return pickles.reduced("RawModule", **state, name_expressions=self.name_expressions)


pickles.reads("RawKernel", 1)(lambda state: RawKernel(**state))
pickles.reads("RawModule", 1)(lambda state: RawModule(**state))


@lru_cache(256)  # CuPy's users often make a kernel anew for each call
def kernel_for(code: str, name: str, options: tuple[str, ...]) -> Kernel:
    """Return a kernel of a source, given the options that NVRTC would get."""
    defines, folders = _parsed(options)
    return Kernel(code, name=name, defines=defines, include_dirs=folders)


def checked_options(options: Sequence[str]) -> tuple[str, ...]:
    """Return NVRTC's options as a tuple, refusing any that could change what a kernel means."""
    if isinstance(options, str) or not all(isinstance(each, str) for each in options):
        raise TypeError(f"options must be a tuple of strings, got {options!r}")
    _parsed(options)
    return tuple(options)


def _parsed(options: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    defines, folders, waiting = {}, [], iter(options)
    for option in waiting:
        if match := _WITH_VALUE.fullmatch(option):
            value = (match[2] or next(waiting, "")).strip()
            if match[1] in ("-I", "--include-path"):
                folders.append(value)
            else:
                name, is_given, text = value.partition("=")
                defines[name] = text if is_given else "1"
        elif not _HINTS.fullmatch(option.replace(" ", "=", 1)):
            raise UnsupportedError(
                f"the option {option!r} is not on every platform; put its effect in the source"
            )
    return defines, folders


def _check(what: str, backend: str, has_complex: bool, is_cooperative: bool) -> None:
    operands.choice(backend, ("nvrtc", "nvcc"), f"{what}: backend")
    if has_complex:
        raise UnsupportedError(f"{what}: cuComplex.h is not at hand; take complex64 as a float2 *")
    if is_cooperative:
        raise UnsupportedError(f"{what}: blocks cannot wait for each other; launch a second kernel")


def _by_value(value: Any, is_pointer: bool) -> object:
    """CuPy takes a host array of one element for a scalar, or for a vector if it has fields."""
    return (
        value.flat[0] if not is_pointer and type(value) is np.ndarray and value.size == 1 else value
    )
