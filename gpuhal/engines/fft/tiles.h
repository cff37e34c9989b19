// Transforms of lines that fit in a tile, which is a GPU's local memory or a CPU's cache.
//
// A tile has a row for each of a line's n elements, and 2^log_width columns of LANES lines each. It
// is transformed in place by decimation in frequency, which leaves its rows in digit-reversed order.
#include "roots.h"
#include "butterflies.h"
#include "squares.h"

#if HAL_CPU
#define IN_TILE
#define SHARED_FOR(i, n) HAL_PLAIN_LOOP for (i32 i = 0; i < (n); ++i)
#define tile_barrier()
#else
#define IN_TILE HAL_LOCAL_POINTER
#define SHARED_FOR(i, n) HAL_MOSTLY_ONCE for (i32 i = hal_local_id(0); i < (n); i += HAL_GROUP_SIZE)
#define tile_barrier() hal_barrier()
#endif

// Gaps spread the strides that are powers of two over a GPU's banks, and over a cache's sets.
#define PADDED(place) ((place) + ((place) >> 5))

// Where a tile's lines lie in an array of real numbers.
typedef struct {
    IN_TILE const i64 *starts;
    i64 step, imag; // from an element to the next, and to its imaginary part
    i32 across;     // neighbouring lines are nearer to each other than a line's elements are
} Lines;

typedef struct { i32 n, magic, shift, log_width; } Extents;
typedef struct { i32 row, column; } Cell;

// Return a cell of the tile, counting in the order that suits the array's layout.
HAL_FUNCTION Cell cell_for(Lines lines, Extents tile, i32 count) {
    Cell cell;
    if (lines.across) {
        cell.row = count >> tile.log_width, cell.column = count - (cell.row << tile.log_width);
    } else {
        cell.column = hal_quotient_i32(count, tile.magic, tile.shift);
        cell.row = count - cell.column * tile.n;
    }
    return cell;
}

// Say whether the lines of a tile lie side by side, so that a CPU can move whole vectors.
HAL_FUNCTION i32 are_adjacent(Lines lines, i32 count) {
    i32 adjacent = LANES > 1 && lines.imag == 1;
    HAL_PLAIN_LOOP for (i32 k = 1; adjacent && k < count; ++k)
        adjacent = lines.starts[k] == lines.starts[0] + 2 * k;
    return adjacent;
}

#if HAS_SQUARES
// Return how many squares cover a line, or 0 if none can. The last may overlap the one before.
HAL_FUNCTION i32 squares_in(Lines lines, Extents extents) {
    const i32 suits = lines.step == 2 && lines.imag == 1 && extents.n >= LANES / 2;
    return suits ? (2 * extents.n - 1) / LANES + 1 : 0;
}
#endif

HAL_FUNCTION void load_tile(IN_TILE Z *tile, Extents extents, HAL_GLOBAL const F *x, Lines lines,
                            i32 inverse) {
    const i32 cells = extents.n << extents.log_width;
    if (are_adjacent(lines, LANES << extents.log_width)) {
        SHARED_FOR(place, cells) {
            const i32 row = place >> extents.log_width, column = place - (row << extents.log_width);
            HAL_GLOBAL const F *from = x + lines.starts[0] + row * lines.step + 2 * LANES * column;
            hal_prefetch(from + 8 * lines.step);
            Z z;
            HAL_EACH(k, LANES) LANE(z.re, k) = from[2 * k], LANE(z.im, k) = from[2 * k + 1];
            tile[PADDED(place)] = inverse ? swapped(z) : z;
        }
        return;
    }
#if HAS_SQUARES
    const i32 squares = squares_in(lines, extents);
    if (squares) {
        SHARED_FOR(column, 1 << extents.log_width) SHARED_FOR(square, squares) {
            const i32 row = hal_min(i32, square * (LANES / 2), extents.n - LANES / 2);
            Z z[LANES / 2];
            load_square(z, x + 2 * row, lines.starts + column * LANES);
            HAL_EACH(k, LANES / 2) {
                const i32 place = ((row + k) << extents.log_width) + column;
                tile[PADDED(place)] = inverse ? swapped(z[k]) : z[k];
            }
        }
        return;
    }
#endif
    SHARED_FOR(count, cells) {
        const Cell cell = cell_for(lines, extents, count);
        HAL_GLOBAL const F *re = x + cell.row * lines.step, *im = re + lines.imag;
        Z z;
        HAL_EACH(k, LANES) {
            const i64 start = lines.starts[cell.column * LANES + k];
            LANE(z.re, k) = re[start], LANE(z.im, k) = im[start];
        }
        tile[PADDED((cell.row << extents.log_width) + cell.column)] = inverse ? swapped(z) : z;
    }
}

