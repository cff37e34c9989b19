// Many products of small matrices, with the bits of in_order.h. The sizes ROWS, COLUMNS and DEPTH
// are constants. So are the steps within a matrix, such as A_ROW, unless they name one of `steps`.
//
// `batch` walks the matrices, with offsets in y, a and b.
#include "multiply_add.h"

HAL_KERNEL void multiply_small(HAL_GLOBAL Y *HAL_RESTRICT y, HAL_GLOBAL const T *HAL_RESTRICT a,
                               HAL_GLOBAL const T *HAL_RESTRICT b, Index matrices, i32 rank,
                               Index steps[5], Index batch[TABLE]) {
#if HAL_CPU
    HAL_FOR(matrix, matrices) {
        HAL_LOCATE(Index, at, 3, matrix, rank, batch)
        W right[DEPTH][COLUMNS];
        HAL_EACH(k, DEPTH) HAL_EACH(j, COLUMNS)
            right[k][j] = hal_cast(T, W, b[at[2] + k * B_ROW + j * B_COLUMN]);
        HAL_PLAIN_LOOP
        for (i32 i = 0; i < ROWS; ++i) {
            W sums[COLUMNS];
            HAL_EACH(j, COLUMNS) sums[j] = hal_cast(i32, W, 0);
            HAL_EACH(k, DEPTH) {
                const W left = hal_cast(T, W, a[at[1] + i * A_ROW + k * A_COLUMN]);
                HAL_EACH(j, COLUMNS) sums[j] = multiply_add(left, right[k][j], sums[j]);
            }
            HAL_EACH(j, COLUMNS) y[at[0] + i * Y_ROW + j] = finished(sums[j]);
        }
    }
#else
    // A thread has one result, so that stores coalesce. Its neighbours load the same cache lines.
    HAL_MOSTLY_ONCE
    HAL_FOR_AS(Index, result, matrices * (ROWS * COLUMNS)) {
        const Index matrix = result / (ROWS * COLUMNS);
        const i32 own = (i32)(result - matrix * (ROWS * COLUMNS));
        const i32 i = own / COLUMNS, j = own % COLUMNS;
        HAL_LOCATE(Index, at, 3, matrix, rank, batch)
        HAL_GLOBAL const T *row = a + (at[1] + i * A_ROW), *column = b + (at[2] + j * B_COLUMN);
        W sum = hal_cast(i32, W, 0);
        HAL_EACH(k, DEPTH) {
            const W left = hal_cast(T, W, row[k * A_COLUMN]);
            sum = multiply_add(left, hal_cast(T, W, column[k * B_ROW]), sum);
        }
        y[at[0] + i * Y_ROW + j] = finished(sum);
    }
#endif
}
