// Matrix products, a tile of the result at a time. Elements of the types A and B are multiplied and
// added in W, and are stored as Y. A change to the order of additions belongs in in_order.h too.
//
// Both operands are seen as lines along the contracted axis: `a` has a line for each row of the
// result, and `b` one for each column.
#include "least.h"
#include "multiply_add.h"
#if HAL_KIND(W) == HAL_FLOAT
#include "simd.h"
#endif

// Some `lines` of an operand, with the strides between them and along them.
typedef struct { HAL_GLOBAL const void *start; i64 between, along; i32 lines; } Lines;
#define START(Type, x) ((HAL_GLOBAL const Type *)(x).start)

HAL_FUNCTION W zero(void) { return hal_cast(i32, W, 0); }

#if HAL_CPU
#if HAL_HOST_CLANG // as HAL_PLAIN_LOOP, but for a loop that is worth vectorising
#define BY_VECTORS _Pragma("clang loop unroll(disable) interleave_count(1)")
#else
#define BY_VECTORS
#endif
#define PANEL_SIZE ((DEPTH + 1) * BLOCK_COLUMNS) // padded for the cache

// Return the offset of a line from `first` on. Lines past the edge repeat the last, and their sums
// are not stored.
HAL_FUNCTION i64 line_at(Lines x, i32 line, i32 first) {
    return least(line, x.lines - 1) * x.between + first * x.along;
}

// Copy `count` values of each line into panels, which have BLOCK_COLUMNS lines side by side.
HAL_FUNCTION void pack_panels(W panels[PANELS][PANEL_SIZE], i32 used, Lines b, i32 first,
                              i32 count) {
    const i32 whole = b.between == 1 ? b.lines / BLOCK_COLUMNS : 0;
    for (i32 k = 0; k < count; ++k) {
        HAL_GLOBAL const B *row = START(B, b) + (first + k) * b.along;
        HAL_PLAIN_LOOP for (i32 p = 0; p < whole; ++p) {
            hal_prefetch(row + 4 * b.along + p * BLOCK_COLUMNS);
            HAL_EACH(j, BLOCK_COLUMNS)
                panels[p][k * BLOCK_COLUMNS + j] = hal_cast(B, W, row[p * BLOCK_COLUMNS + j]);
        }
    }
    for (i32 j = whole * BLOCK_COLUMNS; j < used * BLOCK_COLUMNS; ++j) {
        HAL_GLOBAL const B *line = START(B, b) + line_at(b, j, first);
        W *into = panels[j / BLOCK_COLUMNS] + j % BLOCK_COLUMNS;
        HAL_PLAIN_LOOP for (i32 k = 0; k < count; ++k)
            into[k * BLOCK_COLUMNS] = hal_cast(B, W, line[k * b.along]);
    }
}

// Add the products of a strip and a panel to a block of sums, which is one register tile.
HAL_FUNCTION void add_block(W *sums, const W *strip, const W *panel, i32 count) {
    W block[BLOCK_ROWS][BLOCK_COLUMNS];
    HAL_EACH(i, BLOCK_ROWS) HAL_EACH(j, BLOCK_COLUMNS) block[i][j] = zero();
    HAL_PLAIN_LOOP for (i32 k = 0; k < count; ++k) {
        HAL_EACH(i, BLOCK_ROWS) HAL_EACH(j, BLOCK_COLUMNS)
            block[i][j] =
                multiply_add(strip[i * DEPTH + k], panel[k * BLOCK_COLUMNS + j], block[i][j]);
    }
    HAL_EACH(i, BLOCK_ROWS) HAL_EACH(j, BLOCK_COLUMNS)
        sums[i * BLOCK_COLUMNS + j] = hal_add(W, sums[i * BLOCK_COLUMNS + j], block[i][j]);
}

#if WIDE_REGISTERS
// Do the same for AT_ONCE panels, each of whose rows is one vector.
#define AT_ONCE 4
HAL_FUNCTION void add_blocks(Vector *sums, const W *strip, const W *panels, i32 count) {
    Vector block[AT_ONCE][BLOCK_ROWS];
    HAL_EACH(p, AT_ONCE) HAL_EACH(i, BLOCK_ROWS) block[p][i] = 0;
    HAL_PLAIN_LOOP for (i32 k = 0; k < count; ++k) {
        HAL_EACH(i, BLOCK_ROWS) HAL_EACH(p, AT_ONCE) {
            const Vector factors = ((const Vector *)(panels + p * PANEL_SIZE))[k];
            block[p][i] = fma_lanes(strip[i * DEPTH + k], factors, block[p][i]);
        }
    }
    HAL_EACH(p, AT_ONCE) HAL_EACH(i, BLOCK_ROWS) sums[p * BLOCK_ROWS + i] += block[p][i];
}
#endif

