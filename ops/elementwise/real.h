// Signs, rounding and remainders of floats.
HAL_FUNCTION R_BITS REAL(bits)(R x) { return HAL_JOIN(HAL_JOIN(hal_, R), _bits)(x); }
HAL_FUNCTION R REAL(from_bits)(R_BITS x) { return HAL_JOIN(HAL_JOIN(hal_, R), _from_bits)(x); }
HAL_FUNCTION b8 REAL(signbit)(R x) { return (b8)(REAL(bits)(x) >> (HAL_BITS(R) - 1)); }
HAL_FUNCTION b8 REAL(isfinite)(R x) { return hal_abs(R, x) < R_INFINITY; }
HAL_FUNCTION b8 REAL(isinf)(R x) { return hal_abs(R, x) == R_INFINITY; }
HAL_FUNCTION R REAL(sign)(R x) { return x > 0 ? 1 : x < 0 ? -1 : x == 0 ? 0 : x; }
HAL_FUNCTION R REAL(degree)(void) { return NUMBER(0.017453292519943295); }
HAL_FUNCTION R REAL(radian)(void) { return NUMBER(57.29577951308232); }

HAL_FUNCTION R REAL(copysign)(R x, R sign) {
    const R_BITS size = ~(R_BITS)0 >> 1;
    return REAL(from_bits)((REAL(bits)(x) & size) | (REAL(bits)(sign) & ~size));
}

// Clang vectorises its built-ins, but not OpenCL's library functions.
#if HAL_CPU && HAL_HOST_CLANG && HAL_BITS(R) == 32
#define MATH_ROUNDING(name, built_in) \
    HAL_FUNCTION R name(R x) { return __builtin_##built_in##f(x); }
#elif HAL_CPU && HAL_HOST_CLANG
#define MATH_ROUNDING(name, built_in) HAL_FUNCTION R name(R x) { return __builtin_##built_in(x); }
#else
#define MATH_ROUNDING(name, built_in) HAL_FUNCTION R name(R x) { return built_in(x); }
#endif
MATH_ROUNDING(REAL(floor), floor)
MATH_ROUNDING(REAL(ceil), ceil)
MATH_ROUNDING(REAL(trunc), trunc)
MATH_ROUNDING(REAL(round), rint)
#undef MATH_ROUNDING

HAL_FUNCTION R REAL(hypot)(R x, R y) {
    const R a = hal_abs(R, x), b = hal_abs(R, y), most = a > b ? a : b, least = a > b ? b : a;
    const R scale = most > R_HUGE ? 1 / R_RESCALE : most < 1 / R_HUGE ? R_RESCALE : 1;
    const R back = most > R_HUGE ? R_RESCALE : most < 1 / R_HUGE ? 1 / R_RESCALE : 1;
    const R p = most * scale, q = least * scale;
    const R length = hal_sqrt(R, hal_fma(R, p, p, q * q)) * back;
    return ((a == R_INFINITY) | (b == R_INFINITY)) ? R_INFINITY : length;
}

// The library's fmod finds the quotient a bit at a time. One that fits the mantissa is found by a
// division, at worst one too large, and then what it leaves is exact.
HAL_FUNCTION R REAL(fmod)(R a, R b) {
    const R over = hal_abs(R, a), under = hal_abs(R, b), whole = REAL(trunc)(over / under);
    if (!(whole < R_SWAMPS_ONE * 1024 && under < R_INFINITY)) return fmod(a, b);
    const R left = hal_fma(R, -whole, under, over);
    return REAL(copysign)(left < 0 ? left + under : left, a);
}

// As Python's: the remainder has the divisor's sign, and the quotient agrees with the remainder.
HAL_FUNCTION R REAL(remainder)(R a, R b) {
    const R left = REAL(fmod)(a, b);
    return left == 0 ? REAL(copysign)(0, b) : (left < 0) != (b < 0) ? left + b : left;
}

HAL_FUNCTION R REAL(floor_divide)(R a, R b) {
    if (b == 0) return a / b;
    const R left = REAL(fmod)(a, b);
    const R nearly = (a - left) / b - (left != 0 && (left < 0) != (b < 0) ? 1 : 0);
    const R below = REAL(floor)(nearly);
    return nearly == 0 ? REAL(copysign)(0, a / b) : nearly - below > (R)0.5f ? below + 1 : below;
}

// A float's bits count up with its magnitude. F is the type that it is stored in.
#define MATH_NEXTAFTER(F, Bits, bits_of, from_bits)                                  \
    HAL_FUNCTION R HAL_JOIN(math_nextafter_, F)(R a, R b) {                          \
        const Bits step = (Bits)(bits_of(a) + ((a < b) == (a > 0) ? 1 : ~(Bits)0));  \
        const R next = a == 0 ? REAL(copysign)(from_bits(1), b) : from_bits(step);   \
        return a == b ? b : ((a < b) | (a > b)) ? next : a + b;                      \
    }
MATH_NEXTAFTER(R, R_BITS, REAL(bits), REAL(from_bits))
#if HAL_BITS(R) == 32
MATH_NEXTAFTER(f16, u16, hal_f32_to_half, hal_half_to_f32)
MATH_NEXTAFTER(bf16, u16, hal_f32_to_bfloat, hal_bfloat_to_f32)
#endif
