"""The methods by which other libraries and processes take an array."""

from typing import Any

from gpuhal.arrays import host
from gpuhal.engines import elementwise
from gpuhal.hal import Sharing, Window
from gpuhal.hal.sharing import ADDRESSES, DL_CPU, DL_CUDA, DL_OPENCL
from gpuhal.runtime import dlpack, pickles, sharing
from gpuhal.runtime.activity import refuse_if_recording
from gpuhal.runtime.sharing import CopyNeededError
from gpuhal.runtime.view import DeviceArray, View

_HOST = DL_CPU, 0
_LENDS = "hands memory to another library"
_DL_OTHER = 12
_NULL_STREAM = 0


class Exchange(DeviceArray):
    """A base of `Array`."""

    __slots__ = ()

    def __reduce__(self) -> pickles.Reduced:
        refuse_if_recording("pickles an array")
        return pickles.reduced("Array", values=host.downloaded(self._view))

    def __dlpack_device__(self) -> tuple[int, int]:
        """Return DLPack's device type and number. A CPU device's arrays are host memory."""
        shares = sharing.sharing_of(self._view.context)
        return shares.dlpack_device if shares else (_DL_OTHER, 0)

    def __dlpack__(
        self,
        /,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """Return a DLPack capsule, with `stream` or else the host ordered after our work on it.

        A read-only array is copied for a consumer too old to be told so.

        >>> np.from_dlpack(gh.asarray([1, 2]), device="cpu")
        array([1, 2])
        """
        refuse_if_recording(_LENDS)
        view, own = self._view, self.__dlpack_device__()
        wanted = own if dl_device is None else (int(dl_device[0]), int(dl_device[1]))
        versioned = dlpack.is_versioned(max_version)
        shares = sharing.sharing_of(view.context)
        if wanted == _HOST:
            if stream not in (None, dlpack.NO_STREAM):
                raise ValueError(f"__dlpack__: stream must be None for the host, got {stream!r}")
            if copy or own != _HOST or not shares or _address_is_hidden(view, shares):
                _require_may_copy(
                    copy, f"the host cannot see this memory of {view.context.device.spec}"
                )
                window = dlpack.window_on(host.downloaded(view))
                return dlpack.write(window, _HOST, versioned=versioned, copied=True)
        elif wanted != own or not shares or own[0] in (DL_OPENCL, _DL_OTHER):
            raise BufferError(
                f"__dlpack__: an array on {view.context.device.spec} cannot be exported to DLPack "
                f"device {wanted}; ask for a copy on the host, or see gpuhal.interop.to_native"
            )
        outside = None
        if own != _HOST and stream != dlpack.NO_STREAM:
            named = _NULL_STREAM if stream is None else stream
            outside = sharing.outside_stream(view.context, shares, named, "__dlpack__")
        if copied := bool(copy or not (view.writable or versioned)):
            _require_may_copy(copy, "it is read-only, which this version of DLPack cannot say")
            view = elementwise.copied(view)
        address = sharing.lend(view, shares, queued=own != _HOST).start
        if outside is not None:
            sharing.hand_over(view.context, [view], outside)
        elif (
            stream != dlpack.NO_STREAM or copied
        ):  # no consumer can have ordered itself after a copy
            sharing.hand_to_host(view.context, [view])
        window = Window(address, view.shape, view.strides, view.dtype, view.writable, view)
        return dlpack.write(window, own, versioned=versioned, copied=copied)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        """Version 3 of the interface, which only arrays on CUDA have."""
        view, context = self._view, self._view.context
        shares = sharing.sharing_of(context)
        if not shares or shares.dlpack_device[0] != DL_CUDA:
            raise AttributeError(f"__cuda_array_interface__: it is on {context.device.spec}")
        refuse_if_recording(_LENDS)
        address = sharing.lend(view, shares, queued=True).start
        queue = context.queue()
        # Some consumers ignore the stream that is named, and those mostly use the null stream.
        sharing.hand_over(context, [view], shares.outside_stream(_NULL_STREAM, queue.native))
        return {
            "version": 3,
            "shape": view.shape,
            "typestr": view.dtype.str,
            "strides": None if view.contiguous else view.strides,
            "data": (address if view.size else 0, not view.writable),
            "stream": shares.stream_handle(queue.native),
        }


def _address_is_hidden(view: View, shares: Sharing) -> bool:
    return shares.locate(view.block.buffer).space != ADDRESSES


def _require_may_copy(copy: bool | None, reason: str) -> None:
    if copy is False:
        raise CopyNeededError(f"__dlpack__: copy=False, but {reason}")
