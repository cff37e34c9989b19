// What attention's kernels share. Operands have the type T, arithmetic is in W, and results are Y.
//
// A task owns LANES queries, or LANES keys, and goes through the others BLOCK at a time. A tile has
// a value for each lane in each of its rows. So every product is one of an operand, read where it
// lies, and a tile; and a softmax runs down the rows, in all lanes at once. A CPU's thread has its
// own tiles, and a GPU's group shares them.
#include "simd.h"

// Whether a tile's rows are whole vectors, each of which fits in a register.
#if HAL_CPU && LANES >= 16
#define IN_VECTORS WIDE_REGISTERS
#define VECTORS (LANES / VECTOR_LANES)
#else
#define IN_VECTORS 0
#endif
#if HAL_CPU
#define TILE(name, rows) W HAL_ALIGNED(64) name[(rows) * LANES]
#define IN_TILE
#define FIRST_SHARED 0
#define SHARED_STEP 1
#define FOR_TASK(task, tasks) HAL_FOR(task, tasks)
#else
#define TILE(name, rows) HAL_ALIGNED(16) HAL_LOCAL W name[(rows) * LANES]
#define IN_TILE HAL_LOCAL_POINTER
#define FIRST_SHARED hal_local_id(0)
#define SHARED_STEP hal_local_size(0)
#define FOR_TASK(task, tasks) const i64 task = first_group + hal_group_id(0);
#endif
#define SHARE(i, n) for (i32 i = FIRST_SHARED; i < (n); i += SHARED_STEP)
// Share the elements `i` of some rows of a tile, each with its row and lane. A CPU's compiler
// vectorises the inner loop, or the only one.
#if HAL_CPU && LANES > 1
#define FOR_TILE(i, row, lane, rows)                      \
    HAL_PLAIN_LOOP for (i32 row = 0; row < (rows); ++row) \
        BY_VECTORS for (i32 lane = 0, i = row * LANES; lane < LANES; ++lane, ++i)
#else
#define FOR_TILE(i, row, lane, rows)                                                       \
    for (i32 i = FIRST_SHARED, row, lane;                                                  \
         row = (u32)i / LANES, lane = (u32)i % LANES, i < (rows) * LANES; i += SHARED_STEP)
#endif
// SHARE, for a count that is a multiple of LANES.
#define SHARE_LANES(i, n) BY_VECTORS SHARE(i, n)
#if IN_VECTORS && !HAL_QUICK
#define BY_VECTORS _Pragma("clang loop unroll(disable) vectorize_width(16) interleave_count(2)")
#elif HAL_CPU && HAL_HOST_CLANG && LANES > 1 // keeps a short loop whole for the vectoriser
#define BY_VECTORS _Pragma("clang loop unroll(disable)")
#else
#define BY_VECTORS
#endif
#define HIDDEN (-(W)HAL_INFINITY) // the score of a key that a query does not see

// Some rows of an operand, with the strides between them and along them.
typedef struct { HAL_GLOBAL const T *start; i64 between, along; i32 rows, columns; } Rows;

#include "least.h"

// Take blocks from both ends in turn. Causal work grows along them, and is then evenly spread.
HAL_FUNCTION i64 folded(i64 block, i64 blocks) {
    return block % 2 ? block / 2 : blocks - 1 - block / 2;
}

// `steps` are an operand's strides between the heads of a key head, between rows and along them.
HAL_FUNCTION Rows rows_of(HAL_GLOBAL const T *x, const i64 *steps, i64 head, i64 first, i32 rows,
                          i32 columns) {
    const Rows found = {x + head * steps[0] + first * steps[1], steps[1], steps[2], rows, columns};
    return found;
}

HAL_FUNCTION Rows transposed(Rows x) {
    const Rows turned = {x.start, x.along, x.between, x.columns, x.rows};
    return turned;
}

HAL_FUNCTION W element(Rows x, i32 row, i32 column) {
    return hal_widen(T, x.start[row * x.between + column * x.along]);
}

HAL_FUNCTION void fill(IN_TILE W *tile, i32 rows, W x) {
    SHARE_LANES(i, rows * LANES) tile[i] = x;
}

#if IN_VECTORS
// Store a square's vectors in some lanes of a tile, from a row and a lane on.
HAL_FUNCTION void store_square(W *tile, i32 row, i32 lane, Vector *square) {
    transpose(square);
    HAL_EACH(i, VECTOR_LANES) *(Vector *)(tile + (row + i) * LANES + lane) = square[i];
}
#endif

