// A scan of long lines that reads each element once (see chain.py for the terms).
//
// A thread has PACKS packs of PACK neighbours. A subgroup's k-th packs lie side by side, as a
// *stripe*, and its stripes follow one another. Lines start `x_steps[0]` and `y_steps[0]` apart.
#include "running.h"

#define LANES HAL_SUBGROUP_SIZE
#define SUBGROUPS (HAL_GROUP_SIZE / LANES)
#define STRIPE (LANES * PACK)
#define TILE (SUBGROUPS * PACKS * STRIPE)
#define WORDS ((i32)sizeof(W) / 4)

typedef union { W value; u32 words[WORDS]; } Words;

// Each word of a total is posted with a flag above it, so that no access has to precede another.
HAL_FUNCTION void post(HAL_GLOBAL volatile u64 *slot, W total) {
    Words parts;
    parts.value = total;
    HAL_EACH(k, WORDS) slot[k] = (u64)1 << 32 | parts.words[k];
}

HAL_FUNCTION W wait_for(HAL_GLOBAL volatile u64 *slot) {
    Words parts;
    u64 posted;
    do {
        posted = (u64)1 << 32;
        HAL_EACH(k, WORDS) {
            const u64 word = slot[k];
            parts.words[k] = (u32)word;
            posted &= word;
        }
    } while (!posted);
    return parts.value;
}

// Return what the subgroup's lanes hold, up to and including this one.
HAL_FUNCTION W scan_subgroup(W own, i32 lane) {
    HAL_UNROLL
    for (i32 distance = 1; distance < LANES; distance *= 2) {
        const W lower = hal_shuffle_up(own, distance);
        own = either(lane >= distance, combine(lower, own), own);
    }
    return own;
}

// `board` starts as zeros: the next ticket, and then a slot for each tile.
HAL_KERNEL void scan_chain(HAL_GLOBAL R *y, HAL_GLOBAL u64 *board, HAL_GLOBAL const T *x,
                           i64 first_group, i64 length, u32 tiles, i32 packed, i64 x_steps[2],
                           i64 y_steps[2]) {
    HAL_LOCAL W stripes[SUBGROUPS][PACKS], totals[SUBGROUPS], earlier[SUBGROUPS];
    HAL_LOCAL u32 drawn;
    const i32 id = hal_local_id(0), lane = (u32)id % LANES, subgroup = (u32)id / LANES;
    if (id == 0) {
        drawn = tiles > 1 ? hal_atomic_add(u32, (HAL_GLOBAL u32 *)board, 1)
                          : (u32)(first_group + hal_group_id(0));
    }
    hal_barrier();
    const u32 ticket = drawn, line = ticket / tiles, tile = ticket - line * tiles;
    const i32 own_start = subgroup * PACKS * STRIPE + lane * PACK;
    const i32 filled = (i32)least(length - (i64)tile * TILE, TILE), left = filled - own_start;
    const i32 whole = packed && filled == TILE;
    const i64 first = (i64)tile * TILE + own_start;

    HAL_PACK(T, PACK) given[PACKS];
    HAL_GLOBAL const T *from = x + (line * x_steps[0] + first * x_steps[1]);
    if (whole) {
        HAL_EACH(k, PACKS) hal_load_pack(given[k], from + k * STRIPE);
    } else { // what lies past the end is never stored, nor added to anything that is
        HAL_EACH(k, PACKS) HAL_EACH(j, PACK) {
            given[k].at[j] = hal_cast(i64, T, 0);
            if (k * STRIPE + j < left) given[k].at[j] = from[(k * STRIPE + j) * x_steps[1]];
        }
    }

    W values[PACKS][PACK], so_far = neutral();
    HAL_EACH(k, PACKS) {
        HAL_EACH(j, PACK) values[k][j] = enter(given[k].at[j]);
        HAL_EACH(j, PACK - 1) values[k][j + 1] = combine(values[k][j], values[k][j + 1]);
        const W through = scan_subgroup(values[k][PACK - 1], lane);
        const W before = either(lane > 0, hal_shuffle_up(through, 1), neutral());
        HAL_EACH(j, PACK) values[k][j] = combine(before, values[k][j]);
        if (lane == LANES - 1) stripes[subgroup][k] = so_far;
        so_far = combine(so_far, through);
    }
    if (lane == LANES - 1) totals[subgroup] = so_far;
    hal_barrier();
    W before = neutral(), total = totals[0];
    HAL_EACH(k, SUBGROUPS - 1) {
        before = either(k + 1 == subgroup, total, before);
        total = combine(total, totals[k + 1]);
    }

    // Thread 0 fetches what closed the last window, and the others this window's totals.
    HAL_GLOBAL u64 *slot = board + 1 + (i64)ticket * WORDS;
    const i32 place = tile % HAL_GROUP_SIZE, closes = place == HAL_GROUP_SIZE - 1;
    if (id == 0 && !closes && tile + 1 < tiles) post(slot, total);
    W carry = neutral();
    if (id <= place && (id > 0 || tile >= HAL_GROUP_SIZE))
        carry = wait_for(slot + (id - place - 1) * WORDS);
    carry = scan_subgroup(carry, lane);
    if (lane == LANES - 1) earlier[subgroup] = carry;
    hal_barrier();
    carry = earlier[0];
    HAL_EACH(k, SUBGROUPS - 1) carry = combine(carry, earlier[k + 1]);
    if (id == 0 && closes) post(slot, combine(carry, total));

    HAL_GLOBAL R *to = y + (line * y_steps[0] + first * y_steps[1]);
    HAL_EACH(k, PACKS) {
        const W start = combine(carry, combine(before, stripes[subgroup][k]));
        HAL_PACK(R, PACK) results;
        HAL_EACH(j, PACK) results.at[j] = leave(combine(start, values[k][j]));
        if (whole) {
            hal_store_pack(results, to + k * STRIPE);
        } else {
            HAL_EACH(j, PACK) {
                if (k * STRIPE + j < left) to[(k * STRIPE + j) * y_steps[1]] = results.at[j];
            }
        }
    }
}
