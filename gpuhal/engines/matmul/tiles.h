// Matrix products, a tile of the result at a time. Elements are of type T, are multiplied and added
// in W, and leave as R.
//
// Both operands are seen as lines along the contracted axis: `a` has a line for each row of the
// result, and `b` one for each column. Their `steps` are the strides between lines and along them.
// `batch` walks the matrices, with offsets in y, a and b. The depth may be split into parts, each
// with a whole result of its own, `part_step` apart.
#define enter(x) hal_cast(T, W, x)
#define zero(Type) hal_cast(i64, Type, 0)

HAL_FUNCTION W multiply_add(W a, W b, W sum) {
#if HAL_KIND(W) == HAL_COMPLEX
    sum.re = hal_fma(F, -a.im, b.im, hal_fma(F, a.re, b.re, sum.re));
    sum.im = hal_fma(F, a.im, b.re, hal_fma(F, a.re, b.im, sum.im));
    return sum;
#elif HAL_KIND(W) == HAL_FLOAT
    return hal_fma(W, a, b, sum);
#else
    return sum + a * b; // unsigned, so it wraps; a part is too short to wrap a count of bools
#endif
}

HAL_FUNCTION i64 least(i64 a, i64 b) { return a < b ? a : b; }

// Declare where a task's operands and result start, and how much of each is left from there.
#define FIND_TILE(task)                                                                        \
    const i64 across = (columns - 1) / tile_columns + 1, down = (rows - 1) / tile_rows + 1;    \
    const i64 column = (task) % across * tile_columns, row = (task) / across % down * tile_rows; \
    const i64 part = (task) / (across * down) % parts, first = part * part_depth;              \
    HAL_LOCATE(i64, at, 3, (task) / (across * down * parts), rank, batch)                      \
    HAL_GLOBAL R *to = y + at[0] + part * part_step + row * columns + column;                  \
    HAL_GLOBAL const T *from_a = a + at[1] + row * a_steps[0] + first * a_steps[1];            \
    HAL_GLOBAL const T *from_b = b + at[2] + column * b_steps[0] + first * b_steps[1];         \
    const i32 height = (i32)least(tile_rows, rows - row);                                      \
    const i32 width = (i32)least(tile_columns, columns - column);                              \
    const i32 length = (i32)least(part_depth, depth - first);

#if HAL_CPU
#if HAL_HOST_CLANG // as HAL_PLAIN_LOOP, but for a loop that is worth vectorising
#define BY_VECTORS _Pragma("clang loop unroll(disable) interleave_count(1)")
#else
#define BY_VECTORS
#endif

// Add to a block of sums, which fills the vector registers, the products of a strip and a panel.
HAL_FUNCTION void add_block(W *sums, const W *strip, const W *panel, i32 count) {
    W block[BLOCK_ROWS][BLOCK_COLUMNS];
    HAL_EACH(i, BLOCK_ROWS) HAL_EACH(j, BLOCK_COLUMNS) block[i][j] = zero(W);
    HAL_PLAIN_LOOP for (i32 k = 0; k < count; ++k) {
        HAL_EACH(i, BLOCK_ROWS) HAL_EACH(j, BLOCK_COLUMNS)
            block[i][j] =
                multiply_add(strip[i * DEPTH + k], panel[k * BLOCK_COLUMNS + j], block[i][j]);
    }
    HAL_EACH(i, BLOCK_ROWS) HAL_EACH(j, BLOCK_COLUMNS)
        sums[i * BLOCK_COLUMNS + j] = hal_add(W, sums[i * BLOCK_COLUMNS + j], block[i][j]);
}

