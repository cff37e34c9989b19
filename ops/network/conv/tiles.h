// A matrix product whose rows, columns and depth each run over several axes, so that a convolution
// needs no matrix of its windows (an implicit GEMM). It computes in W, and stores Y.
//
// `rows` walks the offsets in a and y, `columns` those in b and y, and `depth` those in a and b.
#include "offsets.h"

// What one task computes: a tile of one group's result, over a part of the depth.
typedef struct {
    HAL_GLOBAL Y *y;
    HAL_GLOBAL const W *a, *b, *bias;
    i64 row, column, first;
    i32 rows, columns, length;
    i32 biased, bias_down, bias_across;
} Tile;

HAL_FUNCTION Y biased(Tile t, W sum, i32 row, i32 column) {
    if (t.biased) sum += t.bias[row * t.bias_down + column * t.bias_across];
    return hal_cast(W, Y, sum);
}

#if HAL_CPU
#define PANEL_SIZE ((DEPTH + 1) * BLOCK_COLUMNS) // padded for the cache
#define BLOCK_SIZE (BLOCK_ROWS * BLOCK_COLUMNS)

HAL_FUNCTION i32 are_neighbours(const i64 *offsets) {
    i32 all = 1;
    HAL_PLAIN_LOOP for (i32 j = 1; j < BLOCK_COLUMNS; ++j) all &= offsets[j] == offsets[0] + j;
    return all;
}

// Copy `count` values of each of BLOCK_COLUMNS lines side by side.
HAL_FUNCTION void pack_panel(W *panel, HAL_GLOBAL const W *b, const i64 *lines, const i64 *along,
                             i32 count) {
    if (are_neighbours(lines)) {
        HAL_PLAIN_LOOP for (i32 k = 0; k < count; ++k) {
            HAL_GLOBAL const W *row = b + lines[0] + along[k];
            HAL_EACH(j, BLOCK_COLUMNS) panel[k * BLOCK_COLUMNS + j] = row[j];
        }
        return;
    }
    HAL_PLAIN_LOOP for (i32 first = 0; first < BLOCK_COLUMNS; first += 8) {
        HAL_GLOBAL const W *starts[8];
        HAL_EACH(j, 8) starts[j] = b + lines[first + j];
        HAL_PLAIN_LOOP for (i32 k = 0; k < count; ++k) {
            const i64 at = along[k];
            HAL_EACH(j, 8) panel[k * BLOCK_COLUMNS + first + j] = starts[j][at];
        }
    }
}

// Add the products of BLOCK_ROWS lines of `a`, read where they lie, and a panel to a register tile.
HAL_FUNCTION void add_block(W *sums, HAL_GLOBAL const W *a, const i64 *lines, const i64 *along,
                            const W *panel, i32 count) {
    HAL_GLOBAL const W *starts[BLOCK_ROWS];
    W block[BLOCK_ROWS][BLOCK_COLUMNS];
    HAL_EACH(i, BLOCK_ROWS) starts[i] = a + lines[i];
    HAL_EACH(i, BLOCK_ROWS) HAL_EACH(j, BLOCK_COLUMNS) block[i][j] = 0;
    HAL_PLAIN_LOOP for (i32 k = 0; k < count; ++k) {
        const i64 at = along[k];
        HAL_EACH(i, BLOCK_ROWS) HAL_EACH(j, BLOCK_COLUMNS)
            block[i][j] = hal_fma(W, starts[i][at], panel[k * BLOCK_COLUMNS + j], block[i][j]);
    }
    HAL_EACH(i, BLOCK_ROWS) HAL_EACH(j, BLOCK_COLUMNS) sums[i * BLOCK_COLUMNS + j] += block[i][j];
}

// Store the columns of a panel from `first` on, along whichever way y's elements are neighbours.
HAL_FUNCTION void store_panel(Tile t, const W *sums, const i64 *y_rows, const i64 *y_columns,
                              i32 first) {
    const i32 count = (i32)least(BLOCK_COLUMNS, t.columns - first);
    if (count == BLOCK_COLUMNS && are_neighbours(y_columns + first)) {
        W across[BLOCK_COLUMNS];
        HAL_EACH(j, BLOCK_COLUMNS) across[j] = 0;
        if (t.biased && t.bias_across) HAL_EACH(j, BLOCK_COLUMNS) across[j] = t.bias[first + j];
        HAL_PLAIN_LOOP for (i32 i = 0; i < t.rows; ++i) {
            const W down = t.biased && t.bias_down ? t.bias[i] : 0;
            HAL_GLOBAL Y *into = t.y + y_rows[i] + y_columns[first];
            HAL_EACH(j, BLOCK_COLUMNS)
                into[j] = hal_cast(W, Y, sums[i * BLOCK_COLUMNS + j] + (down + across[j]));
        }
        return;
    }
    HAL_PLAIN_LOOP for (i32 j = 0; j < count; ++j) {
        HAL_GLOBAL Y *into = t.y + y_columns[first + j];
        HAL_PLAIN_LOOP for (i32 i = 0; i < t.rows; ++i)
            into[y_rows[i]] = biased(t, sums[i * BLOCK_COLUMNS + j], i, first + j);
    }
}

