// A radix sort of one long row that reads its keys once in each pass (see chain.py for the terms).
#include "order.h"
#include "dealing.h"

#define BYTES ((i32)sizeof(T))
#define TOTAL 0x40000000u   // a post of one tile's count
#define THROUGH 0x80000000u // a post of the place after that tile's keys
#define LOOKS 4

// The board starts as zeros. A pass's posts follow it, by tile and digit.
typedef struct {
    u64 greatest[2]; // of the ordinals' complements, and of the ordinals
    u32 tickets[8], totals[8][DIGITS];
} Board;

// Count each of the ordinals' first `bytes`, and find their range.
HAL_KERNEL void tally_digits(HAL_GLOBAL u32 *words, HAL_GLOBAL const T *given, u32 length,
                             i32 bytes, u64 ordering[3]) {
    HAL_LOCAL u32 histograms[BYTES][DIGITS];
    HAL_GROUP_SCRATCH(Word, scratch);
    HAL_GLOBAL Board *board = (HAL_GLOBAL Board *)words;
    READ_ORDER(order, ordering)
    const i32 id = hal_local_id(0);
    Word least = ~(Word)0, most = 0;
    for (i32 byte = 0; byte < BYTES; ++byte) EACH_OWN(k) histograms[byte][id * OWN + k] = 0;
    hal_barrier();
#define TALLY(key)                                                                             \
    {                                                                                          \
        const Word number = ordinal(key, order);                                               \
        least = hal_min(Word, least, number), most = hal_max(Word, most, number);              \
        HAL_UNROLL                                                                             \
        for (i32 byte = 0; byte < BYTES; ++byte)                                               \
            if (byte < bytes)                                                                  \
                hal_local_atomic_add(u32, histograms[byte] + (u8)(number >> 8 * byte), 1);     \
    }
    u32 first = (u32)hal_group_id(0) * TILE;
    for (; first + TILE <= length; first += (u32)hal_group_count(0) * TILE) {
        Word own[ITEMS];
        EACH_ITEM(k) own[k] = (given + first + id)[k * HAL_GROUP_SIZE];
        EACH_ITEM(k) TALLY(own[k])
    }
    for (first += id; first < length; first += HAL_GROUP_SIZE) TALLY(given[first])
    SHARE_RANGE(Word, least, most, scratch)
    if (id < 2) hal_atomic_max(u64, board->greatest + id, id ? most : (Word)~least);
    for (i32 byte = 0; byte < bytes; ++byte) {
        EACH_OWN(k) {
            const u32 count = histograms[byte][id * OWN + k];
            if (count) hal_atomic_add(u32, board->totals[byte] + id * OWN + k, count);
        }
    }
}

// Return where the keys of the tiles before this one end. `post` is this tile's, for one digit.
HAL_FUNCTION u32 look_back(HAL_GLOBAL volatile u32 *post, i32 earlier) {
    u32 sum = 0;
    for (;;) {
        u32 seen[LOOKS];
        HAL_UNROLL
        for (i32 k = 0; k < LOOKS; ++k) seen[k] = k < earlier ? post[-(k + 1) * DIGITS] : 0;
        HAL_UNROLL
        for (i32 k = 0; k < LOOKS; ++k) {
            if (!seen[k]) break;
            sum += seen[k] & (TOTAL - 1);
            if (seen[k] & THROUGH) return sum;
            post -= DIGITS, --earlier;
        }
    }
}

// The arguments are as for `place_by_digit`.
HAL_KERNEL void place_in_chain(HAL_GLOBAL T *sorted, HAL_GLOBAL I *origins,
                               HAL_GLOBAL T *spare_keys, HAL_GLOBAL I *spare_origins,
                               HAL_GLOBAL const T *given, HAL_GLOBAL const I *payload,
                               HAL_GLOBAL u32 *words, u32 length, i32 pass, i32 keeps, i32 wide,
                               i32 loaded, u64 ordering[3]) {
    DECLARE_TILE
    HAL_LOCAL u32 ticket;
    HAL_GLOBAL Board *board = (HAL_GLOBAL Board *)words;
    READ_ORDER(order, ordering)
    // The base has no bits below the last digit, so the totals hold but for a turn of that one's.
    const Word least = ~(Word)board->greatest[0], most = (Word)board->greatest[1];
    i32 last = 0;
    while ((most >> 8 * last) - (least >> 8 * last) >= DIGITS) ++last;
    const i32 id = hal_local_id(0), left = last - pass;
    if (left < 0) return;
    const Word base = least >> 8 * last << 8 * last;
    FIND_BUFFERS((i64)0)

    if (id == 0) ticket = hal_atomic_add(u32, board->tickets + pass, 1);
    hal_barrier();
    const u32 tile = ticket, start = tile * TILE;
    HAL_GLOBAL volatile u32 *posts = (HAL_GLOBAL u32 *)(board + 1) + id * OWN;
    posts += (pass * hal_group_count(0) + tile) * DIGITS;
    RANK_TILE(start, length)
    u32 before[OWN];
    if (tile) {
        EACH_OWN(k) posts[k] = TOTAL | tile_counts[k];
    } else {
        u32 totals[OWN];
        EACH_OWN(k) totals[k] = board->totals[pass][(u8)(id * OWN + k + (base >> 8 * pass))];
        scan_digits(totals, before, scratch);
    }
    SORT_TILE(start)
    EACH_OWN(k) {
        if (tile) before[k] = look_back(posts + k, tile);
        posts[k] = THROUGH | (before[k] + tile_counts[k]);
        shifts[id * OWN + k] = before[k] - firsts[k];
    }
    WRITE_TILE
}
