// The general loop, for any strides and any size. gpuhal.expressions.emitter fills in the marks.
//
// It takes a tile of up to PACK elements at a time (gpuhal.engines.walk.Tiling), in which an
// array's elements lie `steps[slot]` apart. On a GPU, `packed` has a bit for each array whose whole
// tiles can be moved as packs.
#undef HAL_MAX_AXES
#define HAL_MAX_AXES AXES

HAL_KERNEL void ${op}_strided($parameters, u64 packed, Index tiles, Index width, i32 rank,
                              Index steps[ARRAYS], Index axes[TABLE]) {
    $constants
    HAL_MOSTLY_ONCE
    HAL_FOR_AS(Index, tile, tiles) {
        HAL_LOCATE(Index, at, ARRAYS + 1, tile, rank, axes)
        const Index left = width - at[ARRAYS];
        const i32 count = left < PACK ? (i32)left : PACK;
#if HAL_CPU && HAL_QUICK
        HAL_PLAIN_LOOP
        for (i32 k = 0; k < count; ++k)
            $compute($name[at[$slot] + k * steps[$slot]] -> $name[at[$slot] + k * steps[$slot]])
#elif HAL_CPU
        // The common strides have loops of their own, so that each vectorises.
        $each(arrays) $type ${name}_tile[PACK]; $end
        $each(inputs) {
            HAL_GLOBAL const $type *from = $name + at[$slot];
            if (steps[$slot] == 1) {
                HAL_VECTORIZE for (i32 k = 0; k < count; ++k) ${name}_tile[k] = from[k];
            } else if (steps[$slot] == 0) {
                HAL_VECTORIZE for (i32 k = 0; k < count; ++k) ${name}_tile[k] = from[0];
            } else {
                for (i32 k = 0; k < count; ++k) ${name}_tile[k] = from[k * steps[$slot]];
            }
        } $end
        HAL_VECTORIZE
        for (i32 k = 0; k < count; ++k) $compute(${name}_tile[k] -> ${name}_tile[k])
        $each(outputs) {
            HAL_GLOBAL $type *to = $name + at[$slot];
            if (steps[$slot] == 1) {
                HAL_VECTORIZE for (i32 k = 0; k < count; ++k) to[k] = ${name}_tile[k];
            } else {
                for (i32 k = 0; k < count; ++k) to[k * steps[$slot]] = ${name}_tile[k];
            }
        } $end
#else
        // Every lane is computed, so that the packs stay in registers. Spare lanes repeat the
        // first.
        $each(arrays) HAL_PACK($type, PACK) ${name}_pack; $end
        $each(inputs)
            if ((packed >> $slot & 1) && count == PACK) {
                hal_load_pack(${name}_pack, $name + at[$slot]);
            } else {
                HAL_UNROLL
                for (i32 k = 0; k < PACK; ++k)
                    ${name}_pack.at[k] = $name[at[$slot] + (k < count ? k : 0) * steps[$slot]];
            }
        $end
        HAL_UNROLL
        for (i32 k = 0; k < PACK; ++k) $compute(${name}_pack.at[k] -> ${name}_pack.at[k])
        $each(outputs)
            if ((packed >> $slot & 1) && count == PACK) {
                hal_store_pack(${name}_pack, $name + at[$slot]);
            } else {
                HAL_UNROLL
                for (i32 k = 0; k < PACK; ++k)
                    if (k < count) $name[at[$slot] + k * steps[$slot]] = ${name}_pack.at[k];
            }
        $end
#endif
    }
}
