// Circular functions and their inverses. All but float64's sin, cos and tan give the same bits
// everywhere, and their only branch is one that a CPU's compiler turns into a choice of vectors.
#if HAL_BITS(R) == 64
#define math_sin_f64 sin
#define math_cos_f64 cos
#define math_tan_f64 tan
#else
HAL_FUNCTION u32 math_window(u32 high, u32 low, u32 shift) {
    return high << shift | low >> 1 >> (31 - shift);
}

// Payne and Hanek's reduction. Only 96 bits of 2 / pi matter: those before them give whole turns,
// and those after them too little. Choosing them needs no table in memory.
HAL_FUNCTION f32 math_reduce_large(f32 size, u32 *quarters) {
    const u32 bits = hal_f32_bits(size), mantissa = (bits & 0x7fffffu) | 0x800000u;
    const u32 start = (bits >> 23) - 120, shift = start & 31;
    const i32 odd = (start & 32) != 0, second = (start & 64) != 0, last = (start & 128) != 0;
    const u32 a = last ? 0xf534ddc0u : second ? 0x4e441529u : 0;
    const u32 b = last ? 0xdb629599u : second ? 0xfc2757d1u : 0xa2f9836eu;
    const u32 c = last ? 0x3c439041u : second ? 0xf534ddc0u : 0x4e441529u;
    const u32 d = last ? 0xfe5163abu : second ? 0xdb629599u : 0xfc2757d1u;
    const u32 e = second ? 0x3c439041u : 0xf534ddc0u;
    const u32 first = math_window(odd ? b : a, odd ? c : b, shift);
    const u32 middle = math_window(odd ? c : b, odd ? d : c, shift);
    const u32 third = math_window(odd ? d : c, odd ? e : d, shift);
    const u32 carried = hal_mul_high_u32(mantissa, third), low = mantissa * middle + carried;
    const u32 high = mantissa * first + hal_mul_high_u32(mantissa, middle) + (low < carried);
    *quarters = (high + 0x20000000u) >> 30;
    const f32 coarse = (f32)(i32)(high << 2 | low >> 30), fine = (f32)(i32)(low & 0x3fffffffu);
    const f32 unit = R_PI / 8589934592.0f; // a quarter turn is 2^32 of these
    const f32 rest = hal_fma_f32(coarse, -1.01773e-17f, fine * (unit / 1073741824.0f));
    return hal_fma_f32(coarse, unit, rest);
}

// Write |x| as some quarter turns and an angle of at most an eighth. Return its sine and cosine.
HAL_FUNCTION c64 math_turn(f32 x, u32 *quarters) {
    const f32 size = hal_abs_f32(x);
    const f32 shifted = hal_fma_f32(size, 0.636619772f, 12582912.0f), whole = shifted - 12582912.0f;
    f32 r = hal_fma_f32(whole, -1.57079637f, size);
    r = hal_fma_f32(whole, 1.71512451e-15f, hal_fma_f32(whole, 4.37113883e-8f, r));
    *quarters = hal_f32_bits(shifted);
    if (size > 32768.0f) r = math_reduce_large(size, quarters) + (size - size);
    const f32 z = r * r;
    f32 s = hal_fma_f32(hal_fma_f32(1.0f / 362880, z, -1.0f / 5040), z, 1.0f / 120);
    s = hal_fma_f32(hal_fma_f32(s, z, -1.0f / 6) * z, r, r);
    f32 c = hal_fma_f32(hal_fma_f32(-1.0f / 3628800, z, 1.0f / 40320), z, -1.0f / 720);
    c = hal_fma_f32(hal_fma_f32(hal_fma_f32(c, z, 1.0f / 24), z, -0.5f), z, 1.0f);
    return hal_make_c64(c, s);
}

HAL_FUNCTION f32 math_flipped(f32 x, u32 sign) {
    return hal_f32_from_bits(hal_f32_bits(x) ^ (sign & 0x80000000u));
}

HAL_FUNCTION f32 math_sin_f32(f32 x) {
    u32 quarters;
    const c64 turn = math_turn(x, &quarters);
    const f32 cosine = turn.re, sine = turn.im;
    const f32 y = math_flipped(quarters & 1 ? cosine : sine, quarters << 30 ^ hal_f32_bits(x));
    return hal_abs_f32(x) < 1e-4f ? x : y; // Mesa would lose the sign of a zero
}

HAL_FUNCTION f32 math_cos_f32(f32 x) {
    u32 quarters;
    const c64 turn = math_turn(x, &quarters);
    const f32 cosine = turn.re, sine = turn.im;
    return math_flipped(quarters & 1 ? sine : cosine, (quarters + 1) << 30);
}

HAL_FUNCTION f32 math_tan_f32(f32 x) {
    u32 quarters;
    const c64 turn = math_turn(x, &quarters);
    const f32 cosine = turn.re, sine = turn.im;
    const f32 ratio = (quarters & 1 ? cosine : sine) / (quarters & 1 ? sine : cosine);
    return hal_abs_f32(x) < 1e-4f ? x : math_flipped(ratio, quarters << 31 ^ hal_f32_bits(x));
}
#endif

// The angle in the first octant comes from a series around 0 or around pi / 4, and is reflected.
HAL_FUNCTION R REAL(atan2)(R y, R x) {
#if HAL_BITS(R) == 32
    const R large = 1e38f, rest_of_eighth = -2.18556941e-8f; // what rounding pi / 4 loses
#else
    const R large = 1e308, rest_of_eighth = 3.061616997868383e-17;
#endif
    const R across = hal_abs(R, x), up = hal_abs(R, y);
    const i32 steep = up > across, terms = HAL_BITS(R) == 32 ? 10 : 25;
    const R scale = across + up > large ? 0.25f : 1.0f;
    const R most = (steep ? up : across) * scale, least = (steep ? across : up) * scale;
    const i32 diagonal = 2 * least >= most;
    R t = (diagonal ? least - most : least) / (diagonal ? least + most : most);
    t = least == most ? 0 : t;
    const R z = t * t;
    R p = 0;
    HAL_EACH(step, terms) {
        const i32 k = terms - step;
        p = hal_fma(R, p, z, (R)(k & 1 ? -1 : 1) / (R)(2 * k + 1));
    }
    R angle = hal_fma(R, p * z, t, t), eighths = (diagonal & (most != 0)) ? 1.0f : 0.0f;
    eighths = steep ? 2 - eighths : eighths;
    eighths = REAL(signbit)(x) ? 4 - eighths : eighths;
    angle = steep != REAL(signbit)(x) ? -angle : angle;
    angle = hal_fma(R, eighths, R_PI / 4, hal_fma(R, eighths, rest_of_eighth, angle));
    return REAL(copysign)(angle, y);
}

HAL_FUNCTION R REAL(other_side)(R x) { return hal_sqrt(R, hal_fma(R, -x, x, 1)); }
HAL_FUNCTION R REAL(atan)(R x) { return REAL(atan2)(x, 1); }
HAL_FUNCTION R REAL(asin)(R x) { return REAL(atan2)(x, REAL(other_side)(x)); }
HAL_FUNCTION R REAL(acos)(R x) { return REAL(atan2)(hal_abs(R, REAL(other_side)(x)), x); }