// DEPTH at a time, b is copied into panels that stay in the second cache, and a into a strip that
// stays in the first. Lines past the edge repeat the last, and their sums are never stored.
HAL_KERNEL void multiply(HAL_GLOBAL R *y, HAL_GLOBAL const T *a, HAL_GLOBAL const T *b,
                         i64 first_group, i64 tasks, i64 rows, i64 columns, i64 depth, i64 parts,
                         i64 part_depth, i64 part_step, i32 tile_rows, i32 tile_columns, i32 rank,
                         i64 a_steps[2], i64 b_steps[2], i64 batch[TABLE]) {
    W HAL_ALIGNED(64) panels[PANELS][(DEPTH + 1) * BLOCK_COLUMNS]; // padded for the cache
    W HAL_ALIGNED(64) sums[STRIPS][PANELS][BLOCK_ROWS * BLOCK_COLUMNS];
    W HAL_ALIGNED(64) strip[BLOCK_ROWS * DEPTH];
    HAL_FOR(task, tasks) {
        FIND_TILE(task)
        const i32 strips = (height - 1) / BLOCK_ROWS + 1, used = (width - 1) / BLOCK_COLUMNS + 1;
        for (i32 s = 0; s < strips; ++s)
            HAL_PLAIN_LOOP for (i32 p = 0; p < used; ++p)
                BY_VECTORS for (i32 k = 0; k < BLOCK_ROWS * BLOCK_COLUMNS; ++k)
                    sums[s][p][k] = zero(W);

        for (i32 done = 0; done < length; done += DEPTH) {
            const i32 count = (i32)least(DEPTH, length - done);
            const i32 whole = b_steps[0] == 1 ? width / BLOCK_COLUMNS : 0;
            for (i32 k = 0; k < count; ++k) {
                HAL_GLOBAL const T *line = from_b + (done + k) * b_steps[1];
                HAL_PLAIN_LOOP for (i32 p = 0; p < whole; ++p) {
                    hal_prefetch(line + 4 * b_steps[1] + p * BLOCK_COLUMNS);
                    HAL_EACH(j, BLOCK_COLUMNS)
                        panels[p][k * BLOCK_COLUMNS + j] = enter(line[p * BLOCK_COLUMNS + j]);
                }
            }
            for (i32 j = whole * BLOCK_COLUMNS; j < used * BLOCK_COLUMNS; ++j) {
                HAL_GLOBAL const T *line =
                    from_b + least(j, width - 1) * b_steps[0] + done * b_steps[1];
                W *into = panels[j / BLOCK_COLUMNS] + j % BLOCK_COLUMNS;
                HAL_PLAIN_LOOP for (i32 k = 0; k < count; ++k)
                    into[k * BLOCK_COLUMNS] = enter(line[k * b_steps[1]]);
            }
            for (i32 s = 0; s < strips; ++s) {
                HAL_PLAIN_LOOP for (i32 i = 0; i < BLOCK_ROWS; ++i) {
                    const i64 own = least(s * BLOCK_ROWS + i, height - 1);
                    HAL_GLOBAL const T *line = from_a + own * a_steps[0] + done * a_steps[1];
                    BY_VECTORS for (i32 k = 0; k < count; ++k)
                        strip[i * DEPTH + k] = enter(line[k * a_steps[1]]);
                }
                for (i32 p = 0; p < used; ++p) add_block(sums[s][p], strip, panels[p], count);
            }
        }

        for (i32 i = 0; i < height; ++i) {
            HAL_PLAIN_LOOP for (i32 p = 0; p < used; ++p) {
                const W *own = sums[i / BLOCK_ROWS][p] + i % BLOCK_ROWS * BLOCK_COLUMNS;
                HAL_GLOBAL R *into = to + i * columns + p * BLOCK_COLUMNS;
                const i32 count = width - p * BLOCK_COLUMNS;
                if (count >= BLOCK_COLUMNS) {
                    HAL_EACH(j, BLOCK_COLUMNS) into[j] = hal_cast(W, R, own[j]);
                } else {
                    HAL_PLAIN_LOOP for (i32 j = 0; j < count; ++j) into[j] = hal_cast(W, R, own[j]);
                }
            }
        }
    }
}

#else
// A group is SIDE by SIDE threads, each with REACH by REACH sums. A thread's lines come in bundles
// of neighbours, which it reads from local memory at once.
#define LINES (SIDE * REACH)
#define MOVES (REACH * DEPTH / SIDE)
#define LINE_OF(thread, i) (((i) / BUNDLE * SIDE + (thread)) * BUNDLE + (i) % BUNDLE)
typedef struct HAL_ALIGNED(BUNDLE_BYTES) { HAL_MEMBER W at[BUNDLE]; } Bundle;

