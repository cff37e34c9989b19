// Moving each row's keys into the classes that sorted pivots divide them into: below the first,
// equal to it, up to the next, and so on. Within a class they keep their order.
//
// A thread takes a chunk of a row. `counts` has a row for each row of keys, with a count for each
// class and within that for each chunk. `starts` has its running sums, from 0 to the total.
#include "strict_order.h"

// Set the least ordinal of each class but the first, and return how many there are.
HAL_FUNCTION i32 find_thresholds(T *thresholds, HAL_GLOBAL const T *pivots, i32 wanted,
                                 Order order) {
    i32 count = 0;
    HAL_PLAIN_LOOP
    for (i32 k = 0; k < 2 * wanted; ++k) {
        const T least = (T)(strict_ordinal(pivots[k / 2], order) + k % 2); // it may wrap
        if (count == 0 || least > thresholds[count - 1]) thresholds[count++] = least;
    }
    return count;
}

HAL_KERNEL void count_classes(HAL_GLOBAL i64 *counts, HAL_GLOBAL const T *keys,
                              HAL_GLOBAL const T *pivots, i64 rows, i64 length, i64 chunks,
                              i64 chunk_length, i32 wanted, u64 table[3]) {
    const Order order = read_order(table);
    HAL_FOR(task, rows * chunks) {
        const i64 row = task / chunks, chunk = task % chunks, start = chunk * chunk_length;
        const i64 span = hal_min(i64, chunk_length, length - start);
        HAL_GLOBAL const T *own = keys + row * length + start;
        T thresholds[2 * MOST_RANKS];
        const i32 count = find_thresholds(thresholds, pivots + row * wanted, wanted, order);
        i64 left = span;
        HAL_PLAIN_LOOP
        for (i32 c = 0; c <= 2 * wanted; ++c) {
            i64 above = 0;
            if (c < count) {
                const T least = thresholds[c];
                for (i64 i = 0; i < span; ++i) above += strict_ordinal(own[i], order) >= least;
            }
            counts[(row * (2 * wanted + 1) + c) * chunks + chunk] = left - above;
            left = above;
        }
    }
}

// It stores either the keys in `values`, or their places within the row in `origins`.
HAL_KERNEL void place_by_class(HAL_GLOBAL T *values, HAL_GLOBAL i64 *origins,
                               HAL_GLOBAL const i64 *starts, HAL_GLOBAL const T *keys,
                               HAL_GLOBAL const T *pivots, i64 rows, i64 length, i64 chunks,
                               i64 chunk_length, i32 wanted, i32 stores_origins, u64 table[3]) {
    const Order order = read_order(table);
    HAL_FOR(task, rows * chunks) {
        const i64 row = task / chunks, chunk = task % chunks, base = row * length;
        const i64 end = hal_min(i64, (chunk + 1) * chunk_length, length);
        T thresholds[2 * MOST_RANKS];
        HAL_GLOBAL const i64 *own_starts = starts + row * ((2 * wanted + 1) * chunks + 1) + chunk;
        i64 next[2 * MOST_RANKS + 1];
        const i32 count = find_thresholds(thresholds, pivots + row * wanted, wanted, order);
        HAL_PLAIN_LOOP
        for (i32 c = 0; c <= count; ++c) next[c] = base + own_starts[c * chunks];
        for (i64 at = chunk * chunk_length; at < end; at += BATCH) {
            const i32 batch = (i32)hal_min(i64, BATCH, end - at);
            T places[BATCH], classes[BATCH];
            for (i32 i = 0; i < batch; ++i) {
                places[i] = strict_ordinal(keys[base + at + i], order);
                classes[i] = 0;
            }
            HAL_PLAIN_LOOP
            for (i32 c = 0; c < count; ++c) {
                const T least = thresholds[c];
                for (i32 i = 0; i < batch; ++i) classes[i] += places[i] >= least;
            }
            // A class at a time, since a CPU is slow to update `next` at unpredictable places.
            HAL_PLAIN_LOOP
            for (i32 c = 0; c <= count; ++c) {
                const i64 to = next[c];
                if (to == base + own_starts[c * chunks + 1]) continue;
                i32 chosen[BATCH], members = 0;
                for (i32 i = 0; i < batch; ++i) {
                    chosen[members] = i;
                    members += classes[i] == (T)c;
                }
                HAL_PLAIN_LOOP
                for (i32 m = 0; m < members; ++m) {
                    if (stores_origins) origins[to + m] = at + chosen[m];
                    else values[to + m] = keys[base + at + chosen[m]];
                }
                next[c] = to + members;
            }
        }
    }
}