// DEPTH at a time, b is copied into panels that stay in the second cache, and a into a strip that
// stays in the first.
HAL_FUNCTION void multiply_tile(HAL_GLOBAL Y *y, i64 y_step, Lines a, Lines b, i32 length) {
    W HAL_ALIGNED(64) panels[PANELS][PANEL_SIZE];
    W HAL_ALIGNED(64) sums[STRIPS][PANELS][BLOCK_ROWS * BLOCK_COLUMNS];
    W HAL_ALIGNED(64) strip[BLOCK_ROWS * DEPTH];
    const i32 strips = (a.lines - 1) / BLOCK_ROWS + 1, used = (b.lines - 1) / BLOCK_COLUMNS + 1;
    for (i32 s = 0; s < strips; ++s)
        HAL_PLAIN_LOOP for (i32 p = 0; p < used; ++p)
            BY_VECTORS for (i32 k = 0; k < BLOCK_ROWS * BLOCK_COLUMNS; ++k) sums[s][p][k] = zero();

    for (i32 done = 0; done < length; done += DEPTH) {
        const i32 count = (i32)least(DEPTH, length - done);
        pack_panels(panels, used, b, done, count);
        for (i32 s = 0; s < strips; ++s) {
            HAL_PLAIN_LOOP for (i32 i = 0; i < BLOCK_ROWS; ++i) {
                HAL_GLOBAL const A *line = START(A, a) + line_at(a, s * BLOCK_ROWS + i, done);
                BY_VECTORS for (i32 k = 0; k < count; ++k)
                    strip[i * DEPTH + k] = hal_cast(A, W, line[k * a.along]);
            }
            i32 p = 0;
#if WIDE_REGISTERS
            for (; p + AT_ONCE <= used; p += AT_ONCE)
                add_blocks((Vector *)sums[s][p], strip, panels[p], count);
#endif
            for (; p < used; ++p) add_block(sums[s][p], strip, panels[p], count);
        }
    }

    for (i32 i = 0; i < a.lines; ++i) {
        HAL_PLAIN_LOOP for (i32 p = 0; p < used; ++p) {
            const W *own = sums[i / BLOCK_ROWS][p] + i % BLOCK_ROWS * BLOCK_COLUMNS;
            HAL_GLOBAL Y *into = y + i * y_step + p * BLOCK_COLUMNS;
            const i32 count = b.lines - p * BLOCK_COLUMNS;
            if (count >= BLOCK_COLUMNS) {
                HAL_EACH(j, BLOCK_COLUMNS) into[j] = hal_cast(W, Y, own[j]);
            } else {
                HAL_PLAIN_LOOP for (i32 j = 0; j < count; ++j) into[j] = hal_cast(W, Y, own[j]);
            }
        }
    }
}

#else
// A group is SIDE by SIDE threads, each with a register tile of OWN by OWN sums. A thread's lines
// come in bundles of neighbours, which it reads from local memory at once.
#define LINES (SIDE * OWN)
#define MOVES (OWN * DEPTH / SIDE)
typedef struct HAL_ALIGNED(BUNDLE_BYTES) { HAL_MEMBER W at[BUNDLE]; } Bundle;
// DEPTH values of each line. A spare bundle in each row spreads a column over the banks.
typedef struct { Bundle rows[DEPTH][LINES / BUNDLE + 1]; } Slab;

// The first element that a thread copies into a slab, and the steps to its next ones.
typedef struct { i32 line, k, line_step, k_step; i64 offset, step; } Moves;

HAL_FUNCTION i64 magnitude(i64 n) { return n < 0 ? -n : n; }
HAL_FUNCTION i32 own_line(i32 thread, i32 i) {
    return (i / BUNDLE * SIDE + thread) * BUNDLE + i % BUNDLE;
}

// Neighbouring threads fetch neighbouring elements, whichever way an operand lies.
HAL_FUNCTION Moves moves_for(Lines x) {
    const i32 id = hal_local_id(0), along = magnitude(x.along) < magnitude(x.between);
    Moves m;
    m.line = along ? id / DEPTH : id % LINES, m.line_step = along ? SIDE * SIDE / DEPTH : 0;
    m.k = along ? id % DEPTH : id / LINES, m.k_step = along ? 0 : SIDE * SIDE / LINES;
    m.offset = m.line * x.between + m.k * x.along;
    m.step = m.line_step * x.between + m.k_step * x.along;
    return m;
}