HAL_FUNCTION i64 magnitude(i64 n) { return n < 0 ? -n : n; }

// Neighbouring threads fetch neighbouring elements, whichever way an operand lies.
#define PLAN_MOVES(x)                                                                       \
    const i32 x##_along = magnitude(x##_steps[1]) < magnitude(x##_steps[0]);                \
    const i32 x##_line = x##_along ? id / DEPTH : id % LINES;                               \
    const i32 x##_k = x##_along ? id % DEPTH : id / LINES;                                  \
    const i32 x##_lines_on = x##_along ? SIDE * SIDE / DEPTH : 0;                           \
    const i32 x##_k_on = x##_along ? 0 : SIDE * SIDE / LINES;                               \
    const i64 x##_jump = x##_lines_on * x##_steps[0] + x##_k_on * x##_steps[1];             \
    i64 x##_at = x##_line * x##_steps[0] + x##_k * x##_steps[1];                            \
    T x##_next[MOVES];
#define FETCH(x, lines)                                                                     \
    HAL_EACH(m, MOVES) {                                                                        \
        x##_next[m] = zero(T);                                                              \
        if (x##_line + m * x##_lines_on < (lines) && x##_k + m * x##_k_on < left)           \
            x##_next[m] = from_##x[x##_at + m * x##_jump];                                  \
    }                                                                                       \
    x##_at += DEPTH * x##_steps[1];
#define SHARE(x)                                                                            \
    HAL_EACH(m, MOVES) {                                                                        \
        const u32 line = x##_line + m * x##_lines_on;                                       \
        x##_shared[x##_k + m * x##_k_on][line / BUNDLE].at[line % BUNDLE] = enter(x##_next[m]); \
    }

HAL_KERNEL void multiply(HAL_GLOBAL R *y, HAL_GLOBAL const T *a, HAL_GLOBAL const T *b,
                         i64 first_group, i64 tasks, i64 rows, i64 columns, i64 depth, i64 parts,
                         i64 part_depth, i64 part_step, i32 tile_rows, i32 tile_columns, i32 rank,
                         i64 a_steps[2], i64 b_steps[2], i64 batch[TABLE]) {
    // A spare bundle in each row spreads a column over the banks.
    HAL_LOCAL Bundle a_shared[DEPTH][LINES / BUNDLE + 1], b_shared[DEPTH][LINES / BUNDLE + 1];
    const i32 id = hal_local_id(0), own_row = id / SIDE % SIDE, own_column = id % SIDE;
    FIND_TILE(first_group + hal_group_id(0))
    PLAN_MOVES(a)
    PLAN_MOVES(b)
    W sums[REACH][REACH];
    HAL_EACH(i, REACH) HAL_EACH(j, REACH) sums[i][j] = zero(W);

    i32 left = length;
    FETCH(a, height)
    FETCH(b, width)
    do {
        SHARE(a)
        SHARE(b)
        hal_barrier();
        left -= DEPTH;
        FETCH(a, height) // in flight during the arithmetic
        FETCH(b, width)
        HAL_EACH(k, DEPTH) {
            W of_a[REACH], of_b[REACH];
            HAL_EACH(i, REACH) {
                of_a[i] = a_shared[k][i / BUNDLE * SIDE + own_row].at[i % BUNDLE];
                of_b[i] = b_shared[k][i / BUNDLE * SIDE + own_column].at[i % BUNDLE];
            }
            HAL_EACH(i, REACH) HAL_EACH(j, REACH) sums[i][j] = multiply_add(of_a[i], of_b[j], sums[i][j]);
        }
        hal_barrier();
    } while (left > 0);

    HAL_EACH(i, REACH) HAL_EACH(j, REACH) {
        if (LINE_OF(own_row, i) < height && LINE_OF(own_column, j) < width)
            to[LINE_OF(own_row, i) * columns + LINE_OF(own_column, j)] = hal_cast(W, R, sums[i][j]);
    }
}
#endif
