// For CPUs: a few dense rows of W times a large matrix of T, which is W or a narrower float. It is
// read from memory once, in the order in which it lies, and is widened in registers. With
// IS_HIGH_HALF, a T is the high half of a W.
#include "least.h"
#include "multiply_add.h"

#if HAL_HOST_CLANG && defined(__AVX512F__) // which has 32 registers
#define WIDTH 16
#define TILE_ROWS 4
#define SIDE_BY_SIDE 2
#else
#define WIDTH 8
#define TILE_ROWS 2
#define SIDE_BY_SIDE 1
#endif
#define TILE_LINES 4
#define STEP_DEPTH 8
#define BLOCK (SIDE_BY_SIDE * WIDTH)

#if HAL_HOST_CLANG // which would split an array among vectors of two
typedef W Vector __attribute__((ext_vector_type(WIDTH), aligned(4)));
typedef u16 Stored __attribute__((ext_vector_type(WIDTH), aligned(2)));
typedef u32 Words __attribute__((ext_vector_type(WIDTH)));
#define LANE(vector, k) (vector)[k]
#else
typedef struct { HAL_MEMBER W at[WIDTH]; } Vector;
#define LANE(vector, k) (vector).at[k]
#endif

HAL_FUNCTION Vector repeated(W value) {
    Vector all;
    HAL_EACH(k, WIDTH) LANE(all, k) = value;
    return all;
}

HAL_FUNCTION Vector widened(HAL_GLOBAL const T *weights) {
#if HAL_HOST_CLANG && HAL_BITS(T) == HAL_BITS(W)
    return *(HAL_GLOBAL const Vector *)weights;
#elif HAL_HOST_CLANG && IS_HIGH_HALF
    const Words words = __builtin_convertvector(*(HAL_GLOBAL const Stored *)weights, Words);
    return __builtin_astype(words << 16, Vector);
#elif HAL_HOST_CLANG && defined(__F16C__)
    typedef i16 Halves __attribute__((vector_size(2 * WIDTH)));
    const Halves halves = __builtin_astype(*(HAL_GLOBAL const Stored *)weights, Halves);
#if WIDTH == 16
    return __builtin_ia32_vcvtph2ps512_mask(halves, repeated(0), 0xffff, 4);
#else
    return __builtin_ia32_vcvtph2ps256(halves);
#endif
#else
    Vector wide;
    HAL_EACH(k, WIDTH) LANE(wide, k) = hal_widen(T, weights[k]);
    return wide;
#endif
}

HAL_FUNCTION Vector with_product(Vector sum, Vector a, Vector b) {
    HAL_EACH(k, WIDTH) LANE(sum, k) = multiply_add(LANE(a, k), LANE(b, k), LANE(sum, k));
    return sum;
}

typedef struct {
    HAL_GLOBAL Y *y;
    HAL_GLOBAL const W *x;
    HAL_GLOBAL const T *weights;
    i64 columns, pitch, y_row, y_column;
    i32 rows, depth;
} Product;

#if ALONG_DEPTH // each column of the weights is a contiguous line
HAL_FUNCTION W total(Vector lanes) {
    HAL_EACH(k, WIDTH - 8) LANE(lanes, k) += LANE(lanes, k + 8);
    HAL_EACH(k, 4) LANE(lanes, k) += LANE(lanes, k + 4);
    return (LANE(lanes, 0) + LANE(lanes, 2)) + (LANE(lanes, 1) + LANE(lanes, 3));
}

// Store the dot products of `height` rows, a constant, with some columns. Rows past the edge repeat
// the last. The columns' successors are fetched meanwhile.
HAL_FUNCTION void multiply_tile(Product p, i32 row, const i32 height, const i64 *columns) {
    HAL_GLOBAL const W *rows[TILE_ROWS];
    HAL_GLOBAL const T *lines[TILE_LINES];
    Vector sums[TILE_ROWS][TILE_LINES];
    HAL_EACH(i, height) rows[i] = p.x + least(row + i, p.rows - 1) * p.depth;
    HAL_EACH(j, TILE_LINES) lines[j] = p.weights + columns[j] * p.pitch;
    HAL_EACH(i, height) HAL_EACH(j, TILE_LINES) sums[i][j] = repeated(0);
    const i64 whole = p.depth - p.depth % WIDTH, ahead = least(p.pitch, 1024);
    HAL_PLAIN_LOOP for (i64 k = 0; k < whole; k += WIDTH) {
        HAL_EACH(j, TILE_LINES) {
            hal_prefetch(lines[j] + k + ahead);
            const Vector weights = widened(lines[j] + k);
            HAL_EACH(i, height)
                sums[i][j] =
                    with_product(sums[i][j], *(HAL_GLOBAL const Vector *)(rows[i] + k), weights);
        }
    }
    W totals[TILE_ROWS][TILE_LINES];
    HAL_EACH(i, height) HAL_EACH(j, TILE_LINES) totals[i][j] = total(sums[i][j]);
    HAL_PLAIN_LOOP for (i32 i = 0; i < least(height, p.rows - row); ++i) {
        HAL_EACH(j, TILE_LINES) {
            W sum = totals[i][j];
            HAL_PLAIN_LOOP for (i64 k = whole; k < p.depth; ++k)
                sum = multiply_add(rows[i][k], hal_widen(T, lines[j][k]), sum);
            p.y[(row + i) * p.y_row + columns[j] * p.y_column] = finished(sum);
        }
    }
}

