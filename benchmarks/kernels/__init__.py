"""The same four kernels in Python, in the dialect, in Numba and in Warp."""
