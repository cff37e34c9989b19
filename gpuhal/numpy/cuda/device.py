"""Devices by number. The numbers run over those of the current device's driver and kind."""

from __future__ import annotations

from dataclasses import replace
from typing import Self

from gpuhal.hal import PlatformUnavailableError
from gpuhal.runtime import device as devices
from gpuhal.runtime import layout, platforms, selection


def numbered() -> list[devices.Device]:
    """Return the devices that have numbers, in their order."""
    current = selection.device()
    kin = [
        each
        for each in platforms.find(current.platform).devices
        if (each.driver, each.capabilities.kind) == (current.driver, current.capabilities.kind)
    ]
    return kin if current in kin else [current]


class Device:
    """A device by its number, a `gh.Device` or a spec, or else the current one.

    It equals the `device` of its arrays, and `with` makes it current.

    >>> import gpuhal.numpy as np
    >>> with np.cuda.Device(0) as first:
    ...     np.zeros(2).device == first
    True
    """

    def __init__(self, device: int | Device | selection.DeviceLike = None) -> None:
        if isinstance(device, Device):
            self._device: devices.Device = device._device
        elif isinstance(device, devices.Device | str | None):
            self._device = selection.device(device)
        elif 0 <= (number := layout.integer(device, "Device: device")) < len(known := numbered()):
            self._device = known[number]
        else:
            specs = ", ".join(each.spec for each in known)
            raise PlatformUnavailableError(f"there is no device {number}, but only {specs}")

    @property
    def id(self) -> int:
        """Its number."""
        with self._device:
            return numbered().index(self._device)

    def use(self) -> Self:
        """Make it current for this thread or task, until the enclosing `with` block ends."""
        devices.SCOPE.set(replace(devices.SCOPE.get(), device=self._device))
        return self

    def synchronize(self) -> None:
        """Wait for the work on all its streams."""
        self._device.synchronize()

    def __enter__(self) -> Self:
        self._device.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self._device.__exit__()

    def __eq__(self, other: object) -> bool:
        return self._device is (other._device if isinstance(other, Device) else other)

    def __hash__(self) -> int:
        return hash(self._device)

    def __int__(self) -> int:
        return self.id

    def __repr__(self) -> str:
        return repr(self._device)


def get_device_id() -> int:
    """Return the current device's number."""
    return Device().id


def is_available() -> bool:
    """Say whether there is a device to compute on, which may be a CPU.

    >>> import gpuhal.numpy as np
    >>> np.is_available()
    True
    """
    try:
        selection.device()
    except PlatformUnavailableError:
        return False
    return True
