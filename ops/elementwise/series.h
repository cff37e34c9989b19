// The series behind exponentials and logarithms. float32 has the dialect's, and float64 the same
// with more terms, where the dialect has the vendor's, which do not vectorise on a CPU.
#if HAL_BITS(R) == 32
#define math_two_to_f32 hal_power_of_two
#define math_reduced_expm1_f32 hal_reduced_expm1
#define math_log_of_normal_f32 hal_log_of_normal
#define math_exp_f32 hal_exp_f32
#define math_expm1_f32 hal_expm1_f32
#define math_log_f32 hal_log_f32
#define math_tanh_f32 hal_tanh_f32
#else
#define MATH_LN2_HIGH 6.93147180369123816490e-01 // exact in 32 bits, so its multiples are exact too
#define MATH_LN2_LOW 1.90821492927058770002e-10

HAL_FUNCTION f64 math_two_to_f64(i32 k) { return hal_f64_from_bits((u64)((u32)k + 1023) << 52); }

// a + b x + c x^2 + x^3 rest
HAL_FUNCTION f64 math_terms(f64 x, f64 a, f64 b, f64 c, f64 rest) {
    return hal_fma_f64(hal_fma_f64(hal_fma_f64(rest, x, c), x, b), x, a);
}

HAL_FUNCTION f64 math_reduced_expm1_f64(f64 x, i32 *k) {
    const f64 shifted = hal_fma_f64(x, R_LOG2_E, R_ROUNDER), whole = shifted - R_ROUNDER;
    *k = (i32)(u32)hal_f64_bits(shifted);
    const f64 r = hal_fma_f64(whole, -MATH_LN2_LOW, hal_fma_f64(whole, -MATH_LN2_HIGH, x));
    f64 p = hal_fma_f64(hal_fma_f64(1.0 / 6227020800.0, r, 1.0 / 479001600), r, 1.0 / 39916800);
    p = math_terms(r, 1.0 / 40320, 1.0 / 362880, 1.0 / 3628800, p);
    p = math_terms(r, 1.0 / 120, 1.0 / 720, 1.0 / 5040, p);
    return hal_fma_f64(math_terms(r, 0.5, 1.0 / 6, 1.0 / 24, p), r * r, r);
}

// (2 atanh(s) - 2 s - 2 s^3 / 3) / s^5, for z = s^2.
HAL_FUNCTION f64 math_atanh_tail(f64 z) {
    f64 p = math_terms(z, 2.0 / 17, 2.0 / 19, 2.0 / 21, hal_fma_f64(2.0 / 25, z, 2.0 / 23));
    p = math_terms(z, 2.0 / 11, 2.0 / 13, 2.0 / 15, p);
    return math_terms(z, 2.0 / 5, 2.0 / 7, 2.0 / 9, p);
}
#endif

// x 2^k, where 2^k may not be normal.
HAL_FUNCTION R REAL(scaled)(R x, i32 k) {
    return x * REAL(two_to)(k >> 1) * REAL(two_to)(k - (k >> 1));
}

// Write a positive number as 2^exponent times a mantissa near 1, and return that.
HAL_FUNCTION R REAL(mantissa)(R x, i32 *exponent) {
    const i32 tiny = x < R_LEAST_NORMAL, width = HAL_BITS(R) == 32 ? 23 : 52;
    const R_BITS bits = REAL(bits)(tiny ? x * R_RESCALE : x);
    const R_BITS above = bits - REAL(bits)(NUMBER(0.7071067811865476));
    const i32 whole = (i32)(u32)(above >> (HAL_BITS(R) - 32)) >> (width + 32 - HAL_BITS(R));
    *exponent = whole - (tiny ? R_RESCALE_LOG2 : 0);
    return REAL(from_bits)(bits - (above >> width << width));
}

// The logarithm of x, given that it is y if x is positive and finite.
HAL_FUNCTION R REAL(log_or_limit)(R x, R y) {
    return x < 0 ? R_NAN : x == 0 ? -R_INFINITY : x < R_INFINITY ? y : x;
}

#if HAL_BITS(R) == 64
// Unlike the dialect's, for a mantissa near 1 only.
HAL_FUNCTION f64 math_log_of_normal_f64(f64 mantissa, i32 k) {
    const f64 f = mantissa - 1, s = f / (2 + f), z = s * s, whole = (f64)k;
    const f64 p = hal_fma_f64(math_atanh_tail(z), z, 2.0 / 3);
    const f64 small = hal_fma_f64(s, hal_fma_f64(p, z, -f), whole * MATH_LN2_LOW);
    return hal_fma_f64(whole, MATH_LN2_HIGH, f + small);
}

HAL_FUNCTION f64 math_log_f64(f64 x) {
    i32 exponent;
    const f64 mantissa = math_mantissa_f64(x, &exponent);
    return math_log_or_limit_f64(x, math_log_of_normal_f64(mantissa, exponent));
}

HAL_FUNCTION f64 math_exp_f64(f64 x) {
    i32 k;
    const f64 q = math_reduced_expm1_f64(x > 710 ? 710 : x < -746 ? -746 : x, &k);
    return math_scaled_f64(1 + q, k);
}

HAL_FUNCTION f64 math_expm1_f64(f64 x) {
    i32 k;
    const f64 q = math_reduced_expm1_f64(x > 710 ? 710 : x < -40 ? -40 : x, &k);
    const f64 half_scale = math_two_to_f64(k - 1);
    return hal_abs_f64(x) < 1e-17 ? x : 2 * hal_fma_f64(half_scale, q, half_scale - 0.5);
}

HAL_FUNCTION f64 math_tanh_f64(f64 x) {
    const f64 size = hal_abs_f64(x);
    i32 k;
    const f64 q = math_reduced_expm1_f64(2 * (size > 20 ? 20 : size), &k);
    const f64 t = hal_fma_f64(math_two_to_f64(k), q, math_two_to_f64(k) - 1);
    return math_copysign_f64(t / (t + 2), x);
}
#endif
