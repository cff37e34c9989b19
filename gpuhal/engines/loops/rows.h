// A CPU's loop for arrays that each have a small stride along a tile. gpuhal.expressions.emitter
// fills in the marks, that stride as `step` among them, so the compiler vectorises with no copies.
//
// A tile has up to TILE places, each of GROUP elements that lie `inner` apart. With `streams`,
// whole packs of PACK elements are written past the cache. The parameters are those of strided.h.
#define PLACES (PACK / GROUP)
#undef HAL_MAX_AXES
#define HAL_MAX_AXES AXES

HAL_KERNEL void ${op}_rows($parameters, u64 streams, i64 tiles, i64 width, i32 rank,
                           i64 steps[ARRAYS], i64 axes[TABLE]) {
    $constants
    i64 at[ARRAYS + 1], following = 0;
    HAL_FOR(tile, tiles) {
        // A thread's tiles are consecutive, so most are one step further on the first axis.
        if (following-- > 0) {
            for (i32 k = 0; k <= ARRAYS; ++k) at[k] += axes[3 + k];
        } else {
            HAL_LOCATE(i64, found, ARRAYS + 1, tile, rank, axes)
            for (i32 k = 0; k <= ARRAYS; ++k) at[k] = found[k];
            following = rank ? axes[0] - 1 - tile % axes[0] : 0;
        }
        const i64 left = width - at[ARRAYS], count = left < TILE ? left : TILE;
        i64 done = 0;
#if GROUP > 4 // vectors lie along a group, since shuffling so many places apart would take longer
        HAL_PLAIN_LOOP
        for (; done < count; ++done) {
            $each(outputs) $type ${name}_group[GROUP]; $end
            HAL_EACH(j, GROUP) $compute($name[at[$slot] + done * $step + j * $inner]
                                        -> ${name}_group[j])
            $each(outputs)
                HAL_EACH(j, GROUP) $name[at[$slot] + done * $step + j * $inner] = ${name}_group[j];
            $end
        }
#elif !IN_PLACE
        for (; streams && done + PLACES <= count; done += PLACES) {
            $each(outputs) HAL_PACK($type, PACK) ${name}_pack; $end
            $each(inputs)
                for (i32 k = 0; k < PLACES * $step; k += 64 / (i32)sizeof($type))
                    hal_prefetch($name + at[$slot] + done * $step + k + 1024 / sizeof($type));
            $end
            HAL_VECTORIZE_FOR(WIDEST)
            for (i32 i = 0; i < PLACES; ++i) {
                HAL_EACH(j, GROUP) $compute($name[at[$slot] + (done + i) * $step + j * $inner]
                                            -> ${name}_pack.at[i * GROUP + j])
            }
            $each(outputs) hal_stream_pack(${name}_pack, $name + at[$slot] + done * GROUP); $end
        }
#endif
        HAL_VECTORIZE_FOR(WIDEST)
        for (i64 i = done; i < count; ++i) {
            HAL_EACH(j, GROUP) $compute($name[at[$slot] + i * $step + j * $inner]
                                        -> $name[at[$slot] + i * $step + j * $inner])
        }
    }
    if (streams) hal_finish_uncached();
}
