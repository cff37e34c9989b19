// One step of a dot product in W, whose real and imaginary parts have the type F.
HAL_FUNCTION W multiply_add(W a, W b, W sum) {
#if HAL_KIND(W) == HAL_COMPLEX
    sum.re = hal_fma(F, -a.im, b.im, hal_fma(F, a.re, b.re, sum.re));
    sum.im = hal_fma(F, a.im, b.re, hal_fma(F, a.re, b.im, sum.im));
    return sum;
#elif HAL_KIND(W) == HAL_FLOAT
    return hal_fma(W, a, b, sum);
#else
    return sum + a * b; // unsigned, so it wraps; a part is too short to wrap a count of bools
#endif
}

// A sum that underflows is -0.0 or 0.0, as a tile's padding has it, so every zero is stored as 0.0.
// This goes by the bits, since Mesa drops an addition of zero.
#if HAL_KIND(F) == HAL_FLOAT
HAL_FUNCTION F plain_zero(F x) { return HAL_JOIN(HAL_JOIN(hal_, F), _bits)(x) << 1 ? x : 0; }
#endif
HAL_FUNCTION Y finished(W sum) {
#if HAL_KIND(W) == HAL_COMPLEX
    sum.re = plain_zero(sum.re), sum.im = plain_zero(sum.im);
#elif HAL_KIND(W) == HAL_FLOAT
    sum = plain_zero(sum);
#endif
    return hal_cast(W, Y, sum);
}
