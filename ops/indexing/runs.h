// Scatter by ordered runs, for GPUs; owners.h explains the names. The keys have been resolved and
// sorted stably, and `origins` tells which update each belongs to.
#include "combining.h"
#include "position.h"

#ifdef COMBINE
#define REPLACES 0
#else
#define REPLACES 1
#endif

// One thread applies a whole run of equal keys, in order, to LANES elements of a slice.
//
// The walk's operands are ref, updates and a counter. That is a position among the sorted keys or,
// with `by_key`, a key: when runs are long, a thread for each position would leave most idle.
HAL_KERNEL void scatter_sorted_runs(HAL_GLOBAL const u32 *report, HAL_GLOBAL R *HAL_RESTRICT ref,
                                    HAL_GLOBAL const T *HAL_RESTRICT updates,
                                    HAL_GLOBAL const I *HAL_RESTRICT keys,
                                    HAL_GLOBAL const I *HAL_RESTRICT origins, i32 wide,
                                    i64 key_count, i64 bound, i64 key_stride, i64 update_stride,
                                    i32 by_key, Index steps, i32 rank, Index axes[TABLE]) {
    if (report[0]) return;
    const Key count = (Key)key_count;
    HAL_FOR_AS(Index, step, steps) {
        HAL_LOCATE(Index, at, 3, step, rank, axes)
        Key next = (Key)at[2], key = by_key ? next : index_at(keys, next, wide);
        if (by_key) {
            // Find the run's first position or, if updates replace, the one after its last.
            next = 0;
            for (Key left = count; left > 0;) {
                const Key middle = next + left / 2;
                const i32 before = index_at(keys, middle, wide) < key + REPLACES;
                next = before ? middle + 1 : next;
                left = before ? (left - 1) / 2 : left / 2;
            }
            next -= REPLACES & (next > 0);
            if (next == count || index_at(keys, next, wide) != key) continue;
        } else {
            // The thread at the run's first position serves it or, if updates replace, at its last.
            const Key other = REPLACES ? next + 1 : next - 1;
            if (key >= (Key)bound) continue;
            if (other >= 0 && other < count && index_at(keys, other, wide) == key) continue;
        }

        HAL_GLOBAL R *target = ref + at[0] + key * key_stride;
        HAL_GLOBAL const T *column = updates + at[1];
        HAL_PACK(R, LANES) elements;
#ifdef COMBINE
        HAL_PACK(T, LANES) values[IN_FLIGHT];
        Sum sums[LANES];
        hal_load_pack(elements, target);
        HAL_EACH(lane, LANES) sums[lane] = sum_from(elements.at[lane]);
        for (i32 loaded = IN_FLIGHT; loaded == IN_FLIGHT; next += IN_FLIGHT) {
            Key sources[IN_FLIGHT];
            loaded = 0;
            HAL_EACH(k, IN_FLIGHT) {
                const Key place = next + k < count ? next + k : 0;
                loaded += (next + k < count) & (index_at(keys, place, wide) == key);
                sources[k] = index_at(origins, place, wide);
            }
            HAL_EACH(k, IN_FLIGHT)
                if (k < loaded) hal_load_pack(values[k], column + sources[k] * update_stride);
            HAL_EACH(k, IN_FLIGHT) {
                if (k >= loaded) break;
                HAL_EACH(lane, LANES) sums[lane] = combined(sums[lane], values[k].at[lane]);
            }
        }
        HAL_EACH(lane, LANES) elements.at[lane] = element_from(sums[lane]);
#else
        hal_load_pack(elements, column + index_at(origins, next, wide) * update_stride);
#endif
        hal_store_pack(elements, target);
    }
}

// This does the same for slices of one element, where a thread's own loads would not coalesce. A
// group loads a tile for its threads, and goes on loading for the run that starts in it and passes
// its end. With `in_order`, the updates are in the keys' order already, and `origins` is not read.
#define TILE (PER_THREAD * HAL_GROUP_SIZE)
#define AT_ONCE 16
#ifdef COMBINE
// Apply the values from `slot` on whose key is the same.
HAL_FUNCTION Sum apply_run(Sum sum, HAL_LOCAL_POINTER const I *keys,
                           HAL_LOCAL_POINTER const T *values, i32 slot, i32 filled) {
    const I key = keys[slot];
    i32 end = slot + 1, jump = 1;
    for (; end + jump <= filled && keys[end + jump - 1] == key; jump *= 2) end += jump;
    for (jump /= 2; jump; jump /= 2)
        if (end + jump <= filled && keys[end + jump - 1] == key) end += jump;
    for (; slot + AT_ONCE <= end; slot += AT_ONCE)
        HAL_EACH(k, AT_ONCE) sum = combined(sum, values[slot + k]);
    for (; slot < end; ++slot) sum = combined(sum, values[slot]);
    return sum;
}
#endif

HAL_KERNEL void scatter_sorted_scalars(HAL_GLOBAL const u32 *report, HAL_GLOBAL R *HAL_RESTRICT ref,
                                       HAL_GLOBAL const T *updates, HAL_GLOBAL const I *keys,
                                       HAL_GLOBAL const I *origins, I count, I bound,
                                       i64 key_stride, i64 update_stride, i32 in_order) {
    HAL_LOCAL I tile_keys[TILE];
    HAL_LOCAL T values[TILE];
    const i32 id = hal_local_id(0);
    const I start = (I)hal_group_id(0) * TILE, previous = start ? keys[start - 1] : -1;
    const I last = keys[(count - start < TILE ? count : start + TILE) - 1];
    if (report[0] || last == previous) return;

    i32 owns_last = 0;
    Sum last_sum = hal_widen(T, updates[0]); // any value
    I tile = start;
    do {
        const i32 filled = count - tile < TILE ? (i32)(count - tile) : TILE;
        I sources[PER_THREAD];
        HAL_EACH(k, PER_THREAD) {
            const i32 slot = k * HAL_GROUP_SIZE + id;
            const I place = tile + (slot < filled ? slot : 0), key = keys[place];
            sources[k] = key > last ? 0 : in_order ? place : origins[place];
            tile_keys[slot] = key;
        }
        HAL_EACH(k, PER_THREAD)
            values[k * HAL_GROUP_SIZE + id] = updates[sources[k] * update_stride];
        hal_barrier();
        if (owns_last) last_sum = apply_run(last_sum, tile_keys, values, 0, filled);
        for (i32 slot = id; tile == start && slot < filled; slot += HAL_GROUP_SIZE) {
            const I key = tile_keys[slot];
            if (key >= bound || key == (slot ? tile_keys[slot - 1] : previous)) continue;
            HAL_GLOBAL R *target = ref + key * key_stride;
            const Sum sum = apply_run(sum_from(*target), tile_keys, values, slot, filled);
            if (key == last) owns_last = 1, last_sum = sum;
            else *target = element_from(sum);
        }
        hal_barrier();
    } while ((tile += TILE) < count && last < bound && keys[tile] == last);
    if (owns_last) ref[last * key_stride] = element_from(last_sum);
}
