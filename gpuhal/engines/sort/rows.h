// Sorting many rows of `length` keys, each within one group and so in one launch.
//
// The sorted keys are wanted if `keeps`, and their origins if `carries`. I is u32.
#include "digits.h"
#if HAL_CPU
#include "serial.h"
#else
#define COUNTED 0
#include "ranking.h"
#endif

// Return `place / length`, for both below 2^16. `inverse` is 2^31 / length, rounded up.
HAL_FUNCTION u32 row_of(u32 place, u32 inverse) { return hal_mul_high_u32(2 * place, inverse); }

// Very short rows: a key's slot is how many others go before it. A group takes `span` keys.
HAL_KERNEL void sort_by_comparing(HAL_GLOBAL T *HAL_RESTRICT sorted, HAL_GLOBAL I *origins,
                                  HAL_GLOBAL const T *HAL_RESTRICT keys, i64 size, i32 length,
                                  u32 inverse, i32 span, i32 keeps, i32 carries, i32 wide,
                                  u64 ordering[3]) {
    const Order order = read_order(ordering);
    const i64 start = hal_group_id(0) * span;
    const i32 filled = size - start < span ? (i32)(size - start) : span;
#if HAL_CPU
    // All pairs that lie some distance apart are compared together, which vectorises at any length.
    Word ordinals[MOST_SPAN];
    i32 places[MOST_SPAN], slots[MOST_SPAN], swapped[MOST_SPAN];
    HAL_VECTORIZE
    for (i32 i = 0; i < filled; ++i) {
        ordinals[i] = ordinal(keys[start + i], order);
        places[i] = i - (i32)row_of(i, inverse) * length;
        slots[i] = i;
    }
    for (i64 distance = 1; distance < length; ++distance) {
        const i32 paired = length - (i32)distance;
        HAL_VECTORIZE
        for (i64 i = 0; i < filled - distance; ++i)
            slots[i] += swapped[i] = (places[i] < paired) & (ordinals[i + distance] < ordinals[i]);
        HAL_VECTORIZE
        for (i64 i = 0; i < filled - distance; ++i) slots[i + distance] -= swapped[i];
    }
    for (i32 i = 0; keeps && i < filled; ++i) sorted[start + slots[i]] = keys[start + i];
    for (i32 i = 0; carries && i < filled; ++i)
        put_origin(origins, wide, start + slots[i], (I)places[i]);
#else
    HAL_LOCAL Word ordinals[MOST_SPAN];
    for (i32 i = hal_local_id(0); i < filled; i += HAL_GROUP_SIZE)
        ordinals[i] = ordinal(keys[start + i], order);
    hal_barrier();
    for (i32 i = hal_local_id(0); i < filled; i += HAL_GROUP_SIZE) {
        const i32 first = (i32)row_of(i, inverse) * length, place = i - first;
        const Word own = ordinals[i];
        i32 slot = first;
        for (i32 j = 0; j < length; ++j) {
            const Word other = ordinals[first + j];
            slot += j < place ? other <= own : other < own;
        }
        if (keeps) sorted[start + slot] = keys[start + i];
        if (carries) put_origin(origins, wide, start + slot, (I)place);
    }
#endif
}

// For GPUs: a radix sort of as many rows as fit a tile, which stays in the group. A group takes
// `span` keys. If those are several rows, a last pass on the row's number parts them again.
HAL_KERNEL void sort_tiles(HAL_GLOBAL T *HAL_RESTRICT sorted, HAL_GLOBAL I *origins,
                           HAL_GLOBAL const T *HAL_RESTRICT keys, i64 size, i32 length, u32 inverse,
                           i32 span, i32 keeps, i32 carries, i32 wide, u64 ordering[3]) {
    HAL_LOCAL T tile_keys[TILE];
    HAL_LOCAL u16 tile_places[TILE];
    HAL_LOCAL u32 work[WORK];
    HAL_GROUP_SCRATCH(u32, scratch);
    HAL_GROUP_SCRATCH(u64, wide_scratch);
    const Order order = read_order(ordering);
    const i32 id = hal_local_id(0);
    const i64 start = hal_group_id(0) * span;
    const i32 filled = size - start < span ? (i32)(size - start) : span;

    Word own[ITEMS], least = ~(Word)0, most = 0;
    u32 places[ITEMS];
    HAL_EACH(k, ITEMS) own[k] = keys[start + (is_below(k, filled) ? place_of(k) : 0)];
    HAL_EACH(k, ITEMS) places[k] = (u32)place_of(k);
    HAL_EACH(k, ITEMS) extend_range(&least, &most, ordinal(own[k], order));
    share_range(&least, &most, wide_scratch);
    const i32 passes = passes_for(least, most);

    Radix radix = {order, base_for(least), 0};
    do {
        u32 slots[ITEMS], counts[OWN], firsts[OWN];
        if (radix.pass < passes) {
            HAL_EACH(k, ITEMS) slots[k] = digit_of(own[k], radix);
        } else {
            HAL_EACH(k, ITEMS) slots[k] = row_of(places[k], inverse);
        }
        HAL_EACH(k, ITEMS) if (places[k] >= (u32)filled) slots[k] = DIGITS - 1; // padding
        rank_tile(slots, counts, firsts, work, scratch, wide_scratch);
        HAL_EACH(k, ITEMS) tile_keys[slots[k]] = (T)own[k], tile_places[slots[k]] = (u16)places[k];
        hal_barrier();
        HAL_EACH(k, ITEMS) own[k] = tile_keys[place_of(k)], places[k] = tile_places[place_of(k)];
    } while (++radix.pass < passes + (filled > length));

    HAL_EACH(k, ITEMS) {
        if (places[k] < (u32)filled) {
            if (keeps) sorted[start + place_of(k)] = (T)own[k];
            const I origin = places[k] - row_of(places[k], inverse) * length;
            if (carries) put_origin(origins, wide, start + place_of(k), origin);
        }
    }
}