// Lines past the edge repeat the last, and their sums are not stored.
HAL_FUNCTION void contract_tile(Tile t, const i64 *rows, const i64 *columns, const i64 *depth) {
    W HAL_ALIGNED(64) panels[PANELS][PANEL_SIZE];
    W HAL_ALIGNED(64) sums[PANELS][STRIPS * BLOCK_SIZE];
    i64 a_rows[STRIPS * BLOCK_ROWS], y_rows[STRIPS * BLOCK_ROWS], a_along[DEPTH], b_along[DEPTH];
    i64 b_columns[PANELS * BLOCK_COLUMNS], y_columns[PANELS * BLOCK_COLUMNS];
    const i32 strips = (t.rows - 1) / BLOCK_ROWS + 1, used = (t.columns - 1) / BLOCK_COLUMNS + 1;
    list_offsets(a_rows, y_rows, rows, t.row, t.rows, strips * BLOCK_ROWS);
    list_offsets(b_columns, y_columns, columns, t.column, t.columns, used * BLOCK_COLUMNS);
    for (i32 p = 0; p < used; ++p)
        for (i32 k = 0; k < strips * BLOCK_SIZE; ++k) sums[p][k] = 0;

    for (i32 done = 0; done < t.length; done += DEPTH) {
        const i32 count = (i32)least(DEPTH, t.length - done);
        list_offsets(a_along, b_along, depth, t.first + done, count, count);
        for (i32 p = 0; p < used; ++p)
            pack_panel(panels[p], t.b, b_columns + p * BLOCK_COLUMNS, b_along, count);
        for (i32 s = 0; s < strips; ++s) {
            const i64 *lines = a_rows + s * BLOCK_ROWS;
            for (i32 p = 0; p < used; ++p)
                add_block(sums[p] + s * BLOCK_SIZE, t.a, lines, a_along, panels[p], count);
        }
    }
    for (i32 p = 0; p < used; ++p) store_panel(t, sums[p], y_rows, y_columns, p * BLOCK_COLUMNS);
}

#else
// A group is SIDE by SIDE threads, each with a register tile of OWN by OWN sums.
#define THREADS (SIDE * SIDE)
#define LINES (SIDE * OWN)
#define MOVES (OWN * DEPTH / SIDE)
typedef struct HAL_ALIGNED(BUNDLE_BYTES) { HAL_MEMBER W at[BUNDLE]; } Bundle;

// What a group shares of one operand: DEPTH values of each line, with a spare bundle that spreads a
// column over the banks; the lines' offsets in the operand and in y; and the next offsets in depth.
typedef struct {
    Bundle values[DEPTH][LINES / BUNDLE + 1];
    i64 lines[LINES], in_y[LINES], along[THREADS];
} Slab;

// The first element that a thread copies into a slab, and the steps to its next ones.
typedef struct { i32 line, k, line_step, k_step; } Moves;

HAL_FUNCTION i64 magnitude(i64 n) { return n < 0 ? -n : n; }
HAL_FUNCTION i32 own_line(i32 thread, i32 i) {
    return (i / BUNDLE * SIDE + thread) * BUNDLE + i % BUNDLE;
}

// Neighbouring threads fetch neighbouring elements, whichever way an operand lies.
HAL_FUNCTION Moves moves_for(i64 between, i64 along) {
    const i32 id = hal_local_id(0), deep = magnitude(along) < magnitude(between);
    Moves m;
    m.line = deep ? id / DEPTH : id % LINES, m.line_step = deep ? THREADS / DEPTH : 0;
    m.k = deep ? id % DEPTH : id / LINES, m.k_step = deep ? 0 : THREADS / LINES;
    return m;
}

// Lines past the edge repeat the last, and their sums are not stored.
HAL_FUNCTION void find_lines(HAL_LOCAL_POINTER Slab *slab, const i64 *axes, i64 first, i32 count) {
    const i32 id = hal_local_id(0);
    if (id >= LINES) return;
    const Offsets at = offsets_at(axes, first + least(id, count - 1));
    slab->lines[id] = at.first, slab->in_y[id] = at.second;
}

HAL_FUNCTION void fetch(W *values, HAL_GLOBAL const W *x, HAL_LOCAL_POINTER const Slab *slab,
                        Moves m, i32 first, i32 count) {
    HAL_EACH(i, MOVES) {
        const i32 k = first + m.k + i * m.k_step;
        values[i] = 0;
        if (k < count) values[i] = x[slab->lines[m.line + i * m.line_step] + slab->along[k]];
    }
}

HAL_FUNCTION void share(HAL_LOCAL_POINTER Slab *slab, const W *values, Moves m) {
    HAL_EACH(i, MOVES) {
        const u32 line = m.line + i * m.line_step;
        slab->values[m.k + i * m.k_step][line / BUNDLE].at[line % BUNDLE] = values[i];
    }
}

