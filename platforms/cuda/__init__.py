"""NVIDIA GPUs, through CuPy and NVRTC."""

import re
from functools import partial

from gpuhal.hal import Compiler, Discovery, Target
from gpuhal.platforms import cupy_discovery
from gpuhal.platforms.cuda import nvrtc_library
from gpuhal.platforms.cupy_target import TYPICAL_PROPERTIES

_INSTALL = "Install gpuhal's extra `cuda12` or `cuda13`, to match the version in `nvidia-smi`."
_OPTIONS = ("--std=c++17", "--fmad=false", "--ftz=false", "--prec-div=true", "--prec-sqrt=true")
_MAX_THREADS = 2**41


def discover() -> Discovery:
    """See `gpuhal.hal.Platform`."""
    nvrtc_library.preload()
    return cupy_discovery.discover(
        hip=False,
        install=_INSTALL,
        no_device="Install or update the NVIDIA driver until `nvidia-smi` lists the GPU, and "
        "check CUDA_VISIBLE_DEVICES.",
        describe=_describe,
    )


def target(arch: str) -> Target:
    """See `gpuhal.hal.Platform`. It needs CuPy and NVRTC, and no driver."""
    match = re.fullmatch(r"sm_([1-9][0-9]{1,2})", arch)
    if not match:
        raise ValueError(f"arch: expected an NVIDIA GPU such as 'sm_90', got {arch!r}")
    cure = "Install gpuhal's extra `cuda12` or `cuda13`. No GPU or driver is needed."
    nvrtc_library.preload()
    cupy_discovery.import_runtime(hip=False, cure=cure)
    nvrtc = nvrtc_library.load(cure)
    # PTX for an older one would leave the last stage unchecked.
    if int(match[1]) not in nvrtc.architectures:
        raise nvrtc.cannot_compile_for(int(match[1]))
    capabilities = cupy_discovery.capabilities(TYPICAL_PROPERTIES, arch, _MAX_THREADS)
    return Target(capabilities, _compiler(int(match[1])))


def _describe(properties: cupy_discovery.Properties) -> Target:
    nvrtc_library.load(_INSTALL).require_driver()
    number = properties["major"] * 10 + properties["minor"]
    capabilities = cupy_discovery.capabilities(properties, f"sm_{number}", _MAX_THREADS)
    return Target(capabilities, _compiler(number))


def _compiler(number: int) -> Compiler:
    from gpuhal.platforms.cupy_compiler import CupyCompiler

    nvrtc = nvrtc_library.load(_INSTALL)
    usable = [arch for arch in nvrtc.architectures if arch <= number]
    if not usable:
        raise nvrtc.cannot_compile_for(number)
    # A GPU newer than the compiler gets PTX, which its driver finishes.
    cubin = number in usable
    arch = f"sm_{number}" if cubin else f"compute_{max(usable)}"
    prelude = cupy_discovery.read_prelude(__file__)
    options = [f"-arch={arch}", *_OPTIONS]
    return CupyCompiler(prelude, nvrtc.name, options, partial(_compiler, number), cubin=cubin)
