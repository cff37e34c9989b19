// The dtypes as C types, their traits, and conversions between them.
//
// Generic operations take the type's name first, as in hal_cast(f32, T, x), and paste it into the
// name of a plain function. That works the same in OpenCL C and in C++.
#define HAL_JOIN_(a, b) a##b
#define HAL_JOIN(a, b) HAL_JOIN_(a, b)

// Structs, so that arithmetic on them is a compile error everywhere, never a wrong number.
#ifndef HAL_MEMBER
#define HAL_MEMBER
#endif
typedef u8 b8;
typedef struct { HAL_MEMBER u16 bits; } f16;
typedef struct { HAL_MEMBER u16 bits; } bf16;
typedef struct HAL_ALIGNED(8) { HAL_MEMBER f32 re, im; } c64;
#if HAL_HAS_FP64
typedef struct HAL_ALIGNED(16) { HAL_MEMBER f64 re, im; } c128;
#define HAL_IF_FP64(code) code // OpenCL C 1.2 has no variadic macros
#else
#define HAL_IF_FP64(code)
#endif
typedef struct HAL_ALIGNED(16) { HAL_MEMBER u64 low, high; } raw128; // moves on any device

#define HAL_BOOL 1
#define HAL_SIGNED 2
#define HAL_UNSIGNED 3
#define HAL_FLOAT 4
#define HAL_COMPLEX 5

// The traits of a type are its kind, its bits, the type that arithmetic runs in, and the type that
// casts start from. Those of each dtype are defined from the table in gpuhal.runtime.dtypes.
#define hal_traits_raw128(X) X(HAL_UNSIGNED, 128, raw128, raw128)
#define HAL_TRAIT_0(a, b, c, d) a
#define HAL_TRAIT_1(a, b, c, d) b
#define HAL_TRAIT_2(a, b, c, d) c
#define HAL_TRAIT_3(a, b, c, d) d
#define HAL_KIND(T) HAL_JOIN(hal_traits_, T)(HAL_TRAIT_0)
#define HAL_BITS(T) HAL_JOIN(hal_traits_, T)(HAL_TRAIT_1)
#define HAL_WIDE(T) HAL_JOIN(hal_traits_, T)(HAL_TRAIT_2)
#define HAL_CAST_SOURCE(T) HAL_JOIN(hal_traits_, T)(HAL_TRAIT_3)

#define hal_widen(T, x) HAL_JOIN(hal_widen_, T)(x)
#define hal_narrow(T, x) HAL_JOIN(hal_narrow_, T)(x)
#define hal_cast(From, To, x) \
    HAL_JOIN(HAL_JOIN(hal_, To), HAL_JOIN(_from_, HAL_CAST_SOURCE(From)))(hal_widen(From, x))

#define HAL_DEFINE_ALREADY_WIDE(T)                  \
    HAL_FUNCTION T hal_widen_##T(T x) { return x; } \
    HAL_FUNCTION T hal_narrow_##T(T x) { return x; }

// A cast from a complex number to a real one takes the real part.
#define HAL_DEFINE_FROM_COMPLEX(T)                                                \
    HAL_FUNCTION T hal_##T##_from_c64(c64 x) { return hal_##T##_from_f32(x.re); } \
    HAL_IF_FP64(HAL_FUNCTION T hal_##T##_from_c128(c128 x) { return hal_##T##_from_f64(x.re); })

#define HAL_DEFINE_PLAIN_CAST(T, From) \
    HAL_FUNCTION T hal_##T##_from_##From(From x) { return (T)x; }

// C leaves a float outside the integer's range undefined, and vendors differ. Here it saturates,
// and NaN gives 0.
#define HAL_DEFINE_SATURATING_CAST(T, From, least, most)                                       \
    HAL_FUNCTION T hal_##T##_from_##From(From x) {                                             \
        return x >= (From)(most) ? (T)(most) : x > (From)(least) ? (T)x : x == x ? (T)(least) : 0; \
    }

#define HAL_DEFINE_INTEGER(T, least, most)                      \
    HAL_DEFINE_ALREADY_WIDE(T)                                  \
    HAL_DEFINE_PLAIN_CAST(T, i64)                               \
    HAL_DEFINE_PLAIN_CAST(T, u64)                               \
    HAL_DEFINE_SATURATING_CAST(T, f32, least, most)             \
    HAL_IF_FP64(HAL_DEFINE_SATURATING_CAST(T, f64, least, most)) \
    HAL_DEFINE_FROM_COMPLEX(T)

#define HAL_I64_MAX ((i64)(~(u64)0 >> 1))
HAL_DEFINE_INTEGER(i8, -128, 127)
HAL_DEFINE_INTEGER(i16, -32768, 32767)
HAL_DEFINE_INTEGER(i32, -2147483647 - 1, 2147483647)
HAL_DEFINE_INTEGER(i64, -HAL_I64_MAX - 1, HAL_I64_MAX)
HAL_DEFINE_INTEGER(u8, 0, 255)
HAL_DEFINE_INTEGER(u16, 0, 65535)
HAL_DEFINE_INTEGER(u32, 0, ~0u)
HAL_DEFINE_INTEGER(u64, 0, ~(u64)0)

#define HAL_DEFINE_COMPLEX_FROM_REAL(C, T, From) \
    HAL_FUNCTION C hal_##C##_from_##From(From x) { return hal_make_##C((T)x, 0); }

