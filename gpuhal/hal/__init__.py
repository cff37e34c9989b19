"""The interface between gpuhal and a platform: all that a new platform may import."""

from gpuhal.hal.capabilities import Capabilities
from gpuhal.hal.driver import (
    Batch,
    BatchDriver,
    Binary,
    Command,
    Compiler,
    CopyCommand,
    DeviceInfo,
    Dim3,
    Discovery,
    Driver,
    Function,
    GraphDriver,
    HostBytes,
    LaunchCommand,
    Platform,
    Target,
    TieredCompiler,
)
from gpuhal.hal.errors import (
    CompileError,
    DeviceError,
    Error,
    OutOfMemoryError,
    PlatformUnavailableError,
    UnsupportedError,
)
from gpuhal.hal.libraries import Layout, Libraries, Library, Problem, Routine
from gpuhal.hal.sharing import Place, Sharing, Window
from gpuhal.hal.storage import cache_folder

__all__ = [
    "Batch",
    "BatchDriver",
    "Binary",
    "Capabilities",
    "Command",
    "CompileError",
    "Compiler",
    "CopyCommand",
    "DeviceError",
    "DeviceInfo",
    "Dim3",
    "Discovery",
    "Driver",
    "Error",
    "Function",
    "GraphDriver",
    "HostBytes",
    "LaunchCommand",
    "Layout",
    "Libraries",
    "Library",
    "OutOfMemoryError",
    "Place",
    "Platform",
    "PlatformUnavailableError",
    "Problem",
    "Routine",
    "Sharing",
    "Target",
    "TieredCompiler",
    "UnsupportedError",
    "Window",
    "cache_folder",
]
