// Unblocked factorisations of up to BLOCK columns of a column-major matrix, by a team of threads.
//
// With SIZE 0, the team is a group, and the matrix is in global memory. Otherwise it is one thread,
// which keeps a matrix of that size in its registers. Both do the same arithmetic in the same order.
#pragma once
#include "numbers.h"

#define ALONE (SIZE || HAL_SERIAL_GROUPS)
#if ALONE
#define LANE 0
#define LANES 1
#define team_barrier() ((void)0)
#else
#define LANE hal_local_id(0)
#define LANES hal_local_size(0)
#define team_barrier() hal_barrier()
#endif

#if SIZE
#define TEAM_MEMORY
#define MOST_COLUMNS SIZE
#define UNROLLED_IF_SIZED _Pragma("unroll")
#else
#define TEAM_MEMORY HAL_GLOBAL
#define MOST_COLUMNS BLOCK
#define UNROLLED_IF_SIZED HAL_PLAIN_LOOP
#endif

// A loop over [first, stop), by one thread or shared among the team. A CPU vectorises all but
// FOR_EACH.
#define FOR_EACH(i, first, stop) UNROLLED_IF_SIZED for (i32 i = (first); i < (stop); ++i)
#if SIZE
#define FOR_RUN(i, first, stop) FOR_EACH(i, first, stop)
#define FOR_TEAM(i, first, stop) FOR_EACH(i, first, stop)
#else
#define FOR_RUN(i, first, stop) for (i32 i = (first); i < (stop); ++i)
#define FOR_TEAM(i, first, stop) for (i32 i = (first) + LANE; i < (stop); i += LANES)
#endif

// Exchange entry k of a column with a later one. Registers cannot be indexed, so they are searched.
#if SIZE
#define EXCHANGE(column, k, other)                            \
    FOR_EACH(row, (k) + 1, SIZE) {                            \
        const T upper = (column)[k], lower = (column)[row];   \
        (column)[k] = row == (other) ? lower : upper;         \
        (column)[row] = row == (other) ? upper : lower;       \
    }
#else
#define EXCHANGE(column, k, other)     \
    {                                  \
        const T upper = (column)[k];   \
        (column)[k] = (column)[other]; \
        (column)[other] = upper;       \
    }
#endif

typedef struct {
    F size;
    i32 row;
} Candidate;

// Return the first row from k on whose entry is largest. A NaN wins, so that it spreads.
HAL_FUNCTION i32 pivot_row(TEAM_MEMORY const T *column, i32 k, i32 rows,
                           HAL_LOCAL_POINTER Candidate *candidates) {
    F most = -1;
    i32 best = k;
    FOR_TEAM(i, k, rows) {
        F size = magnitude(column[i]);
        size = size == size ? size : HAL_INFINITY;
        best = size > most ? i : best;
        most = size > most ? size : most;
    }
#if !ALONE
    candidates[LANE].size = most, candidates[LANE].row = best;
    team_barrier();
    FOR_EACH(other, 0, rows - k < LANES ? rows - k : LANES) {
        const F size = candidates[other].size;
        const i32 row = candidates[other].row;
        if (size > most || (size == most && row < best)) most = size, best = row;
    }
#endif
    return best;
}

// Replace a panel by L and U, with partial pivoting, and return whether a pivot was zero.
// Each thread gets all the pivots' rows.
HAL_FUNCTION i32 factorise_lu(TEAM_MEMORY T *a, i64 lead, i32 rows, i32 columns, i32 *pivots,
                              HAL_LOCAL_POINTER Candidate *candidates) {
    i32 singular = 0;
    FOR_EACH(k, 0, columns) {
        TEAM_MEMORY T *lower = a + k * lead;
        const i32 best = pivots[k] = pivot_row(lower, k, rows, candidates);
        FOR_TEAM(j, 0, columns) EXCHANGE(a + j * lead, k, best)
        team_barrier();
        const i32 is_zero = magnitude(lower[k]) == 0;
        const T pivot = is_zero ? number(1, 0) : lower[k];
        singular |= is_zero;
        FOR_TEAM(i, k + 1, rows) lower[i] = hal_div(T, lower[i], pivot);
        FOR_EACH(j, k + 1, columns) { // a thread keeps its rows, so it needs no barrier before this
            TEAM_MEMORY T *column = a + j * lead;
            const T above = column[k];
            FOR_TEAM(i, k + 1, rows) column[i] = minus_product(column[i], lower[i], above);
        }
        team_barrier();
    }
    return singular;
}

// Replace the lower triangle by its Cholesky factor, and return whether a pivot was not positive.
HAL_FUNCTION i32 factorise_cholesky(TEAM_MEMORY T *a, i64 lead, i32 n) {
    i32 failed = 0;
    FOR_EACH(k, 0, n) {
        TEAM_MEMORY T *lower = a + k * lead;
        const F square = real_part(lower[k]), root = hal_sqrt(F, square);
        failed |= square <= 0;
        FOR_TEAM(i, k + 1, n) lower[i] = over_real(lower[i], root);
        team_barrier();
        if (LANE == 0) lower[k] = number(root, 0);
        FOR_EACH(j, k + 1, n) {
            TEAM_MEMORY T *column = a + j * lead;
            const T above = conjugate(lower[j]);
            FOR_TEAM(i, j, n) column[i] = minus_product(column[i], lower[i], above);
        }
        team_barrier();
    }
    return failed;
}

// One thread solves with the lower triangle of `t`, whose diagonal may be taken for ones.
HAL_FUNCTION void substitute_forward(T *x, TEAM_MEMORY const T *t, i64 lead, i32 n, i32 unit) {
    FOR_EACH(k, 0, n) {
        const T known = x[k] = unit ? x[k] : hal_div(T, x[k], t[k + k * lead]);
        FOR_RUN(i, k + 1, n) x[i] = minus_product(x[i], t[i + k * lead], known);
    }
}

// One thread solves with the upper triangle of `t`.
HAL_FUNCTION void substitute_back(T *x, TEAM_MEMORY const T *t, i64 lead, i32 n) {
    FOR_EACH(step, 0, n) {
        const i32 k = n - 1 - step;
        const T known = x[k] = hal_div(T, x[k], t[k + k * lead]);
        FOR_RUN(i, 0, k) x[i] = minus_product(x[i], t[i + k * lead], known);
    }
}
