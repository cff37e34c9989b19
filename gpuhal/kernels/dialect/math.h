// Math on values of HAL_WIDE(T), for a float type T.
//
// The functions are our own. They use only IEEE operations and no branch, so they give the same
// bits on every platform and vectorise on a CPU.
#define hal_fma(T, a, b, c) HAL_JOIN(hal_fma_, HAL_WIDE(T))(a, b, c)
#define hal_sqrt(T, x) HAL_JOIN(hal_sqrt_, HAL_WIDE(T))(x)
#define hal_exp(T, x) HAL_JOIN(hal_exp_, HAL_WIDE(T))(x)
#define hal_expm1(T, x) HAL_JOIN(hal_expm1_, HAL_WIDE(T))(x)
#define hal_log(T, x) HAL_JOIN(hal_log_, HAL_WIDE(T))(x)
#define hal_tanh(T, x) HAL_JOIN(hal_tanh_, HAL_WIDE(T))(x)

// Exact, as the plain operations are, for tame operands: each is NaN or between 2^-60 and 2^60 in
// size. A dividend may also be +0, or smaller if the divisor is a power of two.
#define hal_tame_div(T, a, b) HAL_JOIN(hal_tame_div_, HAL_WIDE(T))(a, b)
#define hal_tame_div_f64(a, b) ((a) / (b))
#if !HAL_HAS_TAME
#define hal_tame_div_f32(a, b) ((a) / (b))
#define hal_tame_sqrt_f32(x) hal_sqrt_f32(x)
#endif

#define HAL_INFINITY hal_f32_from_bits(0x7f800000u)
#define HAL_NAN hal_f32_from_bits(0x7fc00000u)

#define HAL_LN2_HIGH 0.693145751953125f // exact in 16 bits, so its multiples are exact too
#define HAL_LN2_LOW 1.42860682e-6f

HAL_FUNCTION f32 hal_power_of_two(i32 k) { return hal_f32_from_bits((u32)(k + 127) << 23); }

// Write x as k ln 2 + r, with |r| at most ln(2) / 2, and return exp(r) - 1 by its Taylor series.
HAL_FUNCTION f32 hal_reduced_expm1(f32 x, i32 *k) {
    f32 shifted = hal_fma_f32(x, 1.44269504f, 12582912.0f); // adding 1.5 * 2^23 rounds to whole
    f32 whole = shifted - 12582912.0f;
    *k = (i32)(hal_f32_bits(shifted) - 0x4b400000u);
    f32 r = hal_fma_f32(whole, -HAL_LN2_LOW, hal_fma_f32(whole, -HAL_LN2_HIGH, x));
    f32 p = hal_fma_f32(1.0f / 5040, r, 1.0f / 720);
    p = hal_fma_f32(p, r, 1.0f / 120);
    p = hal_fma_f32(p, r, 1.0f / 24);
    p = hal_fma_f32(p, r, 1.0f / 6);
    p = hal_fma_f32(p, r, 0.5f);
    return hal_fma_f32(p, r * r, r);
}

HAL_FUNCTION f32 hal_exp_f32(f32 x) {
    x = x > 89.0f ? 89.0f : x;
    x = x < -104.0f ? -104.0f : x;
    i32 k;
    f32 y = 1.0f + hal_reduced_expm1(x, &k);
    return y * hal_power_of_two(k >> 1) * hal_power_of_two(k - (k >> 1)); // 2^k may not be normal
}

HAL_FUNCTION f32 hal_expm1_f32(f32 x) {
    f32 bounded = x > 89.0f ? 89.0f : x;
    bounded = bounded < -20.0f ? -20.0f : bounded;
    i32 k;
    f32 q = hal_reduced_expm1(bounded, &k);
    f32 half_scale = hal_power_of_two(k - 1); // 2^128 would overflow too early
    f32 y = 2.0f * hal_fma_f32(half_scale, q, half_scale - 0.5f);
    return hal_abs_f32(x) < 1e-8f ? x : y;
}

HAL_FUNCTION f32 hal_tanh_f32(f32 x) {
    f32 size = hal_abs_f32(x);
    i32 k;
    f32 q = hal_reduced_expm1(2.0f * (size > 10.0f ? 10.0f : size), &k);
    f32 t = hal_fma_f32(hal_power_of_two(k), q, hal_power_of_two(k) - 1.0f); // exp(2 size) - 1
    f32 y = hal_tame_div_f32(t, t + 2.0f);
    return hal_f32_from_bits(hal_f32_bits(y) | (hal_f32_bits(x) & 0x80000000u));
}

// The logarithm of a positive normal number, plus k ln 2. With the mantissa written as 1 + f, near
// 1, log(1 + f) is 2 atanh(s) for s = f / (2 + f), whose series converges fast.
HAL_FUNCTION f32 hal_log_of_normal(f32 x, i32 k) {
    i32 exponent = (i32)(hal_f32_bits(x) - 0x3f3504f3u) >> 23;
    f32 f = hal_f32_from_bits(hal_f32_bits(x) - ((u32)exponent << 23)) - 1.0f;
    f32 s = hal_tame_div_f32(f, 2.0f + f), z = s * s, whole = (f32)(exponent + k);
    f32 p = hal_fma_f32(hal_fma_f32(hal_fma_f32(2.0f / 9, z, 2.0f / 7), z, 2.0f / 5), z, 2.0f / 3);
    f32 small = hal_fma_f32(s, hal_fma_f32(p, z, -f), whole * HAL_LN2_LOW);
    return hal_fma_f32(whole, HAL_LN2_HIGH, f + small);
}

