// The error functions and the smooth activations. They use only IEEE operations and no branch, so
// they give the same bits on every platform and vectorise on a CPU. Each polynomial interpolates
// its function at Chebyshev's nodes, and has its highest power first.
#if HAL_HIP && HAL_BITS(R) == 64 // unrolled, the coefficients would spill out of the registers
#define EACH_POWER(power, n) _Pragma("unroll 1") for (i32 power = 0; power < (n); ++power)
#else
#define EACH_POWER HAL_EACH
#endif
#define HORNER(sum, coefficients, x)                               \
    R sum = coefficients[0];                                       \
    EACH_POWER(power, (i32)(sizeof(coefficients) / sizeof(R)) - 1) \
        sum = hal_fma(R, sum, x, coefficients[power + 1]);

// Clamp x to within `limit` of zero, and keep a NaN.
HAL_FUNCTION R REAL(within)(R x, R limit) { return x > limit ? limit : x < -limit ? -limit : x; }

// exp(-factor x^2), for a power of two `factor`. What rounding took from the square is put back.
HAL_FUNCTION R REAL(gaussian)(R x, R factor) {
    const R bounded = REAL(within)(x, 40), square = bounded * bounded;
    const R e = hal_exp(R, -factor * square);
    return hal_fma(R, e, factor * hal_fma(R, -bounded, bounded, square), e);
}

// erfc(x) exp(x^2), from zero to where erfc underflows. Times x + pivot, it is a polynomial in
// (x - pivot) / (x + pivot).
HAL_FUNCTION R REAL(erfcx)(R x) {
#if HAL_BITS(R) == 32
    const R pivot = 2, last = 10.5f;
    const R c[] = {-6.8209956e-05f, -0.0005555357f, -0.00070624787f, 0.0030709587f, 0.006428935f,
                   -0.021512244f,   -0.036435083f,  0.27947253f,     -0.68716097f,  1.0215827f};
#else
    const R pivot = 4, last = 28;
    const R c[] = {
        -3.227131784144005e-09, -1.490396715699329e-08, 1.0296397494415425e-08,
        1.2738540695049036e-07, -8.667466799943592e-08, -8.522279909356253e-07,
        1.4314173217233973e-06, 4.699262077965546e-06,  -1.88636825726794e-05,
        -3.637368094617784e-06, 0.00017681347792436317, -0.0004550520850287462,
        -0.0002809589581115879, 0.006112055557500744,   -0.026370053333114825,
        0.07638151491851647,    -0.17401093724020053,   0.3308515878775732,
        -0.540853831313232,     0.7732087022652453,     -0.976548729080882,
        1.095995661000491};
#endif
    const R bounded = x > last ? last : x, inverse = hal_tame_div(R, (R)1, bounded + pivot);
    const R t = (bounded - pivot) * inverse;
    HORNER(sum, c, t)
    return sum * inverse;
}

// erf(x), for x from -1 to 1.
HAL_FUNCTION R REAL(central_erf)(R x) {
#if HAL_BITS(R) == 32
    const R c[] = {7.875875e-05f, -0.00080168643f, 0.0051890872f, -0.026854211f,
                   0.11283594f,   -0.37612626f,    0.12837917f};
#else
    const R c[] = {
        5.957176147748911e-11,   -1.1372848856791674e-09, 1.4659775274047436e-08,
        -1.6350312701054695e-07, 1.6461000484121368e-06,  -1.4925595266831182e-05,
        0.0001205533111164271,   -0.000854832698083379,   0.0052239776248180145,
        -0.026866170645076792,   0.11283791670954879,     -0.3761263890318375,
        0.1283791670955126};
#endif
    const R square = x * x;
    HORNER(sum, c, square)
    return hal_fma(R, sum, x, x);
}

HAL_FUNCTION R REAL(erf)(R x) {
    const R bounded = REAL(within)(x, 6), size = hal_abs(R, bounded);
    const R outer = hal_fma(R, -REAL(erfcx)(size), REAL(gaussian)(size, 1), 1);
    return size < 1 ? REAL(central_erf)(bounded) : REAL(copysign)(outer, x);
}

HAL_FUNCTION R REAL(erfc)(R x) {
    const R size = hal_abs(R, x), tail = REAL(erfcx)(size) * REAL(gaussian)(x, 1);
    return size < (R)0.5f ? 1 - REAL(central_erf)(x) : x < 0 ? 2 - tail : tail;
}

