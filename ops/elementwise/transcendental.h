// Transcendental functions of complex numbers, with the special cases of C99's Annex G.

// factor * exp(x), which may be finite though exp(x) is not.
HAL_FUNCTION R REAL(times_exp)(R factor, R x) {
    const i32 large = x > R_EXP_LIMIT;
    const R e = hal_exp(R, large ? (R)0.5f * x : x);
    return large ? e * factor * e : e * factor;
}

HAL_FUNCTION Z COMPLEX(exp)(Z z) {
    R re = REAL(times_exp)(REAL(cos)(z.im), z.re), im = REAL(times_exp)(REAL(sin)(z.im), z.re);
    if (REAL(isinf)(z.re) && !REAL(isfinite)(z.im)) {
        re = z.re > 0 ? z.re : 0;
        im = z.re > 0 ? R_NAN : REAL(copysign)(0, z.im);
    }
    return COMPLEX(make)(re, z.im == 0 ? z.im : im);
}

HAL_FUNCTION Z COMPLEX(exp2)(Z z) {
    return COMPLEX(exp)(COMPLEX(make)(z.re * R_LN2, z.im * R_LN2));
}

HAL_FUNCTION Z COMPLEX(expm1)(Z z) {
    const Z e = COMPLEX(exp)(z);
    const R sine = REAL(sin)((R)0.5f * z.im);
    const R near = hal_fma(R, hal_expm1(R, z.re), REAL(cos)(z.im), -2 * sine * sine) + 0;
    return COMPLEX(make)(hal_abs(R, z.re) < 1 ? near : e.re - 1, e.im);
}

// log |z|. Near the unit circle it comes from |z|^2 - 1, which keeps more of its digits.
HAL_FUNCTION R COMPLEX(log_size)(Z z) {
    const R a = hal_abs(R, z.re), b = hal_abs(R, z.im), most = a > b ? a : b, least = a > b ? b : a;
    if (most > (R)0.7f && most < 2 && least < 2)
        return (R)0.5f * REAL(log1p)(hal_fma(R, least, least, (most - 1) * (most + 1)));
    const R scale = COMPLEX(safe_scale)(z), shift = R_RESCALE_LOG2 * R_LN2;
    const R scaled = hal_log(R, REAL(hypot)(a * scale, b * scale));
    return scale > 1 ? scaled - shift : scale < 1 ? scaled + shift : scaled;
}

HAL_FUNCTION Z COMPLEX(log_times)(Z z, R factor) {
    return COMPLEX(make)(factor * COMPLEX(log_size)(z), factor * REAL(atan2)(z.im, z.re));
}
HAL_FUNCTION Z COMPLEX(log)(Z z) { return COMPLEX(log_times)(z, 1); }
HAL_FUNCTION Z COMPLEX(log2)(Z z) { return COMPLEX(log_times)(z, R_LOG2_E); }
HAL_FUNCTION Z COMPLEX(log10)(Z z) { return COMPLEX(log_times)(z, R_LOG10_E); }

HAL_FUNCTION Z COMPLEX(log1p)(Z z) {
    Z w = COMPLEX(log)(COMPLEX(make)(1 + z.re, z.im));
    if (z.re > (R)-0.25f && z.re < 1 && hal_abs(R, z.im) < 1)
        w.re = (R)0.5f * REAL(log1p)(hal_fma(R, z.re, z.re, hal_fma(R, z.im, z.im, 2 * z.re)));
    return w;
}

// (cosh(x) * c, sinh(x) * s)
HAL_FUNCTION Z COMPLEX(hyperbolic_pair)(R x, R c, R s) {
    const R size = hal_abs(R, x), e = hal_exp(R, (R)0.5f * size), rest = size > R_EXP_LIMIT ? e : 1;
    const R even = size > R_EXP_LIMIT ? (R)0.5f * e : REAL(cosh)(x);
    const R odd = size > R_EXP_LIMIT ? REAL(copysign)(even, x) : REAL(sinh)(x);
    return COMPLEX(make)(even * c * rest, odd * s * rest);
}

HAL_FUNCTION Z COMPLEX(cosh)(Z z) {
    Z w = COMPLEX(hyperbolic_pair)(z.re, REAL(cos)(z.im), REAL(sin)(z.im));
    if (!REAL(isfinite)(z.im)) {
        w.re = REAL(isinf)(z.re) ? R_INFINITY : R_NAN;
        w.im = z.re == 0 ? 0 : R_NAN;
    }
    if (z.im == 0) w.im = z.re == z.re ? z.im * REAL(copysign)(1, z.re) : 0;
    return w;
}

HAL_FUNCTION Z COMPLEX(sinh)(Z z) {
    const Z pair = COMPLEX(hyperbolic_pair)(z.re, REAL(sin)(z.im), REAL(cos)(z.im));
    const i32 kept = !REAL(isfinite)(z.im) && (z.re == 0 || REAL(isinf)(z.re));
    const R a = z.re, b = z.im, re = pair.im, im = pair.re;
    return COMPLEX(make)(kept ? a : re, b == 0 ? b : im);
}

HAL_FUNCTION Z COMPLEX(tanh)(Z z) {
    const R a = z.re, b = z.im, size = hal_abs(R, a), s = REAL(sin)(b), c = REAL(cos)(b);
    const R odd = REAL(sinh)(a), under = hal_fma(R, odd, odd, c * c);
    R re = odd * hal_sqrt(R, hal_fma(R, odd, odd, 1)) / under, im = s * c / under;
    if (size > 20) {
        re = REAL(copysign)(1, a);
        im = size == R_INFINITY ? REAL(copysign)(0, b) : 4 * s * c * hal_exp(R, -2 * size);
        if (size < R_INFINITY && !REAL(isfinite)(b)) re = R_NAN;
    }
    return COMPLEX(make)(a == 0 ? a : re, b == 0 ? b : im);
}

