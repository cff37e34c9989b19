"""NVIDIA GPUs, through CuPy and NVRTC."""

import re
from functools import partial

from gpuhal.hal import Compiler, Discovery, PlatformUnavailableError, Target
from gpuhal.platforms import cupy_discovery
from gpuhal.platforms.cupy_target import TYPICAL_PROPERTIES

_INSTALL = "Install gpuhal's extra `cuda12` or `cuda13`, to match the version in `nvidia-smi`."
_OPTIONS = ("--std=c++17", "--fmad=false", "--ftz=false", "--prec-div=true", "--prec-sqrt=true")
_MAX_THREADS = 2**41


def discover() -> Discovery:
    """See `gpuhal.hal.Platform`."""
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
    cupy_discovery.import_runtime(hip=False, cure=cure)
    version, known = _nvrtc(cure)
    if int(match[1]) not in known:  # PTX for an older one would leave the last stage unchecked
        raise PlatformUnavailableError(
            f"{version} cannot compile for {arch}, only for {', '.join(f'sm_{n}' for n in known)}. "
            "The extra `cuda12` serves older GPUs, and the latest `cuda13` newer ones."
        )
    capabilities = cupy_discovery.capabilities(TYPICAL_PROPERTIES, arch, _MAX_THREADS)
    return Target(capabilities, _compiler(int(match[1])))


def _describe(properties: cupy_discovery.Properties) -> Target:
    number = properties["major"] * 10 + properties["minor"]
    capabilities = cupy_discovery.capabilities(properties, f"sm_{number}", _MAX_THREADS)
    return Target(capabilities, _compiler(number))


def _nvrtc(cure: str) -> tuple[str, list[int]]:
    """Return NVRTC's name and version, and the architectures that it and the prelude serve."""
    from cupy_backends.cuda.libs import nvrtc

    try:
        version = "NVRTC {}.{}".format(*nvrtc.getVersion())
        return version, [number for number in nvrtc.getSupportedArchs() if number >= 60]
    except Exception as error:  # CuPy loads NVRTC on first use, and the error's type varies
        raise PlatformUnavailableError(f"NVRTC does not load ({error}). {cure}") from error


def _compiler(number: int) -> Compiler:
    from gpuhal.platforms.cupy_compiler import CupyCompiler

    version, known = _nvrtc(_INSTALL)
    usable = [arch for arch in known if arch <= number]
    if not usable:
        raise PlatformUnavailableError(
            f"{version} cannot compile for sm_{number}. The extra `cuda12` serves GPUs from sm_60."
        )
    # A GPU newer than the compiler gets PTX, which its driver finishes.
    cubin = number in usable
    arch = f"sm_{number}" if cubin else f"compute_{max(usable)}"
    prelude = cupy_discovery.read_prelude(__file__)
    options = [f"-arch={arch}", *_OPTIONS]
    return CupyCompiler(prelude, version, options, partial(_compiler, number), cubin=cubin)
