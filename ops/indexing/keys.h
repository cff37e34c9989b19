#include "position.h"

// Check the indices of one axis, and do nothing else. A bad one is reported under `code`.
HAL_KERNEL void check_indices(HAL_GLOBAL u32 *report, HAL_GLOBAL const I *indices, i64 count,
                              i64 bound, u32 code) {
    // The first loop has no branch, so it runs at the speed of memory.
    i32 bad = 0;
    HAL_FOR(i, count) bad |= position(indices[i], bound) < 0;
    if (!bad) return;
    HAL_FOR(i, count) {
        if (position(indices[i], bound) < 0) {
            hal_report(report, code, (i64)indices[i]);
            return;
        }
    }
}

// Turn each tuple of `depth` indices into one key, of 64 bits if `wide`. A bad tuple gets the key
// `dropped` and, if `raises`, is reported with one more than its first bad axis as the code.
HAL_KERNEL void resolve_indices(HAL_GLOBAL u32 *report, HAL_GLOBAL i32 *HAL_RESTRICT keys,
                                HAL_GLOBAL const I *HAL_RESTRICT indices, i64 count, i64 first_key,
                                i64 dropped, i32 depth, i32 raises, i32 wide,
                                i64 bounds[MAX_DEPTH], i64 steps[MAX_DEPTH]) {
    HAL_FOR(i, count) {
        i64 key = first_key;
        i32 bad_axis = -1;
        HAL_OVER_TABLE
        for (i32 axis = 0; axis < MAX_DEPTH; ++axis) {
            if (axis >= depth) break;
            const i64 place = position(indices[i * depth + axis], bounds[axis]);
            if (place < 0 && bad_axis < 0) bad_axis = axis;
            key += place * steps[axis];
        }
        if (wide) ((HAL_GLOBAL i64 *)keys)[i] = bad_axis < 0 ? key : dropped;
        else keys[i] = (i32)(bad_axis < 0 ? key : dropped);
        if (bad_axis >= 0 && raises)
            hal_report(report, (u32)bad_axis + 1, (i64)indices[i * depth + bad_axis]);
    }
}