HAL_FUNCTION b8 COMPLEX(is_far)(Z z) {
    return hal_abs(R, z.re) > R_SWAMPS_ONE || hal_abs(R, z.im) > R_SWAMPS_ONE;
}

// asin(z), or with `cosine` acos(z), by Kahan's formulas on the roots of 1 - z and 1 + z.
HAL_FUNCTION Z COMPLEX(arc)(Z z, i32 cosine) {
    const R a = z.re, b = z.im;
    R up = cosine ? hal_abs(R, b) : a, across = cosine ? a : hal_abs(R, b), times = 1, im;
    if (COMPLEX(is_far)(z)) {
        im = REAL(copysign)(COMPLEX(log_size)(z) + R_LN2, b);
    } else {
        const Z p = COMPLEX(sqrt)(COMPLEX(make)(1 - a, -b));
        const Z q = COMPLEX(sqrt)(COMPLEX(make)(1 + a, b));
        im = REAL(asinh)(p.re * q.im - p.im * q.re);
        if (cosine) up = p.re, across = q.re, times = 2;
        else across = p.re * q.re - p.im * q.im;
    }
    const R re = a == 0 ? (cosine ? R_PI / 2 : a) : times * REAL(atan2)(up, across);
    return COMPLEX(make)(re, cosine ? -im : im);
}

HAL_FUNCTION Z COMPLEX(atanh)(Z z) {
    const R x = hal_abs(R, z.re), y = hal_abs(R, z.im), gap = 1 - x, size = REAL(hypot)(x, y);
    R re = (R)0.25f * REAL(log1p)(4 * x / hal_fma(R, gap, gap, y * y));
    R im = (R)0.5f * REAL(atan2)(2 * y, hal_fma(R, -y, y, gap * (1 + x)));
    if (x == 1 && y < 1 / R_SWAMPS_ONE) re = (R)0.5f * (R_LN2 - hal_log(R, y)); // y^2 may underflow
    if (size > R_HUGE) re = size == R_INFINITY ? 0 : x / size / size, im = y == y ? R_PI / 2 : y;
    return COMPLEX(make)(REAL(copysign)(x == 0 ? 0 : re, z.re), REAL(copysign)(im, z.im));
}

// The others are these, turned by a quarter or mirrored in the diagonal.
HAL_FUNCTION Z COMPLEX(mirror)(Z z) { return COMPLEX(make)(z.im, z.re); }
HAL_FUNCTION Z COMPLEX(cos)(Z z) { return COMPLEX(cosh)(COMPLEX(make)(-z.im, z.re)); }
HAL_FUNCTION Z COMPLEX(sin)(Z z) { return COMPLEX(mirror)(COMPLEX(sinh)(COMPLEX(mirror)(z))); }
HAL_FUNCTION Z COMPLEX(tan)(Z z) { return COMPLEX(mirror)(COMPLEX(tanh)(COMPLEX(mirror)(z))); }
HAL_FUNCTION Z COMPLEX(atan)(Z z) { return COMPLEX(mirror)(COMPLEX(atanh)(COMPLEX(mirror)(z))); }
HAL_FUNCTION Z COMPLEX(asin)(Z z) { return COMPLEX(arc)(z, 0); }
HAL_FUNCTION Z COMPLEX(acos)(Z z) { return COMPLEX(arc)(z, 1); }
HAL_FUNCTION Z COMPLEX(asinh)(Z z) { return COMPLEX(mirror)(COMPLEX(asin)(COMPLEX(mirror)(z))); }
HAL_FUNCTION Z COMPLEX(acosh)(Z z) {
    const Z w = COMPLEX(acos)(z);
    return COMPLEX(make)(hal_abs(R, w.im), REAL(copysign)(w.re, z.im));
}

// A power of z, or in both parts `at_zero` if z is zero.
HAL_FUNCTION Z COMPLEX(power_of)(Z z, Z power, R at_zero) {
    return COMPLEX(choose)((z.re == 0) & (z.im == 0), COMPLEX(make)(at_zero, at_zero), power);
}

HAL_FUNCTION Z COMPLEX(inverse_power_of)(Z z, Z power) {
    return COMPLEX(power_of)(z, COMPLEX(reciprocal)(power), R_NAN);
}

// As in NumPy, a small whole exponent multiplies, so that 1j ** 2 is exactly -1.
HAL_FUNCTION Z COMPLEX(pow)(Z z, Z w) {
    if (w.re == 0 && w.im == 0) return COMPLEX(make)(1, 0);
    if (z.re == 0 && z.im == 0) return COMPLEX(make)(w.re > 0 ? 0 : R_NAN, w.re > 0 ? 0 : R_NAN);
    if (w.im != 0 || !(hal_abs(R, w.re) < 100) || w.re != REAL(trunc)(w.re))
        return COMPLEX(exp)(hal_mul(Z, w, COMPLEX(log)(z)));
    i32 left = (i32)hal_abs(R, w.re);
    for (; !(left & 1); left >>= 1) z = hal_mul(Z, z, z);
    Z product = z;
    while (left >>= 1) {
        z = hal_mul(Z, z, z);
        if (left & 1) product = hal_mul(Z, product, z);
    }
    return COMPLEX(choose)(w.re < 0, COMPLEX(reciprocal)(product), product);
}
