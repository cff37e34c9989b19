"""A host simulator that stands in for an NVIDIA or AMD GPU in tests. See README.md."""

FOLDER_VARIABLE = "GPUHAL_SIMULATOR"
"""The environment variable that names the build folder, which is `.../VENDOR-DIGEST`."""

LIBRARY = "libsimulator.so"


class SetupError(Exception):
    """The simulator cannot run here. The message gives the cure."""
