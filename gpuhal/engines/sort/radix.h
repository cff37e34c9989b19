// A pass of a radix sort of long rows: count the digits, scan the counts, and place the keys.
//
// Each row has `groups` groups, which take `span` neighbouring keys each. I is the type of a place
// in a row. counts[row][group][digit] is first how many of the group's keys have that digit and
// then, once scanned, how many such keys the row's earlier groups have.
//
// Pass 0 also finds ranges[row][group], the least and the greatest ordinal, and its scan merges
// those into the first group's. The passes that a row then turns out not to need do nothing.
#include "order.h"
#if HAL_CPU
#include "serial.h"
#else
#include "dealing.h"
#endif

// A pass that is not needed returns at once. Where barriers may be PoCL's, it is left with no keys
// instead: a barrier that might be skipped takes many times longer to compile.
#if HAL_CPU || HAL_SUBGROUP_SIZE > 1
#define LEAVE_IF(idle) if (idle) return;
#else
#define LEAVE_IF(idle)
#endif
#define FIND_SPAN(idle)                                                              \
    LEAVE_IF(idle)                                                                   \
    const I start = (I)((u32)hal_group_id(0) % (u32)groups) * span;                  \
    const I stop = (idle) ? start : length - start < span ? length : start + span;
#define LEAST(row) ((Word)ranges[2 * (row) * groups])
#define PASSES(row) passes_for(LEAST(row), (Word)ranges[2 * (row) * groups + 1])

HAL_KERNEL void count_digits(HAL_GLOBAL I *counts, HAL_GLOBAL u64 *ranges,
                             HAL_GLOBAL const T *sorted, HAL_GLOBAL const T *spare,
                             HAL_GLOBAL const T *given, I length, I span, i32 groups, i32 pass,
                             u64 ordering[3]) {
    READ_ORDER(order, ordering)
    const i64 row = (u32)hal_group_id(0) / (u32)groups;
    const i32 id = hal_local_id(0), left = pass ? PASSES(row) - pass : 1;
    FIND_SPAN(left <= 0)
    const Word base = pass ? base_for(LEAST(row)) : 0;
    HAL_GLOBAL const T *keys = (!pass ? given : left % 2 ? spare : sorted) + row * (i64)length;
    HAL_GLOBAL I *own_counts = counts + hal_group_id(0) * DIGITS;
    Word least = ~(Word)0, most = 0;
#if HAL_CPU
    u32 histogram[2 * DIGITS];
    for (i32 digit = 0; digit < 2 * DIGITS; ++digit) histogram[digit] = 0;
    for (I first = start; first < stop; first += 4 * BLOCK) {
        const i64 size = stop - first < 4 * BLOCK ? stop - first : 4 * BLOCK;
        tally(histogram, keys + first, size, order, base, pass);
        if (!pass) find_range(&least, &most, keys + first, size, order);
    }
    for (i32 digit = 0; digit < DIGITS; ++digit)
        own_counts[digit] = histogram[digit] + histogram[DIGITS + digit];
#else
    HAL_LOCAL u32 histogram[DIGITS];
    HAL_GROUP_SCRATCH(Word, scratch);
    EACH_OWN(k) histogram[id * OWN + k] = 0;
    hal_barrier();
#define COUNT(key)                                                                     \
    {                                                                                  \
        least = hal_min(Word, least, ordinal(key, order));                             \
        most = hal_max(Word, most, ordinal(key, order));                               \
        hal_local_atomic_add(u32, histogram + digit_of(key, order, base, pass), 1);    \
    }
    I first = start;
    for (; stop - first >= TILE; first += TILE) {
        HAL_GLOBAL const T *mine = keys + first + id;
        Word own[ITEMS];
        EACH_ITEM(k) own[k] = mine[k * HAL_GROUP_SIZE];
        EACH_ITEM(k) COUNT(own[k])
    }
    for (first += id; first < stop; first += HAL_GROUP_SIZE) COUNT(keys[first])
    SHARE_RANGE(Word, least, most, scratch)
    EACH_OWN(k) own_counts[id * OWN + k] = histogram[id * OWN + k];
#endif
    if (!pass && !id) ranges[2 * hal_group_id(0)] = least, ranges[2 * hal_group_id(0) + 1] = most;
}

