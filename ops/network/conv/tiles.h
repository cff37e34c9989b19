// A matrix product whose rows, columns and depth each run over several axes, so that a convolution
// needs no matrix of its windows (an implicit GEMM). It computes in W, and stores Y.
//
// `rows` walks the offsets in a and y, `columns` those in b and y, and `depth` those in a and b.
#include "simd.h"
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
// A panel has VECTOR_LANES columns, and a strip BLOCK_ROWS rows. A register tile is a strip by up
// to AT_ONCE panels.
#define AT_ONCE (WIDE_REGISTERS ? BLOCK_PANELS : 1)
#define PANEL_SIZE (DEPTH + 1) // padded for the cache
#define MOST_LOADS (VECTOR_LANES / 3) // for one vector of a panel; with more, scalars are quicker

HAL_FUNCTION i32 are_neighbours(const i64 *offsets) {
    i64 apart = 0;
    HAL_EACH(j, VECTOR_LANES) apart |= offsets[j] - offsets[0] - j;
    return !apart;
}

#if WIDE_REGISTERS
// Find vectors that hold all the lines, and lie between the lowest and the highest. Return their
// count, or 0 if more than MOST_LOADS are needed.
HAL_FUNCTION i32 cover(i64 *starts, const i64 *lines) {
    i64 lowest = lines[0], highest = lines[0];
    HAL_PLAIN_LOOP for (i32 j = 1; j < VECTOR_LANES; ++j)
        lowest = least(lowest, lines[j]), highest = lines[j] > highest ? lines[j] : highest;
    const i64 last = highest - (VECTOR_LANES - 1);
    if (last < lowest) return 0;
    HAL_PLAIN_LOOP for (i32 count = 0; count < MOST_LOADS; ++count) {
        starts[count] = least(lowest, last);
        if (lowest >= last) return count + 1;
        const i64 end = lowest + VECTOR_LANES;
        lowest = highest;
        HAL_PLAIN_LOOP for (i32 j = 0; j < VECTOR_LANES; ++j)
            lowest = lines[j] >= end ? least(lowest, lines[j]) : lowest;
    }
    return 0;
}

// Pack those of the lines that lie within the vector at `start`.
HAL_FUNCTION void pack_within(Vector *panel, HAL_GLOBAL const W *b, i64 start, const i64 *lines,
                              const i64 *along, i32 count) {
    Indices from = 0;
    HAL_PLAIN_LOOP for (i32 j = 0; j < VECTOR_LANES; ++j)
        from[j] = (u64)(lines[j] - start) < VECTOR_LANES ? lines[j] - start : -1;
    HAL_PLAIN_LOOP for (i32 k = 0; k < count; ++k) {
        const Vector found = permuted(vector_at(b + start + along[k]), from);
        panel[k] = from < 0 ? panel[k] : found;
    }
}
#endif

// Pack lines that lie far apart: a square at a time where they run along neighbours.
HAL_FUNCTION void pack_apart(Vector *panel, HAL_GLOBAL const W *b, const i64 *lines,
                             const i64 *along, i32 count) {
    HAL_PLAIN_LOOP for (i32 first = 0; first < count; first += VECTOR_LANES) {
        const i32 end = (i32)least(first + VECTOR_LANES, count);
#if WIDE_REGISTERS
        if (end - first == VECTOR_LANES && are_neighbours(along + first)) {
            Vector square[VECTOR_LANES];
            HAL_EACH(j, VECTOR_LANES) square[j] = vector_at(b + lines[j] + along[first]);
            transpose(square);
            HAL_EACH(k, VECTOR_LANES) panel[first + k] = square[k];
            continue;
        }
#endif
        HAL_PLAIN_LOOP for (i32 lane = 0; lane < VECTOR_LANES; lane += 8) {
            HAL_GLOBAL const W *starts[8];
            HAL_EACH(j, 8) starts[j] = b + lines[lane + j];
            HAL_PLAIN_LOOP for (i32 k = first; k < end; ++k) {
                const i64 at = along[k];
                HAL_EACH(j, 8) ((W *)(panel + k))[lane + j] = starts[j][at];
            }
        }
    }
}

