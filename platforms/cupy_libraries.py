"""The math libraries of a CUDA or HIP device."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from operator import add
from typing import Any

import numpy as np
from cupy_backends.cuda.api import driver, runtime

from gpuhal.hal import Library, Problem
from gpuhal.platforms.cupy_session import Session, Work

# Importing one of these modules loads its library. It has a function for each of its problems,
# which takes the session and the problem, and returns the `Work` or declines.
_MODULES = {"product": "blas", "fft": "fourier"}
_MODULES |= dict.fromkeys(("cholesky", "lu", "solve", "qr", "eigh", "svd"), "solver")
_NAMES = (
    {"blas": "hipBLAS", "solver": "rocSOLVER", "fourier": "hipFFT"}
    if runtime.is_hip
    else {"blas": "cuBLAS", "solver": "cuSOLVER", "fourier": "cuFFT"}
)


@dataclass(frozen=True, slots=True)
class _Routine:
    session: Session
    library: str
    queue: Callable[..., None]
    workspace: int
    on_host = False

    def __call__(self, stream: Any, buffers: Sequence[int], offsets: Sequence[int]) -> None:
        self.session.run(self.library, stream, self.queue, *map(add, buffers, offsets))


def _module_for(name: str) -> Any:
    return import_module(f"{__package__}.cupy_{_MODULES[name]}")


def _cure(library: str) -> str:
    if runtime.is_hip:
        return f"Install ROCm 7's {library}, and put its folder in LD_LIBRARY_PATH."
    return f"Install gpuhal's extra `cuda{driver.get_build_version() // 1000}`, which brings it."


class CupyLibraries:
    """See `gpuhal.hal.Libraries`."""

    def __init__(self, device_driver: Any, call: Callable[..., Any]) -> None:
        self._session = Session(device_driver, call)

    def find(self, name: str, dtype: np.dtype[Any]) -> Library | None:
        if name not in _MODULES:
            return None
        library = _NAMES[_MODULES[name]]
        try:
            _module_for(name)
        except (ImportError, OSError, RuntimeError) as error:
            cause = str(error).partition("\n")[0]
            return Library(library, f"It does not load ({cause}). {_cure(library)}")
        return Library(library)

    def prepare(self, problem: Problem) -> _Routine | None:
        session, library = self._session, _NAMES[_MODULES[problem.name]]
        function: Callable[..., Work | None] = getattr(_module_for(problem.name), problem.name)
        work = session.run(library, session.idle_stream, function, session, problem)
        return _Routine(session, library, *work) if work else None
