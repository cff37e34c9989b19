// Moving a square of LANES by LANES real numbers between contiguous lines and a tile's lanes.
#include "shuffles.h"

#if LANES > 1 && HAL_HOST_CLANG
#define HAS_SQUARES 1

typedef F UnalignedLanes __attribute__((vector_size(LANES * sizeof(F)), aligned(sizeof(F))));

// Load LANES / 2 complex elements from each line that starts at one of `starts`.
HAL_FUNCTION void load_square(Z *z, HAL_GLOBAL const F *x, const i64 *starts) {
    Lanes rows[LANES];
    HAL_EACH(k, LANES) rows[k] = *(HAL_GLOBAL const UnalignedLanes *)(x + starts[k]);
    TRANSPOSE(Lanes, rows, LANES);
    HAL_EACH(k, LANES / 2) z[k].re = rows[2 * k], z[k].im = rows[2 * k + 1];
}

HAL_FUNCTION void store_square(HAL_GLOBAL F *y, const i64 *starts, const Z *z) {
    Lanes rows[LANES];
    HAL_EACH(k, LANES / 2) rows[2 * k] = z[k].re, rows[2 * k + 1] = z[k].im;
    TRANSPOSE(Lanes, rows, LANES);
    HAL_EACH(k, LANES) *(HAL_GLOBAL UnalignedLanes *)(y + starts[k]) = rows[k];
}
#endif
