// A pass of a radix sort of long rows: count the digits, scan the counts, and place the keys.
//
// Each row has `groups` groups, which take `span` neighbouring keys each. I is the type of a place
// in a row. counts[row][group][digit] is first how many of the group's keys have that digit and
// then, once scanned, how many such keys the row's earlier groups have.
//
// Pass 0 also finds ranges[row][group], the least and the greatest ordinal, and its scan merges
// those into the first group's. The passes that a row then turns out not to need do nothing.
#include "digits.h"
#if HAL_CPU
#include "serial.h"
#else
#include "tile.h"
#endif

// A pass that is not needed returns at once. Where barriers may be PoCL's, it is left with no keys
// instead: a barrier that might be skipped takes many times longer to compile.
#if HAL_CPU || HAL_SUBGROUP_SIZE > 1
#define MAY_RETURN 1
#else
#define MAY_RETURN 0
#endif

HAL_FUNCTION i32 passes_of(HAL_GLOBAL const u64 *range) {
    return passes_for((Word)range[0], (Word)range[1]);
}

HAL_KERNEL void count_digits(HAL_GLOBAL I *counts, HAL_GLOBAL u64 *ranges,
                             HAL_GLOBAL const T *sorted, HAL_GLOBAL const T *spare,
                             HAL_GLOBAL const T *given, i32 pass, I length, I span, i32 groups,
                             u64 ordering[3]) {
    const i64 row = (u32)hal_group_id(0) / (u32)groups;
    const i32 id = hal_local_id(0), left = pass ? passes_of(ranges + 2 * row * groups) - pass : 1;
    if (MAY_RETURN && left <= 0) return;
    const I start = (I)((u32)hal_group_id(0) % (u32)groups) * span;
    const I stop = start + (left <= 0 ? 0 : hal_min(I, length - start, span));
    const Word base = pass ? base_for((Word)ranges[2 * row * groups]) : 0;
    const Radix radix = {read_order(ordering), base, pass};
    HAL_GLOBAL const T *keys = (!pass ? given : left % 2 ? spare : sorted) + row * (i64)length;
    HAL_GLOBAL I *own_counts = counts + hal_group_id(0) * DIGITS;
    Word least = ~(Word)0, most = 0;
#if HAL_CPU
    u32 histogram[2 * DIGITS];
    for (i32 digit = 0; digit < 2 * DIGITS; ++digit) histogram[digit] = 0;
    for (I first = start; first < stop; first += 4 * BLOCK) {
        const i64 size = stop - first < 4 * BLOCK ? stop - first : 4 * BLOCK;
        count_keys(histogram, keys + first, size, radix);
        if (!pass) find_range(&least, &most, keys + first, size, radix.order);
    }
    for (i32 digit = 0; digit < DIGITS; ++digit)
        own_counts[digit] = histogram[digit] + histogram[DIGITS + digit];
#else
    HAL_LOCAL u32 histogram[DIGITS];
    HAL_GROUP_SCRATCH(u64, scratch);
    HAL_EACH(k, OWN) histogram[id * OWN + k] = 0;
    hal_barrier();
    I first = start;
    for (; stop - first >= TILE; first += TILE) {
        Word own[ITEMS];
        HAL_EACH(k, ITEMS) own[k] = (keys + first + id)[k * HAL_GROUP_SIZE];
        HAL_EACH(k, ITEMS) extend_range(&least, &most, ordinal(own[k], radix.order));
        HAL_EACH(k, ITEMS) hal_local_atomic_add(u32, histogram + digit_of(own[k], radix), 1);
    }
    for (first += id; first < stop; first += HAL_GROUP_SIZE) {
        extend_range(&least, &most, ordinal(keys[first], radix.order));
        hal_local_atomic_add(u32, histogram + digit_of(keys[first], radix), 1);
    }
    share_range(&least, &most, scratch);
    HAL_EACH(k, OWN) own_counts[id * OWN + k] = histogram[id * OWN + k];
#endif
    if (!pass && !id) ranges[2 * hal_group_id(0)] = least, ranges[2 * hal_group_id(0) + 1] = most;
}

