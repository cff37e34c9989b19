"""What a driver may add, so that its memory and streams can be shared with other libraries.

A driver offers it as the attribute `sharing`. Without that, arrays are exchanged by copying them
through the host.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

# DLPack's device types.
DL_CPU, DL_CUDA, DL_OPENCL, DL_ROCM = 1, 2, 4, 10

ADDRESSES = 0
"""The space in which a place's start is a pointer."""


class Place(NamedTuple):
    """Where a byte is. Memory with no address lies in a space of its own, such as its `cl_mem`."""

    space: int
    start: int


@dataclass(frozen=True)
class Window:
    """An array's layout, in bytes from some buffer or place, and what keeps its memory alive."""

    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype[Any]
    writable: bool
    owner: object


class Sharing(Protocol):
    """The optional part of a `Driver`. Buffers and streams are that driver's handles."""

    @property
    def dlpack_device(self) -> tuple[int, int]:
        """DLPack's device type and number. `DL_CPU` means that kernels work on host memory."""

    def run(self, function: Callable[[], Any]) -> Any:
        """Call another library's function, with this device as the thread's current one."""

    def locate(self, buffer: Any) -> Place:
        """Return where a buffer starts."""

    def borrow(self, place: Place, nbytes: int) -> Any:
        """Return a buffer over another's memory, at a multiple of 256. It is dropped, not freed."""

    def reclaim(self, buffers: Sequence[Any]) -> bool:
        """Make safe the buffers that outsiders have dropped, and their queued work may still use.

        Either wait for that work and return True, or take over freeing them and return False.
        """

    def stream_handle(self, stream: Any) -> int:
        """Return the vendor's handle of a stream."""

    def native_stream(self, stream: Any) -> Any:
        """Return a stream as an object of the platform's own library."""

    def outside_stream(self, native: Any, ours: Any) -> Any:
        """Return another library's stream, for `Driver.record` and `Driver.wait`.

        None means where `native_array`'s arrays queue their work, given that our stream is `ours`.
        Anything that is no stream of this device is a `TypeError` or `ValueError`.
        """

    def native_array(self, buffer: Any, nbytes: int, window: Window, stream: Any) -> Any:
        """Return an array of the platform's own library, which keeps `window.owner` alive."""
