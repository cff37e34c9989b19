// Keys of any real dtype are handled as their bits, in the unsigned type T. A key's ordinal is an
// unsigned number that orders as the key does. Kernels compare ordinals and move keys unchanged.
#if HAL_BITS(T) == 64
#define Word u64
#else
#define Word u32
#endif

// `sign` is a float's sign bit, or 0. Magnitudes above `limit` are NaNs, which share an ordinal, as
// the two zeros do. `flip` has the bits to invert at the end. order.py makes the table.
typedef struct { Word sign, limit, flip; } Order;

HAL_FUNCTION Order read_order(const u64 *table) {
    const Order order = {(Word)table[0], (Word)table[1], (Word)table[2]};
    return order;
}

HAL_FUNCTION Word ordinal(Word key, Order order) {
#if INTEGERS // a promise that saves instructions
    return key ^ order.flip;
#else
    const Word size = key & ~order.sign, value = size == key ? size : 0 - size;
    return ((size > order.limit ? order.limit + 1 : value) ^ order.flip) & (Word)(T)~(T)0;
#endif
}
