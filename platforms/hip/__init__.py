"""AMD GPUs, through CuPy's ROCm build and hiprtc."""

from gpuhal.hal import Discovery, Target
from gpuhal.platforms import cupy_discovery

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
        install="Install ROCm 7 and gpuhal's extra `rocm`.",
        no_device="Install the amdgpu driver until `rocminfo` lists the GPU, join the groups "
        "`render` and `video`, and check HIP_VISIBLE_DEVICES.",
        describe=_describe,
    )


def _describe(properties: cupy_discovery.Properties) -> Target:
    from cupy_backends.cuda.api import runtime

    from gpuhal.platforms.cupy_compiler import CupyCompiler

    arch = properties["gcnArchName"].decode()  # with its features, as in gfx90a:sramecc+:xnack-
    compiler = CupyCompiler(
        cupy_discovery.read_prelude(__file__),
        f"hiprtc {runtime.runtimeGetVersion()}",
        [f"--offload-arch={arch}", *_OPTIONS],
        cubin=False,
    )
    return Target(cupy_discovery.capabilities(properties, arch, _MAX_THREADS), compiler)
