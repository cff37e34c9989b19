// Integer functions with NumPy's results where C has none. They compute in 32 bits at least.
#define MATH(T, name) HAL_JOIN(math_##name##_, HAL_WIDE(T))

// `over / under`, for `under` above 0. Narrow operands are at most 17 bits long.
#if HAL_CPU && HAL_HAS_FP64
// A CPU has no vector instruction that divides integers, so these multiply by a float's reciprocal,
// which for a scalar divisor leaves the loop. With a half added, the exact quotient is too far from
// any whole number for rounding to cross one. Adding 1.5 times a power of two then rounds to whole.
HAL_FUNCTION u32 math_narrow_quotient(u32 over, u32 under) {
    const f32 near = ((f32)(i32)over + 0.5f) * (1 / (f32)(i32)under) - 0.5f;
    return hal_f32_bits(near + 12582912.0f) & 0x3fffff;
}
HAL_FUNCTION u32 math_quotient_u32(u32 over, u32 under) {
    const f64 near = ((f64)over + 0.5) * (1 / (f64)under) - 0.5;
    return (u32)hal_f64_bits(near + 6755399441055744.0);
}
// The reciprocal is a little low, so no estimate is too high. The first falls short by 2^15 at
// most, and the second by 1.
HAL_FUNCTION u64 math_quotient_u64(u64 over, u64 under) {
    const f64 inverse = (1 - 0x1p-50) / (f64)under;
    u64 whole = (u64)((f64)over * inverse);
    whole += (u64)(i64)((f64)(over - whole * under) * inverse);
    return whole + (over - whole * under >= under);
}
#else
HAL_FUNCTION u32 math_narrow_quotient(u32 over, u32 under) { return over / under; }
HAL_FUNCTION u32 math_quotient_u32(u32 over, u32 under) { return over / under; }
HAL_FUNCTION u64 math_quotient_u64(u64 over, u64 under) { return over / under; }
#endif

// Division by zero gives 0. A shift by the width or more, or by less than 0, moves every bit out.
// `fill` is all ones for a negative number, and else 0. Division goes by magnitudes and masks,
// since Mesa crashes on an 8-bit signed division, and on some choices between 8-bit values.
#define MATH_INTEGER(I, U, is_signed, quotient)                                                  \
    HAL_FUNCTION U math_fill_##I(I x) {                                                          \
        return is_signed ? (U)0 - ((U)x >> (8 * sizeof(U) - 1)) : 0;                             \
    }                                                                                            \
    HAL_FUNCTION U math_size_##I(I x) { return ((U)x ^ math_fill_##I(x)) - math_fill_##I(x); }   \
    HAL_FUNCTION I math_abs_##I(I x) { return (I)math_size_##I(x); }                             \
    HAL_FUNCTION I math_sign_##I(I x) { return (I)(math_fill_##I(x) | (U)(x != 0)); }            \
    HAL_FUNCTION I math_floor_divide_##I(I a, I b) {                                             \
        const U over = math_size_##I(a), under = math_size_##I(b), none = under == 0;            \
        const U flip = math_fill_##I(a) ^ math_fill_##I(b);                                      \
        const U whole = quotient(over + (flip & (under - 1)), under | none);                     \
        return (I)(((whole ^ flip) - flip) & (none - 1));                                        \
    }                                                                                            \
    HAL_FUNCTION I math_remainder_##I(I a, I b) {                                                \
        return (I)(b == 0 ? 0 : (U)a - (U)math_floor_divide_##I(a, b) * (U)b);                   \
    }                                                                                            \
    HAL_FUNCTION I math_left_shift_##I(I a, I b) {                                               \
        return (I)((U)b < 8 * sizeof(I) ? (U)a << (U)b : 0);                                     \
    }                                                                                            \
    HAL_FUNCTION I math_right_shift_##I(I a, I b) {                                              \
        const U fill = math_fill_##I(a);                                                         \
        return (I)(((U)b < 8 * sizeof(I) ? ((U)a ^ fill) >> (U)b : 0) ^ fill);                   \
    }                                                                                            \
    HAL_FUNCTION I math_pow_##I(I a, I b) {                                                      \
        const U valid = ~math_fill_##I(b);                                                       \
        U product = valid & 1, square = (U)a;                                                    \
        for (U left = (U)b & valid; left; left >>= 1, square *= square)                          \
            product *= left & 1 ? square : 1;                                                    \
        return (I)product;                                                                       \
    }

MATH_INTEGER(i8, u32, 1, math_narrow_quotient)
MATH_INTEGER(i16, u32, 1, math_narrow_quotient)
MATH_INTEGER(i32, u32, 1, math_quotient_u32)
MATH_INTEGER(i64, u64, 1, math_quotient_u64)
MATH_INTEGER(u8, u32, 0, math_narrow_quotient)
MATH_INTEGER(u16, u32, 0, math_narrow_quotient)
MATH_INTEGER(u32, u32, 0, math_quotient_u32)
MATH_INTEGER(u64, u64, 0, math_quotient_u64)
