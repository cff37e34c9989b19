"""The methods by which the host reads an array's values, or writes them without waiting."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpuhal.arrays import host, printing
from gpuhal.arrays.attributes import Attributes
from gpuhal.dispatch import operands
from gpuhal.dispatch.op import methods_as_ops
from gpuhal.runtime import activity, dtypes, host_data
from gpuhal.runtime.dtypes import HostArray
from gpuhal.runtime.stream import Event
from gpuhal.runtime.view import DeviceArray, View


@methods_as_ops
class HostAccess(Attributes):
    """A base of `Array`."""

    __slots__ = ()

    def numpy(self, out: HostArray | None = None) -> HostArray:
        """Wait for its values and return them in a new NumPy array, or in `out`.

        Like any wait, this raises an error that earlier work found on the device.
        """
        if out is not None:
            self._check_host_target(out, "numpy: out")
        return host.downloaded(self._view, out)

    def to_numpy(self) -> HostArray:
        """Do as `numpy` does. matplotlib looks for this name, and otherwise sees a list of rows."""
        return self.numpy()

    def item(self, *index: Any) -> Any:
        """Wait for an element, and return it as a Python number.

        It is the only one, that at a position in C order, or that at these coordinates.
        """
        if index:
            x: Any = self
            key = index[0] if len(index) == 1 else index
            return (x if isinstance(key, tuple) else x.flat)[key].item()
        if self.size != 1:
            raise ValueError(f"item: the array must have one element, and has shape {self.shape}")
        return self.numpy().item()

    def tolist(self) -> Any:
        """Wait for its values, and return them as nested lists of Python numbers."""
        return self.numpy().tolist()

    def upload(self, host_array: HostArray, /) -> Event:
        """Start copying from a host array of this shape. Leave that alone until the event is done.

        On a GPU, an array that is not from `gh.pinned_empty` costs a further copy on the host.

        >>> x = gh.empty(2, "float32")
        >>> x.upload(np.array([1, 2], "float32")).synchronize()
        """
        target = operands.writable(self, "upload: the array")
        if isinstance(host_array, DeviceArray):
            raise TypeError("upload: expected a host array, got a gh.Array; assign it instead")
        checked = operands.source_like(host_array, self.dtype, "upload")
        assert not isinstance(checked, View)
        if checked.shape != self.shape:
            raise ValueError(f"upload: expected shape {self.shape}, got {checked.shape}")
        host.start_upload(target, checked)
        return Event(target.context, target.context.queue())

    def download(self, host_array: HostArray, /) -> Event:
        """Start copying into a host array of this shape and dtype, in any layout.

        Leave that alone until the event is done.
        """
        self._check_host_target(host_array, "download: the host array")
        host.start_download(self._view, host_array)
        return Event(self._view.context, self._view.context.queue())

    def _check_host_target(self, target: object, what: str) -> None:
        if not isinstance(target, np.ndarray):
            raise TypeError(f"{what} must be a NumPy array, got {type(target).__name__}")
        if dtypes.supported(host_data.host_array(target, what).dtype, what) is not self.dtype:
            raise TypeError(f"{what} must be {self.dtype}, got {target.dtype}")
        if target.shape != self.shape:
            raise ValueError(f"{what} must have shape {self.shape}, got {target.shape}")
        if not target.flags.writeable:
            raise ValueError(f"{what} is read-only")

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> HostArray:
        if copy is False:
            raise ValueError("an Array cannot become a NumPy array without a copy")
        return np.asarray(self.numpy(), dtype)

    def __index__(self) -> int:
        if self.shape or self.dtype.kind not in "iu":
            raise TypeError(
                f"only a 0-d integer Array is an index, not {self.shape} of {self.dtype}"
            )
        return int(self.item())

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __complex__(self) -> complex:
        return complex(self.item())

    def __round__(self, ndigits: int | None = None) -> Any:
        if self.shape:
            raise TypeError(f"round() takes a 0-d Array, not one of shape {self.shape}; use .round")
        return round(self.item(), ndigits)

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec else str(self)

    def __repr__(self) -> str:
        # While a plan is recorded there are no values, and a debugger must not fail for that.
        shown = not activity.recording()
        values = printing.text(self._view, ", ", "Array(") if shown else "..."
        hidden = "..." in values or (not self.size and self.ndim > 1)
        shape = f"shape={self.shape}, " * hidden
        return f"Array({values}, {shape}dtype={self.dtype}, device={self.device.spec!r})"

    def __str__(self) -> str:
        return printing.text(self._view, " ", "") if self.shape else str(self.numpy())
