// A product of floats, real or complex, is kept as a fraction and a power of two. Out of order, a
// plain one could overflow in one part and meet a zero in another, and so make a NaN of
// 0 * 1 * 2 * ... * 99. The exponent has 64 bits, so that it is exact for any number of factors.
HAL_FUNCTION F power_of_two(i32 n) { return from_bits((Bits)(n + BIAS) << FRACTION_BITS); }

// Return the bits of the part that is larger in magnitude, with the sign shifted out.
HAL_FUNCTION Bits magnitude_bits(W x) {
#if IS_COMPLEX
    const Bits re = bits_of(x.re) << 1, im = bits_of(x.im) << 1;
    return re > im ? re : im;
#else
    return bits_of(x) << 1;
#endif
}

// Scaling by a normal power of two is exact, and leaves 0, inf and NaN as they are. The fraction of
// a subnormal number is still below 1, by up to FRACTION_BITS powers of two.
HAL_FUNCTION i32 exponent_of(W x) {
    const i32 own = (i32)(magnitude_bits(x) >> (FRACTION_BITS + 1)) - BIAS;
    return own < BIAS ? own : BIAS - 1;
}
HAL_FUNCTION W fraction_of(W x) { return stretched(x, power_of_two(-exponent_of(x))); }

HAL_FUNCTION W unscaled(W fraction, i64 exponent) {
    const i64 most = 2 * (BIAS - 1), above = exponent > -most ? exponent : -most;
    const i32 bounded = (i32)(above < most ? above : most), first = bounded >> 1;
    return stretched(stretched(fraction, power_of_two(first)), power_of_two(bounded - first));
}
