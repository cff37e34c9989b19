// For GPUs: the steps that move a tile of keys to their places in a pass. The tile is sorted in
// local memory first, so that the writes to global memory coalesce. Origins move too if CARRIES.
#define COUNTED 1
#include "ranking.h"

// `shifts` lead from a slot in the sorted tile to a place in the row. The kernel fills them.
typedef struct { I shifts[DIGITS], origins[CARRIES ? TILE : 2]; T keys[TILE]; } Tile;

// A thread's part of a tile that has `filled` keys. The rest is as `rank_tile` gives it.
typedef struct { Word keys[ITEMS]; u32 slots[ITEMS], counts[OWN], firsts[OWN]; i32 filled; } Part;

HAL_FUNCTION void load_part(Part *part, HAL_GLOBAL const T *keys, I start, I stop, Radix radix) {
    const i32 filled = part->filled = stop - start < TILE ? (i32)(stop - start) : TILE;
    HAL_GLOBAL const T *from = keys + start + place_of(0);
    HAL_EACH(k, ITEMS) part->keys[k] = is_below(k, filled) ? from[k * STEP] : 0;
    HAL_EACH(k, ITEMS) part->slots[k] = digit_of(part->keys[k], radix);
    if (filled < TILE) { // padding has the last digit, and so stays at the end
        HAL_EACH(k, ITEMS) if (!is_below(k, filled)) part->slots[k] = DIGITS - 1;
    }
}

HAL_FUNCTION void sort_tile(HAL_LOCAL_POINTER Tile *tile, const Part *part, Buffers io, I start) {
    HAL_EACH(k, ITEMS) tile->keys[part->slots[k]] = (T)part->keys[k];
#if CARRIES
    if (io.reads_origins) {
        HAL_GLOBAL const I *from = io.origins + start + place_of(0);
        I carried[ITEMS]; // with `is_below` here, NVRTC would keep each test's result in a register
        HAL_EACH(k, ITEMS) carried[k] = (i32)part->slots[k] < part->filled ? from[k * STEP] : 0;
        HAL_EACH(k, ITEMS) tile->origins[part->slots[k]] = carried[k];
    } else {
        const I first = start + place_of(0);
        HAL_EACH(k, ITEMS) tile->origins[part->slots[k]] = first + k * STEP;
    }
#endif
}

HAL_FUNCTION void write_slot(HAL_LOCAL_POINTER Tile *tile, i32 slot, Buffers io, Radix radix,
                             i32 wide) {
    const T key = tile->keys[slot];
    const I to = tile->shifts[digit_of(key, radix)] + slot;
    if ((CARRIES == 0) | io.writes_keys) io.new_keys[to] = key;
    if (CARRIES) put_origin(io.new_origins, wide, to, tile->origins[slot]);
}

HAL_FUNCTION void write_tile(HAL_LOCAL_POINTER Tile *tile, i32 filled, Buffers io, Radix radix) {
    const i32 id = hal_local_id(0);
    hal_barrier();
    if ((filled < TILE) | (HAL_SUBGROUP_SIZE == 1)) {
        for (i32 k = id; k < filled; k += HAL_GROUP_SIZE) write_slot(tile, k, io, radix, io.widens);
    } else if (CARRIES & io.widens) {
        HAL_EACH(k, ITEMS) write_slot(tile, k * HAL_GROUP_SIZE + id, io, radix, 1);
    } else {
        HAL_EACH(k, ITEMS) write_slot(tile, k * HAL_GROUP_SIZE + id, io, radix, 0);
    }
}
