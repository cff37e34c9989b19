"""`gpuhal bench`: the cases and their timing. The repository's `benchmarks` adds the peers."""
