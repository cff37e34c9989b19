"""The simulator's C interface, which has HIP's names whichever GPU it simulates."""

import ctypes
import os
from pathlib import Path

library = ctypes.CDLL(str(Path(os.environ["GPUHAL_SIMULATOR"], "libsimulator.so")))
library.hipGetErrorName.restype = library.hipGetErrorString.restype = ctypes.c_char_p


def describe(status: int) -> str:
    """Return an error's name and description."""
    name, text = library.hipGetErrorName(status), library.hipGetErrorString(status)
    return f"{name.decode()}: {text.decode()}"
