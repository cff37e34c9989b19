// Radix selection: finding the keys that sorting would put at a few ranks of each row.
//
// Each pass fixes one more digit of each wanted key. `count_digits` counts that digit among the
// candidates, which are the keys that begin as a wanted one does, and `choose_digits` finds where
// the rank falls. Each thread keeps a list of its candidates, so only the first passes are long.
#include "order.h"

// Like `ordinal`, but -0.0 comes before 0.0, so that the key can be recovered.
HAL_FUNCTION T strict_ordinal(Word key, Order order) {
    const Word size = key & ~order.sign, value = size == key ? size : ~size;
    return (T)((size > order.limit ? ~order.sign : value) ^ order.flip);
}

HAL_FUNCTION T key_of(Word place, Order order) {
    const Word value = place ^ order.flip;
    return (T)(value & order.sign ? ~value | order.sign : value);
}

HAL_FUNCTION void tally(HAL_LOCAL_POINTER u32 *counter, u32 amount) {
#if HAL_CPU
    *counter += amount;
#else
    if (amount) hal_local_atomic_add(u32, counter, amount);
#endif
}

// A group takes one chunk of a row at a time. `prefixes` has the bits of each wanted ordinal that
// are in the mask `known`. Ranks with equal prefixes share the counters of the first of them.
HAL_KERNEL void count_digits(HAL_GLOBAL u32 *counts, HAL_GLOBAL T *candidates,
                             HAL_GLOBAL u32 *list_lengths, HAL_GLOBAL const T *keys,
                             HAL_GLOBAL const T *prefixes, i64 rows, i64 length, i64 chunks,
                             i64 chunk_length, i32 wanted, i32 cells, i32 pass, u64 known,
                             i32 shift, i32 bits, u64 table[3]) {
    HAL_LOCAL u32 counters[MOST_CELLS];
    HAL_LOCAL T sought[MOST_RANKS];
    const Order order = read_order(table);
    const i32 id = hal_local_id(0);
    const u32 digit_mask = (1u << bits) - 1;
    for (i64 task = hal_group_id(0); task < rows * chunks; task += hal_group_count(0)) {
        const i64 row = task / chunks, start = task % chunks * chunk_length;
        const i64 span = hal_min(i64, chunk_length, length - start);
        const i64 first = row * length + start + id, list = task * HAL_GROUP_SIZE + id;
        i64 count = (span - id + HAL_GROUP_SIZE - 1) / HAL_GROUP_SIZE;
        for (i32 cell = id; cell < cells; cell += HAL_GROUP_SIZE) counters[cell] = 0;
        for (i32 k = id; pass && k < wanted; k += HAL_GROUP_SIZE)
            sought[k] = prefixes[row * wanted + k];
        hal_barrier();

        if (pass == 0) {
            for (i64 i = 0; i < count; ++i) {
                const T place = strict_ordinal(keys[first + i * HAL_GROUP_SIZE], order);
                tally(counters + (place >> shift), 1);
            }
        } else {
            if (pass > 1) count = list_lengths[list];
            i64 kept = 0;
            for (i64 i = 0; i < count; ++i) {
                const i64 at = first + i * HAL_GROUP_SIZE;
                const T place = pass > 1 ? candidates[at] : strict_ordinal(keys[at], order);
                const T prefix = place & (T)known;
                u32 slot = 0, matches = prefix == sought[0];
                HAL_PLAIN_LOOP
                for (i32 k = 1; k < wanted; ++k) {
                    const u32 is_first = (prefix == sought[k]) & ~matches;
                    slot += is_first * k;
                    matches |= is_first;
                }
                tally(counters + (slot << bits | ((u32)(place >> shift) & digit_mask)), matches);
#if !HAL_CPU // where a store costs less than a branch
                if (matches)
#endif
                    candidates[first + kept * HAL_GROUP_SIZE] = place;
                kept += matches;
            }
            list_lengths[list] = (u32)kept;
        }
        hal_barrier();

        for (i32 cell = id; cell < cells; cell += HAL_GROUP_SIZE) {
            if (chunks == 1) counts[row * cells + cell] = counters[cell];
            else if (counters[cell]) hal_atomic_add(u32, counts + row * cells + cell, counters[cell]);
        }
    }
}

// A group takes one rank of one row at a time. It extends the prefix, and finds the rank among
// the keys that have the longer one. The last pass, whose `shift` is 0, stores the key instead.
HAL_KERNEL void choose_digits(HAL_GLOBAL T *new_prefixes, HAL_GLOBAL i64 *new_ranks,
                              HAL_GLOBAL const T *prefixes, HAL_GLOBAL const i64 *ranks,
                              HAL_GLOBAL const u32 *counts, i64 rows, i32 wanted, i32 cells,
                              i32 pass, i32 shift, i32 bits, u64 table[3]) {
    HAL_GROUP_SCRATCH(u32, scratch);
    const i32 digits = 1 << bits, share = (digits + HAL_GROUP_SIZE - 1) / HAL_GROUP_SIZE;
    const i32 first = hal_local_id(0) * share, end = hal_min(i32, first + share, digits);
    for (i64 task = hal_group_id(0); task < rows * wanted; task += hal_group_count(0)) {
        const i64 row = task / wanted, rank = ranks[task];
        const T prefix = pass ? prefixes[task] : 0;
        i32 slot = 0;
        while (pass && prefixes[row * wanted + slot] != prefix) ++slot;
        HAL_GLOBAL const u32 *own = counts + row * cells + (slot << bits);
        u32 sum = 0, total;
        for (i32 digit = first; digit < end; ++digit) sum += own[digit];
        i64 before = hal_group_scan(u32, sum, &total, scratch);
        if (before <= rank && rank < before + sum) {
            i32 digit = first;
            for (; before + own[digit] <= rank; ++digit) before += own[digit];
            const Word longer = prefix | (Word)digit << shift;
            new_prefixes[task] = shift ? (T)longer : key_of(longer, read_order(table));
            new_ranks[task] = rank - before;
        }
    }
}
