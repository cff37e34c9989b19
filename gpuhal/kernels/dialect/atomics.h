// Atomic updates of global memory, for 32-bit types and, with HAL_HAS_ATOMIC64, 64-bit ones. Each
// returns the old value. They order no other access.
#define hal_atomic_add(T, p, x) HAL_JOIN(hal_atomic_add_, T)(p, x)
#define hal_atomic_min(T, p, x) HAL_JOIN(hal_atomic_min_, T)(p, x)
#define hal_atomic_max(T, p, x) HAL_JOIN(hal_atomic_max_, T)(p, x)
#define hal_atomic_cas(T, p, expected, x) HAL_JOIN(hal_atomic_cas_, T)(p, expected, x)
#define hal_local_atomic_add(T, p, x) HAL_JOIN(hal_local_atomic_add_, T)(p, x)

// Goes in a loop that polls for another group's write, after each attempt that fails.
#ifndef HAL_BACK_OFF
#define HAL_BACK_OFF(attempt) ((void)0)
#endif
// Such a loop ends when this is true. Only a device's trial of the kernel sets a limit.
#ifdef HAL_MOST_POLLS
#define hal_has_waited_too_long(attempt) ((attempt) >= HAL_MOST_POLLS)
#else
#define hal_has_waited_too_long(attempt) 0
#endif

#define HAL_DEFINE_SIGNED_ATOMICS(T, U)                                      \
    HAL_FUNCTION T hal_atomic_add_##T(HAL_GLOBAL T *p, T x) {                \
        return (T)hal_atomic_add_##U((HAL_GLOBAL U *)p, (U)x);               \
    }                                                                        \
    HAL_FUNCTION T hal_atomic_cas_##T(HAL_GLOBAL T *p, T expected, T x) {    \
        return (T)hal_atomic_cas_##U((HAL_GLOBAL U *)p, (U)expected, (U)x);  \
    }

// The loop compares bits, not values: a NaN never equals itself, and would spin for ever. Its first
// guess is 0 and not a plain load, which would race with the other threads' atomics.
#define HAL_DEFINE_ATOMIC_LOOP(name, T, U, combine)                                          \
    HAL_FUNCTION T name(HAL_GLOBAL T *p, T x) {                                              \
        U seen = 0, expected;                                                                \
        do {                                                                                 \
            expected = seen;                                                                 \
            T next = combine(hal_##T##_from_bits(expected), x);                              \
            seen = hal_atomic_cas_##U((HAL_GLOBAL U *)p, expected, hal_##T##_bits(next));    \
        } while (seen != expected);                                                          \
        return hal_##T##_from_bits(seen);                                                    \
    }

#define HAL_DEFINE_FLOAT_ATOMICS(T, U)                              \
    HAL_DEFINE_ATOMIC_LOOP(hal_looped_add_##T, T, U, hal_add_##T)   \
    HAL_DEFINE_ATOMIC_LOOP(hal_atomic_min_##T, T, U, hal_min_##T)   \
    HAL_DEFINE_ATOMIC_LOOP(hal_atomic_max_##T, T, U, hal_max_##T)

HAL_DEFINE_SIGNED_ATOMICS(i32, u32)
HAL_DEFINE_FLOAT_ATOMICS(f32, u32)
#if HAL_HAS_ATOMIC64
HAL_DEFINE_SIGNED_ATOMICS(i64, u64)
HAL_IF_FP64(HAL_DEFINE_FLOAT_ATOMICS(f64, u64))
#endif

#ifdef hal_native_atomic_add
// The hardware's float32 add flushes subnormals. That cannot change a sum whose addend is at least
// 2^-100, so only smaller addends take the loop.
HAL_FUNCTION f32 hal_atomic_add_f32(HAL_GLOBAL f32 *p, f32 x) {
    return hal_abs_f32(x) < 7.8886091e-31f ? hal_looped_add_f32(p, x) : hal_native_atomic_add(p, x);
}
#define hal_atomic_add_f64(p, x) hal_native_atomic_add(p, (f64)(x))
#else
#define hal_atomic_add_f32(p, x) hal_looped_add_f32(p, x)
#define hal_atomic_add_f64(p, x) hal_looped_add_f64(p, x)
#endif

// Report an error in a slot that the runtime reads at the next wait (gpuhal.runtime.reports). The
// first thread to report wins. `code` is not 0.
HAL_FUNCTION void hal_report(HAL_GLOBAL u32 *slot, u32 code, i64 value) {
    if (hal_atomic_cas_u32(slot, 0, code) == 0) ((HAL_GLOBAL i64 *)slot)[1] = value;
}