HAL_FUNCTION f32 hal_log_f32(f32 x) {
    i32 tiny = x < 1.17549435e-38f;
    f32 y = hal_log_of_normal(tiny ? x * 8388608.0f : x, tiny ? -23 : 0);
    y = x < HAL_INFINITY ? y : x;
    y = x == 0 ? -HAL_INFINITY : y;
    return x < 0 ? HAL_NAN : y;
}

#if HAL_HAS_FP64
// The same methods with longer series. Exponents stay biased and unsigned, since few processors
// can shift or convert signed 64-bit vectors.
#define HAL_LN2_HIGH64 6.93147180369123816490e-1 // exact in 32 bits
#define HAL_LN2_LOW64 1.90821492927058770002e-10
#define HAL_HORNER(p, x, a, b) hal_fma_f64(hal_fma_f64(p, x, a), x, b)

// `*k` is biased by 2046, twice the exponent's bias.
HAL_FUNCTION f64 hal_reduced_expm1_f64(f64 x, u64 *k) {
    const f64 rounder = 6755399441055744.0; // 1.5 * 2^52
    f64 shifted = hal_fma_f64(x, 1.4426950408889634, rounder), whole = shifted - rounder;
    *k = hal_f64_bits(shifted) - hal_f64_bits(rounder) + 2046;
    f64 r = hal_fma_f64(whole, -HAL_LN2_LOW64, hal_fma_f64(whole, -HAL_LN2_HIGH64, x)), s = r * r;
    f64 odd = HAL_HORNER(1.0 / 6227020800.0, s, 1.0 / 39916800, 1.0 / 362880);
    f64 even = HAL_HORNER(1.0 / 479001600, s, 1.0 / 3628800, 1.0 / 40320);
    odd = hal_fma_f64(HAL_HORNER(odd, s, 1.0 / 5040, 1.0 / 120), s, 1.0 / 6);
    even = HAL_HORNER(even, s, 1.0 / 720, 1.0 / 24);
    return hal_fma_f64(HAL_HORNER(even, r, odd, 0.5), s, r);
}

HAL_FUNCTION f64 hal_exp_f64(f64 x) {
    x = x > 710.0 ? 710.0 : x;
    u64 k;
    f64 y = 1.0 + hal_reduced_expm1_f64(x < -746.0 ? -746.0 : x, &k);
    return y * hal_f64_from_bits(k >> 1 << 52) * hal_f64_from_bits((k - (k >> 1)) << 52);
}

HAL_FUNCTION f64 hal_expm1_f64(f64 x) {
    f64 bounded = x > 710.0 ? 710.0 : x;
    u64 k;
    f64 q = hal_reduced_expm1_f64(bounded < -40.0 ? -40.0 : bounded, &k);
    f64 half_scale = hal_f64_from_bits((k - 1024) << 52);
    f64 y = 2.0 * hal_fma_f64(half_scale, q, half_scale - 0.5);
    return hal_abs_f64(x) < 1e-17 ? x : y;
}

HAL_FUNCTION f64 hal_tanh_f64(f64 x) {
    f64 size = hal_abs_f64(x);
    u64 k;
    f64 q = hal_reduced_expm1_f64(2.0 * (size > 20.0 ? 20.0 : size), &k);
    f64 scale = hal_f64_from_bits((k - 1023) << 52), t = hal_fma_f64(scale, q, scale - 1.0);
    return hal_f64_from_bits(hal_f64_bits(t / (t + 2.0)) | (hal_f64_bits(x) & (u64)1 << 63));
}

HAL_FUNCTION f64 hal_log_f64(f64 x) {
    const f64 two_to_52 = 4503599627370496.0, tiny = x < 2.2250738585072014e-308 ? 52.0 : 0.0;
    const u64 bits = hal_f64_bits(x * (tiny > 0 ? two_to_52 : 1.0));
    const u64 k = (bits + (hal_f64_bits(1.0) - hal_f64_bits(0.70710678118654757))) >> 52;
    f64 f = hal_f64_from_bits(bits - ((k - 1023) << 52)) - 1.0, s = f / (2.0 + f), z = s * s;
    f64 whole = hal_f64_from_bits(hal_f64_bits(two_to_52) | k) - (two_to_52 + 1023) - tiny;
    f64 p = HAL_HORNER(HAL_HORNER(2.0 / 21, z, 2.0 / 19, 2.0 / 17), z, 2.0 / 15, 2.0 / 13);
    p = HAL_HORNER(HAL_HORNER(p, z, 2.0 / 11, 2.0 / 9), z, 2.0 / 7, 2.0 / 5);
    f64 small = hal_fma_f64(s, HAL_HORNER(p, z, 2.0 / 3, -f), whole * HAL_LN2_LOW64);
    f64 y = hal_fma_f64(whole, HAL_LN2_HIGH64, f + small);
    y = x < HAL_INFINITY ? y : x;
    y = x == 0 ? -HAL_INFINITY : y;
    return x < 0 ? HAL_NAN : y;
}
#endif
