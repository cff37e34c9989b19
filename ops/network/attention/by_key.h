// The gradients of attention's keys and values. The lanes are keys, and a task goes through every
// query that sees them, in order, so nothing is added atomically. The scores have the bits that
// by_query.h got, whose statistics and parameters these are.
#include "tiles.h"

HAL_KERNEL void attend_by_key(HAL_GLOBAL Y *dk, HAL_GLOBAL Y *dv, HAL_GLOBAL const W *statistics,
                              HAL_GLOBAL const T *q, HAL_GLOBAL const T *k, HAL_GLOBAL const T *v,
                              HAL_GLOBAL const b8 *seen, HAL_GLOBAL const M *added,
                              HAL_GLOBAL const T *y, HAL_GLOBAL const T *dy, i64 first_group,
                              i64 tasks, i64 heads, i64 queries, i64 keys, i64 lead, i32 width,
                              i32 value_width, i32 mask_kind, i32 rank, W scale, i64 steps[18],
                              i64 batch[TABLE]) {
    TILE(own_k, WIDTH);
    TILE(own_v, WIDTH);
    TILE(k_sums, WIDTH);
    TILE(v_sums, WIDTH);
    TILE(weights, BLOCK);
    TILE(spare, MOST_ROWS);
    const i64 blocks = (keys - 1) / LANES + 1;
    FOR_TASK(task, tasks) {
        const i64 matrix = task / blocks, key = folded(task % blocks, blocks) * LANES;
        const i32 lanes = (i32)least(LANES, keys - key);
        HAL_LOCATE(i64, at, 6, matrix, rank, batch)
        load_lanes(own_k, rows_of(k + at[1], steps + 3, 0, key, lanes, width));
        load_lanes(own_v, rows_of(v + at[2], steps + 6, 0, key, lanes, value_width));
        fill(k_sums, width, 0), fill(v_sums, value_width, 0);
        hal_barrier();

        for (i64 head = 0; head < heads; ++head) {
            const Mask mask = mask_of(seen, added, mask_kind, at[3], steps + 9, head, lead, scale);
            HAL_GLOBAL const W *of_head = statistics + 3 * (matrix * heads + head) * queries;
            for (i64 query = key > lead ? key - lead : 0; query < queries; query += BLOCK) {
                const i32 rows = (i32)least(BLOCK, queries - query);
                const Rows of_q = rows_of(q + at[0], steps, head, query, rows, width);
                const Rows of_dy = rows_of(dy + at[5], steps + 15, head, query, rows, value_width);
                HAL_GLOBAL const W *own = of_head + 3 * query;
                multiply(weights, of_q, own_k);
                hal_barrier();
                to_scores(weights, spare, mask, query, key, rows, lanes, 1);
                FOR_TILE(i, row, lane, rows) {
                    const W weight = weight_of(weights[i] - own[3 * row]) * own[3 * row + 1];
                    weights[i] = weights[i] == HIDDEN ? 0 : weight;
                }
                hal_barrier();
                add_weighted(v_sums, spare, of_dy, weights);
                multiply(spare, of_dy, own_v);
                hal_barrier();
                FOR_TILE(i, row, lane, rows)
                    weights[i] = product_gradient(weights[i], spare[i], own[3 * row + 2], scale);
                hal_barrier();
                add_weighted(k_sums, spare, of_q, weights);
            }
        }

        const i64 first = matrix * keys + key;
        store_lanes(dk + first * width, k_sums, lanes, width);
        store_lanes(dv + first * value_width, v_sums, lanes, value_width);
    }
}
