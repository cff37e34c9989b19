"""Calling a host library on NumPy arrays that lie in a CPU device's buffers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from gpuhal.hal import Library, OutOfMemoryError, Problem

# Each has `find(name, dtype)`, and a function for each of its problems. That takes the operands as
# NumPy arrays, and then the options.
_FACTORISATIONS = "cholesky", "lu", "solve", "qr", "eigh", "eig", "svd"
_MODULES = {"product": "blas", "fft": "fourier"} | dict.fromkeys(_FACTORISATIONS, "lapack")
_TOLD_THE_CORES = {"fft"}  # these also take `cores`, as their library would use only one


@dataclass(frozen=True, slots=True)
class _Routine:
    function: Callable[..., None]
    problem: Problem
    workspace = 0
    on_host = True

    def __call__(self, stream: Any, buffers: Sequence[Any], offsets: Sequence[int]) -> None:
        arrays = [
            np.ndarray(shape, dtype, buffer.hostbuf, offset, strides)
            for (shape, strides, dtype), buffer, offset in zip(
                self.problem.operands, buffers, offsets, strict=True
            )
        ]
        try:
            with np.errstate(all="ignore"):
                self.function(*arrays, *self.problem.options)
        except MemoryError as error:
            raise OutOfMemoryError(
                f"the host's library for {self.problem.name}: {error}"
            ) from error


def _module_for(name: str) -> Any:
    return import_module(f"{__package__}.{_MODULES[name]}")


class HostLibraries:
    """See `gpuhal.hal.Libraries`."""

    def __init__(self, cores: int) -> None:
        self._cores = cores

    def find(self, name: str, dtype: np.dtype[Any]) -> Library | None:
        return _module_for(name).find(name, dtype) if name in _MODULES else None

    def prepare(self, problem: Problem) -> _Routine:
        function = getattr(_module_for(problem.name), problem.name)
        if problem.name in _TOLD_THE_CORES:
            function = partial(function, cores=self._cores)
        return _Routine(function, problem)