HAL_FUNCTION Z finished(IN_TILE const Z *tile, Extents extents, i32 row, i32 column, i32 inverse,
                        F scale) {
    const Z z = scaled(tile[PADDED((row << extents.log_width) + column)], scale);
    return inverse ? swapped(z) : z;
}

// `rows` has the row that holds each element of the result. A tile's spare lanes repeat its last
// line, so they store the same values in the same places; spare columns store nothing.
HAL_FUNCTION void store_tile(HAL_GLOBAL F *y, Lines lines, IN_TILE const Z *tile, Extents extents,
                             HAL_GLOBAL const i32 *rows, i32 columns, i32 inverse, F scale) {
    const i32 cells = extents.n << extents.log_width;
    if (are_adjacent(lines, LANES << extents.log_width)) {
        SHARED_FOR(place, cells) {
            const i32 row = place >> extents.log_width, column = place - (row << extents.log_width);
            HAL_GLOBAL F *to = y + lines.starts[0] + row * lines.step + 2 * LANES * column;
            hal_prefetch(to + 8 * lines.step);
            const Z z = finished(tile, extents, rows[row], column, inverse, scale);
            HAL_EACH(k, LANES) to[2 * k] = LANE(z.re, k), to[2 * k + 1] = LANE(z.im, k);
        }
        return;
    }
#if HAS_SQUARES
    const i32 squares = squares_in(lines, extents);
    if (squares) {
        SHARED_FOR(column, columns) SHARED_FOR(square, squares) {
            const i32 row = hal_min(i32, square * (LANES / 2), extents.n - LANES / 2);
            Z z[LANES / 2];
            HAL_EACH(k, LANES / 2)
                z[k] = finished(tile, extents, rows[row + k], column, inverse, scale);
            store_square(y + 2 * row, lines.starts + column * LANES, z);
        }
        return;
    }
#endif
    SHARED_FOR(count, cells) {
        const Cell cell = cell_for(lines, extents, count);
        if (cell.column >= columns) continue;
        HAL_GLOBAL F *re = y + cell.row * lines.step, *im = re + lines.imag;
        const Z z = finished(tile, extents, rows[cell.row], cell.column, inverse, scale);
        HAL_EACH(k, LANES) {
            const i64 start = lines.starts[cell.column * LANES + k];
            re[start] = LANE(z.re, k), im[start] = LANE(z.im, k);
        }
    }
}

// Multiply element j of each line by the root of unity whose power is j times the line's frequency.
HAL_FUNCTION void twiddle_tile(IN_TILE Z *tile, Extents extents, IN_TILE const i64 *frequencies,
                               HAL_GLOBAL const C *twiddles, i32 bits) {
    SHARED_FOR(place, extents.n << extents.log_width) {
        const i32 row = place >> extents.log_width, column = place - (row << extents.log_width);
        Z w;
        HAL_EACH(k, LANES) {
            const C root = root_of_unity(twiddles, bits, row * frequencies[column * LANES + k]);
            LANE(w.re, k) = root.re, LANE(w.im, k) = root.im;
        }
        tile[PADDED(place)] = times(tile[PADDED(place)], w);
    }
}

// A stage splits each of `blocks` transforms into `radix` shorter ones, of `length` elements.
typedef struct { i32 radix, blocks, length, magic, shift; } Stage;

