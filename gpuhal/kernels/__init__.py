"""Kernels written once: the dialect, reading signatures, compiling, caching and launching."""
