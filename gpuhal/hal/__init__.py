"""The interface between gpuhal and a platform: all that a new platform may import."""

from gpuhal.hal.capabilities import Capabilities
from gpuhal.hal.driver import (
    Binary,
    Compiler,
    DeviceInfo,
    Dim3,
    Discovery,
    Driver,
    Function,
    HostBytes,
    Platform,
    Target,
)
from gpuhal.hal.errors import (
    CompileError,
    DeviceError,
    Error,
    OutOfMemoryError,
    PlatformUnavailableError,
    UnsupportedError,
)
from gpuhal.hal.sharing import Place, Sharing, Window
from gpuhal.hal.storage import cache_folder

__all__ = [
    "Binary",
    "Capabilities",
    "CompileError",
    "Compiler",
    "DeviceError",
    "DeviceInfo",
    "Dim3",
    "Discovery",
    "Driver",
    "Error",
    "Function",
    "HostBytes",
    "OutOfMemoryError",
    "Place",
    "Platform",
    "PlatformUnavailableError",
    "Sharing",
    "Target",
    "UnsupportedError",
    "Window",
    "cache_folder",
]
