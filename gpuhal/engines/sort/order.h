// Keys of any real dtype, as their bits in the unsigned type T. Each has an *ordinal*: an unsigned
// number that orders as the key does. Kernels compare ordinals and move keys, so no bit changes.
#if HAL_BITS(T) == 64
#define Word u64
#else
#define Word u32
#endif

// From order.py. `sign` is a float's sign bit, or 0. Magnitudes above `limit` are
// NaNs, which share an ordinal, as the two zeros do. `flip` has the bits to invert at the end.
typedef struct { Word sign, limit, flip; } Order;

#define READ_ORDER(name, table) \
    const Order name = {(Word)table[0], (Word)table[1], (Word)table[2]};

HAL_FUNCTION Word ordinal(Word key, Order order) {
#if INTEGERS // a promise that saves instructions
    return key ^ order.flip;
#else
    const Word size = key & ~order.sign, value = size == key ? size : 0 - size;
    return ((size > order.limit ? order.limit + 1 : value) ^ order.flip) & (Word)(T)~(T)0;
#endif
}

// Ordinals are sorted a byte at a time, lowest first, after `base` has been taken from them.
#define DIGITS 256
HAL_FUNCTION u32 digit_of(Word key, Order order, Word base, i32 pass) {
    return (u32)((ordinal(key, order) - base) >> 8 * pass) & (DIGITS - 1);
}

// The base for ordinals from `least` on. It keeps the lowest byte, so pass 0 need not know it.
HAL_FUNCTION Word base_for(Word least) { return least & ~(Word)(DIGITS - 1); }

// How many passes ordinals in this range need. It is at least 1.
HAL_FUNCTION i32 passes_for(Word least, Word most) {
    i32 passes = 1;
    for (Word rest = (most - base_for(least)) >> 8; rest; rest >>= 8) ++passes;
    return passes;
}

// Widen each thread's range to that of its group. The loop spares PoCL a second set of barriers.
#define SHARE_RANGE(Type, least, most, scratch)                              \
    {                                                                        \
        i32 turn = 0;                                                        \
        do {                                                                 \
            const Type found = hal_group_min(Type, turn ? ~most : least, scratch); \
            least = turn ? least : found;                                    \
            most = turn ? ~found : most;                                     \
        } while (++turn < 2);                                                \
    }

// An *origin* is a key's first place in its row. With `wide`, a result holds them in 64 bits.
#if HAL_CPU // which reads the same memory as 32-bit words within one kernel
#define PUT_ORIGIN(origins, wide, place, origin) \
    if (wide) (origins)[2 * (i64)(place)] = origin, (origins)[2 * (i64)(place) + 1] = 0; \
    else (origins)[place] = origin;
#else
#define PUT_ORIGIN(origins, wide, place, origin)            \
    if (wide) ((HAL_GLOBAL u64 *)(origins))[place] = origin; \
    else (origins)[place] = origin;
#endif

// Declare what a pass reads and writes, of the row at `offset`, with `left` passes to come.
// Passes go to and fro between the result and a spare, so that the last one ends in the result.
#define FIND_BUFFERS(offset)                                                                  \
    HAL_GLOBAL const T *keys = (!pass ? given : left % 2 ? sorted : spare_keys) + (offset);   \
    HAL_GLOBAL T *new_keys = (left % 2 ? spare_keys : sorted) + (offset);                     \
    HAL_GLOBAL I *results = origins + ((offset) << wide);                                     \
    HAL_GLOBAL I *spares = spare_origins + (offset);                                          \
    HAL_GLOBAL const I *old_origins = !pass ? payload + (offset) : left % 2 ? results : spares; \
    HAL_GLOBAL I *new_origins = left % 2 ? spares : results;                                  \
    const i32 moves = keeps || left, widens = wide && !left;                                  \
    (void)moves, (void)widens, (void)old_origins, (void)new_origins;
