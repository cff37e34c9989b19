// A whole op in one launch, for a stack of matrices of up to BLOCK rows. A team takes a matrix at a
// time. A table of steps has an operand's strides between matrices, rows and columns.
#include "determinant.h"
#include "elimination.h"
#include "report.h"

#if SIZE
#define FOR_TASKS(task, count) HAL_FOR(task, count)
#define DECLARE_MATRIX(a, n, work, size) \
    const i32 n = SIZE;                  \
    T a[SIZE * SIZE]
#else
#if ALONE
#define FOR_TASKS(task, count) HAL_FOR(task, count)
#else
#define FOR_TASKS(task, count) \
    for (i64 task = hal_group_id(0); task < (count); task += hal_group_count(0))
#endif
#define DECLARE_MATRIX(a, n, work, size) \
    const i32 n = (size);                \
    HAL_GLOBAL T *a = (work) + hal_group_id(0) * n * n
#endif

HAL_FUNCTION void load(TEAM_MEMORY T *a, HAL_GLOBAL const T *x, i32 n, i64 down, i64 across) {
    team_barrier(); // the team may still be reading its last matrix
    FOR_EACH(j, 0, n) FOR_TEAM(i, 0, n) a[i + j * n] = x[i * down + j * across];
    team_barrier();
}

// Each matrix has `parts` tasks, of PART_COLUMNS columns. If `inverts`, `b` stands for the identity.
HAL_KERNEL void small_solve(HAL_GLOBAL u32 *slot, HAL_GLOBAL T *work, HAL_GLOBAL T *y,
                            HAL_GLOBAL const T *x, HAL_GLOBAL const T *b, i64 y_steps[3],
                            i64 x_steps[3], i64 b_steps[3], i64 tasks, i32 size, i64 parts,
                            i64 columns, i32 inverts) {
    HAL_LOCAL Candidate candidates[BLOCK];
    DECLARE_MATRIX(a, n, work, size);
    FOR_TASKS(task, tasks) {
        const i64 place = parts == 1 ? task : task / parts;
        const i64 first = (task - place * parts) * PART_COLUMNS;
        const i64 stop = first + PART_COLUMNS < columns ? first + PART_COLUMNS : columns;
        i32 pivots[MOST_COLUMNS];
        load(a, x + place * x_steps[0], n, x_steps[1], x_steps[2]);
        const i32 singular = factorise_lu(a, n, n, n, pivots, candidates);
        if (singular && LANE == 0) report_matrix(slot, place);
        HAL_PLAIN_LOOP
        for (i64 j = first + LANE; j < stop; j += LANES) {
            T column[MOST_COLUMNS];
            FOR_EACH(i, 0, n) {
                if (inverts) column[i] = number(i == j, 0);
                else column[i] = b[place * b_steps[0] + i * b_steps[1] + j * b_steps[2]];
            }
            FOR_EACH(k, 0, n) EXCHANGE(column, k, pivots[k])
            substitute_forward(column, a, n, n, 1);
            substitute_back(column, a, n, n);
            FOR_EACH(i, 0, n)
                y[place * y_steps[0] + i * y_steps[1] + j * y_steps[2]] =
                    singular ? number(HAL_NAN, HAL_NAN) : column[i];
        }
    }
}

HAL_KERNEL void small_determinant(HAL_GLOBAL T *work, HAL_GLOBAL T *y, HAL_GLOBAL F *logarithm,
                                  HAL_GLOBAL const T *x, i64 x_steps[3], i64 count, i32 size,
                                  i32 as_logarithm) {
    HAL_LOCAL Candidate candidates[BLOCK];
    DECLARE_MATRIX(a, n, work, size);
    FOR_TASKS(place, count) {
        i32 pivots[MOST_COLUMNS];
        load(a, x + place * x_steps[0], n, x_steps[1], x_steps[2]);
        factorise_lu(a, n, n, n, pivots, candidates);
        Scaled product = scaled(number(1, 0), 0);
        FOR_EACH(k, 0, n) product = times_pivot(product, a[k + k * n], pivots[k] != k);
        if (LANE == 0) store_determinant(y, logarithm, place, product, as_logarithm);
    }
}

HAL_KERNEL void small_cholesky(HAL_GLOBAL u32 *slot, HAL_GLOBAL T *work, HAL_GLOBAL T *y,
                               HAL_GLOBAL const T *x, i64 y_steps[3], i64 x_steps[3], i64 count,
                               i32 size) {
    DECLARE_MATRIX(a, n, work, size);
    FOR_TASKS(place, count) {
        load(a, x + place * x_steps[0], n, x_steps[1], x_steps[2]);
        const i32 failed = factorise_cholesky(a, n, n);
        if (failed && LANE == 0) report_matrix(slot, place);
        FOR_EACH(i, 0, n) FOR_TEAM(j, 0, n)
            y[place * y_steps[0] + i * y_steps[1] + j * y_steps[2]] =
                failed ? number(HAL_NAN, HAL_NAN) : j <= i ? a[i + j * n] : number(0, 0);
    }
}