// Give each lane a row of x. Lanes past the last repeat it, and their results are not stored.
HAL_FUNCTION void load_lanes(IN_TILE W *tile, Rows x) {
    i32 done = 0;
#if IN_VECTORS // and T is then W
    HAL_PLAIN_LOOP for (; x.along == 1 && done + VECTOR_LANES <= x.columns; done += VECTOR_LANES) {
        HAL_PLAIN_LOOP for (i32 lane = 0; lane < LANES; lane += VECTOR_LANES) {
            Vector square[VECTOR_LANES];
            HAL_EACH(j, VECTOR_LANES)
                square[j] = vector_at(x.start + least(lane + j, x.rows - 1) * x.between + done);
            store_square(tile, done, lane, square);
        }
    }
#endif
    HAL_PLAIN_LOOP for (i32 lane = 0; lane < LANES; ++lane) {
        const i32 row = (i32)least(lane, x.rows - 1);
        HAL_PLAIN_LOOP SHARE(k, x.columns - done)
            tile[(done + k) * LANES + lane] = element(x, row, done + k);
    }
}

// Store each of some lanes as a row of a dense y.
HAL_FUNCTION void store_lanes(HAL_GLOBAL Y *y, IN_TILE const W *tile, i32 lanes, i32 width) {
    HAL_PLAIN_LOOP for (i32 lane = 0; lane < lanes; ++lane)
        SHARE(k, width) y[lane * width + k] = hal_cast(W, Y, tile[k * LANES + lane]);
}

// One element of `a` times the tile `b`, leaving out the terms where b is zero if it has weights.
HAL_FUNCTION W one_product(Rows a, i32 row, IN_TILE const W *b, i32 lane, i32 weights) {
    W sum = 0;
    HAL_PLAIN_LOOP for (i32 k = 0; k < a.columns; ++k) {
        const W factor = b[k * LANES + lane];
        if (!weights || factor != 0) sum = hal_fma(W, element(a, row, k), factor, sum);
    }
    return sum;
}

