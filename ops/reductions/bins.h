// Putting values of type S into bins. With EDGES they are compared, as type T, with `bins + 1`
// edges that do not decrease. Without, each is known to be the number of its bin.

// Return the bin, or `bins` for a value in none. The last bin has both its edges. `scale` is the
// count of bins in one unit if the edges are evenly spaced, and otherwise 0. It only saves time.
HAL_FUNCTION i64 bin_of(S stored, HAL_GLOBAL const T *edges, i64 bins, f32 scale) {
#if EDGES
    const T x = hal_cast(S, T, stored);
    if (!(x >= edges[0] && x <= edges[bins])) return bins;
    if (scale > 0) {
        const f32 estimate = (f32)hal_sub(T, x, edges[0]) * scale;
        const i64 guess = estimate >= 0 && estimate < (f32)(bins - 1) ? (i64)estimate : bins - 1;
        if (edges[guess] <= x && x < edges[guess + 1]) return guess;
    }
    i64 bin = 0;
    for (i64 left = bins; left > 1; left -= left / 2)
        bin += edges[bin + left / 2] <= x ? left / 2 : 0;
    return bin;
#else
    return (i64)stored;
#endif
}

HAL_KERNEL void find_bins(HAL_GLOBAL i64 *HAL_RESTRICT found, HAL_GLOBAL const S *x,
                          HAL_GLOBAL const T *edges, i64 size, i64 bins, f32 scale) {
    HAL_FOR(i, size) found[i] = bin_of(x[i], edges, bins, scale);
}

// Each group counts in local memory, and stores a row of `counts`.
HAL_KERNEL void count_bins(HAL_GLOBAL i64 *HAL_RESTRICT counts, HAL_GLOBAL const S *x,
                           HAL_GLOBAL const T *edges, i64 size, i64 bins, f32 scale) {
    HAL_LOCAL u32 counters[MOST_BINS + 1];
    for (i32 bin = hal_local_id(0); bin <= bins; bin += HAL_GROUP_SIZE) counters[bin] = 0;
    hal_barrier();
    HAL_FOR(i, size) {
#if HAL_CPU
        ++counters[bin_of(x[i], edges, bins, scale)];
#else
        hal_local_atomic_add(u32, counters + bin_of(x[i], edges, bins, scale), 1);
#endif
    }
    hal_barrier();
    for (i32 bin = hal_local_id(0); bin < bins; bin += HAL_GROUP_SIZE)
        counts[hal_group_id(0) * bins + bin] = counters[bin];
}
