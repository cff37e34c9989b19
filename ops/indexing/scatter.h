// Scatter in no order, and its check of divisors; owners.h explains the names.
#include "position.h"

#if ADDS && HAL_KIND(T) == HAL_FLOAT && HAL_BITS(T) == 32
// The dialect adds a tiny float32 in a loop, which stalls where many threads meet. Zeros are common
// and need none: adding -0.0 changes nothing, and adding 0.0 changes only a -0.0. No sum makes a
// new -0.0, so a GPU may look for one with a plain load, however stale.
#ifdef hal_native_atomic_add
#define MAY_BE_NEGATIVE_ZERO(target) (hal_f32_bits(*(target)) == 1u << 31)
#else
#define MAY_BE_NEGATIVE_ZERO(target) 1
#endif
HAL_FUNCTION void apply_atomically(HAL_GLOBAL T *target, T update) {
    const u32 bits = hal_f32_bits(update);
    if (bits << 1) ATOMIC(T, target, update);
    else if (!bits && MAY_BE_NEGATIVE_ZERO(target))
        hal_atomic_cas(u32, (HAL_GLOBAL u32 *)target, 1u << 31, 0);
}
#else
#define apply_atomically(target, update) ATOMIC(T, target, update)
#endif

// Apply each element of each update, in no order. The walk's operands are ref, updates and keys.
// It covers the first `apart` updates. A step takes IN_FLIGHT updates, which lie that far apart.
// ATOMIC is hal_atomic_add or its kin. With `raises` this checks the keys, as the owners do.
HAL_KERNEL void scatter_atomically(HAL_GLOBAL u32 *report, HAL_GLOBAL T *ref,
                                   HAL_GLOBAL const T *HAL_RESTRICT updates,
                                   HAL_GLOBAL const I *HAL_RESTRICT keys, i32 wide, i64 bound,
                                   i64 key_stride, i32 negate, i32 raises, Index count, Index apart,
                                   Index jump, Index steps, i32 rank, Index axes[TABLE]) {
    if (!raises && report[0]) return;
    HAL_MOSTLY_ONCE
    HAL_FOR_AS(Index, step, steps) {
        HAL_LOCATE(Index, at, 3, step, rank, axes)
        T values[IN_FLIGHT];
        Key chosen[IN_FLIGHT];
        HAL_EACH(k, IN_FLIGHT) { // those past the end repeat the first
            const i32 own = at[2] + k * apart < count ? k : 0;
            values[k] = updates[at[1] + own * jump];
            chosen[k] = index_at(keys, at[2] + own * apart, wide);
        }
        HAL_EACH(k, IN_FLIGHT) {
            if (at[2] + k * apart >= count) break;
            const i64 key = position(chosen[k], bound);
            const T update = negate ? (T)-values[k] : values[k];
            if (key >= 0) apply_atomically(ref + at[0] + key * key_stride, update);
            else if (raises) hal_report(report, 1, (i64)chosen[k]);
        }
    }
}

// Report a zero among the integer updates that are not skipped. The walk is as above.
HAL_KERNEL void find_zero_divisor(HAL_GLOBAL u32 *report, HAL_GLOBAL const T *updates,
                                  HAL_GLOBAL const I *keys, i32 wide, i64 bound, u32 code,
                                  Index steps, i32 rank, Index axes[TABLE]) {
    HAL_FOR_AS(Index, step, steps) {
        HAL_LOCATE(Index, at, 3, step, rank, axes)
        if (updates[at[1]] == 0 && position(index_at(keys, at[2], wide), bound) >= 0)
            hal_report(report, code, 0);
    }
}
