// Moving each row's keys into the classes that sorted pivots divide them into: below the first,
// equal to it, up to the next, and so on. Within a class they keep their order.
//
// A thread takes a chunk of a row. `counts` has a row for each row of keys, with a count for each
// class and within that for each chunk. `starts` has its running sums, from 0 to the total.
#include "strict_order.h"

// The least ordinal of a class, while there is such a class. `used` counts the pivots' two sides.
typedef struct { T least; i32 used, exists; } Threshold;

// Move on to the next class. The first has no threshold, and is written {0, 0, 1}.
HAL_FUNCTION void advance(Threshold *t, HAL_GLOBAL const T *pivots, i32 wanted, Order order) {
    t->exists = 0;
    HAL_PLAIN_LOOP
    for (; t->used < 2 * wanted && !t->exists; ++t->used) {
        const T least = (T)(strict_ordinal(pivots[t->used / 2], order) + t->used % 2); // it may wrap
        if (t->used == 0 || least > t->least) t->least = least, t->exists = 1;
    }
}

HAL_KERNEL void count_classes(HAL_GLOBAL i64 *counts, HAL_GLOBAL const T *keys,
                              HAL_GLOBAL const T *pivots, i64 rows, i64 length, i64 chunks,
                              i64 chunk_length, i32 wanted, u64 table[3]) {
    const Order order = read_order(table);
    HAL_FOR(task, rows * chunks) {
        const i64 row = task / chunks, chunk = task % chunks, start = chunk * chunk_length;
        const i64 span = hal_min(i64, chunk_length, length - start);
        HAL_GLOBAL const T *own = keys + row * length + start;
        Threshold next = {0, 0, 1};
        i64 left = span;
        HAL_PLAIN_LOOP
        for (i32 c = 0; c <= 2 * wanted; ++c) {
            i64 above = 0;
            advance(&next, pivots + row * wanted, wanted, order);
            if (next.exists) {
                const T least = next.least;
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
        HAL_GLOBAL const i64 *own_starts = starts + row * ((2 * wanted + 1) * chunks + 1) + chunk;
        Threshold above = {0, 0, 1};
#if !HAL_CPU // a pass over the chunk for each class, which needs only registers
        for (i32 c = 0; above.exists; ++c) {
            const T least = above.least;
            advance(&above, pivots + row * wanted, wanted, order);
            i64 to = base + own_starts[c * chunks];
            const i64 full = base + own_starts[c * chunks + 1];
            for (i64 at = chunk * chunk_length; at < end && to < full; ++at) {
                const T key = keys[base + at], place = strict_ordinal(key, order);
                if (place < least || (above.exists && place >= above.least)) continue;
                if (stores_origins) origins[to++] = at;
                else values[to++] = key;
            }
        }
#else
        T thresholds[2 * MOST_RANKS];
        i64 next[2 * MOST_RANKS + 1];
        i32 count = 0;
        HAL_PLAIN_LOOP
        while (advance(&above, pivots + row * wanted, wanted, order), above.exists)
            thresholds[count++] = above.least;
        HAL_PLAIN_LOOP
        for (i32 c = 0; c <= count; ++c) next[c] = base + own_starts[c * chunks];
        for (i64 at = chunk * chunk_length; at < end; at += BATCH) {
            const i32 batch = (i32)hal_min(i64, BATCH, end - at);
            T places[BATCH], classes[BATCH], moved[BATCH];
            for (i32 i = 0; i < batch; i += 64 / (i32)sizeof(T))
                hal_prefetch(keys + base + at + 2 * BATCH + i);
            for (i32 i = 0; i < batch; ++i) {
                const T key = keys[base + at + i];
                places[i] = strict_ordinal(key, order), moved[i] = stores_origins ? (T)i : key;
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
                T chosen[BATCH]; // the members' keys, or their places in the batch
                i64 members = 0;
                for (i32 i = 0; i < batch; ++i) {
                    chosen[members] = moved[i];
                    members += classes[i] == (T)c;
                }
                if (stores_origins) {
                    for (i64 m = 0; m < members; ++m) origins[to + m] = at + chosen[m];
                } else {
                    for (i64 m = 0; m < members; ++m) values[to + m] = chosen[m];
                }
                next[c] = to + members;
            }
        }
#endif
    }
}
