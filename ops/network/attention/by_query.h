// Attention by an online softmax (Milakov and Gimelshein; Dao's FlashAttention): each query keeps
// its greatest score so far, and rescales its sums when that grows. The lanes are queries.
//
// With GRADIENT it stores the gradient of q in place of y, and three statistics for each query,
// from which by_key.h makes the weights again: the greatest score, the inverse of the weights'
// total, and the sum of y times dy.
#include "tiles.h"

// Return the end of the keys that any of `lanes` queries sees, if it is at most `end`.
HAL_FUNCTION i64 end_of_seen(Mask m, i64 query, i32 lanes, i64 end) {
    for (i64 key = end - 1 - hal_local_id(0); key >= 0; key -= hal_local_size(0))
        HAL_PLAIN_LOOP for (i32 lane = lanes - 1; lane >= 0; --lane)
            if (sees(m, query + lane, key)) return key + 1;
    return 0;
}

HAL_FUNCTION W greater(W a, W b) { return a > b ? a : b; }

// Store the greatest or the sum of each lane of a tile. A GPU's thread keeps it in a register, and
// a CPU's goes along the rows, by vectors.
HAL_FUNCTION void fold_rows(IN_TILE W *folds, IN_TILE const W *tile, i32 rows, i32 greatest) {
#if HAL_CPU
    fill(folds, 1, greatest ? HIDDEN : 0);
    HAL_PLAIN_LOOP for (i32 row = 0; row < rows; ++row) {
        const W *x = tile + row * LANES;
        SHARE_LANES(lane, LANES)
            folds[lane] = !greatest ? folds[lane] + x[lane] : greater(x[lane], folds[lane]);
    }
#else
    SHARE(lane, LANES) {
        W fold = greatest ? HIDDEN : 0;
        HAL_PLAIN_LOOP for (i32 i = lane; i < rows * LANES; i += LANES)
            fold = greatest ? greater(tile[i], fold) : fold + tile[i];
        folds[lane] = fold;
    }
#endif
}

// Turn scores into weights, relative to the greatest so far. Earlier ones shrink by `decay`.
HAL_FUNCTION void to_weights(IN_TILE W *tile, i32 rows, IN_TILE W *greatest, IN_TILE W *total,
                             IN_TILE W *decay, IN_TILE W *base) {
    fold_rows(base, tile, rows, 1);
    SHARE_LANES(lane, LANES) {
        const W before = greatest[lane], now = greater(base[lane], before);
        greatest[lane] = now, base[lane] = now == HIDDEN ? 0 : now;
        decay[lane] = weight_of(before - base[lane]);
    }
    hal_barrier();
    FOR_TILE(i, row, lane, rows) tile[i] = weight_of(tile[i] - base[lane]);
    hal_barrier();
    fold_rows(base, tile, rows, 0);
    SHARE_LANES(lane, LANES) total[lane] = total[lane] * decay[lane] + base[lane];
    hal_barrier();
}

// `batch` walks the key heads, with offsets in q, k, v, the mask, y and dy. Each has `heads` heads
// of queries. `steps` has three strides for each of those operands, as `rows_of` takes them.
HAL_KERNEL void attend_by_query(HAL_GLOBAL Y *result, HAL_GLOBAL W *statistics,
                                HAL_GLOBAL const T *q, HAL_GLOBAL const T *k,
                                HAL_GLOBAL const T *v, HAL_GLOBAL const b8 *seen,
                                HAL_GLOBAL const M *added, HAL_GLOBAL const T *y,
                                HAL_GLOBAL const T *dy, i64 first_group, i64 tasks, i64 heads,
                                i64 queries, i64 keys, i64 lead, i32 width, i32 value_width,
                                i32 mask_kind, i32 rank, W scale, i64 steps[18], i64 batch[TABLE]) {
    TILE(own_q, WIDTH);
    TILE(sums, WIDTH);
    TILE(weights, BLOCK);
    TILE(spare, MOST_ROWS);
    TILE(greatest, 1);
    TILE(total, 1);
    TILE(decay, 1);
    TILE(base, 1);
#if GRADIENT
    TILE(own_dy, WIDTH);
    TILE(level, 1);
#endif
    HAL_GROUP_SCRATCH(i64, scratch);
    const i64 blocks = (queries - 1) / LANES + 1;
    const i32 result_width = GRADIENT ? width : value_width;
    FOR_TASK(task, tasks) {
        const i64 matrix = task / blocks, head = matrix % heads;
        const i64 query = folded(task % blocks, blocks) * LANES;
        const i32 lanes = (i32)least(LANES, queries - query);
        HAL_LOCATE(i64, at, 6, matrix / heads, rank, batch)
        const Mask mask = mask_of(seen, added, mask_kind, at[3], steps + 9, head, lead, scale);
        i64 end = least(keys, query + lanes + lead);
        end = hal_group_max(i64, mask_kind ? end_of_seen(mask, query, lanes, end) : end, scratch);

        load_lanes(own_q, rows_of(q + at[0], steps, head, query, lanes, width));
        fill(sums, result_width, 0), fill(greatest, 1, HIDDEN), fill(total, 1, 0);
#if GRADIENT
        load_lanes(spare, rows_of(y + at[4], steps + 12, head, query, lanes, value_width));
        load_lanes(own_dy, rows_of(dy + at[5], steps + 15, head, query, lanes, value_width));
        fill(level, 1, 0);
        hal_barrier();
        HAL_PLAIN_LOOP for (i32 row = 0; row < value_width * LANES; row += LANES)
            SHARE_LANES(lane, LANES)
                level[lane] = hal_fma(W, spare[row + lane], own_dy[row + lane], level[lane]);
#endif
        hal_barrier();

        for (i64 key = 0; key < end; key += BLOCK) {
            const i32 rows = (i32)least(BLOCK, end - key);
            const Rows of_k = rows_of(k + at[1], steps + 3, 0, key, rows, width);
            const Rows of_v = rows_of(v + at[2], steps + 6, 0, key, rows, value_width);
            multiply(weights, of_k, own_q);
            hal_barrier();
            to_scores(weights, spare, mask, query, key, rows, lanes, 0);
            to_weights(weights, rows, greatest, total, decay, base);
            FOR_TILE(i, row, lane, result_width)
                sums[i] = decay[lane] == 0 ? 0 : sums[i] * decay[lane];
#if GRADIENT
            multiply(spare, of_v, own_dy);
            hal_barrier();
            FOR_TILE(i, row, lane, rows)
                weights[i] = product_gradient(weights[i], spare[i], level[lane], scale);
            hal_barrier();
#endif
            add_weighted(sums, spare, GRADIENT ? of_k : of_v, weights);
        }

        FOR_TILE(i, row, lane, result_width) sums[i] = total[lane] == 0 ? 0 : sums[i] / total[lane];
        hal_barrier();
        const i64 first = matrix * queries + query;
        store_lanes(result + first * result_width, sums, lanes, result_width);
#if GRADIENT
        HAL_PLAIN_LOOP SHARE(lane, lanes) {
            HAL_GLOBAL W *own = statistics + 3 * (first + lane);
            own[0] = greatest[lane], own[1] = 1 / total[lane], own[2] = level[lane];
        }
#endif
    }
}
