"""What the calls into a device's libraries share: handles, plans, the stream and errors."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import cupy
import numpy as np

from gpuhal.hal import DeviceError, OutOfMemoryError
from gpuhal.platforms.library_plans import PlanCache

_Result = TypeVar("_Result")

_MOST_HANDLES = 16
_MOST_PLANS = 32
_OUT_OF_MEMORY = "ALLOC_FAILED", "rocblas_status_memory_error"  # their numbers differ by library
_LETTERS = {"f": "s", "d": "d", "F": "c", "D": "z"}


class Work(NamedTuple):
    """How a library solves one problem."""

    queue: Callable[..., None]
    """It takes the address of each operand, and then that of the workspace if there is one."""
    workspace: int = 0


def typed(binding: Any, dtype: np.dtype[Any], name: str) -> Any:
    """Return a function of BLAS or LAPACK for a dtype, given its name for real numbers."""
    if dtype.kind == "c":
        name = name.replace("syev", "heev").replace("orgqr", "ungqr")
    return getattr(binding, _LETTERS[dtype.char] + name)


class Session:
    """One device's use of the libraries. `call` calls a function with that device current."""

    def __init__(self, driver: Any, call: Callable[..., Any]) -> None:
        self.plans = PlanCache(driver, _MOST_PLANS)
        self.stream: Any = None  # that of the `run` in progress
        self._handles = PlanCache(driver, _MOST_HANDLES)
        self._driver = driver
        self._call = call

    @cached_property
    def idle_stream(self) -> Any:
        """A stream for the calls that queue nothing, such as those that size a workspace."""
        return self._driver.create_stream()

    def run(
        self, library: str, stream: Any, function: Callable[..., _Result], *given: Any
    ) -> _Result:
        """Call a function that uses a library on a stream, and raise failures as our own errors."""
        try:
            result: _Result = self._call(self._on_stream, stream, function, given)
        except RuntimeError as error:
            full = any(word in str(error) for word in _OUT_OF_MEMORY)
            raise (OutOfMemoryError if full else DeviceError)(f"{library}: {error}") from error
        return result

    def _on_stream(self, stream: Any, function: Callable[..., Any], given: tuple[Any, ...]) -> Any:
        # Each of CuPy's bindings first points the handle at CuPy's current stream. Leaving a `with`
        # block would forget a stream that the program had made current by `use`.
        previous, self.stream = cupy.cuda.get_current_stream(), stream
        try:
            self._driver.sharing.native_stream(stream).use()
            return function(*given)
        finally:
            previous.use()

    def handle(self, binding: Any) -> int:
        """Return our handle of cuBLAS or cuSOLVER for the stream.

        CuPy's own may have TF32 on, and a new one has not. A handle has scratch memory that two
        streams must not use at once.
        """
        key = binding, self.stream
        return int(self._handles.take(key, self.stream, binding.create, binding.destroy))
