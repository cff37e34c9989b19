// Logarithms and hyperbolic functions. Like the dialect's, the float32 ones have no branch, so they
// vectorise on a CPU and give the same bits everywhere.
#if HAL_BITS(R) == 64
#define math_exp2_f64 exp2
#define math_log1p_f64 log1p
#define math_log2_f64 log2
#define math_log10_f64 log10
#define math_sinh_f64 sinh
#define math_cosh_f64 cosh
#else
HAL_FUNCTION f32 math_scaled(f32 x, i32 k) {
    return x * hal_power_of_two(k >> 1) * hal_power_of_two(k - (k >> 1));
}

HAL_FUNCTION f32 math_exp2_f32(f32 x) {
    x = x > 130.0f ? 130.0f : x < -152.0f ? -152.0f : x;
    const f32 shifted = x + 12582912.0f;
    i32 k;
    const f32 q = hal_reduced_expm1((x - (shifted - 12582912.0f)) * R_LN2, &k);
    return math_scaled(1.0f + q, k + (i32)(hal_f32_bits(shifted) - 0x4b400000u));
}

// What rounding 1 + x lost comes back as the first term of a series.
HAL_FUNCTION f32 math_log1p_f32(f32 x) {
    const f32 sum = 1.0f + x, lost = (x - (sum - 1.0f)) / sum;
    const f32 y = hal_log_f32(sum) + ((sum > 0) & (sum < 1e7f) ? lost : 0);
    return sum == 1.0f ? x : y;
}

// The exponent of x times `high + low`, plus the mantissa's logarithm times `scale`.
HAL_FUNCTION f32 math_log_in_base(f32 x, f32 high, f32 low, f32 scale) {
    const i32 tiny = x < 1.17549435e-38f;
    const u32 bits = hal_f32_bits(tiny ? x * 8388608.0f : x);
    const i32 exponent = (i32)(bits - 0x3f3504f3u) >> 23;
    const f32 whole = (f32)(exponent - (tiny ? 23 : 0));
    const f32 rest = hal_log_of_normal(hal_f32_from_bits(bits - ((u32)exponent << 23)), 0);
    const f32 y = hal_fma_f32(whole, high, hal_fma_f32(rest, scale, whole * low));
    return x < 0 ? HAL_NAN : x == 0 ? -HAL_INFINITY : x < HAL_INFINITY ? y : x;
}

HAL_FUNCTION f32 math_log2_f32(f32 x) { return math_log_in_base(x, 1, 0, R_LOG2_E); }
HAL_FUNCTION f32 math_log10_f32(f32 x) {
    return math_log_in_base(x, 0.301025390625f, 4.60503898e-6f, R_LOG10_E);
}

HAL_FUNCTION f32 math_cosh_f32(f32 x) {
    const f32 size = hal_abs_f32(x);
    i32 k;
    const f32 q = hal_reduced_expm1(size > 90.0f ? 90.0f : size, &k);
    const f32 rising = math_scaled(1.0f + q, k - 1);
    return rising + 0.25f / rising;
}

HAL_FUNCTION f32 math_sinh_f32(f32 x) {
    const f32 size = hal_abs_f32(x);
    i32 k;
    const f32 q = hal_reduced_expm1(size > 90.0f ? 90.0f : size, &k);
    const f32 t = hal_fma_f32(hal_power_of_two(k), q, hal_power_of_two(k) - 1.0f);
    const f32 y = size > 10.0f ? math_scaled(1.0f + q, k - 1) : 0.5f * (t + t / (t + 1.0f));
    return size < 1e-4f ? x : math_copysign_f32(y, x);
}
#endif

HAL_FUNCTION R REAL(asinh)(R x) {
    const R size = hal_abs(R, x), square = size * size;
    const R near = size + square / (1 + hal_sqrt(R, 1 + square));
    const i32 far = size > R_SWAMPS_ONE;
    return REAL(copysign)(REAL(log1p)(far ? size - 1 : near) + (far ? R_LN2 : 0), x);
}

HAL_FUNCTION R REAL(acosh)(R x) {
    const R t = x - 1, near = t + hal_sqrt(R, hal_fma(R, t, t, 2 * t));
    const i32 far = x > R_SWAMPS_ONE;
    const R y = REAL(log1p)(far ? t : near) + (far ? R_LN2 : 0);
    return x < 1 ? R_NAN : y;
}

HAL_FUNCTION R REAL(atanh)(R x) {
    const R size = hal_abs(R, x), y = (R)0.5f * REAL(log1p)(2 * size / (1 - size));
    return size > 1 ? R_NAN : REAL(copysign)(y, x);
}

HAL_FUNCTION R REAL(logaddexp)(R a, R b) {
    const R gap = a == b ? 0 : hal_abs(R, a - b); // equal infinities have no difference
    return (a > b ? a : b) + REAL(log1p)(hal_exp(R, -gap));
}
