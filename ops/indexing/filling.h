// Assigning through a mask that is broadcast, in a time that follows the elements that it chooses.
//
// The target has three kinds of axes. `masked` walks those along which the mask varies, and the
// mask is contiguous over them. Of the others, one may be `inner`: it is nearer in memory than
// those, and has `width` elements. `outer` walks the rest. Both walks give an offset in the target
// and one in `values`, as `inner` has a step in each. Unless `varies` is set, each value is
// `number`.
//
// A task has one of `across` shares of the inner axis and up to `depth` outer places, for
// `MASKED` elements of the mask.
HAL_KERNEL void fill_chosen(HAL_GLOBAL T *HAL_RESTRICT target,
                            HAL_GLOBAL const u8 *HAL_RESTRICT mask,
                            HAL_GLOBAL const T *HAL_RESTRICT values, T number[1], i32 varies,
                            i64 tasks, i64 mask_size, i64 width, i64 across, i64 outer_size,
                            i64 depth, i32 masked_rank, i32 outer_rank, i64 inner[2],
                            i64 masked[TABLE], i64 outer[TABLE]) {
    const i64 tiles = (mask_size - 1) / MASKED + 1;
    const T same = number[0];
    HAL_MOSTLY_ONCE
    HAL_FOR(task, tasks) {
        const i64 rest = task / across, share = task - rest * across, layer = rest / tiles;
        const i64 first = (rest - layer * tiles) * MASKED, top = layer * depth;
        const i64 bottom = outer_size - top < depth ? outer_size : top + depth;
#if HAL_CPU
        const i32 count = mask_size - first < MASKED ? (i32)(mask_size - first) : MASKED;
        u8 any = 0;
        for (i32 k = 0; k < count; ++k) any |= mask[first + k];
        if (!any) continue;
        const i64 most = (width - 1) / across + 1, start = share * most;
        const i64 length = width - start < most ? width - start : most;
        i64 places[MASKED], sources[MASKED];
        i32 chosen = 0;
        for (i32 k = 0; k < count; ++k) {
            if (!mask[first + k]) continue;
            HAL_LOCATE(i64, at, 2, first + k, masked_rank, masked)
            places[chosen] = at[0] + start * inner[0], sources[chosen++] = at[1] + start * inner[1];
        }
        for (i64 place = top; place < bottom; ++place) {
            HAL_LOCATE(i64, at, 2, place, outer_rank, outer)
            HAL_PLAIN_LOOP
            for (i32 k = 0; width == 1 && k < chosen; ++k)
                target[at[0] + places[k]] = varies ? values[at[1] + sources[k]] : same;
            for (i32 k = 0; width > 1 && k < chosen; ++k) {
                HAL_GLOBAL T *to = target + at[0] + places[k];
                if (varies) {
                    HAL_GLOBAL const T *from = values + at[1] + sources[k];
                    if (inner[0] == 1 && inner[1] == 1) {
                        for (i64 j = 0; j < length; ++j) to[j] = from[j];
                    } else {
                        HAL_PLAIN_LOOP
                        for (i64 j = 0; j < length; ++j) to[j * inner[0]] = from[j * inner[1]];
                    }
                } else {
                    for (i64 j = 0; j < length; ++j) to[j * inner[0]] = same;
                }
            }
        }
#else
        // Neighbouring threads have neighbours along the inner axis or, with none, in the mask.
        if (!mask[first]) continue;
        HAL_LOCATE(i64, own, 2, first, masked_rank, masked)
        HAL_MOSTLY_ONCE
        for (i64 place = top; place < bottom; ++place) {
            HAL_LOCATE(i64, at, 2, place, outer_rank, outer)
            HAL_MOSTLY_ONCE
            for (i64 j = share; j < width; j += across) {
                HAL_GLOBAL T *to = target + (own[0] + at[0] + j * inner[0]);
                if (varies) *to = values[own[1] + at[1] + j * inner[1]];
                else *to = same;
            }
        }
#endif
    }
}