// `fetch` loads this thread's share of the next slab, where `left` values remain in each line, and
// `share` widens it into the slab.
#define DEFINE_MOVES(T, fetch, share)                                                   \
    HAL_FUNCTION void fetch(T *values, Moves *m, Lines x, i32 left) {                   \
        HAL_EACH(i, MOVES) {                                                            \
            values[i] = hal_cast(i32, T, 0);                                            \
            if (m->line + i * m->line_step < x.lines && m->k + i * m->k_step < left)    \
                values[i] = START(T, x)[m->offset + i * m->step];                       \
        }                                                                               \
        m->offset += DEPTH * x.along;                                                   \
    }                                                                                   \
    HAL_FUNCTION void share(HAL_LOCAL_POINTER Slab *slab, const T *values, Moves m) {   \
        HAL_EACH(i, MOVES) {                                                            \
            const u32 line = m.line + i * m.line_step, k = m.k + i * m.k_step;          \
            slab->rows[k][line / BUNDLE].at[line % BUNDLE] = hal_cast(T, W, values[i]); \
        }                                                                               \
    }
DEFINE_MOVES(A, fetch_a, share_a)
DEFINE_MOVES(B, fetch_b, share_b)

HAL_FUNCTION void multiply_tile(HAL_GLOBAL Y *y, i64 y_step, Lines a, Lines b, i32 left,
                                HAL_LOCAL_POINTER Slab *a_slab, HAL_LOCAL_POINTER Slab *b_slab) {
    const i32 id = hal_local_id(0), row = id / SIDE % SIDE, column = id % SIDE;
    Moves a_moves = moves_for(a), b_moves = moves_for(b);
    A a_next[MOVES];
    B b_next[MOVES];
    W sums[OWN][OWN];
    HAL_EACH(i, OWN) HAL_EACH(j, OWN) sums[i][j] = zero();
    fetch_a(a_next, &a_moves, a, left);
    fetch_b(b_next, &b_moves, b, left);
    do {
        share_a(a_slab, a_next, a_moves);
        share_b(b_slab, b_next, b_moves);
        hal_barrier();
        left -= DEPTH;
        fetch_a(a_next, &a_moves, a, left); // these loads are in flight during the arithmetic
        fetch_b(b_next, &b_moves, b, left);
        HAL_EACH(k, DEPTH) {
            W of_a[OWN], of_b[OWN];
            HAL_EACH(i, OWN) {
                of_a[i] = a_slab->rows[k][i / BUNDLE * SIDE + row].at[i % BUNDLE];
                of_b[i] = b_slab->rows[k][i / BUNDLE * SIDE + column].at[i % BUNDLE];
            }
            HAL_EACH(i, OWN) HAL_EACH(j, OWN)
                sums[i][j] = multiply_add(of_a[i], of_b[j], sums[i][j]);
        }
        hal_barrier();
    } while (left > 0);

    HAL_EACH(i, OWN) HAL_EACH(j, OWN) {
        if (own_line(row, i) < a.lines && own_line(column, j) < b.lines)
            y[own_line(row, i) * y_step + own_line(column, j)] = finished(sums[i][j]);
    }
}
#endif

// `a_steps` and `b_steps` are the strides between lines and along them. `batch` walks the matrices,
// with offsets in y, a and b. The depth may be split into parts, each with a whole result of its
// own, `part_step` apart.
HAL_KERNEL void multiply(HAL_GLOBAL Y *y, HAL_GLOBAL const A *a, HAL_GLOBAL const B *b,
                         i64 first_group, i64 tasks, i64 rows, i64 columns, i64 depth, i64 parts,
                         i64 part_depth, i64 part_step, i32 tile_rows, i32 tile_columns, i32 rank,
                         i64 a_steps[2], i64 b_steps[2], i64 batch[TABLE]) {
    const i64 across = (columns - 1) / tile_columns + 1, down = (rows - 1) / tile_rows + 1;
#if HAL_CPU
    HAL_FOR(task, tasks)
#else
    HAL_LOCAL Slab a_slab, b_slab;
    const i64 task = first_group + hal_group_id(0);
#endif
    {
        const i64 column = task % across * tile_columns, row = task / across % down * tile_rows;
        const i64 part = task / (across * down) % parts, first = part * part_depth;
        HAL_LOCATE(i64, at, 3, task / (across * down * parts), rank, batch)
        HAL_GLOBAL Y *corner = y + at[0] + part * part_step + row * columns + column;
        const Lines of_a = {a + at[1] + row * a_steps[0] + first * a_steps[1], a_steps[0],
                            a_steps[1], (i32)least(tile_rows, rows - row)};
        const Lines of_b = {b + at[2] + column * b_steps[0] + first * b_steps[1], b_steps[0],
                            b_steps[1], (i32)least(tile_columns, columns - column)};
        const i32 length = (i32)least(part_depth, depth - first);
#if HAL_CPU
        multiply_tile(corner, columns, of_a, of_b, length);
#else
        multiply_tile(corner, columns, of_a, of_b, length, &a_slab, &b_slab);
#endif
    }
}
