// Join segments of `source` end to end in `out`. Segment k ends at ends[k] there, and comes from
// starts[k], or is zeros if that is negative. A step moves up to TILE units of type T.
HAL_KERNEL void join_segments(HAL_GLOBAL T *HAL_RESTRICT out, HAL_GLOBAL const T *source,
                              HAL_GLOBAL const i64 *ends, HAL_GLOBAL const i64 *starts,
                              i64 segments, i64 size) {
    HAL_PACK(T, 1) zero;
    zero.by16[0].x = zero.by16[0].y = zero.by16[0].z = zero.by16[0].w = 0;

    HAL_FOR(tile, (size + TILE - 1) / TILE) {
        i64 at = tile * TILE, segment = 0;
        const i64 tile_end = size - at < TILE ? size : at + TILE;
        for (i64 left = segments - 1; left > 0;) { // the first segment that ends after `at`
            const i64 middle = segment + left / 2;
            const i32 before = ends[middle] <= at;
            segment = before ? middle + 1 : segment;
            left = before ? (left - 1) / 2 : left / 2;
        }
        for (; at < tile_end; ++segment) {
            const i64 stop = ends[segment] < tile_end ? ends[segment] : tile_end;
            const i64 start = starts[segment], shift = start - (segment ? ends[segment - 1] : 0);
            if (start < 0) {
                for (i64 i = at; i < stop; ++i) out[i] = zero.at[0];
            } else {
                HAL_VECTORIZE
                for (i64 i = at; i < stop; ++i) out[i] = source[i + shift];
            }
            at = stop;
        }
    }
}
