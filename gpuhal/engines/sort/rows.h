// Sorting many rows of `length` keys, each within one group and so in one launch.
//
// The sorted keys are wanted if `keeps`, and their origins if `carries`. I is u32.
#include "order.h"
#if HAL_CPU
#include "serial.h"
#else
#define COUNTED 0
#include "ranking.h"
#endif

// `place / length`, for both below 2^16. `inverse` is 2^31 / length, rounded up.
#define ROW_OF(place) hal_mul_high_u32(2 * (u32)(place), inverse)

// Very short rows: a key's slot is how many others go before it. A group takes `span` keys.
HAL_KERNEL void sort_by_comparing(HAL_GLOBAL T *HAL_RESTRICT sorted, HAL_GLOBAL I *origins,
                                  HAL_GLOBAL const T *HAL_RESTRICT keys, i64 size, i32 length,
                                  u32 inverse, i32 span, i32 keeps, i32 carries, i32 wide,
                                  u64 ordering[3]) {
    READ_ORDER(order, ordering)
    const i64 start = hal_group_id(0) * span;
    const i32 filled = size - start < span ? (i32)(size - start) : span;
#if HAL_CPU
    // All pairs that lie some distance apart are compared together, which vectorises at any length.
    Word ordinals[MOST_SPAN];
    i32 places[MOST_SPAN], slots[MOST_SPAN], swapped[MOST_SPAN];
    HAL_VECTORIZE
    for (i32 i = 0; i < filled; ++i) {
        ordinals[i] = ordinal(keys[start + i], order);
        places[i] = i - (i32)ROW_OF(i) * length;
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
    for (i32 i = 0; carries && i < filled; ++i) {
        PUT_ORIGIN(origins, wide, start + slots[i], (I)places[i])
    }
#else
    HAL_LOCAL Word ordinals[MOST_SPAN];
    for (i32 i = hal_local_id(0); i < filled; i += HAL_GROUP_SIZE)
        ordinals[i] = ordinal(keys[start + i], order);
    hal_barrier();
    for (i32 i = hal_local_id(0); i < filled; i += HAL_GROUP_SIZE) {
        const i32 first = (i32)ROW_OF(i) * length, place = i - first;
        const Word own = ordinals[i];
        i32 slot = first;
        for (i32 j = 0; j < length; ++j) {
            const Word other = ordinals[first + j];
            slot += j < place ? other <= own : other < own;
        }
        if (keeps) sorted[start + slot] = keys[start + i];
        if (carries) { PUT_ORIGIN(origins, wide, start + slot, (I)place) }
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
    READ_ORDER(order, ordering)
    const i32 id = hal_local_id(0);
    const i64 start = hal_group_id(0) * span;
    const i32 filled = size - start < span ? (i32)(size - start) : span;

    Word own[ITEMS], least = ~(Word)0, most = 0;
    u32 places[ITEMS];
    EACH_ITEM(k) own[k] = keys[start + (IS_BELOW(k, filled) ? PLACE(k) : 0)];
    EACH_ITEM(k) {
        places[k] = (u32)PLACE(k);
        least = hal_min(Word, least, ordinal(own[k], order));
        most = hal_max(Word, most, ordinal(own[k], order));
    }
    u64 lowest = least, highest = most;
    SHARE_RANGE(u64, lowest, highest, wide_scratch)
    const Word base = base_for((Word)lowest);
    const i32 passes = passes_for((Word)lowest, (Word)highest);

    i32 pass = 0;
    do {
        u32 slots[ITEMS], counts[OWN], firsts[OWN];
        if (pass < passes) {
            EACH_ITEM(k) slots[k] = digit_of(own[k], order, base, pass);
        } else {
            EACH_ITEM(k) slots[k] = ROW_OF(places[k]);
        }
        EACH_ITEM(k) if (places[k] >= (u32)filled) slots[k] = DIGITS - 1; // padding stays last
        rank_tile(slots, counts, firsts, work, scratch, wide_scratch);
        EACH_ITEM(k) {
            tile_keys[slots[k]] = (T)own[k];
            tile_places[slots[k]] = (u16)places[k];
        }
        hal_barrier();
        EACH_ITEM(k) {
            own[k] = tile_keys[PLACE(k)];
            places[k] = tile_places[PLACE(k)];
        }
    } while (++pass < passes + (filled > length));

    EACH_ITEM(k) {
        if (places[k] < (u32)filled) {
            if (keeps) sorted[start + PLACE(k)] = (T)own[k];
            const I origin = places[k] - ROW_OF(places[k]) * length;
            if (carries) { PUT_ORIGIN(origins, wide, start + PLACE(k), origin) }
        }
    }
}

// For CPUs: a radix sort of one row after another, which stay in the core's cache. Each thread has
// a spare row, and passes go to and fro so that the last one ends in the result.
HAL_KERNEL void sort_serially(HAL_GLOBAL T *sorted, HAL_GLOBAL I *origins, HAL_GLOBAL T *spare_keys,
                              HAL_GLOBAL I *spare_origins, HAL_GLOBAL const T *keys, i64 rows,
                              i64 length, i32 keeps, i32 carries, i32 wide, u64 ordering[3]) {
    READ_ORDER(order, ordering)
    const i64 spare = hal_global_id(0) * length;
    HAL_FOR(row, rows) {
        HAL_GLOBAL const T *from_keys = keys + row * length;
        HAL_GLOBAL const I *from_origins = origins;
        Word least = ~(Word)0, most = 0;
        find_range(&least, &most, from_keys, length, order);
        for (i32 pass = 0, left = passes_for(least, most); left--; ++pass) {
            u32 next[2 * DIGITS], sum = 0;
            HAL_VECTORIZE
            for (i32 digit = 0; digit < 2 * DIGITS; ++digit) next[digit] = 0;
            tally(next, from_keys, length, order, base_for(least), pass);
            for (i32 digit = 0; digit < DIGITS; ++digit) {
                const u32 count = next[digit] + next[DIGITS + digit];
                next[digit] = sum;
                sum += count;
            }
            HAL_GLOBAL T *to_keys =
                left % 2 ? spare_keys + spare : sorted + (keeps ? row * length : spare);
            HAL_GLOBAL I *to_origins =
                left % 2 ? spare_origins + spare : origins + (row * length << wide);
            deal(to_keys, to_origins, from_keys, from_origins, next, 0, length, order,
                 base_for(least), pass, keeps || left, carries, wide && !left);
            from_keys = to_keys, from_origins = to_origins;
        }
    }
}
