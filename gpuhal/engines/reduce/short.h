// Any fold of many short rows, such as the coordinates of points, which lie end to end. Each is one
// run. If PAIRED, the rows of w are W_STEP apart: they lie as x's do, or are all one row.
#include "states.h"

#define VALUE(of_x, row, k) value_of(of_x, w[(row) * W_STEP + (k)])
#define DELIVER_RUN(row) \
    y[row] = result(merged(nothing(), of_run(run, RUN, run[0])), divisor, root);

// A GPU's thread takes ROWS rows, a group apart, and loads each in packs of PACK.
HAL_KERNEL void reduce_short(HAL_GLOBAL R *y, HAL_GLOBAL u64 *partial, HAL_GLOBAL const T *x,
                             HAL_GLOBAL const T *w, i64 first_group, F divisor, i32 root,
                             i64 rows) {
#if HAL_CPU
    HAL_FOR(stretch, (rows + ROWS - 1) / ROWS) {
        const i64 first = stretch * ROWS;
        HAL_PLAIN_LOOP
        for (i32 k = 0; k < ROWS * RUN; k += 64 / (i32)sizeof(T))
            hal_prefetch(x + first * RUN + k + 2048 / sizeof(T));
        EACH_LANE(lane, (i32)least(ROWS, rows - first)) {
            const i64 row = first + lane;
            V run[RUN];
            HAL_EACH(k, RUN) run[k] = VALUE(x[row * RUN + k], row, k);
            DELIVER_RUN(row)
        }
    }
#else
    const i64 first = (first_group + hal_group_id(0)) * (ROWS * HAL_GROUP_SIZE) + hal_local_id(0);
    HAL_PACK(T, PACK) packs[ROWS][RUN / PACK];
    HAL_EACH(own, ROWS) { // rows past the end repeat the last, so that no load waits for a branch
        const i64 row = least(first + own * HAL_GROUP_SIZE, rows - 1);
        HAL_EACH(k, RUN / PACK) hal_load_pack(packs[own][k], x + row * RUN + k * PACK);
    }
    HAL_EACH(own, ROWS) {
        const i64 row = first + own * HAL_GROUP_SIZE;
        if (row >= rows) break;
        V run[RUN];
        HAL_EACH(k, RUN) run[k] = VALUE(packs[own][k / PACK].at[k % PACK], row, k);
        DELIVER_RUN(row)
    }
#endif
}
