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
