"""The environment variables through which vendors' compilers take options that we never see."""

import os

_VARIABLES = {
    "hip": ("HIPRTC_COMPILE_OPTIONS_APPEND", "HIPRTC_LINK_OPTIONS_APPEND"),
    "opencl": (
        "AMD_OCL_BUILD_OPTIONS",
        "AMD_OCL_BUILD_OPTIONS_APPEND",
        "AMD_OCL_LINK_OPTIONS",
        "AMD_OCL_LINK_OPTIONS_APPEND",
        "OCLGRIND_BUILD_OPTIONS",
        "POCL_EXTRA_BUILD_FLAGS",
    ),
}


def hidden_options(platform: str) -> list[str]:
    """Return those that are set, for a compiler's identity.

    Otherwise one run with fast math would leave its binaries to every later one.
    """
    return [f"{name}={value!a}" for name in _VARIABLES[platform] if (value := os.getenv(name))]
