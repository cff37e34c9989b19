// Comparing keys of any dtype. Their type K is T, or two of T for the ordinals of complex128.
// A key whose (high) ordinal is above `last` is a NaN, and equals nothing.
#include "order.h"

typedef struct { Word high, low; } Rank;

HAL_FUNCTION Rank rank_at(HAL_GLOBAL const K *keys, i64 i, Order order) {
#if HAL_BITS(K) == 128
    const Rank rank = {keys[i].high, keys[i].low};
#else
    const Rank rank = {ordinal(keys[i], order), 0};
#endif
    return rank;
}

HAL_FUNCTION i32 same(Rank a, Rank b) { return (a.high == b.high) & (a.low == b.low); }
HAL_FUNCTION i32 precedes(Rank a, Rank b, i32 or_same) {
    return (a.high < b.high) | ((a.high == b.high) & (a.low < b.low)) | (or_same & same(a, b));
}

// For each key, find how many of `sorted` precede it or, with `right`, do not follow it. For
// MEMBERSHIP, say instead whether one equals it, or with `invert` that none does.
//
// Every search takes the same steps, with no branch, so a thread overlaps the loads of several.
HAL_KERNEL void search_sorted(HAL_GLOBAL R *HAL_RESTRICT out,
                              HAL_GLOBAL const K *HAL_RESTRICT sorted,
                              HAL_GLOBAL const K *HAL_RESTRICT keys, i64 size, i64 length,
                              i32 right, i32 invert, u64 last, u64 ordering[3]) {
    const Order order = read_order(ordering);
    const i32 any = length > 0; // if not, sorted[0] can still be read
    const i64 batches = (size + SEARCHES - 1) / SEARCHES;
    HAL_FOR(batch, batches) {
#if HAL_CPU
        const i64 first = batch * SEARCHES, apart = 1;
#else
        const i64 first = batch, apart = batches;
#endif
        Rank wanted[SEARCHES];
        i64 found[SEARCHES];
        HAL_EACH(k, SEARCHES) {
            wanted[k] = rank_at(keys, first + k * apart < size ? first + k * apart : 0, order);
            found[k] = 0;
        }
        for (i64 left = length; left > 1; left -= left / 2) {
            const i64 step = left / 2;
            HAL_EACH(k, SEARCHES) {
                const Rank probe = rank_at(sorted, found[k] + step - 1, order);
                found[k] += step & -(i64)precedes(probe, wanted[k], right);
            }
        }
        HAL_EACH(k, SEARCHES) {
            const Rank probe = rank_at(sorted, found[k], order);
#if MEMBERSHIP
            const R answer = (R)((same(probe, wanted[k]) & (probe.high <= last) & any) ^ invert);
#else
            const R answer = found[k] + (precedes(probe, wanted[k], right) & any);
#endif
            if (first + k * apart < size) out[first + k * apart] = answer;
        }
    }
}

// Mark each of the sorted keys that does not equal the one before it.
HAL_KERNEL void mark_changes(HAL_GLOBAL b8 *HAL_RESTRICT marks,
                             HAL_GLOBAL const K *HAL_RESTRICT sorted, i64 size, u64 last,
                             u64 ordering[3]) {
    const Order order = read_order(ordering);
    if (hal_global_id(0) == 0) marks[0] = 1;
    HAL_FOR(i, size - 1) {
        const Rank own = rank_at(sorted, i + 1, order);
        marks[i + 1] = (b8)(!same(rank_at(sorted, i, order), own) | (own.high > last));
    }
}

// `numbers` counts the marks up to each sorted key. Give each key, where it was, its run's number.
HAL_KERNEL void number_origins(HAL_GLOBAL i64 *HAL_RESTRICT inverse,
                               HAL_GLOBAL const i64 *HAL_RESTRICT numbers,
                               HAL_GLOBAL const i64 *HAL_RESTRICT origins, i64 size) {
    HAL_FOR(i, size) inverse[origins[i]] = numbers[i] - 1;
}
