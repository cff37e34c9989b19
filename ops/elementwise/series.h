// The parts of the dialect's exponentials and logarithms, spelt alike for both precisions.
#if HAL_BITS(R) == 32
#define math_two_to_f32 hal_power_of_two
#define math_reduced_expm1_f32 hal_reduced_expm1
#define math_log_of_mantissa_f32(x) hal_log_of_normal(x, 0)
#else
#define math_log_of_mantissa_f64 hal_log_f64
HAL_FUNCTION f64 math_two_to_f64(i32 k) { return hal_f64_from_bits((u64)((u32)k + 1023) << 52); }
HAL_FUNCTION f64 math_reduced_expm1_f64(f64 x, i32 *k) {
    u64 biased;
    const f64 q = hal_reduced_expm1_f64(x, &biased);
    *k = (i32)((u32)biased - 2046);
    return q;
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
