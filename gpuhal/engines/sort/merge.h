// The general sort for GPUs: a merge sort, in which one small kernel serves every dtype and shape.
#include "order.h"

HAL_FUNCTION u64 load(HAL_GLOBAL const u8 *array, i64 i, i32 bytes) {
    if (bytes <= 2) return bytes == 1 ? array[i] : ((HAL_GLOBAL const u16 *)array)[i];
    return bytes == 4 ? ((HAL_GLOBAL const u32 *)array)[i] : ((HAL_GLOBAL const u64 *)array)[i];
}

HAL_FUNCTION void store(HAL_GLOBAL u8 *array, i64 i, i32 bytes, u64 value) {
    if (bytes == 1) array[i] = (u8)value;
    if (bytes == 2) ((HAL_GLOBAL u16 *)array)[i] = (u16)value;
    if (bytes == 4) ((HAL_GLOBAL u32 *)array)[i] = (u32)value;
    if (bytes == 8) ((HAL_GLOBAL u64 *)array)[i] = value;
}

// The shifts drop the bits that the ordinal of a narrow key has above its own width.
HAL_FUNCTION i32 in_order(HAL_GLOBAL const u8 *keys, i64 a, i64 b, i32 bytes, Order order) {
    return ordinal(load(keys, a, bytes), order) << (64 - 8 * bytes) <=
           ordinal(load(keys, b, bytes), order) << (64 - 8 * bytes);
}

// Merge each pair of sorted runs of `run` keys, within rows of `length`. A task writes `span` keys,
// and finds where they start in the two runs by a binary search (a merge path).
HAL_KERNEL void merge_runs(HAL_GLOBAL u8 *new_keys, HAL_GLOBAL u8 *new_origins,
                           HAL_GLOBAL const u8 *keys, HAL_GLOBAL const u8 *origins, i64 size,
                           i64 length, i64 run, i64 span, i32 key_bytes, i32 origin_bytes,
                           i32 reads_origins, u64 ordering[3]) {
    const Order order = read_order(ordering);
    HAL_FOR(task, (size + span - 1) / span) {
        i64 left = 0, middle = 0, end = 0;
        for (i64 i = task * span; i < hal_min(i64, task * span + span, size); ++i) {
            if (i >= end) {
                const i64 row = i - i % length, start = row + ((i - row) & -2 * run);
                middle = hal_min(i64, start + run, row + length);
                end = hal_min(i64, middle + run, row + length);
                left = hal_max(i64, start, middle + i - end);
                for (i64 most = hal_min(i64, middle, i); left < most;) {
                    const i64 probe = (left + most) / 2;
                    if (in_order(keys, probe, middle + i - probe - 1, key_bytes, order))
                        left = probe + 1;
                    else most = probe;
                }
            }
            i64 from = middle + i - left;
            if (from == end || (left < middle && in_order(keys, left, from, key_bytes, order)))
                from = left++;
            store(new_keys, i, key_bytes, load(keys, from, key_bytes));
            store(new_origins, i, origin_bytes,
                  reads_origins ? load(origins, from, origin_bytes) : (u64)(from % length));
        }
    }
}
