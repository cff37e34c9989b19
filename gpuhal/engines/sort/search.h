// Comparing keys of any dtype. Their type K is T, or two of T for the ordinals of complex128.
// A key whose (high) ordinal is above `last` is a NaN, and equals nothing.
#if COMPLEX
#include "complex.h"
#else
#include "order.h"
#endif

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

// With IN_PLACE, the sorted array is read as it is stored: `step` elements apart, through a sorter
// of I if INDIRECT, and in a dtype S. If that CONVERTS, it is cast to the keys' dtype C, whose real
// part has the bits of a PART.
#ifdef SEARCHES
typedef struct {
    HAL_GLOBAL const S *elements;
    HAL_GLOBAL const I *sorter;
    HAL_GLOBAL u32 *report;
    i64 length, step, sorter_step;
} Sorted;

HAL_FUNCTION Rank probed(const Sorted *sorted, i64 i, Order order) {
#if INDIRECT
    const I given = sorted->sorter[i * sorted->sorter_step];
    i = (i64)given + (HAL_KIND(I) == HAL_SIGNED && (i64)given < 0 ? sorted->length : 0);
    if ((u64)i >= (u64)sorted->length) hal_report(sorted->report, 1, (i64)given), i = 0;
#endif
#if IN_PLACE
    i *= sorted->step;
#endif
#if CONVERTS
    union { C value; PART parts[HAL_BITS(C) / HAL_BITS(PART)]; } key;
    key.value = hal_cast(S, C, sorted->elements[i]);
    Rank rank;
#if COMPLEX
    rank.high = complex_ordinal(key.parts[0], key.parts[1], HAL_BITS(PART), 1);
    rank.low = complex_ordinal(key.parts[0], key.parts[1], HAL_BITS(PART), 0);
    if (HAL_BITS(PART) == 32) rank.high = rank.high << 32 | rank.low, rank.low = 0;
#else
    rank.high = ordinal(key.parts[0], order), rank.low = 0;
#endif
    return rank;
#else
    return rank_at(sorted->elements, i, order);
#endif
}

// For each key, find how many of `elements` precede it or, with `right`, do not follow it. For
// MEMBERSHIP, say instead whether one equals it, or with `invert` that none does.
//
// Every search takes the same steps, with no branch, so a thread overlaps the loads of several.
HAL_KERNEL void search_sorted(HAL_GLOBAL R *HAL_RESTRICT out,
                              HAL_GLOBAL const S *elements, HAL_GLOBAL const K *keys,
                              HAL_GLOBAL const I *sorter, HAL_GLOBAL u32 *report, i64 size,
                              i64 length, i64 element_step, i64 sorter_step, i32 right, i32 invert,
                              u64 last, u64 ordering[3]) {
    const Order order = read_order(ordering);
    const Sorted sorted = {elements, sorter, report, length, element_step, sorter_step};
    const i32 any = length > 0; // if not, elements[0] can still be read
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
                const Rank probe = probed(&sorted, found[k] + step - 1, order);
                found[k] += step & -(i64)precedes(probe, wanted[k], right);
            }
        }
        HAL_EACH(k, SEARCHES) {
            const Rank probe = probed(&sorted, found[k], order);
#if MEMBERSHIP
            const R answer = (R)((same(probe, wanted[k]) & (probe.high <= last) & any) ^ invert);
#else
            const R answer = found[k] + (precedes(probe, wanted[k], right) & any);
#endif
            if (first + k * apart < size) out[first + k * apart] = answer;
        }
    }
}
#endif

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
