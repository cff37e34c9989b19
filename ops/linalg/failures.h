// Finding the matrices that a library cannot take, and reporting those that fail. Both kernels see
// a dense stack as `size` real numbers for each matrix.
#include "report.h"

// Replace what is not finite by 0, and raise its matrix's flag to HAS_INFINITY or HAS_NAN. Unless
// `column_size` is 0, the matrices are square, and what is above their diagonals raises no flag.
HAL_KERNEL void screen(HAL_GLOBAL F *a, HAL_GLOBAL u32 *flags, i64 total, i64 size,
                       i64 column_size) {
    HAL_FOR(i, total) {
        const F x = a[i];
        if (hal_abs(F, x) < HAL_INFINITY) continue;
        a[i] = 0;
        if (column_size) {
            const i64 parts = column_size * column_size / size, within = i % size;
            if (within % column_size / parts < within / column_size) continue;
        }
        hal_atomic_max(u32, flags + i / size, x == x ? (u32)HAS_INFINITY : (u32)HAS_NAN);
    }
}

// Fill the result of each matrix that has failed or is flagged with NaN. A flag that is no more than
// `tolerated` is no error. Each matrix has `parts` tasks.
HAL_KERNEL void spoil_failed(HAL_GLOBAL u32 *slot, HAL_GLOBAL F *y, HAL_GLOBAL const u32 *info,
                             HAL_GLOBAL const u32 *flags, i64 tasks, i64 parts, i64 size,
                             u32 tolerated) {
    HAL_FOR(task, tasks) {
        const i64 place = task / parts, part = task - place * parts;
        if (!info[place] && !flags[place]) continue;
        if (part == 0 && (info[place] || flags[place] > tolerated)) report_matrix(slot, place);
        HAL_PLAIN_LOOP
        for (i64 i = part; i < size; i += parts) y[place * size + i] = HAL_NAN;
    }
}
