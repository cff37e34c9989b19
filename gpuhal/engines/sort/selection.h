// Radix selection: finding the keys that sorting would put at a few ranks of each row.
//
// Each pass fixes one more digit of each wanted key. `count_digits` counts that digit among the
// candidates, which are the keys that begin as a wanted one does, and `choose_digits` finds where
// the rank falls. Each thread keeps a list of its candidates, so only the first passes are long.
#include "strict_order.h"

HAL_FUNCTION void tally(HAL_LOCAL_POINTER u32 *counter) {
#if HAL_CPU
    ++*counter;
#else
    hal_local_atomic_add(u32, counter, 1);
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

        if (pass > 1) count = list_lengths[list];
        i64 kept = 0;
        for (i64 done = 0; done < count; done += BATCH) {
            // The arithmetic has loops of its own, which a CPU's compiler can vectorise.
            const i32 batch = (i32)hal_min(i64, BATCH, count - done);
            const i64 at = first + done * HAL_GROUP_SIZE;
            T places[BATCH], slots[BATCH];
            for (i32 i = 0; BATCH > 1 && pass < 2 && i < batch; i += 64 / (i32)sizeof(T))
                hal_prefetch(keys + at + 2 * BATCH + i);
            if (pass > 1) {
                for (i32 i = 0; i < batch; ++i) places[i] = candidates[at + i * HAL_GROUP_SIZE];
            } else {
                for (i32 i = 0; i < batch; ++i)
                    places[i] = strict_ordinal(keys[at + i * HAL_GROUP_SIZE], order);
            }
            if (pass == 0) {
                for (i32 i = 0; i < batch; ++i) tally(counters + (places[i] >> shift));
                continue;
            }
            for (i32 i = 0; i < batch; ++i) slots[i] = MOST_RANKS;
            HAL_PLAIN_LOOP
            for (i32 k = wanted - 1; k >= 0; --k) {
                const T prefix = sought[k];
                for (i32 i = 0; i < batch; ++i)
                    slots[i] = (places[i] & (T)known) == prefix ? (T)k : slots[i];
            }
            i32 chosen[BATCH];
            i64 matches = 0;
            for (i32 i = 0; i < batch; ++i) {
                chosen[matches] = i;
                matches += slots[i] != MOST_RANKS;
            }
            for (i32 m = 0; m < matches; ++m) {
                const T place = places[chosen[m]];
                const u32 slot = (u32)slots[chosen[m]];
                tally(counters + (slot << bits | ((u32)(place >> shift) & digit_mask)));
                candidates[first + kept++ * HAL_GROUP_SIZE] = place;
            }
        }
        list_lengths[list] = (u32)kept;
        hal_barrier();

        for (i32 cell = id; cell < cells; cell += HAL_GROUP_SIZE) {
            if (chunks == 1) counts[row * cells + cell] = counters[cell];
            else if (counters[cell])
                hal_atomic_add(u32, counts + row * cells + cell, counters[cell]);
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
