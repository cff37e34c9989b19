// Complex numbers: order, size and roots.
HAL_FUNCTION Z COMPLEX(make)(R re, R im) { return HAL_JOIN(hal_make_, Z)(re, im); }
HAL_FUNCTION Z COMPLEX(negative)(Z z) { return COMPLEX(make)(-z.re, -z.im); }
HAL_FUNCTION Z COMPLEX(conj)(Z z) { return COMPLEX(make)(z.re, -z.im); }
HAL_FUNCTION Z COMPLEX(round)(Z z) { return COMPLEX(make)(REAL(round)(z.re), REAL(round)(z.im)); }
HAL_FUNCTION Z COMPLEX(reciprocal)(Z z) { return hal_div(Z, COMPLEX(make)(1, 0), z); }
HAL_FUNCTION R COMPLEX(abs)(Z z) { return REAL(hypot)(z.re, z.im); }
HAL_FUNCTION b8 COMPLEX(isnan)(Z z) { return (z.re != z.re) | (z.im != z.im); }
HAL_FUNCTION b8 COMPLEX(isinf)(Z z) { return REAL(isinf)(z.re) | REAL(isinf)(z.im); }
HAL_FUNCTION b8 COMPLEX(isfinite)(Z z) { return REAL(isfinite)(z.re) & REAL(isfinite)(z.im); }

// A member at a time, since hiprtc compiles `?:` on whole structs to use scratch memory.
HAL_FUNCTION Z COMPLEX(choose)(i32 first, Z a, Z b) {
    const R a_re = a.re, a_im = a.im, b_re = b.re, b_im = b.im;
    return COMPLEX(make)(first ? a_re : b_re, first ? a_im : b_im);
}

// NumPy's order: by the real part and then the imaginary one, and none with a NaN in either.
HAL_FUNCTION b8 COMPLEX(less)(Z a, Z b) {
    return a.re == b.re ? a.im < b.im : a.re < b.re && a.im == a.im && b.im == b.im;
}
HAL_FUNCTION b8 COMPLEX(less_equal)(Z a, Z b) {
    return a.re == b.re ? a.im <= b.im : COMPLEX(less)(a, b);
}
HAL_FUNCTION Z COMPLEX(maximum)(Z a, Z b) {
    return COMPLEX(choose)(COMPLEX(isnan)(a) | COMPLEX(less_equal)(b, a), a, b);
}
HAL_FUNCTION Z COMPLEX(minimum)(Z a, Z b) {
    return COMPLEX(choose)(COMPLEX(isnan)(a) | COMPLEX(less_equal)(a, b), a, b);
}
HAL_FUNCTION Z COMPLEX(fmax)(Z a, Z b) {
    return COMPLEX(choose)(COMPLEX(isnan)(b) | COMPLEX(less_equal)(b, a), a, b);
}
HAL_FUNCTION Z COMPLEX(fmin)(Z a, Z b) {
    return COMPLEX(choose)(COMPLEX(isnan)(b) | COMPLEX(less_equal)(a, b), a, b);
}

// The power of two by which z can be multiplied so that its size is normal and far from overflow.
HAL_FUNCTION R COMPLEX(safe_scale)(Z z) {
    const R size = hal_abs(R, z.re) + hal_abs(R, z.im);
    return size > R_HUGE ? 1 / R_RESCALE : size < 1 / R_HUGE ? R_RESCALE : 1;
}

HAL_FUNCTION Z COMPLEX(sign)(Z z) {
    const i32 across = REAL(isinf)(z.re), up = REAL(isinf)(z.im);
    const R scale = COMPLEX(safe_scale)(z), size = REAL(hypot)(z.re * scale, z.im * scale);
    R re = z.re * scale / size, im = z.im * scale / size;
    if (size == 0) re = im = 0;
    if (across | up) re = across ? REAL(sign)(z.re) : 0, im = up ? REAL(sign)(z.im) : 0;
    if (COMPLEX(isnan)(z) | (across & up)) re = im = R_NAN;
    return COMPLEX(make)(re, im);
}

// The larger part comes from a sum that cannot cancel, and the smaller from the larger.
HAL_FUNCTION Z COMPLEX(sqrt)(Z z) {
    const R scale = COMPLEX(safe_scale)(z), a = hal_abs(R, z.re) * scale, up = hal_abs(R, z.im);
    const R back = scale > 1 ? 1 / R_ROOT_RESCALE : scale < 1 ? R_ROOT_RESCALE : 1;
    R larger = hal_sqrt(R, (R)0.5f * (a + REAL(hypot)(a, up * scale))) * back;
    R smaller = larger == 0 ? 0 : up / (2 * larger);
    if (up == R_INFINITY) larger = smaller = up;
    const i32 left = z.re < 0;
    return COMPLEX(make)(left ? smaller : larger, REAL(copysign)(left ? larger : smaller, z.im));
}
