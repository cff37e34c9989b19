"""A double of the little that gpuhal uses of CuPy for CUDA, on the simulator.

The real wheel cannot be given another runtime, as it links CUDA's statically.
`tests/test_double.py` holds each name here to the real one.
"""

from cupy import cuda
from cupy._sharing import from_dlpack, ndarray

__all__ = ["cuda", "from_dlpack", "ndarray"]
