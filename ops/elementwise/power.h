// Powers of floats.
HAL_FUNCTION R REAL(pow_half)(R x) {
    return x == -R_INFINITY ? R_INFINITY : hal_abs(R, hal_sqrt(R, x));
}

#if HAL_BITS(R) == 32 && HAL_CPU && HAL_HAS_FP64
// |x|^y as 2^(y log2 |x|). float64 has the spare bits that this loses, and it has no branch.
HAL_FUNCTION f32 math_power_of_size_f32(f32 x, f32 y) {
    const u64 bits = hal_f64_bits(hal_abs_f32(x));
    const i32 exponent = (i32)((u32)(bits >> 32) - 0x3fe6a09eu) >> 20;
    const f64 m = hal_f64_from_bits(bits - ((u64)(i64)exponent << 52));
    const f64 s = (m - 1) / (m + 1), z = s * s;
    f64 p = hal_fma_f64(hal_fma_f64(hal_fma_f64(1.0 / 11, z, 1.0 / 9), z, 1.0 / 7), z, 1.0 / 5);
    p = hal_fma_f64(hal_fma_f64(p, z, 1.0 / 3), z, 1.0);
    f64 t = y * hal_fma_f64(s * p, 2 * 1.4426950408889634, (f64)exponent);
    t = t > 200 ? 200 : t < -200 ? -200 : t;
    const f64 shifted = t + 6755399441055744.0; // adding 1.5 * 2^52 rounds to whole
    const f64 r = (t - (shifted - 6755399441055744.0)) * 0.6931471805599453;
    f64 e = hal_fma_f64(hal_fma_f64(1.0 / 40320, r, 1.0 / 5040), r, 1.0 / 720);
    e = hal_fma_f64(hal_fma_f64(hal_fma_f64(e, r, 1.0 / 120), r, 1.0 / 24), r, 1.0 / 6);
    e = hal_fma_f64(hal_fma_f64(hal_fma_f64(e, r, 0.5), r, 1.0), r, 1.0);
    return (f32)(e * hal_f64_from_bits((hal_f64_bits(shifted) + 1023) << 52));
}
#elif HAL_BITS(R) == 64
// (2 atanh(s) - 2 s - 2 s^3 / 3) / s^5, for z = s^2.
HAL_FUNCTION f64 math_atanh_tail(f64 z) {
    f64 p = HAL_HORNER(HAL_HORNER(2.0 / 25, z, 2.0 / 23, 2.0 / 21), z, 2.0 / 19, 2.0 / 17);
    p = HAL_HORNER(HAL_HORNER(p, z, 2.0 / 15, 2.0 / 13), z, 2.0 / 11, 2.0 / 9);
    return HAL_HORNER(p, z, 2.0 / 7, 2.0 / 5);
}

// |x|^y as exp(y log |x|). The logarithm needs 64 bits, so each `low` has what its namesake lacks.
HAL_FUNCTION f64 math_power_of_size_f64(f64 x, f64 y) {
    i32 exponent, k;
    const f64 f = math_mantissa_f64(hal_abs_f64(x), &exponent) - 1, under = 2 + f;
    const f64 inverse = 1 / under, s = f * inverse;
    const f64 s_low = (hal_fma_f64(-s, under, f) - s * (f - (under - 2))) * inverse;
    const f64 z = s * s, z_low = hal_fma_f64(2 * s, s_low, hal_fma_f64(s, s, -z));
    const f64 cube = z * s, cube_low = hal_fma_f64(z, s, -cube) + (z_low * s + z * s_low);
    const f64 tail = hal_fma_f64(z, math_atanh_tail(z), 3.700743415417188e-17);
    const f64 p = 2.0 / 3 + tail, p_low = tail - (p - 2.0 / 3);
    const f64 rest = cube * p;
    const f64 rest_low = hal_fma_f64(cube, p, -rest) + (cube * p_low + cube_low * p);
    const f64 near = 2 * s + rest, near_low = (rest - (near - 2 * s)) + (rest_low + 2 * s_low);
    const f64 far = exponent * HAL_LN2_HIGH64, sum = far + near;
    const f64 sum_low = hal_fma_f64((f64)exponent, HAL_LN2_LOW64, (near - (sum - far)) + near_low);
    const f64 whole = sum + sum_low, whole_low = sum_low - (whole - sum);
    const f64 t = y * whole, t_low = hal_fma_f64(y, whole_low, hal_fma_f64(y, whole, -t));
    const f64 q = math_reduced_expm1_f64(t > 746 ? 746 : t < -746 ? -746 : t, &k);
    return math_scaled_f64(1 + hal_fma_f64(hal_abs_f64(t) < 746 ? t_low : 0, 1 + q, q), k);
}
#endif

#if HAL_BITS(R) == 64 || (HAL_CPU && HAL_HAS_FP64)
HAL_FUNCTION R REAL(any_power)(R x, R y) {
    const R size = hal_abs(R, x), halved = (R)0.5f * y;
    const i32 whole = REAL(trunc)(y) == y, odd = whole & (REAL(trunc)(halved) != halved);
    const R extreme = (size == 0) == (y < 0) ? R_INFINITY : 0;
    R power = REAL(power_of_size)(x, y);
    power = ((size == 0) | (size == R_INFINITY)) ? extreme : power;
    power = size == 1 ? 1 : power;
    power = odd ? REAL(copysign)(power, x) : power;
    power = ((x != x) | (y != y) | ((x < 0) & (size < R_INFINITY) & !whole)) ? R_NAN : power;
    return ((x == 1) | (y == 0)) ? 1 : power;
}
#else
HAL_FUNCTION R REAL(any_power)(R x, R y) { return pow(x, y); }
#endif

// The scale keeps the square in range wherever the result is, and changes no rounding.
HAL_FUNCTION R REAL(inverse_square)(R x) {
    const R scale = hal_abs(R, x) > 1 ? (R)0x1p-32f : (R)0x1p32f, scaled = x * scale;
    return scale * scale / (scaled * scaled);
}

// The common exponents have kernels of their own as scalars (power.py), and an array of them must
// give the same bits.
HAL_FUNCTION R REAL(pow)(R x, R y) {
    const R size = hal_abs(R, y), root = size == (R)0.5f ? REAL(pow_half)(x) : x;
    const R positive = y == 2 ? x * x : y == 3 ? x * x * x : root;
    const R negative = y == -2 ? REAL(inverse_square)(x) : 1 / root;
    const i32 common = (size == (R)0.5f) | (size == 1) | (size == 2) | (y == 3);
    return common ? (y < 0 ? negative : positive) : REAL(any_power)(x, y);
}