// A group scans WIDTH neighbouring digits of a row, and its threads share the counts in PARTS.
#define WIDTH (HAL_GROUP_SIZE < 8 ? HAL_GROUP_SIZE : 8)
#define PARTS (HAL_GROUP_SIZE / WIDTH)
#define AT_ONCE 16
HAL_KERNEL void scan_counts(HAL_GLOBAL I *counts, HAL_GLOBAL I *totals, HAL_GLOBAL u64 *ranges,
                            i32 groups, i32 pass) {
    HAL_LOCAL I sums[HAL_GROUP_SIZE];
    HAL_GROUP_SCRATCH(u64, scratch);
    const i64 row = hal_group_id(0) / (DIGITS / WIDTH);
    LEAVE_IF(pass && pass >= PASSES(row))
    const i32 id = hal_local_id(0), part = id / WIDTH;
    const i32 digit = (i32)(hal_group_id(0) % (DIGITS / WIDTH)) * WIDTH + id % WIDTH;
    const i32 first = groups * part / PARTS, stop = groups * (part + 1) / PARTS;
    HAL_GLOBAL I *column = counts + row * groups * DIGITS + digit;

    I sum = 0;
    for (i32 group = first; group < stop; group += AT_ONCE) {
        HAL_UNROLL
        for (i32 k = 0; k < AT_ONCE; ++k)
            sum += group + k < stop ? column[(group + k) * DIGITS] : 0;
    }
    sums[id] = sum;

    const i32 merges = !pass && digit < WIDTH;
    HAL_GLOBAL u64 *range = ranges + 2 * row * groups;
    u64 least = ~(u64)0, most = 0;
    for (i32 group = id; merges && group < groups; group += HAL_GROUP_SIZE) {
        least = hal_min(u64, least, range[2 * group]);
        most = hal_max(u64, most, range[2 * group + 1]);
    }
    SHARE_RANGE(u64, least, most, scratch)
    if (merges && !id) range[0] = least, range[1] = most;

    sum = 0;
    for (i32 other = 0; other < part; ++other) sum += sums[other * WIDTH + id % WIDTH];
    for (i32 group = first; group < stop; group += AT_ONCE) {
        I own[AT_ONCE];
        HAL_UNROLL
        for (i32 k = 0; k < AT_ONCE; ++k)
            own[k] = group + k < stop ? column[(group + k) * DIGITS] : 0;
        HAL_UNROLL
        for (i32 k = 0; k < AT_ONCE; ++k) {
            if (group + k < stop) column[(group + k) * DIGITS] = sum;
            sum += own[k];
        }
    }
    if (part == PARTS - 1) totals[row * DIGITS + digit] = sum;
}

// Origins move too if CARRIES. The last pass leaves the keys out unless `keeps`. A row of one group
// needs no scan: its counts are its totals. If `loaded`, a `payload` takes the origins' place.
HAL_KERNEL void place_by_digit(HAL_GLOBAL T *sorted, HAL_GLOBAL I *origins,
                               HAL_GLOBAL T *spare_keys, HAL_GLOBAL I *spare_origins,
                               HAL_GLOBAL const T *given, HAL_GLOBAL const I *payload,
                               HAL_GLOBAL const I *counts, HAL_GLOBAL const I *totals,
                               HAL_GLOBAL const u64 *ranges, I length, I span, i32 groups,
                               i32 pass, i32 keeps, i32 wide, i32 loaded, u64 ordering[3]) {
    READ_ORDER(order, ordering)
    const i64 row = (u32)hal_group_id(0) / (u32)groups;
    const i32 left = PASSES(row) - pass - 1;
    FIND_SPAN(left < 0)
    const Word base = base_for(LEAST(row));
    FIND_BUFFERS(row * (i64)length)
    HAL_GLOBAL const I *row_totals = totals + row * DIGITS;
    HAL_GLOBAL const I *earlier = counts + hal_group_id(0) * DIGITS;
#if HAL_CPU
    I next[DIGITS], sum = 0;
    for (i32 digit = 0; digit < DIGITS; ++digit) {
        next[digit] = sum + (start ? earlier[digit] : 0);
        sum += row_totals[digit];
    }
    deal_staged(new_keys, new_origins, keys, old_origins, next, start, stop, order, base, pass,
                !CARRIES || moves, pass || loaded, widens);
#else
    DECLARE_TILE
    const i32 id = hal_local_id(0);
    u64 total, sum = 0;
    I next[OWN];
    EACH_OWN(k) {
        next[k] = (I)sum + (start ? earlier[id * OWN + k] : 0);
        sum += row_totals[id * OWN + k];
    }
    sum = hal_group_scan(u64, sum, &total, wide_scratch);
    EACH_OWN(k) next[k] += (I)sum;

    I tile = start;
    do {
        RANK_TILE(tile, stop)
        EACH_OWN(k) {
            shifts[id * OWN + k] = next[k] - firsts[k];
            next[k] += tile_counts[k];
        }
        SORT_TILE(tile)
        WRITE_TILE
    } while ((tile += TILE) < stop);
#endif
}