HAL_FUNCTION void contract_tile(Tile t, const i64 *rows, const i64 *columns, const i64 *depth,
                                HAL_LOCAL_POINTER Slab *a_slab, HAL_LOCAL_POINTER Slab *b_slab) {
    const i32 id = hal_local_id(0), row = id / SIDE % SIDE, column = id % SIDE;
    const Moves a_moves = moves_for(rows[FIRST_STRIDE], depth[FIRST_STRIDE]);
    const Moves b_moves = moves_for(columns[FIRST_STRIDE], depth[FIRST_STRIDE + 1]);
    find_lines(a_slab, rows, t.row, t.rows);
    find_lines(b_slab, columns, t.column, t.columns);
    W a_next[MOVES], b_next[MOVES], sums[OWN][OWN];
    HAL_EACH(i, OWN) HAL_EACH(j, OWN) sums[i][j] = 0;

    for (i32 done = 0; done < t.length; done += THREADS) {
        const i32 count = (i32)least(THREADS, t.length - done);
        const Offsets at = offsets_at(depth, t.first + done + least(id, count - 1));
        a_slab->along[id] = at.first, b_slab->along[id] = at.second;
        hal_barrier();
        fetch(a_next, t.a, a_slab, a_moves, 0, count);
        fetch(b_next, t.b, b_slab, b_moves, 0, count);
        for (i32 first = 0; first < count; first += DEPTH) {
            share(a_slab, a_next, a_moves);
            share(b_slab, b_next, b_moves);
            hal_barrier();
            // These loads are in flight during the arithmetic.
            fetch(a_next, t.a, a_slab, a_moves, first + DEPTH, count);
            fetch(b_next, t.b, b_slab, b_moves, first + DEPTH, count);
            HAL_EACH(k, DEPTH) {
                W of_a[OWN], of_b[OWN];
                HAL_EACH(i, OWN) {
                    of_a[i] = a_slab->values[k][i / BUNDLE * SIDE + row].at[i % BUNDLE];
                    of_b[i] = b_slab->values[k][i / BUNDLE * SIDE + column].at[i % BUNDLE];
                }
                HAL_EACH(i, OWN) HAL_EACH(j, OWN)
                    sums[i][j] = hal_fma(W, of_a[i], of_b[j], sums[i][j]);
            }
            hal_barrier();
        }
    }

    HAL_EACH(i, OWN) HAL_EACH(j, OWN) {
        const i32 down = own_line(row, i), across = own_line(column, j);
        if (down < t.rows && across < t.columns)
            t.y[a_slab->in_y[down] + b_slab->in_y[across]] = biased(t, sums[i][j], down, across);
    }
}
#endif

// `group_steps` are the strides between groups in y, a, b and the bias. The bias runs along the
// rows or along the columns, as `bias_steps` has it. The depth may be split into parts, each with a
// whole result of its own, `part_step` apart. Neighbouring tasks go through the groups, whose
// channels may share cache lines.
HAL_KERNEL void contract_tiles(HAL_GLOBAL Y *y, HAL_GLOBAL const W *a, HAL_GLOBAL const W *b,
                               HAL_GLOBAL const W *bias, i64 first_group, i64 tasks, i64 groups,
                               i64 row_count, i64 column_count, i64 length, i64 part_length,
                               i64 part_step, i32 tile_rows, i32 tile_columns, i32 bias_steps[2],
                               i64 group_steps[4], i64 rows[TABLE], i64 columns[TABLE],
                               i64 depth[TABLE]) {
    const i64 across = (column_count - 1) / tile_columns + 1;
    const i64 down = (row_count - 1) / tile_rows + 1;
#if HAL_CPU
    HAL_FOR(task, tasks)
#else
    HAL_LOCAL Slab a_slab, b_slab;
    const i64 task = first_group + hal_group_id(0);
#endif
    {
        const i64 group = task / across % groups, rest = task / (across * groups);
        const i64 part = rest / down;
        Tile t;
        t.row = rest % down * tile_rows, t.column = task % across * tile_columns;
        t.rows = (i32)least(tile_rows, row_count - t.row);
        t.columns = (i32)least(tile_columns, column_count - t.column);
        t.first = part * part_length, t.length = (i32)least(part_length, length - t.first);
        t.y = y + group * group_steps[0] + part * part_step;
        t.a = a + group * group_steps[1], t.b = b + group * group_steps[2];
        t.bias_down = bias_steps[0], t.bias_across = bias_steps[1];
        t.biased = t.bias_down | t.bias_across;
        t.bias = bias + group * group_steps[3] + t.row * t.bias_down + t.column * t.bias_across;
#if HAL_CPU
        contract_tile(t, rows, columns, depth);
#else
        contract_tile(t, rows, columns, depth, &a_slab, &b_slab);
#endif
    }
}
