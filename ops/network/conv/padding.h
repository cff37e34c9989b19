// Copy a box of x, which may reach past its edges, into a dense y of the type W, with zeros there.
#include "runs.h"

HAL_FUNCTION i32 is_inside(const i64 *places, const i64 *lows, const i64 *highs) {
    i32 inside = 1;
    HAL_EACH(k, 3) inside &= (places[k] >= lows[k]) & (places[k] < highs[k]);
    return inside;
}

#if HAL_CPU
// These go by vectors, the last of which overlaps the one before, since runs are often short.
HAL_FUNCTION void clear(HAL_GLOBAL W *y, i64 count) {
    if (count < 8) {
        HAL_EACH(j, 7) if (j < count) y[j] = 0;
        return;
    }
    HAL_PLAIN_LOOP for (i64 next = 0; next < count; next += 8) {
        const i64 first = next < count - 8 ? next : count - 8;
        HAL_EACH(j, 8) y[first + j] = 0;
    }
}

HAL_FUNCTION void copy(HAL_GLOBAL W *y, HAL_GLOBAL const T *x, i64 step, i64 count) {
    if (count < 8 || step != 1) {
        HAL_PLAIN_LOOP for (i64 j = 0; j < count; ++j) y[j] = hal_widen(T, x[j * step]);
        return;
    }
    HAL_PLAIN_LOOP for (i64 next = 0; next < count; next += 8) {
        const i64 first = next < count - 8 ? next : count - 8;
        W own[8];
        HAL_EACH(j, 8) own[j] = hal_widen(T, x[first + j]);
        HAL_EACH(j, 8) y[first + j] = own[j];
    }
}
#endif

// `axes` walks the runs of `width` elements in y. It gives the offset in x, and the place on each
// of three axes, which is inside x from `lows` up to `highs`. Within a run, that is from `low` up
// to `high`, and x has the stride `step`. A GPU's runs have one element.
HAL_KERNEL void pad_box(HAL_GLOBAL W *y, HAL_GLOBAL const T *x, i64 runs, i64 width, i64 low,
                        i64 high, i64 start, i64 step, i32 rank, i64 lows[3], i64 highs[3],
                        i64 axes[TABLE]) {
#if HAL_CPU
    i64 at[OPERANDS], left = 0;
    HAL_FOR(run, runs) {
        advance(at, &left, run, rank, axes);
        HAL_GLOBAL W *into = y + run * width;
        const i64 end = is_inside(at + 1, lows, highs) ? high : low;
        clear(into, low);
        copy(into + low, x + (start + at[0] + low * step), step, end - low);
        clear(into + end, width - end);
    }
#else
    HAL_FOR(run, runs) {
        HAL_LOCATE(i64, at, OPERANDS, run, rank, axes)
        y[run] = is_inside(at + 1, lows, highs) ? hal_widen(T, x[start + at[0]]) : 0;
    }
#endif
}
