// Ordinals from which the keys can be recovered, but for the payloads of NaNs.
#include "order.h"

// Like `ordinal`, but -0.0 comes before 0.0.
HAL_FUNCTION T strict_ordinal(Word key, Order order) {
    const Word size = key & ~order.sign, value = size == key ? size : ~size;
    return (T)((size > order.limit ? ~order.sign : value) ^ order.flip);
}

HAL_FUNCTION T key_of(Word place, Order order) {
    const Word value = place ^ order.flip;
    return (T)(value & order.sign ? ~value | order.sign : value);
}
