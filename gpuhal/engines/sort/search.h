// Comparing keys of any dtype. They are of type K: T or, for complex128's ordinals, two of them.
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
// MEMBERSHIP, say instead whether one equals it, or with `invert` that none does. `length` > 0.
//
// Every search takes the same steps, with no branch, so a thread overlaps the loads of several.
#define EACH_SEARCH(k) _Pragma("unroll") for (i32 k = 0; k < SEARCHES; ++k)
HAL_KERNEL void search_sorted(HAL_GLOBAL R *HAL_RESTRICT out,
                              HAL_GLOBAL const K *HAL_RESTRICT sorted,
                              HAL_GLOBAL const K *HAL_RESTRICT keys, i64 size, i64 length,
                              i32 right, i32 invert, u64 last, u64 ordering[3]) {
    READ_ORDER(order, ordering)
    const i64 batches = (size + SEARCHES - 1) / SEARCHES;
    HAL_FOR(batch, batches) {
#if HAL_CPU
#define KEY(k) (batch * SEARCHES + k)
#else
#define KEY(k) (batch + k * batches)
#endif
        Rank wanted[SEARCHES];
        i64 found[SEARCHES];
        EACH_SEARCH(k) {
            wanted[k] = rank_at(keys, KEY(k) < size ? KEY(k) : 0, order);
            found[k] = 0;
        }
        for (i64 left = length; left > 1; left -= left / 2) {
            const i64 step = left / 2;
            EACH_SEARCH(k) {
                const Rank probe = rank_at(sorted, found[k] + step - 1, order);
                found[k] += step & -(i64)precedes(probe, wanted[k], right);
            }
        }
        EACH_SEARCH(k) {
            const Rank probe = rank_at(sorted, found[k], order);
#if MEMBERSHIP
            const R answer = (R)((same(probe, wanted[k]) & (probe.high <= last)) ^ invert);
#else
            const R answer = found[k] + precedes(probe, wanted[k], right);
#endif
            if (KEY(k) < size) out[KEY(k)] = answer;
        }
    }
}

// Mark each of the sorted keys that does not equal the one before it.
HAL_KERNEL void mark_changes(HAL_GLOBAL b8 *HAL_RESTRICT marks,
                             HAL_GLOBAL const K *HAL_RESTRICT sorted, i64 size, u64 last,
                             u64 ordering[3]) {
    READ_ORDER(order, ordering)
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