// Finish the sort of a row that is nearly in order, or give up once that has taken many moves.
HAL_FUNCTION i32 try_inserting(HAL_GLOBAL T *keys, HAL_GLOBAL I *origins, i64 length, i32 carries,
                               i32 wide, Order order) {
    i64 moves_left = 2 * length;
    Word greatest = 0;
    HAL_PLAIN_LOOP for (i64 i = 0; i < length && moves_left >= 0; ++i) {
        const T key = keys[i];
        const Word own = ordinal(key, order);
        if (own >= greatest) {
            greatest = own;
            continue;
        }
        const I origin = carries ? origins[i << wide] : 0;
        i64 to = i;
        HAL_PLAIN_LOOP for (; to && ordinal(keys[to - 1], order) > own; --to, --moves_left) {
            keys[to] = keys[to - 1];
            if (carries) origins[to << wide] = origins[(to - 1) << wide];
        }
        keys[to] = key;
        if (carries) origins[to << wide] = origin;
    }
    return moves_left >= 0;
}

// How many low bytes of ordinals in this range seldom decide the order of so many keys. It allows
// for the sign and exponent of a float64, which tell little. One byte is not worth skipping.
HAL_FUNCTION i32 spare_bytes(Word least, Word most, i64 length) {
    i32 count = 0;
    for (u64 rest = (u64)(most - least) / (u64)length >> 11; rest >>= 8;) ++count;
    return count > 1 ? count : 0;
}

// The general sort for CPUs: a radix sort of one row after another, which stay in the core's cache.
// Each thread has a spare row. Unless `keeps`, it has one in `sorted` too.
#define FEW 32
HAL_KERNEL void sort_serially(HAL_GLOBAL T *sorted, HAL_GLOBAL I *origins, HAL_GLOBAL T *spare_keys,
                              HAL_GLOBAL I *spare_origins, HAL_GLOBAL const T *keys, i64 rows,
                              i64 length, i32 keeps, i32 carries, i32 wide, u64 ordering[3]) {
    const Order order = read_order(ordering);
    const i64 spare = hal_global_id(0) * length;
    HAL_FOR(row, rows) {
        const i64 at = row * length;
        if (length <= FEW) { // comparing all pairs is less work than clearing a histogram
            Word own[FEW];
            for (i32 i = 0; i < length; ++i) own[i] = ordinal(keys[at + i], order);
            for (i32 i = 0; i < length; ++i) {
                i64 slot = at;
                HAL_PLAIN_LOOP
                for (i32 j = 0; j < length; ++j) slot += j < i ? own[j] <= own[i] : own[j] < own[i];
                if (keeps) sorted[slot] = keys[at + i];
                if (carries) put_origin(origins, wide, slot, (I)i);
            }
            continue;
        }
        Word least = ~(Word)0, most = 0;
        find_range(&least, &most, keys + at, length, order);
        HAL_GLOBAL T *own = sorted + (keeps ? at : spare);
        HAL_GLOBAL I *own_origins = origins + (at << wide);
        // It first tries to sort by the high bytes alone, and to insert the keys that tie in those.
        for (i32 skipped = HAL_BITS(T) == 64 ? spare_bytes(least, most, length) : 0;; skipped = 0) {
            for (i32 pass = 0, left = passes_for(least, most) - skipped; left--; ++pass) {
                const Radix radix = {order, base_for(least), skipped + pass};
                const Buffers io =
                    buffers_for(own, own_origins, spare_keys + spare, spare_origins + spare,
                                keys + at, origins, pass, left, keeps || skipped, wide, 0);
                u32 next[2 * DIGITS], sum = 0;
                HAL_VECTORIZE
                for (i32 digit = 0; digit < 2 * DIGITS; ++digit) next[digit] = 0;
                count_keys(next, io.keys, length, radix);
                for (i32 digit = 0; digit < DIGITS; ++digit) {
                    const u32 count = next[digit] + next[DIGITS + digit];
                    next[digit] = sum;
                    sum += count;
                }
                place_keys(io, next, length, radix, carries);
            }
            if (!skipped || try_inserting(own, own_origins, length, carries, wide, order)) break;
        }
    }
}
