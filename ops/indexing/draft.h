// A scatter may update a draft of `ref`, which is committed only if no error has been reported.
// The draft's type D is float32 for a 16-bit float, and otherwise both types are raw bits.
#if HAL_KIND(T) == HAL_FLOAT
#define drafted(x) hal_widen(T, x)
// A NaN stays one under every op, and widening it may have changed its bits.
HAL_FUNCTION T committed(T old, D draft) {
    const D wide = hal_widen(T, old);
    old.bits = wide != wide ? old.bits : hal_narrow(T, draft).bits;
    return old;
}
#else
#define drafted(x) (x)
#define committed(old, draft) (draft)
#endif

HAL_FUNCTION void copy_tile(HAL_GLOBAL T *ref, HAL_GLOBAL D *draft, i64 count, i64 ref_step,
                            i64 draft_step, i32 commits) {
    if (commits) {
        HAL_VECTORIZE
        for (i64 k = 0; k < count; ++k)
            ref[k * ref_step] = committed(ref[k * ref_step], draft[k * draft_step]);
    } else {
        HAL_VECTORIZE
        for (i64 k = 0; k < count; ++k) draft[k * draft_step] = drafted(ref[k * ref_step]);
    }
}

// Make the draft or commit it, a tile at a time (gpuhal.engines.walk.Tiling).
HAL_KERNEL void copy_draft(HAL_GLOBAL const u32 *report, HAL_GLOBAL T *HAL_RESTRICT ref,
                           HAL_GLOBAL D *HAL_RESTRICT draft, i32 commits, i64 tiles, i64 width,
                           i32 rank, i64 steps[2], i64 axes[TABLE]) {
    if (commits && report[0]) return;
    HAL_FOR(tile, tiles) {
        HAL_LOCATE(i64, at, 3, tile, rank, axes)
        const i64 count = hal_min(i64, width - at[2], TILE);
        if (steps[0] == 1 && steps[1] == 1)
            copy_tile(ref + at[0], draft + at[1], count, 1, 1, commits);
        else copy_tile(ref + at[0], draft + at[1], count, steps[0], steps[1], commits);
    }
}
