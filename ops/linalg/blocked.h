// The steps of the blocked algorithms, other than their products. A matrix is a window on a stack of
// column-major ones: `step` is the stride between matrices, and `lead` that between columns.
#include "determinant.h"
#include "elimination.h"

#define FOR_MATRICES(place, count) \
    for (i64 place = hal_group_id(0); place < (count); place += hal_group_count(0))

// The panel starts at row and column `first` of the whole. Pivots count from 1, as LAPACK's do.
HAL_KERNEL void lu_panel(HAL_GLOBAL T *a, HAL_GLOBAL i32 *pivots, HAL_GLOBAL i32 *info, i64 count,
                         i64 lead, i32 first, i32 columns) {
    HAL_LOCAL Candidate candidates[HAL_GROUP_SIZE];
    FOR_MATRICES(place, count) {
        i32 rows[BLOCK];
        HAL_GLOBAL T *panel = a + (place * lead + first) * lead + first;
        const i32 singular = factorise_lu(panel, lead, (i32)lead - first, columns, rows, candidates);
        FOR_TEAM(k, 0, columns) pivots[place * lead + first + k] = first + rows[k] + 1;
        if (LANE == 0 && (singular || first == 0)) info[place] = singular;
    }
}

HAL_KERNEL void cholesky_block(HAL_GLOBAL T *a, HAL_GLOBAL i32 *info, i64 count, i64 lead,
                               i32 first, i32 columns) {
    FOR_MATRICES(place, count) {
        const i32 failed = factorise_cholesky(a + (place * lead + first) * lead + first, lead, columns);
        if (LANE == 0 && (failed || first == 0)) info[place] = failed;
    }
}

// Make the exchanges of rows `first` to `stop` in each of `columns` whole columns.
HAL_KERNEL void exchange_rows(HAL_GLOBAL T *x, HAL_GLOBAL const i32 *pivots, i64 tasks, i64 columns,
                              i64 step, i64 lead, i32 first, i32 stop) {
    HAL_FOR(task, tasks) {
        const i64 place = task / columns;
        HAL_GLOBAL T *column = x + place * step + (task - place * columns) * lead;
        FOR_EACH(k, first, stop) EXCHANGE(column, k, pivots[place * lead + k] - 1)
    }
}

// Solve with a triangle of up to BLOCK rows, a column of `x` to each thread. `x` has any strides.
HAL_KERNEL void substitute(HAL_GLOBAL T *x, HAL_GLOBAL const T *t, i64 x_steps[3], i64 tasks,
                           i64 columns, i64 step, i64 lead, i32 n, i32 lower, i32 unit) {
    HAL_FOR(task, tasks) {
        const i64 place = task / columns;
        HAL_GLOBAL T *stored = x + place * x_steps[0] + (task - place * columns) * x_steps[2];
        T column[BLOCK];
        FOR_EACH(i, 0, n) column[i] = stored[i * x_steps[1]];
        if (lower) substitute_forward(column, t + place * step, lead, n, unit);
        else substitute_back(column, t + place * step, lead, n);
        FOR_EACH(i, 0, n) stored[i * x_steps[1]] = column[i];
    }
}

HAL_KERNEL void determinant_of_lu(HAL_GLOBAL T *y, HAL_GLOBAL F *logarithm, HAL_GLOBAL const T *a,
                                  HAL_GLOBAL const i32 *pivots, i64 count, i32 n, i32 as_logarithm) {
    HAL_FOR(place, count) {
        Scaled product = scaled(number(1, 0), 0);
        FOR_EACH(k, 0, n) {
            const i64 column = place * n + k;
            product = times_pivot(product, a[column * n + k], pivots[column] != k + 1);
        }
        store_determinant(y, logarithm, place, product, as_logarithm);
    }
}
