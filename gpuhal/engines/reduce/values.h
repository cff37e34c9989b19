// What reductions and scans do with single values. Elements are stored as T and cast to E, the
// dtype that the caller asked for. They accumulate in W, whose parts are F, and leave as R.
#define COMPLEX (HAL_KIND(W) == HAL_COMPLEX)
#define INEXACT (HAL_KIND(W) >= HAL_FLOAT)
#define element_as(Type, x) hal_cast(E, Type, hal_cast(T, E, x))
#define number(n) hal_cast(i64, W, n)

#if HAL_CPU && HAL_HOST_CLANG
// Not interleaved, so that a loop as short as one vector is vectorised.
#define EACH_LANE(lane, n)                                                             \
    _Pragma("clang loop vectorize(assume_safety) unroll(disable) interleave_count(1)") \
    for (i32 lane = 0; lane < (n); ++lane)
#else
#define EACH_LANE(lane, n) for (i32 lane = 0; lane < (n); ++lane)
#endif

// Part by part, as hiprtc would put a choice between structs in scratch memory.
HAL_FUNCTION W either(i32 first, W a, W b) {
#if COMPLEX
    a.re = first ? a.re : b.re;
    a.im = first ? a.im : b.im;
    return a;
#else
    return first ? a : b;
#endif
}

HAL_FUNCTION Index least(Index a, Index b) { return a < b ? a : b; }

#if HAL_KIND(F) == HAL_FLOAT
// A product of real floats is kept as a fraction and a power of two. Out of order, a plain one
// could overflow in one part and meet a zero in another, and so make a NaN of 0 * 1 * 2 * ... * 99.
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

HAL_FUNCTION F power_of_two(i32 n) { return from_bits((Bits)(n + BIAS) << FRACTION_BITS); }

// Scaling by a normal power of two is exact, and leaves 0, inf and NaN as they are.
HAL_FUNCTION i32 exponent_of(F x) {
    const i32 own = (i32)(bits_of(x) << 1 >> (FRACTION_BITS + 1)) - BIAS;
    return own < BIAS ? own : BIAS - 1;
}
HAL_FUNCTION F fraction_of(F x) { return x * power_of_two(-exponent_of(x)); }
HAL_FUNCTION F unscaled(F fraction, F exponent) {
    const F most = 2 * (BIAS - 1), above = exponent > -most ? exponent : -most;
    const i32 bounded = (i32)(above < most ? above : most), first = bounded >> 1;
    return fraction * power_of_two(first) * power_of_two(bounded - first);
}
#endif
