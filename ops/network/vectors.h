// A loop over the LANES lanes of a CPU's thread. It is kept whole for the vectoriser, which turns
// a condition within it into masks.
#define LANES CPU_LANES
#if HAL_CPU && HAL_HOST_CLANG && !HAL_QUICK
#define EACH_LANE(lane)                                                                \
    _Pragma("clang loop vectorize(assume_safety) vectorize_width(LANES) unroll(disable)") \
    for (i64 lane = 0; lane < LANES; ++lane)
// Goes before a function that a kernel calls. Clang would otherwise leave half of AVX-512 unused.
#define WIDE_VECTORS __attribute__((min_vector_width(512)))
#else
#define EACH_LANE(lane) for (i64 lane = 0; lane < LANES; ++lane)
#define WIDE_VECTORS
#endif
