// What reductions and scans do with single values. An element has the type E. A few are combined
// in V, and all of them in W, whose real and imaginary parts have the type F. A result is a Y.
#define IS_COMPLEX (HAL_KIND(W) == HAL_COMPLEX)
#define IS_INEXACT (HAL_KIND(W) >= HAL_FLOAT)

#if HAL_CPU && HAL_HOST_CLANG
// A loop to vectorise. It is not interleaved, so that one as short as a vector still gains.
#define EACH_LANE(lane, n)                                                             \
    _Pragma("clang loop vectorize(assume_safety) unroll(disable) interleave_count(1)") \
    for (i32 lane = 0; lane < (n); ++lane)
#else
#define EACH_LANE(lane, n) for (i32 lane = 0; lane < (n); ++lane)
#endif

HAL_FUNCTION Index least(Index a, Index b) { return a < b ? a : b; }
HAL_FUNCTION W number(i32 n) { return hal_cast(i32, W, n); }

// This chooses part by part, as hiprtc would put a choice between structs in scratch memory.
HAL_FUNCTION V either(i32 first, V a, V b) {
#if IS_COMPLEX
    return HAL_JOIN(hal_make_, V)(first ? a.re : b.re, first ? a.im : b.im);
#else
    return first ? a : b;
#endif
}

#if HAL_KIND(F) == HAL_FLOAT
#if HAL_BITS(F) == 32
#define Bits u32
#define FRACTION_BITS 23
#define BIAS 127
#else
#define Bits u64
#define FRACTION_BITS 52
#define BIAS 1023
#endif
#define bits_of(x) HAL_JOIN(HAL_JOIN(hal_, F), _bits)(x)
#define from_bits(x) HAL_JOIN(HAL_JOIN(hal_, F), _from_bits)(x)

#if IS_COMPLEX
HAL_FUNCTION W stretched(W a, F by) { return HAL_JOIN(hal_make_, W)(a.re * by, a.im * by); }
#else
HAL_FUNCTION W stretched(W a, F by) { return a * by; }
#endif
#endif
