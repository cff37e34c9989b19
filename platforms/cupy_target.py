"""What CUDA and HIP assume of a GPU that is only compiled for."""

TYPICAL_PROPERTIES: dict[str, object] = {
    # These shape the source, or limit it.
    "warpSize": 32,
    "maxThreadsPerBlock": 1024,
    "maxThreadsDim": (1024, 1024, 64),
    "sharedMemPerBlock": 48 << 10,
    # These only size launches and allocations.
    "maxGridSize": (2**31 - 1, 65535, 65535),
    "multiProcessorCount": 64,
    "totalGlobalMem": 16 << 30,
    "l2CacheSize": 4 << 20,
}
