// Moving a square of LANES by LANES real numbers between contiguous lines and a tile's lanes.
#if LANES > 1 && HAL_HOST_CLANG
#define HAS_SQUARES 1

typedef F UnalignedLanes __attribute__((vector_size(LANES * sizeof(F)), aligned(sizeof(F))));

// The lanes of two rows after their off-diagonal blocks of some size have changed places.
#define UPPER(k, size) ((k) & (size) ? LANES + (k) - (size) : (k))
#define LOWER(k, size) ((k) & (size) ? LANES + (k) : (k) + (size))
#define FOUR_LANES(f, k, size) f(k, size), f(k + 1, size), f(k + 2, size), f(k + 3, size)
#if LANES == 8
#define ALL_LANES(f, size) FOUR_LANES(f, 0, size), FOUR_LANES(f, 4, size)
#else
#define ALL_LANES(f, size) FOUR_LANES(f, 0, size)
#endif

// A macro, because a shuffle's lanes must be constants.
#define SWAP_BLOCKS(rows, size)                                                         \
    HAL_EACH(k, LANES) if (!(k & (size))) {                                             \
        const Lanes upper = rows[k], lower = rows[k + (size)];                          \
        rows[k] = __builtin_shufflevector(upper, lower, ALL_LANES(UPPER, size));        \
        rows[k + (size)] = __builtin_shufflevector(upper, lower, ALL_LANES(LOWER, size)); \
    }

HAL_FUNCTION void transpose(Lanes *rows) {
#if LANES == 8
    SWAP_BLOCKS(rows, 4)
#endif
    SWAP_BLOCKS(rows, 2)
    SWAP_BLOCKS(rows, 1)
}

// Load LANES / 2 complex elements from each line that starts at one of `starts`.
HAL_FUNCTION void load_square(Z *z, HAL_GLOBAL const F *x, const i64 *starts) {
    Lanes rows[LANES];
    HAL_EACH(k, LANES) rows[k] = *(HAL_GLOBAL const UnalignedLanes *)(x + starts[k]);
    transpose(rows);
    HAL_EACH(k, LANES / 2) z[k].re = rows[2 * k], z[k].im = rows[2 * k + 1];
}

HAL_FUNCTION void store_square(HAL_GLOBAL F *y, const i64 *starts, const Z *z) {
    Lanes rows[LANES];
    HAL_EACH(k, LANES / 2) rows[2 * k] = z[k].re, rows[2 * k + 1] = z[k].im;
    transpose(rows);
    HAL_EACH(k, LANES) *(HAL_GLOBAL UnalignedLanes *)(y + starts[k]) = rows[k];
}
#endif
