// Logarithms, hyperbolic functions and the cube root. They use only IEEE operations and no branch,
// so they give the same bits on every platform and vectorise on a CPU.
HAL_FUNCTION R REAL(exp2)(R x) {
    const R limit = 2 * R_EXP_LIMIT, bounded = x > limit ? limit : x < -limit ? -limit : x;
    const R shifted = bounded + R_ROUNDER;
    i32 k;
    const R q = REAL(reduced_expm1)((bounded - (shifted - R_ROUNDER)) * R_LN2, &k);
    return REAL(scaled)(1 + q, (i32)((u32)k + (u32)(REAL(bits)(shifted) - REAL(bits)(R_ROUNDER))));
}

// What rounding 1 + x lost comes back as the first term of a series.
HAL_FUNCTION R REAL(log1p)(R x) {
    const R sum = 1 + x, lost = (x - (sum - 1)) / sum;
    const R y = hal_log(R, sum) + (((sum > 0) & (sum < R_ROUNDER)) ? lost : 0);
    return sum == 1 ? x : y;
}

// The exponent of x times `high + low`, plus the mantissa's logarithm times `scale`.
HAL_FUNCTION R REAL(log_in_base)(R x, R high, R low, R scale) {
    i32 exponent;
    const R mantissa = REAL(mantissa)(x, &exponent), whole = (R)exponent;
    const R rest = hal_fma(R, REAL(log_of_mantissa)(mantissa), scale, whole * low);
    const R y = hal_fma(R, whole, high, rest);
    return x < 0 ? R_NAN : x == 0 ? -R_INFINITY : x < R_INFINITY ? y : x;
}

HAL_FUNCTION R REAL(log2)(R x) { return REAL(log_in_base)(x, 1, 0, R_LOG2_E); }
HAL_FUNCTION R REAL(log10)(R x) {
    return REAL(log_in_base)(x, NUMBER(0.301025390625), NUMBER(4.605038981195214e-6), R_LOG10_E);
}

HAL_FUNCTION R REAL(cosh)(R x) {
    const R size = hal_abs(R, x);
    i32 k;
    const R q = REAL(reduced_expm1)(size > R_EXP_LIMIT + 2 ? R_EXP_LIMIT + 2 : size, &k);
    const R rising = REAL(scaled)(1 + q, k - 1);
    return rising + (R)0.25f / rising;
}

HAL_FUNCTION R REAL(sinh)(R x) {
    const R size = hal_abs(R, x);
    i32 k;
    const R q = REAL(reduced_expm1)(size > R_EXP_LIMIT + 2 ? R_EXP_LIMIT + 2 : size, &k);
    const R t = hal_fma(R, REAL(two_to)(k), q, REAL(two_to)(k) - 1);
    const R y = size > 20 ? REAL(scaled)(1 + q, k - 1) : (R)0.5f * (t + t / (t + 1));
    return size < 1 / R_SWAMPS_ONE ? x : REAL(copysign)(y, x);
}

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

HAL_FUNCTION R REAL(logaddexp2)(R a, R b) {
    const R above = REAL(log1p)(REAL(exp2)(-hal_abs(R, a - b))) * R_LOG2_E;
    return (a > b ? a : b) + (a == b ? 1 : above);
}

// Newton's steps refine the inverse of the root, which takes no division. The last one is on the
// root itself, with an exact residual, so a cube gives back its root.
HAL_FUNCTION R REAL(cbrt)(R x) {
    i32 exponent;
    const R mantissa = REAL(mantissa)(hal_abs(R, x), &exponent), f = mantissa - 1;
    const i32 thirds = (i32)((u32)(exponent + 1200) / 3) - 400, left = exponent - 3 * thirds;
    const R cube = mantissa * REAL(two_to)(left), third = 1 / (R)3;
    R inverse = hal_fma(R, hal_fma(R, hal_fma(R, -14 / (R)81, f, 2 / (R)9), f, -third), f, 1);
    inverse *= left == 0 ? 1.0f : left == 1 ? 0.793700526f : 0.629960525f;
    HAL_EACH(step, HAL_BITS(R) / 32) {
        const R excess = hal_fma(R, cube * inverse, inverse * inverse, -1);
        inverse = hal_fma(R, -third * inverse, excess, inverse);
    }
    const R slope = inverse * inverse, root = cube * slope, square = root * root;
    const R lost = hal_fma(R, root, root, -square);
    const R residual = hal_fma(R, lost, root, hal_fma(R, square, root, -cube));
    const R y = hal_fma(R, -third * slope, residual, root) * REAL(two_to)(thirds);
    return (REAL(isfinite)(x) & (x != 0)) ? REAL(copysign)(y, x) : x;
}
