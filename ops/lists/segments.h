// Return the first segment that ends after `at`.
HAL_FUNCTION i64 segment_at(HAL_GLOBAL const i64 *ends, i64 segments, i64 at) {
    i64 segment = 0;
    for (i64 left = segments - 1; left > 0;) {
        const i64 middle = segment + left / 2;
        const i32 before = ends[middle] <= at;
        segment = before ? middle + 1 : segment;
        left = before ? (left - 1) / 2 : left / 2;
    }
    return segment;
}

#define LINE (64 / (i32)sizeof(T))

// Join segments of `source` end to end in `out`. `table` has where each ends there, and then for
// each how much further on it lies in `source`, or ZEROS. A task moves up to PER_TASK units of
// type T. They are neighbours on a CPU, which with `streams` writes past its cache, and lie a group
// apart on a GPU.
HAL_KERNEL void join_segments(HAL_GLOBAL T *out, HAL_GLOBAL const T *source,
                              HAL_GLOBAL const i64 *table, i64 segments, i64 size, i64 tasks,
                              i32 streams) {
    HAL_GLOBAL const i64 *ends = table, *shifts = table + segments;
    HAL_PACK(T, 1) zero;
    hal_zero_pack(zero);
    HAL_MOSTLY_ONCE
    HAL_FOR(task, tasks) {
#if HAL_CPU
        i64 at = task * PER_TASK;
        const i64 last = size - at < PER_TASK ? size : at + PER_TASK;
        for (i64 segment = segment_at(ends, segments, at); at < last; ++segment) {
            const i64 stop = ends[segment] < last ? ends[segment] : last, shift = shifts[segment];
            if (shift == ZEROS) {
                for (; at < stop; ++at) out[at] = zero.at[0];
                continue;
            }
#if !HAL_QUICK
            if (streams) { // whole cache lines only: streaming part of one is very slow
                // The next segment lies where no hardware prefetcher could guess.
                const i64 following = shifts[segment + (stop < last)];
                const i64 next = following == ZEROS ? shift : following;
                HAL_PLAIN_LOOP
                for (; at < stop && at % LINE; ++at) out[at] = source[at + shift];
                for (; at + LINE <= stop; at += LINE) {
                    const i64 later = at + 16 * LINE;
                    hal_prefetch(source + later + (later < stop ? shift : next));
                    HAL_EACH(quarter, 4) { // PoCL would keep a pack of a whole line in memory
                        const i64 first = at + quarter * (LINE / 4);
                        HAL_PACK(T, LINE / 4) part;
                        HAL_EACH(k, LINE / 4) part.at[k] = source[first + shift + k];
                        hal_stream_pack(part, out + first);
                    }
                    (void)later, (void)next;
                }
            }
#endif
            for (; at < stop; ++at) out[at] = source[at + shift];
        }
#else
        const i64 first = task * PER_TASK - (task & (HAL_GROUP_SIZE - 1)) * (PER_TASK - 1);
        HAL_PACK(T, 1) values[PER_TASK];
        i64 end = 0, shift = 0;
        HAL_EACH(k, PER_TASK) {
            const i64 at = first + k * HAL_GROUP_SIZE;
            if (at >= end && at < size) {
                const i64 segment = segment_at(ends, segments, at);
                end = ends[segment], shift = shifts[segment];
            }
            values[k].at[0] = zero.at[0];
            if (at < size && shift != ZEROS) hal_load_pack(values[k], source + (at + shift));
        }
        HAL_EACH(k, PER_TASK) {
            const i64 at = first + k * HAL_GROUP_SIZE;
            if (at < size) hal_store_pack(values[k], out + at);
        }
#endif
    }
    if (streams) hal_finish_uncached();
}