// The lines of a tile lie far apart, which keeps more loads in flight than one stream would.
HAL_FUNCTION void multiply_columns(Product p, i64 first, i64 count) {
    const i64 apart = (count - 1) / TILE_LINES + 1;
    for (i64 n = 0; n < apart; ++n) {
        i64 columns[TILE_LINES];
        HAL_EACH(j, TILE_LINES) columns[j] = first + (n + j * apart < count ? n + j * apart : n);
        if (p.rows == 1) multiply_tile(p, 0, 1, columns);
        else
            for (i32 i = 0; i < p.rows; i += TILE_ROWS) multiply_tile(p, i, TILE_ROWS, columns);
    }
}

#else // each row of the weights is contiguous
// Add the products of `depth` rows of weights from `k` on, a constant number, to each row's sums.
// A block that would pass the last column is moved back.
HAL_FUNCTION void add_rows(Vector *sums, Product p, i64 first, i32 blocks, i32 k, const i32 depth) {
    HAL_PLAIN_LOOP for (i32 block = 0; block < blocks; ++block) {
        const i64 column = least(first + block * BLOCK, p.columns - BLOCK);
        Vector weights[STEP_DEPTH][SIDE_BY_SIDE];
        HAL_EACH(d, depth) {
            HAL_GLOBAL const T *start = p.weights + (k + d) * p.pitch + column;
            HAL_EACH(line, (BLOCK * (i32)sizeof(T) + 63) / 64)
                hal_prefetch(start + STEP_DEPTH * p.pitch + line * 64 / sizeof(T));
            HAL_EACH(j, SIDE_BY_SIDE) weights[d][j] = widened(start + j * WIDTH);
        }
        HAL_PLAIN_LOOP for (i32 i = 0; i < p.rows; ++i, sums += SIDE_BY_SIDE) {
            HAL_GLOBAL const W *x = p.x + (i64)i * p.depth + k;
            HAL_EACH(j, SIDE_BY_SIDE) {
                Vector step = repeated(0);
                HAL_EACH(d, depth) step = with_product(step, repeated(x[d]), weights[d][j]);
                sums[j] = with_product(sums[j], repeated(1), step); // a plain addition
            }
        }
    }
}

// The sums of some columns stay in the first cache while all the rows of weights pass.
HAL_FUNCTION void multiply_columns(Product p, i64 first, i64 count) {
    Vector HAL_ALIGNED(64) sums[MOST_SUMS / WIDTH];
    const i32 blocks = (i32)(count - 1) / BLOCK + 1;
    HAL_PLAIN_LOOP for (i32 n = 0; n < blocks * p.rows * SIDE_BY_SIDE; ++n) sums[n] = repeated(0);
    i32 k = 0;
    for (; k + STEP_DEPTH <= p.depth; k += STEP_DEPTH)
        add_rows(sums, p, first, blocks, k, STEP_DEPTH);
    for (; k < p.depth; ++k) add_rows(sums, p, first, blocks, k, 1);

    const W *own = (const W *)sums;
    for (i64 start = first; start < first + count; start += BLOCK) {
        const i64 column = least(start, p.columns - BLOCK);
        for (i32 i = 0; i < p.rows; ++i, own += BLOCK) {
            HAL_PLAIN_LOOP for (i64 j = start - column; j < BLOCK; ++j)
                p.y[i * p.y_row + (column + j) * p.y_column] = finished(own[j]);
        }
    }
}
#endif

// `pitch` is the stride between the contiguous lines of the weights. A task has `per_task` columns.
HAL_KERNEL void multiply_few_rows(HAL_GLOBAL Y *y, HAL_GLOBAL const W *x,
                                  HAL_GLOBAL const T *weights, i64 columns, i64 pitch, i64 y_row,
                                  i64 y_column, i64 per_task, i32 rows, i32 depth) {
    const Product p = {y, x, weights, columns, pitch, y_row, y_column, rows, depth};
    HAL_FOR(task, (columns - 1) / per_task + 1)
        multiply_columns(p, task * per_task, least(per_task, columns - task * per_task));
}
