// For GPUs: the steps that move a tile of keys to their places, between FIND_BUFFERS' arrays. It is
// sorted in local memory first, so that the writes to global memory coalesce.
#define COUNTED 1
#include "ranking.h"

#if CARRIES
#define IF_CARRIES(code) code
#else
#define IF_CARRIES(code)
#endif

// `shifts` lead from a slot in the sorted tile to a place in the row. The kernel fills them.
#define DECLARE_TILE                              \
    HAL_LOCAL T tile_keys[TILE];                  \
    IF_CARRIES(HAL_LOCAL I tile_origins[TILE];)   \
    HAL_LOCAL I shifts[DIGITS];                   \
    HAL_LOCAL u32 work[WORK];                     \
    HAL_GROUP_SCRATCH(u32, scratch);              \
    HAL_GROUP_SCRATCH(u64, wide_scratch);

// Declare `tile_counts` and `firsts`, as `rank_tile` gives them.
#define RANK_TILE(tile, stop)                                                     \
    const i32 filled = (stop) - (tile) < TILE ? (i32)((stop) - (tile)) : TILE;    \
    HAL_GLOBAL const T *from = keys + (tile) + FIRST_PLACE;                       \
    Word own[ITEMS];                                                              \
    u32 slots[ITEMS], tile_counts[OWN], firsts[OWN];                              \
    EACH_ITEM(k) own[k] = IS_BELOW(k, filled) ? from[k * STEP] : 0;               \
    EACH_ITEM(k) slots[k] = digit_of(own[k], order, base, pass);                  \
    if (filled < TILE) { /* padding has the last digit, and so stays at the end */ \
        EACH_ITEM(k) if (!IS_BELOW(k, filled)) slots[k] = DIGITS - 1;             \
    }                                                                             \
    rank_tile(slots, tile_counts, firsts, work, scratch, wide_scratch);

#define SORT_TILE(tile)                                                                 \
    EACH_ITEM(k) tile_keys[slots[k]] = (T)own[k];                                       \
    IF_CARRIES(                                                                         \
        if (pass || loaded) {                                                           \
            HAL_GLOBAL const I *from_origins = old_origins + (tile) + FIRST_PLACE;      \
            I carried[ITEMS];                                                           \
            EACH_ITEM(k) carried[k] = IS_BELOW(k, filled) ? from_origins[k * STEP] : 0; \
            EACH_ITEM(k) tile_origins[slots[k]] = carried[k];                           \
        } else {                                                                        \
            const I first = (tile) + FIRST_PLACE;                                       \
            EACH_ITEM(k) tile_origins[slots[k]] = first + k * STEP;                     \
        })

#define WRITE(place, wide)                                                 \
    {                                                                      \
        const i32 slot = place;                                            \
        const T key = tile_keys[slot];                                     \
        const I to = shifts[digit_of(key, order, base, pass)] + slot;      \
        if ((CARRIES == 0) | moves) new_keys[to] = key;                    \
        IF_CARRIES(PUT_ORIGIN(new_origins, wide, to, tile_origins[slot]))  \
    }
#define WRITE_TILE                                                         \
    hal_barrier();                                                         \
    if ((filled < TILE) | (HAL_SUBGROUP_SIZE == 1)) {                      \
        for (i32 k = id; k < filled; k += HAL_GROUP_SIZE) WRITE(k, widens) \
    } else if (CARRIES & widens) {                                         \
        EACH_ITEM(k) WRITE(k * HAL_GROUP_SIZE + id, 1)                     \
    } else {                                                               \
        EACH_ITEM(k) WRITE(k * HAL_GROUP_SIZE + id, 0)                     \
    }
