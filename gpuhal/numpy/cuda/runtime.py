"""The calls of CUDA's runtime that mean the same on every platform."""

# ruff: noqa: N802

from gpuhal.numpy.cuda.device import Device, is_available, numbered

__all__ = ["deviceSynchronize", "getDevice", "getDeviceCount", "setDevice"]


def deviceSynchronize() -> None:
    """Wait for all the work on the current device."""
    Device().synchronize()


def getDeviceCount() -> int:
    """Count the devices that have numbers."""
    return len(numbered()) if is_available() else 0


def getDevice() -> int:
    """Return the current device's number."""
    return Device().id


def setDevice(device: int) -> None:
    """Do as `Device(device).use()` does."""
    Device(device).use()