// Pack lines that are not neighbours.
HAL_FUNCTION void pack_scattered(Vector *panel, HAL_GLOBAL const W *b, const i64 *lines,
                                 const i64 *along, i32 count) {
#if WIDE_REGISTERS
    i64 starts[MOST_LOADS];
    const i32 loads = cover(starts, lines);
    HAL_PLAIN_LOOP for (i32 i = 0; i < loads; ++i)
        pack_within(panel, b, starts[i], lines, along, count);
    if (loads) return;
#endif
    pack_apart(panel, b, lines, along, count);
}

// Copy `count` values of each line into panels, which have the lines side by side.
HAL_FUNCTION void pack(Vector *panels, i32 used, HAL_GLOBAL const W *b, const i64 *lines,
                       const i64 *along, i32 count) {
    i64 from[PANELS], to[PANELS];
    i32 plain = 0;
    HAL_PLAIN_LOOP for (i32 p = 0; p < used; ++p, lines += VECTOR_LANES) {
        if (are_neighbours(lines)) from[plain] = lines[0], to[plain++] = p * PANEL_SIZE;
        else pack_scattered(panels + p * PANEL_SIZE, b, lines, along, count);
    }
    // In this order, the processor sees a stream and fetches ahead.
    HAL_PLAIN_LOOP for (i32 k = 0; k < count; ++k)
        HAL_PLAIN_LOOP for (i32 p = 0; p < plain; ++p)
            panels[to[p] + k] = vector_at(b + along[k] + from[p]);
}

// A strip of `a`, which is read where it lies. It is `fresh` if its sums have yet to begin.
typedef struct { HAL_GLOBAL const W *a; const i64 *lines, *along; i32 count, fresh; } Strip;

// Add the products of a strip and some panels to their sums. The caller makes `wide` a constant.
HAL_FUNCTION void add_block(Vector *sums, Strip strip, const Vector *panels, i32 wide) {
    HAL_GLOBAL const W *starts[BLOCK_ROWS];
    Vector block[AT_ONCE][BLOCK_ROWS];
    HAL_EACH(i, BLOCK_ROWS) starts[i] = strip.a + strip.lines[i];
    HAL_EACH(p, AT_ONCE) HAL_EACH(i, BLOCK_ROWS) block[p][i] = 0;
    HAL_PLAIN_LOOP for (i32 k = 0; k < strip.count; ++k) {
        const i64 at = strip.along[k];
        HAL_EACH(i, BLOCK_ROWS) HAL_EACH(p, AT_ONCE) if (p < wide)
            block[p][i] = fma_lanes(starts[i][at], panels[p * PANEL_SIZE + k], block[p][i]);
    }
    if (!strip.fresh) {
        HAL_EACH(p, AT_ONCE) HAL_EACH(i, BLOCK_ROWS)
            if (p < wide) block[p][i] += sums[p * BLOCK_ROWS + i];
    }
    HAL_EACH(p, AT_ONCE) HAL_EACH(i, BLOCK_ROWS)
        if (p < wide) sums[p * BLOCK_ROWS + i] = block[p][i];
}

HAL_FUNCTION void add_panels(Vector *sums, Strip strip, const Vector *panels, i32 left) {
    if (left >= AT_ONCE) add_block(sums, strip, panels, AT_ONCE);
    else if (left == 3) add_block(sums, strip, panels, 3);
    else if (left == 2) add_block(sums, strip, panels, 2);
    else add_block(sums, strip, panels, 1);
}