// A group scans WIDTH neighbouring digits of a row, and its threads share the counts in PARTS.
#define PARTS (HAL_GROUP_SIZE / WIDTH)
#define AT_ONCE (HAL_SUBGROUP_SIZE > 1 ? 16 : 4)
HAL_KERNEL void scan_counts(HAL_GLOBAL I *counts, HAL_GLOBAL I *totals, HAL_GLOBAL u64 *ranges,
                            i32 pass, i32 groups) {
    HAL_LOCAL I sums[HAL_GROUP_SIZE];
    HAL_GROUP_SCRATCH(u64, scratch);
    const i64 row = hal_group_id(0) / (DIGITS / WIDTH);
    HAL_GLOBAL u64 *range = ranges + 2 * row * groups;
    if (MAY_RETURN && pass && pass >= passes_of(range)) return;
    const i32 id = hal_local_id(0), part = id / WIDTH;
    const i32 digit = (i32)(hal_group_id(0) % (DIGITS / WIDTH)) * WIDTH + id % WIDTH;
    const i32 first = groups * part / PARTS, stop = groups * (part + 1) / PARTS;
    HAL_GLOBAL I *column = counts + row * groups * DIGITS + digit;

    I sum = 0;
    for (i32 group = first; group < stop; group += AT_ONCE)
        HAL_EACH(k, AT_ONCE) sum += group + k < stop ? column[(group + k) * DIGITS] : 0;
    sums[id] = sum;

    const i32 merges = !pass && digit < WIDTH;
    u64 least = ~(u64)0, most = 0;
    for (i32 group = id; merges && group < groups; group += HAL_GROUP_SIZE) {
        least = hal_min(u64, least, range[2 * group]);
        most = hal_max(u64, most, range[2 * group + 1]);
    }
    share_range(&least, &most, scratch);
    if (merges && !id) range[0] = least, range[1] = most;

    sum = 0;
    for (i32 other = 0; other < part; ++other) sum += sums[other * WIDTH + id % WIDTH];
    for (i32 group = first; group < stop; group += AT_ONCE) {
        I own[AT_ONCE];
        HAL_EACH(k, AT_ONCE) own[k] = group + k < stop ? column[(group + k) * DIGITS] : 0;
        HAL_EACH(k, AT_ONCE) {
            if (group + k < stop) column[(group + k) * DIGITS] = sum;
            sum += own[k];
        }
    }
    if (part == PARTS - 1) totals[row * DIGITS + digit] = sum;
}

// Pass 0 reads `given`, and the last pass writes `origins` if CARRIES and `sorted` if `keeps`.
// With `has_payload`, the payload moves in place of the origins. A row of one group needs no scan,
// since its counts are its totals.
HAL_KERNEL void place_by_digit(HAL_GLOBAL T *sorted, HAL_GLOBAL I *origins,
                               HAL_GLOBAL T *spare_keys, HAL_GLOBAL I *spare_origins,
                               HAL_GLOBAL const T *given, HAL_GLOBAL const I *payload,
                               HAL_GLOBAL const I *counts, HAL_GLOBAL const I *totals,
                               HAL_GLOBAL const u64 *ranges, i32 pass, I length, I span, i32 groups,
                               i32 keeps, i32 wide, i32 has_payload, u64 ordering[3]) {
    const i64 row = (u32)hal_group_id(0) / (u32)groups, at = row * (i64)length;
    const i32 left = passes_of(ranges + 2 * row * groups) - pass - 1;
    if (MAY_RETURN && left < 0) return;
    I start = (I)((u32)hal_group_id(0) % (u32)groups) * span;
    const I stop = start + (left < 0 ? 0 : hal_min(I, length - start, span));
    const Radix radix = {read_order(ordering), base_for((Word)ranges[2 * row * groups]), pass};
    const Buffers io = buffers_for(sorted + at, origins + (at << wide), spare_keys + at,
                                   spare_origins + at, given + at, payload + at, pass, left, keeps,
                                   wide, has_payload);
    // Each thread finds where the group's keys of its own digits go.
    const i32 own = hal_local_id(0) * (DIGITS / HAL_GROUP_SIZE);
    I next[DIGITS / HAL_GROUP_SIZE];
    u64 sum = 0;
    HAL_UNROLL
    for (i32 k = 0; k < DIGITS / HAL_GROUP_SIZE; ++k) {
        next[k] = (I)sum + (start ? counts[hal_group_id(0) * DIGITS + own + k] : 0);
        sum += totals[row * DIGITS + own + k];
    }
#if HAL_CPU
    place_buffered(io, next, start, stop, radix);
#else
    HAL_LOCAL Tile tile;
    HAL_LOCAL u32 work[WORK];
    HAL_GROUP_SCRATCH(u32, scratch);
    HAL_GROUP_SCRATCH(u64, wide_scratch);
    u64 total;
    sum = hal_group_scan(u64, sum, &total, wide_scratch);
    HAL_EACH(k, OWN) next[k] += (I)sum;
    do {
        Part part;
        load_part(&part, io.keys, start, stop, radix);
        rank_tile(part.slots, part.counts, part.firsts, work, scratch, wide_scratch);
        HAL_EACH(k, OWN) tile.shifts[own + k] = next[k] - part.firsts[k], next[k] += part.counts[k];
        sort_tile(&tile, &part, io, start);
        write_tile(&tile, part.filled, io, radix);
    } while ((start += TILE) < stop);
#endif
}
