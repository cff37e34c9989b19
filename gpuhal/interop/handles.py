"""Sharing contexts and streams with other libraries, and ordering our work around theirs."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from gpuhal.arrays.array import Array
from gpuhal.dispatch import operands
from gpuhal.runtime import platforms, selection, sharing
from gpuhal.runtime.device import Device, context_of
from gpuhal.runtime.stream import Stream


def adopt(context: Any, /) -> Device:
    """Return a device that works in a `pyopencl.Context`, and so can share its buffers.

    For a context of several devices, pass a `CommandQueue` on the one wanted. Each context and
    device gives the same object every time, and lives as long as the process. Its spec is
    `"opencl:adopted-N"`, and `gh.devices` does not list it.

    >>> with gh.device("cpu") as cpu:
    ...     gh.interop.adopt(gh.interop.native_stream().context) is cpu
    True
    """
    opencl: Any = platforms.load("opencl")
    pair = opencl.context_and_device(context)

    def works_there(device: Device) -> bool:
        shares: Any = device._context and sharing.sharing_of(device._context)
        return bool(shares) and (shares.context, shares.device) == pair

    return platforms.adopted("opencl", works_there, lambda: opencl.adopt(*pair))


def native_stream(stream: Stream | None = None, /) -> Any:
    """Return a stream, by default the current one, as a `cupy.cuda.Stream` or `CommandQueue`.

    Work put on it runs in turn with ours on that stream. For our other streams to wait for that
    work, and for its arrays to be safe from reuse, put it in `outside`.

    >>> queue = gh.interop.native_stream(gh.Stream())
    """
    if stream is not None and not isinstance(stream, Stream):
        raise TypeError(f"native_stream: expected a gh.Stream or None, got {stream!r}")
    context = context_of(selection.device()) if stream is None else stream._context
    shares = sharing.required(context, "native_stream")
    queue = context.queue() if stream is None else stream._queue
    return shares.native_stream(queue.native)


@contextmanager
def outside(*arrays: Array, stream: Any = None) -> Iterator[None]:
    """Run another library's work on these arrays in program order with ours.

    What the block queues on `stream` follows all our earlier work on the arrays, and all our later
    work on them follows it. Only on a CPU device does the host wait, so that NumPy may be used.

    `stream` is a CuPy or PyTorch stream, a stream's handle, or a `pyopencl.CommandQueue`. It
    defaults to where `to_native`'s arrays work: CuPy's current stream, or our current queue.

    >>> x = gh.ones(2, "float32")
    >>> with gh.interop.outside(x):
    ...     _ = gh.interop.to_native(x).fill(0)
    >>> x.numpy()
    array([0., 0.], dtype=float32)
    """
    for array in arrays:
        if not isinstance(array, Array):
            raise TypeError(f"outside: expected gh.Arrays, got {type(array).__name__}")
    if (context := operands.common_context("outside", *arrays)) is None:
        raise TypeError("outside: name the arrays that the other library will use")
    shares, views = sharing.required(context, "outside"), [array._view for array in arrays]
    theirs = sharing.outside_stream(context, shares, stream, "outside")
    if sharing.is_on_host(context):
        sharing.hand_to_host(context, views)
    else:
        sharing.hand_over(context, views, theirs)
    try:
        yield
    finally:
        sharing.take_back(context, views, theirs)