HAL_FUNCTION R REAL(erf_slope)(R x) { return NUMBER(1.1283791670955126) * REAL(gaussian)(x, 1); }

HAL_FUNCTION R REAL(erfinv_slope)(R y) {
    return NUMBER(0.886226925452758) / REAL(gaussian)(y, 1);
}

// A guess that is good to 0.3%, and Halley's steps, each of which triples its digits.
HAL_FUNCTION R REAL(erfinv)(R x) {
    const R c[] = {-0.00033551853f, 0.0018527679f, -0.0026884826f, -0.0023569919f,
                   0.014492175f,    -0.04486362f,  1.1628177f,     3.2993813f};
    const R size = hal_abs(R, x), t = hal_sqrt(R, 4 - hal_log(R, (1 - size) * (1 + size))) - 4;
    HORNER(ratio, c, t)
    R y = size * ratio;
    HAL_EACH(step, HAL_BITS(R) / 32) {
        const R bell = REAL(gaussian)(y, 1);
        const R excess = size < (R)0.625f ? REAL(central_erf)(y) - size
                                          : hal_fma(R, -REAL(erfcx)(y), bell, 1 - size);
        y -= excess / hal_fma(R, y, excess, NUMBER(1.1283791670955126) * bell);
    }
    return REAL(copysign)(size == 1 ? R_INFINITY : y, x);
}

// The standard normal distribution up to x, given exp(-x^2 / 2).
HAL_FUNCTION R REAL(normal_cdf)(R x, R bell) {
    const R tail = (R)0.5f * REAL(erfcx)(hal_abs(R, x) * NUMBER(0.7071067811865476)) * bell;
    return x < 0 ? tail : 1 - tail;
}

// x times a weight that vanishes as x falls, so that the product at -infinity is zero.
HAL_FUNCTION R REAL(gated)(R x, R weight) { return (x < -R_HUGE ? -R_HUGE : x) * weight; }

// Far above zero the bell no longer matters. It is held there, as subnormals are slow on a CPU.
HAL_FUNCTION R REAL(gelu)(R x) {
    return REAL(gated)(x, REAL(normal_cdf)(x, REAL(gaussian)(x > 10 ? 10 : x, (R)0.5f)));
}

HAL_FUNCTION R REAL(gelu_slope)(R x) {
    const R held = x > 10 ? 10 : x, bell = REAL(gaussian)(held, (R)0.5f);
    return REAL(normal_cdf)(x, bell) + REAL(gated)(held, NUMBER(0.3989422804014327) * bell);
}

// Return the sigmoid of x, and set `*slope` to its derivative.
HAL_FUNCTION R REAL(logistic)(R x, R *slope) {
    const R e = hal_exp(R, -hal_abs(R, x > 60 ? 60 : x)), above = hal_tame_div(R, (R)1, 1 + e);
    *slope = e * above * above;
    return x < 0 ? e * above : above;
}

HAL_FUNCTION R REAL(silu)(R x) {
    R slope;
    return REAL(gated)(x, REAL(logistic)(x, &slope));
}

HAL_FUNCTION R REAL(silu_slope)(R x) {
    R slope;
    const R weight = REAL(logistic)(x, &slope);
    return hal_fma(R, REAL(within)(x, 1000), slope, weight);
}

// The approximation (1 + tanh(u)) / 2 is the sigmoid of 2 u, which does not cancel below zero.
HAL_FUNCTION R REAL(tanh_gelu_weight)(R x, R *slope) {
    const R linear = NUMBER(1.5957691216057308), cubic = NUMBER(0.07135481627260025);
    const R weight = REAL(logistic)(x * hal_fma(R, cubic, x * x, linear), slope);
    *slope *= hal_fma(R, 3 * cubic, x * x, linear);
    return weight;
}

HAL_FUNCTION R REAL(tanh_gelu)(R x) {
    R slope;
    return REAL(gated)(x, REAL(tanh_gelu_weight)(x, &slope));
}

HAL_FUNCTION R REAL(tanh_gelu_slope)(R x) {
    const R bounded = REAL(within)(x, 40);
    R slope;
    const R weight = REAL(tanh_gelu_weight)(bounded, &slope);
    return hal_fma(R, bounded, slope, weight);
}
#undef HORNER
#undef EACH_POWER
