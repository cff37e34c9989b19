// The dialect's primitives in GNU C. gpuhal builds the rest of the dialect from these.
#define HAL_TOY 1

typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef float f32;
typedef double f64;
typedef struct { u32 x, y; } hal_bytes8;
typedef struct { u32 x, y, z, w; } hal_bytes16;

#define HAL_KERNEL
#define HAL_FUNCTION static inline
#define HAL_GLOBAL
#define HAL_LOCAL static
#define HAL_LOCAL_POINTER
#define HAL_RESTRICT restrict
#define HAL_ALIGNED(n) // ctypes passes the struct of arguments aligned to 8 bytes
#define HAL_UNROLL
#define HAL_VECTORIZE

// The driver tells each thread its place before it calls the kernel.
static _Thread_local i64 hal_place[4][3];
static _Thread_local void (*hal_barrier)(void);
void hal_enter(const i64 *place, void (*barrier)(void)) {
    __builtin_memcpy(hal_place, place, sizeof hal_place);
    hal_barrier = barrier;
}
#define hal_local_id(axis) ((i32)hal_place[0][axis])
#define hal_local_size(axis) ((i32)hal_place[1][axis])
#define hal_group_id(axis) (hal_place[2][axis])
#define hal_group_count(axis) (hal_place[3][axis])

#define HAL_PUN(From, To, x) (((union { From from; To to; }){(From)(x)}).to)
#define hal_f32_bits(x) HAL_PUN(f32, u32, x)
#define hal_f32_from_bits(x) HAL_PUN(u32, f32, x)
#define hal_f64_bits(x) HAL_PUN(f64, u64, x)
#define hal_f64_from_bits(x) HAL_PUN(u64, f64, x)
#define hal_half_to_f32(bits) ((f32)HAL_PUN(u16, _Float16, bits))
#define hal_f32_to_half(x) HAL_PUN(_Float16, u16, x)

#define hal_mul_high_u32(a, b) ((u32)((u64)(u32)(a) * (u32)(b) >> 32))
#define hal_mul_high_u64(a, b) ((u64)((unsigned __int128)(u64)(a) * (u64)(b) >> 64))
#define hal_fma_f32 __builtin_fmaf
#define hal_fma_f64 __builtin_fma
#define hal_sqrt_f32 __builtin_sqrtf
#define hal_sqrt_f64 __builtin_sqrt
#define sinpi(x) __builtin_sin(3.141592653589793 * (x))
#define cospi(x) __builtin_cos(3.141592653589793 * (x))
// Kernels call C's math functions. Including <math.h> would keep them out of the cache.
#pragma GCC diagnostic ignored "-Wimplicit-function-declaration"
#pragma GCC diagnostic ignored "-Wbuiltin-declaration-mismatch"

#define HAL_DEFINE_ATOMIC(name, T, next)                                   \
    HAL_FUNCTION T hal_atomic_##name##_##T(T *p, T x) {                    \
        T old = 0;                                                         \
        while (!__atomic_compare_exchange_n(p, &old, next, 0, 0, 0)) {}    \
        return old;                                                        \
    }
#define HAL_DEFINE_EXTREMES(T) \
    HAL_DEFINE_ATOMIC(min, T, x < old ? x : old) HAL_DEFINE_ATOMIC(max, T, x > old ? x : old)
HAL_DEFINE_EXTREMES(i32)
HAL_DEFINE_EXTREMES(u32)
HAL_DEFINE_EXTREMES(i64)
HAL_DEFINE_EXTREMES(u64)
#define hal_atomic_cas_u32 __sync_val_compare_and_swap
#define hal_atomic_cas_u64 __sync_val_compare_and_swap
#define hal_atomic_add_u32 __sync_fetch_and_add
#define hal_atomic_add_u64 __sync_fetch_and_add
#define hal_local_atomic_add_u32 __sync_fetch_and_add
