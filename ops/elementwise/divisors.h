// More functions of integers, after integer.h. Each works on magnitudes, as NumPy's do.
#define MATH_DIVISORS(I, U)                                                            \
    HAL_FUNCTION U math_euclid_##I(U a, U b) {                                         \
        while (b) {                                                                    \
            const U left = a % b;                                                      \
            a = b, b = left;                                                           \
        }                                                                              \
        return a;                                                                      \
    }                                                                                  \
    HAL_FUNCTION I math_gcd_##I(I a, I b) {                                            \
        return (I)math_euclid_##I(math_size_##I(a), math_size_##I(b));                 \
    }                                                                                  \
    HAL_FUNCTION I math_lcm_##I(I a, I b) {                                            \
        const U common = math_euclid_##I(math_size_##I(a), math_size_##I(b));          \
        return (I)(math_size_##I(a) / (common | (common == 0)) * math_size_##I(b));    \
    }                                                                                  \
    HAL_FUNCTION I math_fmod_##I(I a, I b) {                                           \
        const U under = math_size_##I(b), left = math_size_##I(a) % (under | !under);  \
        return (I)((left ^ math_fill_##I(a)) - math_fill_##I(a));                      \
    }                                                                                  \
    HAL_FUNCTION u8 math_count_bits_##I(I x) {                                         \
        const U ones = ~(U)0, bits = math_size_##I(x);                                 \
        const U pairs = bits - (bits >> 1 & ones / 3);                                 \
        const U fours = (pairs & ones / 5) + (pairs >> 2 & ones / 5);                  \
        const U bytes = (fours + (fours >> 4)) & ones / 17;                            \
        return (u8)(bytes * (ones / 255) >> (8 * sizeof(U) - 8));                      \
    }

MATH_DIVISORS(i8, u32)
MATH_DIVISORS(i16, u32)
MATH_DIVISORS(i32, u32)
MATH_DIVISORS(i64, u64)
MATH_DIVISORS(u8, u32)
MATH_DIVISORS(u16, u32)
MATH_DIVISORS(u32, u32)
MATH_DIVISORS(u64, u64)
