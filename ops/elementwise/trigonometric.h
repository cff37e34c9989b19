// Circular functions and their inverses. They give the same bits everywhere, and their only branch
// is one that a CPU's compiler turns into a choice of vectors.
#if HAL_BITS(R) == 64
#define HALF_PI_HIGH 1.5707963267948966
#define HALF_PI_MIDDLE 6.123233995736766e-17
#define HALF_PI_LOW -1.4973849048591698e-33

// A number in twice the precision: `low` has what rounding it to `high` loses.
typedef struct { f64 high, low; } math_Sum;

HAL_FUNCTION math_Sum math_plus(math_Sum sum, f64 x) {
    const f64 high = sum.high + x, taken = high - sum.high;
    const math_Sum found = {high, sum.low + ((sum.high - (high - taken)) + (x - taken))};
    return found;
}

// Both are read first. With ?: on elements, LLVM would choose an address and not vectorise.
HAL_FUNCTION f64 math_either(u32 condition, f64 a, f64 b) { return condition ? a : b; }

HAL_FUNCTION f64 math_without_turns(f64 quarters) {
    return hal_fma_f64(-4.0, math_round_f64(0.25 * quarters), quarters);
}

// Payne and Hanek's reduction. Only five digits of 2 / pi in base 2^52 matter: those before them
// give whole turns, and those after them too little. Choosing them needs no table in memory.
HAL_FUNCTION math_Sum math_reduce_large_f64(f64 size, u32 *quarters) {
    f64 digits[23] = {
        0xa2f9836e4e441p0, 0x529fc2757d1f5p0, 0x34ddc0db62959p0, 0x93c439041fe51p0,
        0x63abdebbc561bp0, 0x7246e3a424dd2p0, 0xe006492eea09dp0, 0x1921cfe1deb1cp0,
        0xb129a73ee8823p0, 0x5f52ebb4484e9p0, 0x9c7026b45f7e4p0, 0x13991d6398353p0,
        0x39f49c845f8bbp0, 0xdf9283b1ff897p0, 0xffde05980fef2p0, 0xf118b5a0a6d1fp0,
        0x6d367ecf27cb0p0, 0x9b74f463f669ep0, 0x5fea2d7527bacp0, 0x7ebe5f17b3d07p0,
        0x39f78a5292ea6p0, 0xbfb5fb11f8d5dp0, 0x0856033046fc7p0};
    const u32 exponent = (u32)(hal_f64_bits(size) >> 52);
    const u32 skipped = exponent > 1023 + 54 ? (exponent - (1023 + 54)) / 52 : 0;
    HAL_EACH(k, 7) digits[k] = math_either(skipped & 16, digits[k + 16], digits[k]);
    HAL_EACH(k, 12) digits[k] = math_either(skipped & 8, digits[k + 8], digits[k]);
    HAL_EACH(k, 8) digits[k] = math_either(skipped & 4, digits[k + 4], digits[k]);
    HAL_EACH(k, 6) digits[k] = math_either(skipped & 2, digits[k + 2], digits[k]);
    HAL_EACH(k, 5) digits[k] = math_either(skipped & 1, digits[k + 1], digits[k]);
    size *= hal_f64_from_bits((u64)(1023 - 52 * skipped) << 52);

    // Whole quarters leave the sum after each digit, so that it cancels before small terms come.
    math_Sum sum = {0, 0};
    f64 wholes = R_ROUNDER, lost = 0;
    HAL_EACH(k, 5) {
        size *= 0x1p-52;
        const f64 product = size * digits[k];
        if (k == 0) sum.high = math_without_turns(product);
        else sum = math_plus(sum, k == 1 ? math_without_turns(product) : product);
        if (k > 0) sum = math_plus(sum, k == 1 ? math_without_turns(lost) : lost);
        lost = hal_fma_f64(size, digits[k], -product);
        const f64 whole = math_round_f64(sum.high);
        const math_Sum fraction = {sum.high - whole, 0};
        sum = k == 0 ? fraction : math_plus(fraction, sum.low);
        wholes += whole;
    }
    *quarters = (u32)hal_f64_bits(wholes);
    const f64 high = sum.high * HALF_PI_HIGH, rest = sum.high * HALF_PI_MIDDLE;
    const f64 low = hal_fma_f64(sum.high, HALF_PI_HIGH, -high) + rest;
    const math_Sum angle = {high, hal_fma_f64(sum.low, HALF_PI_HIGH, low)};
    return angle;
}

