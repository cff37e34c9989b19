// Running sums, or with PRODUCT running products (see engine.py for the terms).
//
// x and y are `sheets` of `rows` by `columns`, scanned down the rows, and `x_steps` and `y_steps`
// are their strides in that order. `mode` is a Mode of engine.py. The GENERAL variant has every
// mode, and a tuned one has only MODE.
#include "running.h"

typedef struct {
    HAL_GLOBAL Y *y;
    HAL_GLOBAL State *totals;
    HAL_GLOBAL const T *x;
    const Index *x_steps, *y_steps;
} Arrays;
typedef struct { Index sheets, rows, columns, parts, part_rows; i32 log_span, log_width; } Split;

#define BY_LOOK_BACK (GENERAL ? PACKS > 0 : MODE == LOOK_BACK)
#define BY_TILES (GENERAL || MODE != LOOK_BACK)
#if BY_LOOK_BACK
#include "look_back.h"
#endif
#if HAL_CPU
#include "cpu.h"
#elif BY_TILES
#include "gpu.h"
#endif

HAL_KERNEL void scan(HAL_GLOBAL Y *y, HAL_GLOBAL u64 *totals, HAL_GLOBAL const T *x,
                     Index first_group, Index sheets, Index rows, Index columns, Index parts,
                     Index part_rows, i32 mode, i32 packed, i32 log_span, i32 log_width,
                     Index x_steps[3], Index y_steps[3]) {
    const Arrays all = {y, (HAL_GLOBAL State *)totals, x, x_steps, y_steps};
#if BY_LOOK_BACK
    HAL_LOCAL LookBack shared;
    if (mode == CLEAR_STATUS) clear_status(all, sheets * parts);
    else if (!GENERAL || mode == LOOK_BACK)
        scan_line(all, rows, parts, packed, first_group, &shared);
    if (mode == CLEAR_STATUS || mode == LOOK_BACK) return;
#endif
#if BY_TILES
    const Split split = {sheets, rows, columns, parts, part_rows, log_span, log_width};
    const i32 totals_only = (GENERAL ? mode : MODE) == FIND_TOTALS;
#if HAL_CPU
    scan_tiles(all, split, totals_only);
#else
    HAL_LOCAL State scratch[2 * HAL_GROUP_SIZE], block[(RUN + 1) * HAL_GROUP_SIZE];
    scan_tiles(all, split, totals_only, first_group + (Index)hal_group_id(0), scratch, block);
#endif
#endif
}
