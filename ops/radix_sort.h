// One pass of a stable radix sort, on the digit of `bits` bits (at most 8) at `shift`.
//
// K is the type of the keys, which are not negative, and of positions. Each group takes `span`
// neighbouring items. counts[digit * groups + group] is first how many of the group's items have
// that digit and then, once scanned, how many such items the earlier groups have.
//
// Loops around barriers are `do` loops: PoCL takes many times longer to compile one that might be
// skipped.
#define DIGITS 256
#define DIGIT(key) ((i32)((key) >> shift) & ((1 << bits) - 1))
#define TILE (ITEMS * HAL_GROUP_SIZE)

HAL_KERNEL void count_digits(HAL_GLOBAL K *counts, HAL_GLOBAL const K *HAL_RESTRICT keys,
                             K size, K span, i32 shift, i32 bits) {
    HAL_LOCAL u32 histogram[DIGITS];
    const i32 id = hal_local_id(0);
    const K start = (K)hal_group_id(0) * span, stop = size - start < span ? size : start + span;
    for (i32 digit = id; digit < DIGITS; digit += HAL_GROUP_SIZE) histogram[digit] = 0;
    hal_barrier();
#if HAL_CPU
    for (K i = start; i < stop; ++i) ++histogram[DIGIT(keys[i])];
#else
    for (K tile = start; tile < stop; tile += TILE) {
        K mine[ITEMS];
        HAL_UNROLL
        for (i32 k = 0; k < ITEMS; ++k) {
            const K i = tile + k * HAL_GROUP_SIZE + id;
            mine[k] = i < stop ? keys[i] : -1;
        }
        HAL_UNROLL
        for (i32 k = 0; k < ITEMS; ++k)
            if (mine[k] >= 0) hal_local_atomic_add(u32, histogram + DIGIT(mine[k]), 1);
    }
#endif
    hal_barrier();
    for (i32 digit = id; digit < DIGITS; digit += HAL_GROUP_SIZE)
        counts[digit * hal_group_count(0) + hal_group_id(0)] = (K)histogram[digit];
}

// A group for each of the 2^bits digits.
HAL_KERNEL void scan_counts(HAL_GLOBAL K *counts, HAL_GLOBAL K *totals, i32 groups) {
    HAL_GROUP_SCRATCH(K, scratch);
    HAL_GLOBAL K *row = counts + hal_group_id(0) * groups;
    K carried = 0;
    i32 first = 0;
    do {
        const i32 group = first + hal_local_id(0);
        K total;
        const K before = hal_group_scan(K, group < groups ? row[group] : 0, &total, scratch);
        if (group < groups) row[group] = carried + before;
        carried += total;
    } while ((first += HAL_GROUP_SIZE) < groups);
    if (hal_local_id(0) == 0) totals[hal_group_id(0)] = carried;
}

// On the first pass an item's origin is its position, and `origins` is not read.
HAL_KERNEL void place_by_digit(HAL_GLOBAL K *HAL_RESTRICT new_keys,
                               HAL_GLOBAL K *HAL_RESTRICT new_origins, HAL_GLOBAL const K *keys,
                               HAL_GLOBAL const K *origins, HAL_GLOBAL const K *counts,
                               HAL_GLOBAL const K *totals, K size, K span, i32 shift, i32 bits) {
    HAL_LOCAL K next[DIGITS]; // where this group's next item of each digit goes
    const K start = (K)hal_group_id(0) * span, stop = size - start < span ? size : start + span;
    K carried = 0;
#if HAL_CPU
    for (i32 digit = 0; digit < 1 << bits; ++digit) {
        next[digit] = carried + counts[digit * hal_group_count(0) + hal_group_id(0)];
        carried += totals[digit];
    }
    for (K i = start; i < stop; ++i) {
        const K key = keys[i], to = next[DIGIT(key)]++;
        new_keys[to] = key;
        new_origins[to] = shift ? origins[i] : i;
    }
#else
    // A tile is sorted in local memory first, so that the writes to global memory coalesce. An
    // item there is its digit above its place in the tile.
    HAL_LOCAL u32 items[TILE];
    HAL_GROUP_SCRATCH(u64, scratch);
    const i32 id = hal_local_id(0);
    for (i32 first = 0; first < DIGITS; first += HAL_GROUP_SIZE) {
        const i32 digit = first + id;
        u64 total, own = digit < 1 << bits ? (u64)totals[digit] : 0;
        const K before = carried + (K)hal_group_scan(u64, own, &total, scratch);
        next[digit] = before + counts[digit * hal_group_count(0) + hal_group_id(0)];
        carried += (K)total;
    }

    K tile = start;
    do {
        const i32 filled = stop - tile < TILE ? (i32)(stop - tile) : TILE;
        HAL_UNROLL
        for (i32 k = 0; k < ITEMS; ++k) { // padding has the last digit, and so stays at the end
            const i32 slot = k * HAL_GROUP_SIZE + id;
            items[slot] =
                (u32)((slot < filled ? DIGIT(keys[tile + slot]) : DIGITS - 1) << 16 | slot);
        }
        hal_barrier();

        // Two bits a round: one scan of four 16-bit counters in a word ranks all the items.
        i32 bit = 16;
        do {
            u32 mine[ITEMS];
            u64 counters = 0, total;
            HAL_UNROLL
            for (i32 k = 0; k < ITEMS; ++k) {
                mine[k] = items[id * ITEMS + k];
                counters += (u64)1 << 16 * (mine[k] >> bit & 3);
            }
            counters = hal_group_scan(u64, counters, &total, scratch);
            counters += (total << 16) + (total << 32) + (total << 48);
            HAL_UNROLL
            for (i32 k = 0; k < ITEMS; ++k) {
                const u32 field = 16 * (mine[k] >> bit & 3);
                items[counters >> field & 0xffff] = mine[k];
                counters += (u64)1 << field;
            }
            hal_barrier();
        } while ((bit += 2) < 16 + bits);

        // The first item of each digit makes next[digit] + slot right for all of them, and the last
        // one moves it on for the next tile.
        for (i32 slot = id; slot < filled; slot += HAL_GROUP_SIZE)
            if (slot == 0 || items[slot - 1] >> 16 != items[slot] >> 16)
                next[items[slot] >> 16] -= slot;
        hal_barrier();
        HAL_UNROLL
        for (i32 k = 0; k < ITEMS; ++k) {
            const i32 slot = k * HAL_GROUP_SIZE + id;
            if (slot < filled) {
                const K from = tile + (K)(items[slot] & 0xffff);
                const K to = next[items[slot] >> 16] + slot;
                new_keys[to] = keys[from];
                new_origins[to] = shift ? origins[from] : from;
            }
        }
        hal_barrier();
        for (i32 slot = id; slot < filled; slot += HAL_GROUP_SIZE)
            if (slot == filled - 1 || items[slot + 1] >> 16 != items[slot] >> 16)
                next[items[slot] >> 16] += slot + 1;
        hal_barrier();
    } while ((tile += TILE) < stop);
#endif
}
