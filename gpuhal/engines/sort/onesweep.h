// Adinets and Merrill's Onesweep, which sorts one long row where a group may wait for another.
//
// One launch first counts the digits of all passes. In each pass a group draws a tile as a ticket,
// and learns where its keys go by decoupled look-back: it publishes its counts, adds up those of
// earlier tiles back to one that has published its prefix, and then publishes its own prefix. So it
// waits only for groups that are already running. Neighbouring tiles are written at about the same
// time, so cache lines are whole before they leave the cache.
//
// All that the groups share starts as zeros. `maxima` has the greatest complement of an ordinal and
// the greatest ordinal, `totals` is by pass and digit, and `statuses` by pass, tile and digit.
#include "digits.h"
#include "tile.h"

#define BYTES ((i32)sizeof(T))
#define AGGREGATE 0x40000000u // marks a status that has one tile's count
#define PREFIX 0x80000000u    // marks a status that has the place after that tile's keys
#define WINDOW 4              // statuses that are read at once

HAL_KERNEL void clear_statuses(HAL_GLOBAL u32 *words, i64 packs) {
    HAL_PACK(u32, 4) zeros;
    hal_zero_pack(zeros);
    HAL_FOR(i, packs) hal_store_pack(zeros, words + 4 * i);
}

HAL_FUNCTION void count_bytes(HAL_LOCAL_POINTER u32 *counts, Word number, i32 bytes) {
    HAL_EACH(k, BYTES)
        if (k < bytes) hal_local_atomic_add(u32, counts + k * DIGITS + (u8)(number >> 8 * k), 1);
}

// Count the digits of all passes, and find the range of the ordinals.
HAL_KERNEL void count_all_digits(HAL_GLOBAL u64 *maxima, HAL_GLOBAL u32 *totals,
                                 HAL_GLOBAL const T *given, u32 length, i32 passes,
                                 u64 ordering[3]) {
    HAL_LOCAL u32 histograms[BYTES * DIGITS];
    HAL_GROUP_SCRATCH(u64, scratch);
    const Order order = read_order(ordering);
    const i32 id = hal_local_id(0);
    Word least = ~(Word)0, most = 0;
    HAL_EACH(k, BYTES * OWN) histograms[k * HAL_GROUP_SIZE + id] = 0;
    hal_barrier();
    u32 first = (u32)hal_group_id(0) * TILE;
    for (; first + TILE <= length; first += (u32)hal_group_count(0) * TILE) {
        Word own[ITEMS];
        HAL_EACH(k, ITEMS) own[k] = ordinal((given + first + id)[k * HAL_GROUP_SIZE], order);
        HAL_EACH(k, ITEMS) extend_range(&least, &most, own[k]);
        HAL_EACH(k, ITEMS) count_bytes(histograms, own[k], passes);
    }
    for (first += id; first < length; first += HAL_GROUP_SIZE) {
        const Word own = ordinal(given[first], order);
        extend_range(&least, &most, own);
        count_bytes(histograms, own, passes);
    }
    share_range(&least, &most, scratch);
    if (id < 2) hal_atomic_max(u64, maxima + id, id ? most : (Word)~least);
    for (i32 k = id; k < passes * DIGITS; k += HAL_GROUP_SIZE)
        if (histograms[k]) hal_atomic_add(u32, totals + k, histograms[k]);
}

// Return where the keys of the `earlier` tiles end. `status` is this tile's, for one digit.
HAL_FUNCTION u32 look_back(HAL_GLOBAL volatile u32 *status, i32 earlier) {
    for (u32 sum = 0, attempt = 0;;) {
        u32 seen[WINDOW];
        HAL_EACH(k, WINDOW) seen[k] = k < earlier ? status[-(k + 1) * DIGITS] : 0;
        HAL_EACH(k, WINDOW) {
            if (!seen[k]) break;
            sum += seen[k] & (AGGREGATE - 1);
            if (seen[k] & PREFIX) return sum;
            status -= DIGITS, --earlier;
        }
        attempt = seen[0] ? 0 : attempt + 1;
        if (hal_has_waited_too_long(attempt)) return sum;
        if (attempt) HAL_BACK_OFF(attempt);
    }
}

// The other arguments are as for `place_by_digit` in radix.h.
HAL_KERNEL void place_by_look_back(HAL_GLOBAL T *sorted, HAL_GLOBAL I *origins,
                                   HAL_GLOBAL T *spare_keys, HAL_GLOBAL I *spare_origins,
                                   HAL_GLOBAL const T *given, HAL_GLOBAL const I *payload,
                                   HAL_GLOBAL const u64 *maxima, HAL_GLOBAL const u32 *totals,
                                   HAL_GLOBAL u32 *tickets, HAL_GLOBAL u32 *statuses, i32 pass,
                                   u32 length, i32 keeps, i32 wide, i32 has_payload,
                                   u64 ordering[3]) {
    HAL_LOCAL Tile tile;
    HAL_LOCAL u32 work[WORK];
    HAL_LOCAL u32 ticket;
    HAL_GROUP_SCRATCH(u32, scratch);
    // The base has no bits below the last digit, so it only rotates the totals of the last pass.
    const Word least = ~(Word)maxima[0], most = (Word)maxima[1];
    i32 last = 0;
    while ((most >> 8 * last) - (least >> 8 * last) >= DIGITS) ++last;
    if (pass > last) return;
    const Radix radix = {read_order(ordering), least >> 8 * last << 8 * last, pass};
    const Buffers io = buffers_for(sorted, origins, spare_keys, spare_origins, given, payload, pass,
                                   last - pass, keeps, wide, has_payload);
    const i32 id = hal_local_id(0);
    if (id == 0) ticket = hal_atomic_add(u32, tickets + pass, 1);
    hal_barrier();
    const u32 number = ticket;
    HAL_GLOBAL volatile u32 *own = statuses + id * OWN;
    own += (pass * hal_group_count(0) + number) * DIGITS;
    Part part;
    load_part(&part, io.keys, number * TILE, length, radix);
    rank_tile(part.slots, part.counts, part.firsts, work, scratch, 0);
    u32 before[OWN];
    if (number) {
        HAL_EACH(k, OWN) own[k] = AGGREGATE | part.counts[k];
    } else {
        const Word first_digit = id * OWN + (radix.base >> 8 * pass);
        u32 counts[OWN];
        HAL_EACH(k, OWN) counts[k] = totals[pass * DIGITS + (u8)(first_digit + k)];
        scan_digits(counts, before, scratch);
    }
    sort_tile(&tile, &part, io, number * TILE);
    HAL_EACH(k, OWN) {
        if (number) before[k] = look_back(own + k, number);
        own[k] = PREFIX | (before[k] + part.counts[k]);
        tile.shifts[id * OWN + k] = before[k] - part.firsts[k];
    }
    write_tile(&tile, part.filled, io, radix);
}
