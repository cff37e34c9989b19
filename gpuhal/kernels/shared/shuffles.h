// Transposing a square in a CPU's vector registers, with Clang. Left to itself, it gathers the
// elements one by one, which is several times slower on many Intel processors.
#pragma once

// The lanes of two rows of n after their off-diagonal blocks of some size have changed places.
#define UPPER_LANE(k, size, n) ((k) & (size) ? n + (k) - (size) : (k))
#define LOWER_LANE(k, size, n) ((k) & (size) ? n + (k) : (k) + (size))
#define FOUR_LANES(f, k, size, n) \
    f(k, size, n), f(k + 1, size, n), f(k + 2, size, n), f(k + 3, size, n)
#define ALL_LANES_4(f, size) FOUR_LANES(f, 0, size, 4)
#define ALL_LANES_8(f, size) FOUR_LANES(f, 0, size, 8), FOUR_LANES(f, 4, size, 8)
#define ALL_LANES_16(f, size)                                                           \
    FOUR_LANES(f, 0, size, 16), FOUR_LANES(f, 4, size, 16), FOUR_LANES(f, 8, size, 16), \
        FOUR_LANES(f, 12, size, 16)

#define SWAP_BLOCKS(Row, rows, n, size)                                                            \
    HAL_EACH(k, n) if (!(k & (size))) {                                                            \
        const Row upper = rows[k], lower = rows[k + (size)];                                       \
        rows[k] = __builtin_shufflevector(upper, lower, ALL_LANES_##n(UPPER_LANE, size));          \
        rows[k + (size)] = __builtin_shufflevector(upper, lower, ALL_LANES_##n(LOWER_LANE, size)); \
    }

// Transpose n vectors of n lanes in place, where n is 4, 8 or 16. This is a macro, because a
// shuffle's lanes must be constants.
#define TRANSPOSE(Row, rows, n)                      \
    do {                                             \
        SWAP_BLOCKS(Row, rows, n, n / 2)             \
        SWAP_BLOCKS(Row, rows, n, n / 4)             \
        if (n >= 8) SWAP_BLOCKS(Row, rows, n, n / 8) \
        if (n == 16) SWAP_BLOCKS(Row, rows, n, 1)    \
    } while (0)