HAL_FUNCTION void run_stage(IN_TILE Z *tile, i32 log_width, Stage stage, i32 radix,
                            HAL_GLOBAL const C *roots) {
    const i32 butterflies = stage.blocks * stage.length, span = stage.length << log_width;
    SHARED_FOR(count, butterflies << log_width) {
        const i32 block = hal_quotient_i32(count >> log_width, stage.magic, stage.shift);
        const i32 first = count + block * span * (radix - 1);
        const i32 power = ((count >> log_width) - block * stage.length) * stage.blocks;
        Z v[8];
        HAL_EACH(k, 8) if (k < radix) v[k] = tile[PADDED(first + k * span)];
        if (radix == 2) butterfly_2(v);
        else if (radix == 4) butterfly_4(v);
        else if (radix == 8) butterfly_8(v, roots[butterflies]);
        else butterfly_odd(v, radix, roots, butterflies);
        if (power) {
            HAL_EACH(k, 8) if (k > 0 && k < radix) v[k] = rotated(v[k], roots[k * power]);
        }
        HAL_EACH(k, 8) if (k < radix) tile[PADDED(first + k * span)] = v[k];
    }
}

// `roots` has the n roots of unity, and `recipe` has `stages` stages followed by the result's rows.
// `axes` walks the lines, giving each one's start in x and in y, and its frequency. If a long
// transform is done in passes, all but the first have `twiddles` with `twiddle_bits` above 0.
HAL_KERNEL void fft_tiles(HAL_GLOBAL F *y, HAL_GLOBAL const F *x, HAL_GLOBAL const C *roots,
                          HAL_GLOBAL const i32 *recipe, HAL_GLOBAL const C *twiddles,
                          i64 first_group, i64 lines, i64 x_step, i64 x_imag, i64 y_step,
                          i64 y_imag, F scale, i32 x_across, i32 y_across, i32 n, i32 magic,
                          i32 shift, i32 log_width, i32 stages, i32 twiddle_bits, i32 inverse,
                          i32 rank, i64 axes[TABLE]) {
    const i32 tile_lines = LANES << log_width;
#if HAL_CPU
    Z HAL_ALIGNED(64) tile[PADDED(CELLS)];
    i64 x_starts[MOST_LINES], y_starts[MOST_LINES], frequencies[MOST_LINES];
    HAL_FOR(task, (lines - 1) / tile_lines + 1)
#else
    HAL_LOCAL Z tile[PADDED(CELLS)];
    HAL_LOCAL i64 x_starts[MOST_LINES], y_starts[MOST_LINES], frequencies[MOST_LINES];
    const i64 task = first_group + hal_group_id(0);
#endif
    {
        const i64 first = task * tile_lines;
        const i32 last = lines - first < tile_lines ? (i32)(lines - first) - 1 : tile_lines - 1;
        SHARED_FOR(line, tile_lines) {
            HAL_LOCATE(i64, at, 3, first + (line < last ? line : last), rank, axes)
            x_starts[line] = at[0], y_starts[line] = at[1], frequencies[line] = at[2];
        }
        const Extents extents = {n, magic, shift, log_width};
        const Lines from = {x_starts, x_step, x_imag, x_across};
        const Lines to = {y_starts, y_step, y_imag, y_across};
        tile_barrier();
        load_tile(tile, extents, x, from, inverse);
        tile_barrier();
        if (twiddle_bits) twiddle_tile(tile, extents, frequencies, twiddles, twiddle_bits);
        tile_barrier();
        for (i32 k = 0; k < stages; ++k) {
            const Stage stage = ((HAL_GLOBAL const Stage *)recipe)[k];
            if (stage.radix == 8) run_stage(tile, log_width, stage, 8, roots);
            else if (stage.radix == 4) run_stage(tile, log_width, stage, 4, roots);
            else if (stage.radix == 2) run_stage(tile, log_width, stage, 2, roots);
            else if (stage.radix == 3) run_stage(tile, log_width, stage, 3, roots);
            else if (stage.radix == 5) run_stage(tile, log_width, stage, 5, roots);
            else run_stage(tile, log_width, stage, 7, roots);
            tile_barrier();
        }
        HAL_GLOBAL const i32 *rows = recipe + stages * (sizeof(Stage) / sizeof(i32));
        store_tile(y, to, tile, extents, rows, last / LANES + 1, inverse, scale);
    }
}
