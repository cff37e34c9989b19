"""The libraries of an OpenCL GPU."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from gpuhal.hal import Capabilities, DeviceError, Driver, Library, Problem
from gpuhal.platforms.library_plans import PlanCache
from gpuhal.platforms.opencl.errors import translate

_MOST_PLANS = 16


class _Offer(NamedTuple):
    library: str
    module: str
    """Its `prepare` returns a function that queues the work, and the size of its workspace."""
    cure: str


_OFFERS = {
    "product": _Offer(
        "CLBlast",
        "blas",
        "Install CLBlast with its headers (Debian's libclblast-dev), and then gpuhal's extra "
        "`clblast`.",
    ),
    "fft": _Offer(
        "VkFFT",
        "fourier",
        "Install OpenCL's headers and loader (Debian's ocl-icd-opencl-dev), and then gpuhal's "
        "extra `vkfft` with VKFFT_BACKEND=opencl.",
    ),
}


@dataclass(frozen=True, slots=True)
class _Routine:
    library: str
    queue: Callable[..., None]
    workspace: int
    on_host = False

    def __call__(self, stream: Any, buffers: Sequence[Any], offsets: Sequence[int]) -> None:
        try:
            self.queue(stream, *zip(buffers, offsets, strict=True))
            stream.flush()
        except cl.Error as error:
            raise translate(error) from error
        except RuntimeError as error:
            raise DeviceError(f"{self.library}: {error}") from error


class GpuLibraries:
    """See `gpuhal.hal.Libraries`."""

    def __init__(
        self, driver: Driver, idle_stream: cl.CommandQueue, capabilities: Capabilities
    ) -> None:
        self._plans = PlanCache(driver, _MOST_PLANS)
        self._idle_stream = idle_stream
        self._float64 = capabilities.float64

    def find(self, name: str, dtype: np.dtype[Any]) -> Library | None:
        if name not in _OFFERS or (dtype.char in "dD" and not self._float64):
            return None
        library, module, cure = _OFFERS[name]
        try:
            import_module(f"{__package__}.{module}")
        except (ImportError, OSError, RuntimeError) as error:
            return Library(library, f"It cannot be imported ({error}). {cure}")
        return Library(library)

    def prepare(self, problem: Problem) -> _Routine | None:
        library, module, _ = _OFFERS[problem.name]
        prepare = import_module(f"{__package__}.{module}").prepare
        work = prepare(problem, self._idle_stream, self._plans)
        return _Routine(library, *work) if work else None