// Store `a` times the tile `b` in `c`, which has room for whole register tiles of OWN_ROWS rows.
#if HAL_CPU && LANES == 1
// With one lane, vectors run along whichever way `a` has neighbours.
#define VECTOR (32 / (i32)sizeof(W))
HAL_FUNCTION void multiply(W *c, Rows a, const W *b) {
    i32 done = 0;
    if (a.along == 1 && a.columns % VECTOR == 0) {
        W HAL_ALIGNED(64) parts[MOST_ROWS][VECTOR];
        HAL_PLAIN_LOOP for (; done < a.rows; ++done) {
            HAL_GLOBAL const T *row = a.start + done * a.between;
            W own[VECTOR];
            HAL_EACH(j, VECTOR) own[j] = 0;
            HAL_PLAIN_LOOP for (i64 k = 0; k < a.columns; k += VECTOR)
                HAL_EACH(j, VECTOR) own[j] = hal_fma(W, hal_widen(T, row[k + j]), b[k + j], own[j]);
            HAL_EACH(j, VECTOR) parts[done][j] = own[j];
        }
        for (i32 i = 0; i < a.rows; ++i) {
            W sum = 0;
            HAL_EACH(j, VECTOR) sum += parts[i][j];
            c[i] = sum;
        }
    } else if (a.between == 1) {
        HAL_PLAIN_LOOP for (; done + 4 * VECTOR <= a.rows; done += 4 * VECTOR) {
            W own[4 * VECTOR], *into = c + done;
            HAL_EACH(i, 4 * VECTOR) own[i] = 0;
            HAL_PLAIN_LOOP for (i32 k = 0; k < a.columns; ++k) {
                HAL_GLOBAL const T *column = a.start + done + k * a.along;
                HAL_EACH(i, 4 * VECTOR) own[i] = hal_fma(W, hal_widen(T, column[i]), b[k], own[i]);
            }
            HAL_EACH(i, 4 * VECTOR) into[i] = own[i];
        }
    }
    HAL_PLAIN_LOOP for (; done < a.rows; ++done) c[done] = one_product(a, done, b, 0, 0);
}
#elif IN_VECTORS
#define TALL (VECTORS > 2 ? OWN_ROWS : 8)
HAL_FUNCTION void multiply(W *c, Rows a, const W *b) {
    HAL_PLAIN_LOOP for (i32 row = 0; row < a.rows; row += TALL) {
        HAL_GLOBAL const T *starts[TALL];
        Vector own[TALL][VECTORS], *into = (Vector *)c + row * VECTORS;
        HAL_EACH(i, TALL) starts[i] = a.start + least(row + i, a.rows - 1) * a.between;
        HAL_EACH(i, TALL) HAL_EACH(j, VECTORS) own[i][j] = 0;
        HAL_PLAIN_LOOP for (i32 k = 0; k < a.columns; ++k) {
            const Vector *factors = (const Vector *)b + k * VECTORS;
            HAL_EACH(i, TALL) HAL_EACH(j, VECTORS)
                own[i][j] = fma_lanes(hal_widen(T, starts[i][k * a.along]), factors[j], own[i][j]);
        }
        HAL_EACH(i, TALL) HAL_EACH(j, VECTORS) into[i * VECTORS + j] = own[i][j];
    }
}
#else
HAL_FUNCTION void multiply(IN_TILE W *c, Rows a, IN_TILE const W *b) {
    const i32 across = LANES / OWN_LANES;
    HAL_PLAIN_LOOP SHARE(place, ((a.rows - 1) / OWN_ROWS + 1) * across) {
        const i32 row = place / across * OWN_ROWS, lane = place % across * OWN_LANES;
        HAL_GLOBAL const T *starts[OWN_ROWS];
        W own[OWN_ROWS][OWN_LANES];
        HAL_EACH(i, OWN_ROWS) starts[i] = a.start + least(row + i, a.rows - 1) * a.between;
        HAL_EACH(i, OWN_ROWS) HAL_EACH(j, OWN_LANES) own[i][j] = 0;
        HAL_PLAIN_LOOP for (i32 k = 0; k < a.columns; ++k) {
            IN_TILE const W *factors = b + k * LANES + lane;
            HAL_EACH(i, OWN_ROWS) {
                const W value = hal_widen(T, starts[i][k * a.along]);
                HAL_EACH(j, OWN_LANES) own[i][j] = hal_fma(W, value, factors[j], own[i][j]);
            }
        }
        IN_TILE W *into = c + row * LANES + lane;
        HAL_EACH(i, OWN_ROWS) HAL_EACH(j, OWN_LANES) into[i * LANES + j] = own[i][j];
    }
}
#endif

// Add the rows of x, times their `weights`, to `sums`, by way of a `spare` tile. A row of weight
// zero adds nothing even if it is infinite or NaN, so a hidden key has no effect.
HAL_FUNCTION void add_weighted(IN_TILE W *sums, IN_TILE W *spare, Rows x,
                               IN_TILE const W *weights) {
    const Rows columns = transposed(x);
    multiply(spare, columns, weights);
    hal_barrier();
    i32 spoilt = 0;
    SHARE_LANES(i, x.columns * LANES) {
        const W term = spare[i];
        spoilt |= term != term;
        sums[i] += term != term ? 0 : term;
    }
    if (spoilt) {
        HAL_PLAIN_LOOP SHARE(i, x.columns * LANES) {
            if (spare[i] == spare[i]) continue;
            sums[i] += one_product(columns, i / LANES, weights, i % LANES, 1);
        }
    }
    hal_barrier();
}

// Which keys the queries of one head see. A causal query i sees the keys up to i + `lead`.
typedef struct {
    HAL_GLOBAL const b8 *seen;
    HAL_GLOBAL const M *added;
    i64 by_query, by_key, lead;
    i32 kind;
    W scale;
} Mask;

HAL_FUNCTION Mask mask_of(HAL_GLOBAL const b8 *seen, HAL_GLOBAL const M *added, i32 kind,
                          i64 offset, const i64 *steps, i64 head, i64 lead, W scale) {
    offset += head * steps[0];
    const Mask found = {seen + (kind == BOOL_MASK ? offset : 0),
                        added + (kind == ADDED_MASK ? offset : 0), steps[1], steps[2], lead, kind,
                        scale};
    return found;
}

HAL_FUNCTION W mask_at(Mask m, i32 kind, i64 at) {
    return kind == BOOL_MASK ? (W)m.seen[at] : hal_widen(M, m.added[at]);
}

HAL_FUNCTION i32 sees(Mask m, i64 query, i64 key) {
    const W value = mask_at(m, m.kind, query * m.by_query + key * m.by_key);
    return value != (m.kind == BOOL_MASK ? 0 : HIDDEN);
}

