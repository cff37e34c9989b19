#include "position.h"

#define AHEAD 8

// out = x[index], a tile of the output at a time (gpuhal.engines.walk.Tiling). The walk's operands
// are out, x and indices; x has `stride` along the indexed axis, which the walk leaves out.
// Bits 0 and 1 of `packed` say that whole tiles of out and of x can be moved as packs.
HAL_KERNEL void gather(HAL_GLOBAL u32 *report, HAL_GLOBAL T *HAL_RESTRICT out,
                       HAL_GLOBAL const T *HAL_RESTRICT x, HAL_GLOBAL const I *HAL_RESTRICT indices,
                       i32 packed, i32 wide, i64 bound, i64 stride, i32 raises, Index tiles,
                       Index width, i32 rank, Index steps[3], Index axes[TABLE]) {
    HAL_PACK(T, 1) zero;
    hal_zero_pack(zero);
    HAL_FOR_AS(Index, tile, tiles) {
        HAL_LOCATE(Index, at, 4, tile, rank, axes)
        const i32 count = width - at[3] < TILE ? (i32)(width - at[3]) : TILE;
        HAL_GLOBAL T *to = out + at[0];
        HAL_GLOBAL const T *from = x + at[1];
        i32 bad_lane = -1;
#if !GENERAL
        const i64 row = position(indices[at[2]], bound);
#endif
#if HAL_CPU && !GENERAL
        if (row >= 0 && steps[0] == 1 && steps[1] == 1 && steps[2] == 0) {
            if (tile + AHEAD < tiles) { // no hardware prefetcher can guess the next rows
                HAL_LOCATE(Index, later, 4, tile + AHEAD, rank, axes)
                const i64 next = position(indices[later[2]], bound);
                for (i32 lane = 0; next >= 0 && lane < count && lane * sizeof(T) < FETCHED_BYTES;
                     lane += 64 / sizeof(T))
                    hal_prefetch(x + later[1] + next * stride + lane);
            }
            from += row * stride;
            HAL_VECTORIZE
            for (i32 lane = 0; lane < count; ++lane) to[lane] = from[lane];
            continue;
        }
#endif
#if HAL_CPU || GENERAL
        for (i32 lane = 0; lane < count; ++lane) {
            const i64 place = position(index_at(indices, at[2] + lane * steps[2], wide), bound);
            if (place >= 0) {
                to[lane * steps[0]] = from[place * stride + lane * steps[1]];
            } else {
                to[lane * steps[0]] = zero.at[0];
                bad_lane = bad_lane < 0 ? lane : bad_lane;
            }
        }
#else
        HAL_PACK(T, TILE) values;
        if (row >= 0 && (packed & 2) && count == TILE) {
            hal_load_pack(values, from + row * stride);
        } else {
            HAL_UNROLL
            for (i32 lane = TILE - 1; lane >= 0; --lane) {
                const i32 own = lane < count ? lane : 0;
                const i64 place = position((indices + at[2])[own * steps[2]], bound);
                values.at[lane] = zero.at[0];
                if (place >= 0) values.at[lane] = from[place * stride + own * steps[1]];
                else bad_lane = own;
            }
        }
        if ((packed & 1) && count == TILE) {
            hal_store_pack(values, to);
        } else {
            HAL_EACH(lane, TILE) if (lane < count) to[lane * steps[0]] = values.at[lane];
        }
#endif
        if (bad_lane >= 0 && raises)
            hal_report(report, 1, (i64)index_at(indices, at[2] + bad_lane * steps[2], wide));
    }
}
