"""AMD GPUs, through CuPy's ROCm build and hiprtc."""

import re
from functools import partial

from gpuhal.hal import Compiler, Discovery, Target
from gpuhal.platforms import cupy_discovery
from gpuhal.platforms.cupy_target import TYPICAL_PROPERTIES
from gpuhal.platforms.hidden_options import hidden_options

_INSTALL = (
    "Install gpuhal's extra `rocm`, and ROCm 7 with rocFFT and roctracer. The loader must find "
    "libamdhip64.so.7, libhiprtc.so.7, librocfft.so.0, libroctracer64.so.4 and libroctx64.so.4, "
    "so put their folder, usually /opt/rocm/lib, in LD_LIBRARY_PATH."
)
_OPTIONS = (
    "-std=c++17",
    "-O3",
    "-ffp-contract=off",
    "-fno-gpu-flush-denormals-to-zero",
    "-fhip-fp32-correctly-rounded-divide-sqrt",
)
_MAX_THREADS = 2**32 - 1  # a dispatch packet holds grid times block in 32 bits


def discover() -> Discovery:
    """See `gpuhal.hal.Platform`."""
    return cupy_discovery.discover(
        hip=True,
        install=_INSTALL,
        no_device="Install the amdgpu driver until `rocminfo` lists the GPU, join the groups "
        "`render` and `video`, and check HIP_VISIBLE_DEVICES.",
        describe=_describe,
    )


def target(arch: str) -> Target:
    """See `gpuhal.hal.Platform`. It needs ROCm's hiprtc library, and no CuPy."""
    from gpuhal.platforms.hip.standalone import StandaloneCompiler

    match = re.fullmatch(r"gfx([0-9]{1,2})[0-9][0-9a-f](:[a-z]+[+-])*", arch)
    if not match:
        raise ValueError(f"arch: expected an AMD GPU such as 'gfx942' or 'gfx1100', got {arch!r}")
    compiler = StandaloneCompiler(cupy_discovery.read_prelude(__file__), _options(arch))
    properties = {**TYPICAL_PROPERTIES, "sharedMemPerBlock": 64 << 10}
    properties["warpSize"] = 64 if int(match[1]) < 10 else 32  # HIP runs RDNA only at wave 32
    return Target(cupy_discovery.capabilities(properties, arch, _MAX_THREADS), compiler)


def _options(arch: str) -> list[str]:
    return [f"--offload-arch={arch}", *_OPTIONS]


def _describe(properties: cupy_discovery.Properties) -> Target:
    arch = properties["gcnArchName"].decode()  # with its features, as in gfx90a:sramecc+:xnack-
    return Target(cupy_discovery.capabilities(properties, arch, _MAX_THREADS), _compiler(arch))


def _compiler(arch: str) -> Compiler:
    from gpuhal.platforms.cupy_compiler import CupyCompiler

    runtime = cupy_discovery.import_runtime(hip=True, cure=_INSTALL)
    return CupyCompiler(
        cupy_discovery.read_prelude(__file__),
        " ".join([f"hiprtc {runtime.runtimeGetVersion()}", *hidden_options("hip")]),
        _options(arch),
        partial(_compiler, arch),
        cubin=False,
    )
