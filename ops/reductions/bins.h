// Putting values of type S into bins. With EDGES they are compared, as type T, with `bins + 1`
// edges that do not decrease. Without, each is known to be the number of its bin.

// Find the bins of BATCH values from `first` on, or `bins` for one that is in none or is missing.
// The last bin has both its edges. `scale` is the count of bins in one unit if the edges are evenly
// spaced, and otherwise 0. It only saves time.
HAL_FUNCTION void find_batch(i64 *found, HAL_GLOBAL const S *data, i64 first, i64 size,
                             HAL_GLOBAL const T *edges, i64 bins, f32 scale) {
#if EDGES
    const T least = edges[0], most = edges[bins];
    T x[BATCH];
    i32 inside[BATCH], must_search = !(scale > 0);
    HAL_EACH(k, BATCH) {
        x[k] = hal_cast(S, T, data[hal_min(i64, first + k, size - 1)]);
        inside[k] = (x[k] >= least) & (x[k] <= most) & (first + k < size);
    }
    if (scale > 0) {
        HAL_EACH(k, BATCH) {
            const f32 estimate = (f32)hal_sub(T, x[k], least) * scale;
            found[k] = estimate >= 0 && estimate < (f32)(bins - 1) ? (i64)estimate : bins - 1;
            must_search |= inside[k] & !((edges[found[k]] <= x[k]) & (x[k] < edges[found[k] + 1]));
        }
    }
    if (must_search) { // in step, so that a CPU overlaps the searches
        // If LLVM could see that this is 0, it would turn each step into a mispredicted branch.
        const i64 zero = scale < 0;
        HAL_EACH(k, BATCH) found[k] = 0;
        for (i64 left = bins; left > 1; left -= left >> 1) {
            const i64 step = left >> 1;
            HAL_EACH(k, BATCH) found[k] += step & (zero - (edges[found[k] + step] <= x[k]));
        }
    }
    HAL_EACH(k, BATCH) found[k] = inside[k] ? found[k] : bins;
#else
    HAL_EACH(k, BATCH) found[k] = first + k < size ? (i64)data[first + k] : bins;
#endif
}

HAL_KERNEL void find_bins(HAL_GLOBAL i64 *HAL_RESTRICT y, HAL_GLOBAL const S *x,
                          HAL_GLOBAL const T *edges, i64 size, i64 bins, f32 scale) {
    HAL_FOR(batch, (size + BATCH - 1) / BATCH) {
        i64 found[BATCH];
        find_batch(found, x, batch * BATCH, size, edges, bins, scale);
        HAL_EACH(k, BATCH) if (batch * BATCH + k < size) y[batch * BATCH + k] = found[k];
    }
}

// Each group counts in local memory, and stores a row of `counts`.
HAL_KERNEL void count_bins(HAL_GLOBAL i64 *HAL_RESTRICT counts, HAL_GLOBAL const S *x,
                           HAL_GLOBAL const T *edges, i64 size, i64 bins, f32 scale) {
    HAL_LOCAL u32 counters[MOST_BINS + 1];
    for (i32 bin = hal_local_id(0); bin <= bins; bin += HAL_GROUP_SIZE) counters[bin] = 0;
    hal_barrier();
    HAL_FOR(batch, (size + BATCH - 1) / BATCH) {
        i64 found[BATCH];
        find_batch(found, x, batch * BATCH, size, edges, bins, scale);
#if HAL_CPU
        HAL_EACH(k, BATCH) ++counters[found[k]];
#else
        HAL_EACH(k, BATCH) hal_local_atomic_add(u32, counters + found[k], 1);
#endif
    }
    hal_barrier();
    for (i32 bin = hal_local_id(0); bin < bins; bin += HAL_GROUP_SIZE)
        counts[hal_group_id(0) * bins + bin] = counters[bin];
}
