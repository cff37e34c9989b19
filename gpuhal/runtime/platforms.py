"""Loading platforms by name, each at most once and only when needed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from threading import RLock
from typing import cast

from gpuhal.hal import DeviceInfo, Platform, PlatformUnavailableError
from gpuhal.runtime.device import Device, context_of
from gpuhal.runtime.process import holds_driver_state, refuse_if_forked

_GROUP = "gpuhal.platforms"
GPU_SHAPE = "/gpu-shape"

_lock = RLock()


@dataclass(frozen=True)
class Found:
    """A platform's devices, and the cause and cure for whatever is missing."""

    devices: tuple[Device, ...]
    problems: tuple[str, ...]


_found: dict[str, Found] = {}
_gpu_shaped: dict[Device, Device] = {}
ADOPTED: dict[str, Device] = {}
"""The devices that work in another library's context, by spec."""


@cache
def _built_in() -> tuple[str, ...]:
    from pkgutil import iter_modules

    # In alphabetical order, which is also the order of preference: cuda, hip, opencl.
    return tuple(sorted(m.name for m in iter_modules(import_module(_GROUP).__path__) if m.ispkg))


def names() -> Iterator[str]:
    """Yield every platform's name, reading the slow entry points only if the caller gets there."""
    yield from _built_in()
    from importlib.metadata import entry_points

    yield from sorted(entry_points(group=_GROUP).names - set(_built_in()))


def load(name: str) -> Platform:
    """Import a platform."""
    if name in _built_in():
        return cast("Platform", import_module(f"{_GROUP}.{name}"))
    from importlib.metadata import entry_points

    for entry in entry_points(group=_GROUP, name=name):
        try:
            return cast("Platform", entry.load())
        except Exception as error:
            cause = f"{entry.value} does not load ({error!r}). Reinstall or remove its package."
            raise PlatformUnavailableError(cause) from error
    raise ValueError(f"unknown platform {name!r}; there are {', '.join(names())}")


def find(name: str) -> Found:
    """Return a known platform's devices. A platform that raises is reported, not propagated."""
    refuse_if_forked()
    with _lock:
        if name not in _found:
            holds_driver_state(name)
            try:
                discovery = load(name).discover()
            except PlatformUnavailableError as error:
                _found[name] = Found((), (str(error),))
            except Exception as error:
                problem = f"Listing its devices failed ({error!r}). Reinstall its driver."
                _found[name] = Found((), (problem,))
            else:
                devices = (Device(name, f"{name}:{i}", d) for i, d in enumerate(discovery.devices))
                _found[name] = Found(tuple(devices), discovery.problems)
        return _found[name]


def gpu_shaped(device: Device) -> Device:
    """Return a copy of a CPU device that runs kernels and algorithms as a GPU would, for tests."""
    if not device.capabilities.cpu_shape:
        return device
    with _lock:
        if device not in _gpu_shaped:
            info = replace(device._info, capabilities=replace(device.capabilities, cpu_shape=False))
            _gpu_shaped[device] = Device(device.platform, device.spec + GPU_SHAPE, info)
        return _gpu_shaped[device]


def adopted(
    name: str, matches: Callable[[Device], bool], describe: Callable[[], DeviceInfo]
) -> Device:
    """Return the device of a platform that `matches`, making one if there is none."""
    refuse_if_forked()
    with _lock:
        listed = _found[name].devices if name in _found else ()
        for device in (*listed, *_gpu_shaped.values(), *ADOPTED.values()):
            if device.platform == name and matches(device):
                return device
        device = Device(name, f"{name}:adopted-{len(ADOPTED)}", describe())
        context_of(device)  # only an open device can match
        ADOPTED[device.spec] = device
        return device
