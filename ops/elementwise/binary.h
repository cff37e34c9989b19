// Floats as a fraction and a power of two.

// Return a fraction from 0.5 up to 1 in size. Zero, infinity and NaN stay, with an exponent of 0.
HAL_FUNCTION R REAL(frexp)(R x, i32 *exponent) {
    const i32 tiny = hal_abs(R, x) < R_LEAST_NORMAL, width = HAL_BITS(R) == 32 ? 23 : 52;
    const i32 stays = (x == 0) | !REAL(isfinite)(x);
    const R_BITS bits = REAL(bits)(tiny ? x * R_RESCALE : x);
    const R_BITS field = REAL(bits)(R_INFINITY), of_half = REAL(bits)((R)0.5f);
    const i32 whole = (i32)((bits & field) >> width) - (i32)(of_half >> width);
    *exponent = stays ? 0 : whole - (tiny ? R_RESCALE_LOG2 : 0);
    return stays ? x : REAL(from_bits)((bits & ~field) | of_half);
}

// Only the last multiplication rounds. Beyond `limit`, every result is zero or infinite.
HAL_FUNCTION R REAL(ldexp)(R x, i64 by) {
    const i32 limit = HAL_BITS(R) == 32 ? 160 : 1100;
    i32 own;
    const R fraction = REAL(frexp)(x, &own);
    const i32 sum = own + (i32)(by > 4096 ? 4096 : by < -4096 ? -4096 : by);
    return REAL(scaled)(fraction, sum > limit ? limit : sum < -limit ? -limit : sum);
}
