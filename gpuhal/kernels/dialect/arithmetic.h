// Arithmetic with NumPy's meaning, on values of HAL_WIDE(T).
#define hal_add(T, a, b) HAL_JOIN(hal_add_, HAL_WIDE(T))(a, b)
#define hal_sub(T, a, b) HAL_JOIN(hal_sub_, HAL_WIDE(T))(a, b)
#define hal_mul(T, a, b) HAL_JOIN(hal_mul_, HAL_WIDE(T))(a, b)
#define hal_div(T, a, b) HAL_JOIN(hal_div_, HAL_WIDE(T))(a, b)
#define hal_min(T, a, b) HAL_JOIN(hal_min_, HAL_WIDE(T))(a, b)
#define hal_max(T, a, b) HAL_JOIN(hal_max_, HAL_WIDE(T))(a, b)
#define hal_abs(T, x) HAL_JOIN(hal_abs_, HAL_WIDE(T))(x)

HAL_FUNCTION b8 hal_add_b8(b8 a, b8 b) { return a | b; }
HAL_FUNCTION b8 hal_mul_b8(b8 a, b8 b) { return a & b; }
HAL_FUNCTION b8 hal_min_b8(b8 a, b8 b) { return a & b; }
HAL_FUNCTION b8 hal_max_b8(b8 a, b8 b) { return a | b; }

#ifndef hal_least
#define hal_least(a, b) (b < a ? b : a)
#define hal_most(a, b) (b > a ? b : a)
#endif

// Integers wrap, so they are computed in an unsigned type U, where overflow is defined.
#define HAL_DEFINE_INTEGER_ARITHMETIC(T, U)                           \
    HAL_FUNCTION T hal_add_##T(T a, T b) { return (T)((U)a + (U)b); } \
    HAL_FUNCTION T hal_sub_##T(T a, T b) { return (T)((U)a - (U)b); } \
    HAL_FUNCTION T hal_mul_##T(T a, T b) { return (T)((U)a * (U)b); } \
    HAL_FUNCTION T hal_min_##T(T a, T b) { return hal_least(a, b); }  \
    HAL_FUNCTION T hal_max_##T(T a, T b) { return hal_most(a, b); }

// Division truncates, and never traps: by zero it gives 0, and the least value over -1 wraps.
// Signed numbers divide by their magnitudes, since an 8-bit signed division crashes Mesa 25.
#define HAL_DEFINE_INTEGER_PAIR(S, T, U)                                 \
    HAL_DEFINE_INTEGER_ARITHMETIC(S, U)                                  \
    HAL_DEFINE_INTEGER_ARITHMETIC(T, U)                                  \
    HAL_FUNCTION T hal_div_##T(T a, T b) { return b == 0 ? 0 : a / b; }  \
    HAL_FUNCTION S hal_div_##S(S a, S b) {                               \
        U flip_a = (U)0 - (a < 0), flip_b = (U)0 - (b < 0);              \
        U over = ((U)a ^ flip_a) - flip_a, under = ((U)b ^ flip_b) - flip_b; \
        U flip = flip_a ^ flip_b;                                        \
        return b == 0 ? 0 : (S)(((over / under) ^ flip) - flip);         \
    }

HAL_DEFINE_INTEGER_PAIR(i8, u8, u32)
HAL_DEFINE_INTEGER_PAIR(i16, u16, u32)
HAL_DEFINE_INTEGER_PAIR(i32, u32, u32)
HAL_DEFINE_INTEGER_PAIR(i64, u64, u64)

// min and max pass a NaN on, unlike fmin and fmax, and keep `a` on a tie. Complex division is
// Smith's method, which avoids overflow in the denominator.
#define HAL_DEFINE_FLOAT_ARITHMETIC(T, C, U)                                                    \
    HAL_FUNCTION T hal_add_##T(T a, T b) { return a + b; }                                      \
    HAL_FUNCTION T hal_sub_##T(T a, T b) { return a - b; }                                      \
    HAL_FUNCTION T hal_mul_##T(T a, T b) { return a * b; }                                      \
    HAL_FUNCTION T hal_div_##T(T a, T b) { return a / b; }                                      \
    HAL_FUNCTION T hal_min_##T(T a, T b) { return ((a <= b) | (a != a)) ? a : b; }              \
    HAL_FUNCTION T hal_max_##T(T a, T b) { return ((a >= b) | (a != a)) ? a : b; }              \
    HAL_FUNCTION T hal_abs_##T(T x) {                                                           \
        return hal_##T##_from_bits(hal_##T##_bits(x) & (~(U)0 >> 1));                           \
    }                                                                                           \
    HAL_FUNCTION C hal_add_##C(C a, C b) { return hal_make_##C(a.re + b.re, a.im + b.im); }     \
    HAL_FUNCTION C hal_sub_##C(C a, C b) { return hal_make_##C(a.re - b.re, a.im - b.im); }     \
    HAL_FUNCTION C hal_mul_##C(C a, C b) {                                                      \
        return hal_make_##C(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re);              \
    }                                                                                           \
    HAL_FUNCTION C hal_div_##C(C a, C b) {                                                      \
        T re = hal_abs_##T(b.re), im = hal_abs_##T(b.im);                                       \
        if (re == 0 && im == 0) return hal_make_##C(a.re / re, a.im / re);                      \
        if (re >= im) {                                                                         \
            T ratio = b.im / b.re, scale = 1 / (b.re + b.im * ratio);                           \
            return hal_make_##C((a.re + a.im * ratio) * scale, (a.im - a.re * ratio) * scale);  \
        }                                                                                       \
        T ratio = b.re / b.im, scale = 1 / (b.im + b.re * ratio);                               \
        return hal_make_##C((a.re * ratio + a.im) * scale, (a.im * ratio - a.re) * scale);      \
    }

HAL_DEFINE_FLOAT_ARITHMETIC(f32, c64, u32)
HAL_IF_FP64(HAL_DEFINE_FLOAT_ARITHMETIC(f64, c128, u64))