// Store the sums of a strip and a panel, which begin at a `row` and a `column` of the tile.
HAL_FUNCTION void store_block(Tile t, const Vector *sums, const i64 *y_rows, const i64 *y_columns,
                              i32 row, i32 column, i32 side_by_side) {
    const i32 rows = (i32)least(BLOCK_ROWS, t.rows - row);
    if (side_by_side) {
        const Vector across = t.bias_across ? vector_at(t.bias + column) : (Vector)0;
        HAL_PLAIN_LOOP for (i32 i = 0; i < rows; ++i) {
            const Vector own = sums[i] + (t.bias_down ? (Vector)t.bias[row + i] : across);
            HAL_GLOBAL Y *into = t.y + y_rows[row + i] + y_columns[column];
            HAL_EACH(j, VECTOR_LANES) into[j] = hal_cast(W, Y, own[j]);
        }
        return;
    }
    const i32 columns = (i32)least(VECTOR_LANES, t.columns - column);
    HAL_PLAIN_LOOP for (i32 i = 0; i < rows; ++i) {
        HAL_GLOBAL Y *into = t.y + y_rows[row + i];
        const W *own = (const W *)(sums + i);
        HAL_PLAIN_LOOP for (i32 j = 0; j < columns; ++j)
            into[y_columns[column + j]] = biased(t, own[j], row + i, column + j);
    }
}

// Lines past the edge repeat the last, and their sums are not stored.
HAL_FUNCTION void contract_tile(Tile t, const i64 *rows, const i64 *columns, const i64 *depth) {
    Vector panels[PANELS * PANEL_SIZE], sums[STRIPS * PANELS * BLOCK_ROWS];
    i64 a_rows[STRIPS * BLOCK_ROWS], y_rows[STRIPS * BLOCK_ROWS], a_along[DEPTH], b_along[DEPTH];
    i64 b_columns[PANELS * VECTOR_LANES], y_columns[PANELS * VECTOR_LANES];
    i32 side_by_side[PANELS];
    const i32 strips = (t.rows - 1) / BLOCK_ROWS + 1, used = (t.columns - 1) / VECTOR_LANES + 1;
    list_offsets(a_rows, y_rows, rows, t.row, t.rows, strips * BLOCK_ROWS);
    list_offsets(b_columns, y_columns, columns, t.column, t.columns, used * VECTOR_LANES);
    HAL_PLAIN_LOOP for (i32 p = 0; p < used; ++p)
        side_by_side[p] = are_neighbours(y_columns + p * VECTOR_LANES);

    for (i32 done = 0; done < t.length; done += DEPTH) {
        const i32 count = (i32)least(DEPTH, t.length - done);
        list_offsets(a_along, b_along, depth, t.first + done, count, count);
        pack(panels, used, t.b, b_columns, b_along, count);
        HAL_PLAIN_LOOP for (i32 row = 0; row < t.rows; row += BLOCK_ROWS) {
            Vector *own = sums + (t.length > DEPTH ? row * used : 0);
            const Strip strip = {t.a, a_rows + row, a_along, count, !done};
            HAL_PLAIN_LOOP for (i32 p = 0; p < used; p += AT_ONCE)
                add_panels(own + p * BLOCK_ROWS, strip, panels + p * PANEL_SIZE, used - p);
            if (done + count < t.length) continue;
            // These stores reach memory during the next strip's arithmetic.
            HAL_PLAIN_LOOP for (i32 p = 0; p < used; ++p) {
                const Vector *block = own + p * BLOCK_ROWS;
                store_block(t, block, y_rows, y_columns, row, p * VECTOR_LANES, side_by_side[p]);
            }
        }
    }
}

#else
// A group is SIDE by SIDE threads, each with a register tile of OWN by OWN sums.
#define THREADS (SIDE * SIDE)
#define LINES (SIDE * OWN)
#define MOVES (OWN * DEPTH / SIDE)
#if HAL_HIP // wholly unrolled, the loads are hoisted and spill out of the registers
#define EACH_TERM(k) _Pragma("unroll 2") for (i32 k = 0; k < DEPTH; ++k)
#else
#define EACH_TERM(k) HAL_EACH(k, DEPTH)
#endif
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
            EACH_TERM(k) {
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
