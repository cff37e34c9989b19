"""What changes or observes how a function runs: fusion, plans and the profiler."""
