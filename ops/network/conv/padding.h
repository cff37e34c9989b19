// Copy a box of x, which may reach past its edges, into a dense y of the type W, with zeros there.
//
// `axes` walks the runs of `width` elements in y. It gives the offset in x, and the place on each of
// three axes, which is inside x from `lows` up to `highs`. Within a run, that is from `low` up to
// `high`, and x has the stride `step`.
HAL_KERNEL void pad_box(HAL_GLOBAL W *y, HAL_GLOBAL const T *x, i64 runs, i64 width, i64 low,
                        i64 high, i64 start, i64 step, i32 rank, i64 lows[3], i64 highs[3],
                        i64 axes[TABLE]) {
    HAL_FOR(run, runs) {
        HAL_LOCATE(i64, at, 4, run, rank, axes)
        i32 inside = 1;
        HAL_EACH(k, 3) inside &= (at[k + 1] >= lows[k]) & (at[k + 1] < highs[k]);
#if HAL_CPU
        HAL_GLOBAL W *into = y + run * width;
        const i64 first = start + at[0], end = inside ? high : low;
        for (i64 j = 0; j < low; ++j) into[j] = 0;
        for (i64 j = low; j < end; ++j) into[j] = hal_widen(T, x[first + j * step]);
        for (i64 j = end; j < width; ++j) into[j] = 0;
#else
        y[run] = inside ? hal_widen(T, x[start + at[0]]) : 0;
#endif
    }
}
