// Integer functions with NumPy's results where C has none. They compute in 32 bits at least.
#define MATH(T, name) HAL_JOIN(math_##name##_, HAL_WIDE(T))

// Division by zero gives 0. A shift by the width or more, or by less than 0, moves every bit out.
// `fill` is all ones for a negative number, and else 0. Division goes by magnitudes and masks,
// since Mesa crashes on an 8-bit signed division, and on some choices between 8-bit values.
#define MATH_INTEGER(I, U, is_signed)                                                            \
    HAL_FUNCTION U math_fill_##I(I x) {                                                          \
        return is_signed ? (U)0 - ((U)x >> (8 * sizeof(U) - 1)) : 0;                             \
    }                                                                                            \
    HAL_FUNCTION U math_size_##I(I x) { return ((U)x ^ math_fill_##I(x)) - math_fill_##I(x); }   \
    HAL_FUNCTION I math_abs_##I(I x) { return (I)math_size_##I(x); }                             \
    HAL_FUNCTION I math_sign_##I(I x) { return (I)(math_fill_##I(x) | (U)(x != 0)); }            \
    HAL_FUNCTION I math_floor_divide_##I(I a, I b) {                                             \
        const U over = math_size_##I(a), under = math_size_##I(b), none = under == 0;            \
        const U flip = math_fill_##I(a) ^ math_fill_##I(b);                                      \
        const U whole = (over + (flip & (under - 1))) / (under | none);                          \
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

MATH_INTEGER(i8, u32, 1)
MATH_INTEGER(i16, u32, 1)
MATH_INTEGER(i32, u32, 1)
MATH_INTEGER(i64, u64, 1)
MATH_INTEGER(u8, u32, 0)
MATH_INTEGER(u16, u32, 0)
MATH_INTEGER(u32, u32, 0)
MATH_INTEGER(u64, u64, 0)
