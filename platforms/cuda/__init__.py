"""NVIDIA GPUs, through CuPy and NVRTC."""

from gpuhal.hal import Compiler, Discovery, PlatformUnavailableError, Target
from gpuhal.platforms import cupy_discovery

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


def _describe(properties: cupy_discovery.Properties) -> Target:
    number = properties["major"] * 10 + properties["minor"]
    capabilities = cupy_discovery.capabilities(properties, f"sm_{number}", _MAX_THREADS)
    return Target(capabilities, _compiler(number))


def _compiler(number: int) -> Compiler:
    from cupy_backends.cuda.libs import nvrtc

    from gpuhal.platforms.cupy_compiler import CupyCompiler

    try:
        version = "NVRTC {}.{}".format(*nvrtc.getVersion())
        known = nvrtc.getSupportedArchs()
    except Exception as error:  # CuPy loads NVRTC on first use, and the error's type varies
        raise PlatformUnavailableError(f"NVRTC does not load ({error}). {_INSTALL}") from error
    usable = [arch for arch in known if 60 <= arch <= number]
    if not usable:
        raise PlatformUnavailableError(
            f"{version} cannot compile for sm_{number}. The extra `cuda12` serves GPUs from sm_60."
        )
    # A GPU newer than the compiler gets PTX, which its driver finishes.
    cubin = number in usable
    arch = f"sm_{number}" if cubin else f"compute_{max(usable)}"
    prelude = cupy_discovery.read_prelude(__file__)
    return CupyCompiler(prelude, version, [f"-arch={arch}", *_OPTIONS], cubin=cubin)