// Copy part of a mask into a tile. `down` is its stride between rows, and `across` between lanes.
HAL_FUNCTION void load_mask(IN_TILE W *tile, Mask m, i32 kind, i64 first, i64 down, i64 across,
                            i32 rows, i32 lanes) {
#if HAL_CPU && LANES > 1
    if (across == 0) {
        FOR_TILE(i, row, lane, rows) tile[i] = mask_at(m, kind, first + row * down);
    } else if (across == 1 && lanes == LANES) {
        FOR_TILE(i, row, lane, rows) tile[i] = mask_at(m, kind, first + row * down + lane);
    } else {
        i32 done = 0;
#if IN_VECTORS
        HAL_PLAIN_LOOP for (; down == 1 && done + VECTOR_LANES <= rows; done += VECTOR_LANES) {
            HAL_PLAIN_LOOP for (i32 lane = 0; lane < LANES; lane += VECTOR_LANES) {
                Vector square[VECTOR_LANES];
                HAL_PLAIN_LOOP for (i32 j = 0; j < VECTOR_LANES; ++j) {
                    const i64 start = first + done + least(lane + j, lanes - 1) * across;
                    HAL_EACH(i, VECTOR_LANES) ((W *)(square + j))[i] = mask_at(m, kind, start + i);
                }
                store_square(tile, done, lane, square);
            }
        }
#endif
        HAL_PLAIN_LOOP for (i32 lane = 0; lane < LANES; ++lane) {
            const i64 start = first + least(lane, lanes - 1) * across;
            HAL_PLAIN_LOOP for (i32 row = done; row < rows; ++row)
                tile[row * LANES + lane] = mask_at(m, kind, start + row * down);
        }
    }
#else
    FOR_TILE(i, row, lane, rows)
        tile[i] = mask_at(m, kind, first + row * down + least(lane, lanes - 1) * across);
#endif
}

// Turn a tile of products into scores. It has `rows` keys from `key` on, and its lanes are `lanes`
// queries from `query` on; or the other way round, if `keys_in_lanes`.
HAL_FUNCTION void to_scores(IN_TILE W *tile, IN_TILE W *spare, Mask m, i64 query, i64 key, i32 rows,
                            i32 lanes, i32 keys_in_lanes) {
    // A causal query sees a key if that lies in the tile at most `ahead` further on than it does.
    const i64 ahead = query + m.lead - key;
    const i32 bound = ahead < -BLOCK - LANES ? -BLOCK - LANES : (i32)least(ahead, BLOCK + LANES);
    if (m.kind) {
        const i64 first = query * m.by_query + key * m.by_key;
        const i64 down = keys_in_lanes ? m.by_query : m.by_key;
        const i64 across = keys_in_lanes ? m.by_key : m.by_query;
        if (m.kind == BOOL_MASK) {
            load_mask(spare, m, BOOL_MASK, first, down, across, rows, lanes);
            SHARE_LANES(i, rows * LANES) tile[i] = spare[i] == 0 ? HIDDEN : tile[i] * m.scale;
        } else {
            load_mask(spare, m, ADDED_MASK, first, down, across, rows, lanes);
            SHARE_LANES(i, rows * LANES)
                tile[i] = spare[i] == HIDDEN ? HIDDEN : tile[i] * m.scale + spare[i];
        }
    } else {
        SHARE_LANES(i, rows * LANES) tile[i] *= m.scale;
    }
    if (bound < BLOCK + LANES) {
        FOR_TILE(i, row, lane, rows)
            tile[i] = (keys_in_lanes ? lane - row : row - lane) > bound ? HIDDEN : tile[i];
    }
    hal_barrier();
}

// The exponential of a score less the greatest. Where a float32 would be subnormal it is zero,
// which saves steps here and, on some CPUs, slow arithmetic later.
HAL_FUNCTION W weight_of(W below) {
#if HAL_BITS(W) == 32
    i32 k;
    const f32 mantissa = 1.0f + hal_reduced_expm1(below, &k);
    return below < -87.0f ? 0 : mantissa * hal_power_of_two(k);
#else
    return hal_exp(W, below);
#endif
}

// The gradient of a product of a query and a key. `level` is the query's sum of y times dy.
HAL_FUNCTION W product_gradient(W weight, W of_weight, W level, W scale) {
    return weight == 0 ? 0 : weight * (of_weight - level) * scale;
}
