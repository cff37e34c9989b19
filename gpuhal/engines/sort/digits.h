// What the radix sorts share. A key's origin is its place in its row before the sort, of type I.
#include "order.h"

// Each pass sorts by one byte of the ordinals, lowest first, after `base` is taken from them.
typedef struct { Order order; Word base; i32 pass; } Radix;

HAL_FUNCTION u32 digit_of(Word key, Radix radix) {
    return (u32)((ordinal(key, radix.order) - radix.base) >> 8 * radix.pass) & (DIGITS - 1);
}

// The base for ordinals from `least` on. It keeps the lowest byte, so pass 0 need not know it.
HAL_FUNCTION Word base_for(Word least) { return least & ~(Word)(DIGITS - 1); }

// How many passes ordinals in this range need. It is at least 1.
HAL_FUNCTION i32 passes_for(Word least, Word most) {
    i32 passes = 1;
    for (Word rest = (most - base_for(least)) >> 8; rest; rest >>= 8) ++passes;
    return passes;
}

HAL_FUNCTION void extend_range(Word *least, Word *most, Word value) {
    *least = hal_min(Word, *least, value), *most = hal_max(Word, *most, value);
}

// Extend each thread's range to that of its group. The loop spares PoCL a second set of barriers.
HAL_FUNCTION void share_range(Word *least, Word *most, HAL_LOCAL_POINTER u64 *scratch) {
    i32 turn = 0;
    do {
        const Word found = (Word)hal_group_min(u64, (Word)(turn ? ~*most : *least), scratch);
        *least = turn ? *least : found, *most = turn ? ~found : *most;
    } while (++turn < 2);
}

// With `wide`, the array holds its origins in 64 bits.
HAL_FUNCTION void put_origin(HAL_GLOBAL I *origins, i32 wide, i64 place, I origin) {
#if HAL_CPU // which reads the same memory as 32-bit words within one kernel
    if (wide) origins[2 * place] = origin, origins[2 * place + 1] = 0;
#else
    if (wide) ((HAL_GLOBAL u64 *)origins)[place] = origin;
#endif
    else origins[place] = origin;
}

// What one pass reads and writes. Unless it `reads_origins`, they are the keys' present places.
typedef struct {
    HAL_GLOBAL const T *keys;
    HAL_GLOBAL const I *origins;
    HAL_GLOBAL T *new_keys;
    HAL_GLOBAL I *new_origins;
    i32 writes_keys, reads_origins, widens;
} Buffers;

// Passes alternate between the results and the spares, so that the last one writes the results.
// `left` passes follow this one. The other arguments are as for `place_by_digit` in radix.h.
HAL_FUNCTION Buffers buffers_for(HAL_GLOBAL T *sorted, HAL_GLOBAL I *origins,
                                 HAL_GLOBAL T *spare_keys, HAL_GLOBAL I *spare_origins,
                                 HAL_GLOBAL const T *given, HAL_GLOBAL const I *payload, i32 pass,
                                 i32 left, i32 keeps, i32 wide, i32 has_payload) {
    const Buffers buffers = {!pass ? given : left % 2 ? sorted : spare_keys,
                             !pass ? payload : left % 2 ? origins : spare_origins,
                             left % 2 ? spare_keys : sorted, left % 2 ? spare_origins : origins,
                             keeps || left, pass || has_payload, wide && !left};
    return buffers;
}
