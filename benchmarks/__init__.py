"""gpuhal beside its peers, in one process and on the same data: `python -m benchmarks`."""