#define HAL_DEFINE_FLOAT(T, C)                                                           \
    HAL_DEFINE_ALREADY_WIDE(T)                                                           \
    HAL_DEFINE_ALREADY_WIDE(C)                                                           \
    HAL_DEFINE_PLAIN_CAST(T, i64)                                                        \
    HAL_DEFINE_PLAIN_CAST(T, u64)                                                        \
    HAL_DEFINE_PLAIN_CAST(T, f32)                                                        \
    HAL_IF_FP64(HAL_DEFINE_PLAIN_CAST(T, f64))                                           \
    HAL_DEFINE_FROM_COMPLEX(T)                                                           \
    HAL_FUNCTION C hal_make_##C(T re, T im) { C z; z.re = re; z.im = im; return z; }     \
    HAL_DEFINE_COMPLEX_FROM_REAL(C, T, i64)                                              \
    HAL_DEFINE_COMPLEX_FROM_REAL(C, T, u64)                                              \
    HAL_DEFINE_COMPLEX_FROM_REAL(C, T, f32)                                              \
    HAL_IF_FP64(HAL_DEFINE_COMPLEX_FROM_REAL(C, T, f64))                                 \
    HAL_FUNCTION C hal_##C##_from_c64(c64 x) { return hal_make_##C((T)x.re, (T)x.im); }  \
    HAL_IF_FP64(HAL_FUNCTION C hal_##C##_from_c128(c128 x) {                             \
        return hal_make_##C((T)x.re, (T)x.im);                                           \
    })

HAL_DEFINE_FLOAT(f32, c64)
HAL_IF_FP64(HAL_DEFINE_FLOAT(f64, c128))

HAL_FUNCTION b8 hal_widen_b8(b8 x) { return x != 0; }
HAL_FUNCTION b8 hal_narrow_b8(b8 x) { return x != 0; }
HAL_FUNCTION b8 hal_b8_from_i64(i64 x) { return x != 0; }
HAL_FUNCTION b8 hal_b8_from_u64(u64 x) { return x != 0; }
HAL_FUNCTION b8 hal_b8_from_f32(f32 x) { return (hal_f32_bits(x) << 1) != 0; }
HAL_FUNCTION b8 hal_b8_from_c64(c64 x) { return hal_b8_from_f32(x.re) | hal_b8_from_f32(x.im); }

HAL_FUNCTION f32 hal_widen_f16(f16 x) { return hal_half_to_f32(x.bits); }
HAL_FUNCTION f16 hal_narrow_f16(f32 x) { f16 h; h.bits = hal_f32_to_half(x); return h; }
HAL_FUNCTION f16 hal_f16_from_i64(i64 x) { return hal_narrow_f16((f32)x); }
HAL_FUNCTION f16 hal_f16_from_u64(u64 x) { return hal_narrow_f16((f32)x); }
HAL_FUNCTION f16 hal_f16_from_f32(f32 x) { return hal_narrow_f16(x); }

// A bfloat16 is the high half of a float32. A NaN is made quiet, since rounding could carry it to
// zero and cutting it short could leave an infinity.
HAL_FUNCTION f32 hal_bfloat_to_f32(u16 bits) { return hal_f32_from_bits((u32)bits << 16); }
HAL_FUNCTION u16 hal_f32_to_bfloat(f32 x) {
    const u32 bits = hal_f32_bits(x), nearest_even = bits + 0x7fff + (bits >> 16 & 1);
    return (u16)(((bits & 0x7fffffff) > 0x7f800000 ? bits | 0x400000 : nearest_even) >> 16);
}

// Return an integer as a float32 of at least 11 digits, with the last one set if any were dropped.
HAL_FUNCTION f32 hal_odd_f32_from_u64(u64 x) {
    const u64 dropped = x >> 52 ? ((u64)1 << 42) - 1 : x >> 38 ? 0xfffffff : x >> 24 ? 0x3fff : 0;
    return (f32)((x | ((x & dropped) + dropped)) & ~dropped);
}

HAL_FUNCTION f32 hal_widen_bf16(bf16 x) { return hal_bfloat_to_f32(x.bits); }
HAL_FUNCTION bf16 hal_narrow_bf16(f32 x) { bf16 h; h.bits = hal_f32_to_bfloat(x); return h; }
HAL_FUNCTION bf16 hal_bf16_from_f32(f32 x) { return hal_narrow_bf16(x); }
HAL_FUNCTION bf16 hal_bf16_from_u64(u64 x) { return hal_narrow_bf16(hal_odd_f32_from_u64(x)); }
HAL_FUNCTION bf16 hal_bf16_from_i64(i64 x) {
    const f32 size = hal_odd_f32_from_u64(x < 0 ? 0 - (u64)x : (u64)x);
    return hal_narrow_bf16(x < 0 ? -size : size);
}

#if HAL_HAS_FP64
HAL_FUNCTION b8 hal_b8_from_f64(f64 x) { return x != 0; }
HAL_FUNCTION b8 hal_b8_from_c128(c128 x) { return x.re != 0 || x.im != 0; }

// Rounding to the nearest float32 first would round twice. Rounding to the odd one does no harm.
HAL_FUNCTION f32 hal_odd_f32_from_f64(f64 x) {
    f32 nearest = (f32)x;
    u32 bits = hal_f32_bits(nearest);
    if (x == x && (f64)nearest != x) bits = (bits - (((f64)nearest > x) == (x > 0))) | 1;
    return hal_f32_from_bits(bits);
}
HAL_FUNCTION f16 hal_f16_from_f64(f64 x) { return hal_narrow_f16(hal_odd_f32_from_f64(x)); }
HAL_FUNCTION bf16 hal_bf16_from_f64(f64 x) { return hal_narrow_bf16(hal_odd_f32_from_f64(x)); }
#endif
HAL_DEFINE_FROM_COMPLEX(f16)
HAL_DEFINE_FROM_COMPLEX(bf16)
