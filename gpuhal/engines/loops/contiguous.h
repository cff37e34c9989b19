// The loop for arrays that are all contiguous. gpuhal.expressions.emitter fills in the marks.
//
// The first `rounds` * IN_FLIGHT packs, of PACK elements each, move as wholes, and the rest moves
// one element at a time. A GPU packs all that is aligned. A CPU's compiler vectorises the second
// loop, and the first serves large arrays: it prefetches, and with `streams` it writes past the
// cache.
HAL_KERNEL void ${op}_contiguous($parameters, i32 rounds, i64 size, i32 streams) {
    $constants
    HAL_MOSTLY_ONCE
    HAL_FOR_AS(i32, turn, rounds) {
#if HAL_CPU
        const i64 start = (i64)turn * PACK;
        $each(inputs)
            for (i32 k = 0; k < PACK; k += 64 / (i32)sizeof($type))
                hal_prefetch($name + start + k + 1024 / sizeof($type));
        $end
        if (!streams) {
            HAL_VECTORIZE_FOR(WIDEST)
            for (i64 i = start; i < start + PACK; ++i) $compute($name[i] -> $name[i])
            continue;
        }
        $each(outputs) HAL_PACK($type, PACK) ${name}_pack; $end
        HAL_VECTORIZE_FOR(WIDEST)
        for (i32 lane = 0; lane < PACK; ++lane)
            $compute($name[start + lane] -> ${name}_pack.at[lane])
        $each(outputs) hal_stream_pack(${name}_pack, $name + start); $end
#else
        $each(arrays) HAL_PACK($type, PACK) ${name}_packs[IN_FLIGHT]; $end
        HAL_UNROLL
        for (i32 k = 0; k < IN_FLIGHT; ++k) {
            $each(inputs)
                hal_load_pack(${name}_packs[k], $name + (i64)(turn + k * rounds) * PACK);
            $end
        }
        HAL_UNROLL
        for (i32 k = 0; k < IN_FLIGHT; ++k) {
            HAL_UNROLL
            for (i32 lane = 0; lane < PACK; ++lane)
                $compute(${name}_packs[k].at[lane] -> ${name}_packs[k].at[lane])
            $each(outputs)
                hal_stream_pack(${name}_packs[k], $name + (i64)(turn + k * rounds) * PACK);
            $end
        }
#endif
    }
    if (streams) hal_finish_uncached();

    const i64 done = (i64)rounds * IN_FLIGHT * PACK;
    HAL_VECTORIZE_FOR(WIDEST)
    HAL_FOR(i, size - done) $compute($name[done + i] -> $name[done + i])
}