// Write |x| as some quarter turns and an angle of at most an eighth. Return its cosine and sine.
HAL_FUNCTION c128 math_turn_f64(f64 x, u32 *quarters) {
    const f64 size = hal_abs_f64(x);
    const f64 shifted = hal_fma_f64(size, 0.6366197723675814, R_ROUNDER);
    const f64 whole = shifted - R_ROUNDER;
    const f64 near = hal_fma_f64(whole, -HALF_PI_HIGH, size), step = whole * HALF_PI_MIDDLE;
    const f64 rest = hal_fma_f64(whole, HALF_PI_LOW, hal_fma_f64(whole, HALF_PI_MIDDLE, -step));
    math_Sum angle = {near - step, 0};
    angle.low = ((near - angle.high) - step) - rest;
    *quarters = (u32)hal_f64_bits(shifted);
    if (size > 0x1p30) angle = math_reduce_large_f64(size, quarters);
    const f64 r = angle.high, z = r * r;
    f64 s = HAL_HORNER(1 / 355687428096000.0, z, -1 / 1307674368000.0, 1 / 6227020800.0);
    s = HAL_HORNER(HAL_HORNER(s, z, -1 / 39916800.0, 1 / 362880.0), z, -1 / 5040.0, 1 / 120.0);
    s = hal_fma_f64(hal_fma_f64(s, z, -1 / 6.0), r, -0.5 * angle.low);
    f64 c = HAL_HORNER(1 / 20922789888000.0, z, -1 / 87178291200.0, 1 / 479001600.0);
    c = HAL_HORNER(HAL_HORNER(c, z, -1 / 3628800.0, 1 / 40320.0), z, -1 / 720.0, 1 / 24.0);
    c = hal_fma_f64(hal_fma_f64(c, z, -0.5), z, -r * angle.low);
    return hal_make_c128(1 + c, r + hal_fma_f64(s, z, angle.low));
}
#else
HAL_FUNCTION u32 math_window(u32 high, u32 low, u32 shift) {
    return high << shift | low >> 1 >> (31 - shift);
}

// As for float64, but in integers, with 96 bits of 2 / pi.
HAL_FUNCTION f32 math_reduce_large_f32(f32 size, u32 *quarters) {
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

HAL_FUNCTION c64 math_turn_f32(f32 x, u32 *quarters) {
    const f32 size = hal_abs_f32(x);
    const f32 shifted = hal_fma_f32(size, 0.636619772f, 12582912.0f), whole = shifted - 12582912.0f;
    f32 r = hal_fma_f32(whole, -1.57079637f, size);
    r = hal_fma_f32(whole, 1.71512451e-15f, hal_fma_f32(whole, 4.37113883e-8f, r));
    *quarters = hal_f32_bits(shifted);
    if (size > 32768.0f) r = math_reduce_large_f32(size, quarters) + (size - size);
    const f32 z = r * r;
    f32 s = hal_fma_f32(hal_fma_f32(1.0f / 362880, z, -1.0f / 5040), z, 1.0f / 120);
    s = hal_fma_f32(hal_fma_f32(s, z, -1.0f / 6) * z, r, r);
    f32 c = hal_fma_f32(hal_fma_f32(-1.0f / 3628800, z, 1.0f / 40320), z, -1.0f / 720);
    c = hal_fma_f32(hal_fma_f32(hal_fma_f32(c, z, 1.0f / 24), z, -0.5f), z, 1.0f);
    return hal_make_c64(c, s);
}
#endif

// Change the sign if the lowest bit of `flip` is set.
HAL_FUNCTION R REAL(flipped)(R x, u32 flip) {
    return REAL(from_bits)(REAL(bits)(x) ^ (R_BITS)flip << (HAL_BITS(R) - 1));
}

// The sine and the tangent of a smaller angle round to it. Mesa would lose the sign of a zero.
HAL_FUNCTION i32 REAL(is_slight)(R x) {
    return hal_abs(R, x) < (HAL_BITS(R) == 32 ? 1e-4f : 1e-9f);
}

HAL_FUNCTION R REAL(sin)(R x) {
    u32 quarters;
    const Z turn = REAL(turn)(x, &quarters);
    const R cosine = turn.re, sine = turn.im;
    const R y = REAL(flipped)(quarters & 1 ? cosine : sine, quarters >> 1 ^ (x < 0));
    return REAL(is_slight)(x) ? x : y;
}

HAL_FUNCTION R REAL(cos)(R x) {
    u32 quarters;
    const Z turn = REAL(turn)(x, &quarters);
    const R cosine = turn.re, sine = turn.im;
    return REAL(flipped)(quarters & 1 ? sine : cosine, (quarters + 1) >> 1);
}

HAL_FUNCTION R REAL(tan)(R x) {
    u32 quarters;
    const Z turn = REAL(turn)(x, &quarters);
    const R cosine = turn.re, sine = turn.im;
    const R ratio = (quarters & 1 ? cosine : sine) / (quarters & 1 ? sine : cosine);
    return REAL(is_slight)(x) ? x : REAL(flipped)(ratio, quarters ^ (x < 0));
}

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
