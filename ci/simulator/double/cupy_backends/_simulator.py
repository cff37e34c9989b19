"""The simulator's C interface, which has HIP's names whichever GPU it simulates."""

import ctypes
import os
import threading
from pathlib import Path

library = ctypes.CDLL(str(Path(os.environ["GPUHAL_SIMULATOR"], "libsimulator.so")))
library.hipGetErrorName.restype = library.hipGetErrorString.restype = ctypes.c_char_p


class _Thread(threading.local):
    """CUDA keeps these apart, and HIP does not. A context is the runtime's number for it plus 1."""

    selected_device = 0  # by `setDevice`; it counts only while there is no context
    context = 0


thread = _Thread()
devices_with_context: set[int] = set()


def describe(status: int) -> str:
    """Return an error's name and description."""
    name, text = library.hipGetErrorName(status), library.hipGetErrorString(status)
    return f"{name.decode()}: {text.decode()}"
