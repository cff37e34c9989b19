// What the translation of a Python kernel calls, besides the dialect and the ops' rows.

// The position of an index that may count from the end.
HAL_FUNCTION i64 hal_wrapped_index(i64 index, i64 size) { return index < 0 ? index + size : index; }

// The same, but for an index out of bounds, which is reported and gives -1.
HAL_FUNCTION i64 hal_checked_index(i64 index, i64 size, HAL_GLOBAL u32 *slot, u32 code) {
    if ((u64)index < (u64)size) return index;
    if (index < 0 && index >= -size) return index + size;
    hal_report(slot, code, index);
    return -1;
}

// A product fits if its high half only repeats the sign of its low half.
HAL_FUNCTION b8 hal_product_overflows(i64 a, i64 b) {
    const u64 high = hal_mul_high_u64((u64)a, (u64)b) - (a < 0 ? (u64)b : 0) - (b < 0 ? (u64)a : 0);
    return high != (u64)(hal_mul(i64, a, b) >> 63);
}

HAL_FUNCTION b8 hal_power_overflows(i64 base, i64 exponent) {
    if (base >= -1 && base <= 1) return 0;
    for (i64 power = 1; exponent > 0; --exponent, power *= base)
        if (hal_product_overflows(power, base)) return 1;
    return 0;
}

// How many values range(start, stop, step) has. With a step of 0 it has none.
HAL_FUNCTION i64 hal_range_length(i64 start, i64 stop, i64 step) {
    if (step > 0 && start < stop) return (i64)(((u64)stop - (u64)start - 1) / (u64)step + 1);
    if (step < 0 && start > stop) return (i64)(((u64)start - (u64)stop - 1) / (0 - (u64)step) + 1);
    return 0;
}

// No platform has atomics on 8 or 16 bits, so these swap the word around the element. Its other
// bytes are first guessed to be zero, since a plain load would race with other threads' atomics.
#define HAL_DEFINE_NARROW_CAS(T)                                                          \
    HAL_FUNCTION T hal_atomic_cas_##T(HAL_GLOBAL T *p, T expected, T x) {                 \
        const u32 before = (u32)((size_t)p & 3), shift = 8 * before;                      \
        HAL_GLOBAL u32 *word = (HAL_GLOBAL u32 *)((HAL_GLOBAL u8 *)p - before);           \
        const u32 change = (u32)(expected ^ x) << shift;                                  \
        u32 seen = (u32)expected << shift, old = ~seen;                                   \
        while (seen != old && (T)(seen >> shift) == expected) {                           \
            old = seen;                                                                   \
            seen = hal_atomic_cas(u32, word, old, old ^ change);                          \
        }                                                                                 \
        return (T)(seen >> shift);                                                        \
    }
HAL_DEFINE_NARROW_CAS(u8)
HAL_DEFINE_NARROW_CAS(u16)
