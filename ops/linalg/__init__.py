"""The functions of `gpuhal.linalg`."""
