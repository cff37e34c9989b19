// Copying many strided pieces into one array. Each lies in one of the sources, and pieces.py fills
// in a parameter for each of those.
//
// `table` has a row for each task, which is a share of one piece. The row has a Head, and then an
// Axis for each of `rank` axes, fastest first. Offsets and steps count elements.
typedef struct { i64 source, from, to, first, stop; } Head;
typedef struct { i64 extent, from_step, to_step; } Axis;
#define WORDS(Type) ((i32)(sizeof(Type) / sizeof(i64)))

HAL_KERNEL void copy_pieces(HAL_GLOBAL T *HAL_RESTRICT out, HAL_GLOBAL const i64 *table,
                            $parameters, i64 first_group, i64 tasks, i32 rank) {
#if HAL_CPU
    HAL_FOR(task, tasks)
#else
    const i64 task = first_group + hal_group_id(0);
#endif
    {
        HAL_GLOBAL const i64 *row = table + task * (WORDS(Head) + rank * WORDS(Axis));
        HAL_GLOBAL const Head *head = (HAL_GLOBAL const Head *)row;
        HAL_GLOBAL const Axis *axes = (HAL_GLOBAL const Axis *)(row + WORDS(Head));
        const i64 stop = head->stop;
        const i32 which = (i32)head->source;
        HAL_GLOBAL const T *source = source0;
        $choice
        HAL_MOSTLY_ONCE
        for (i64 i = head->first + hal_local_id(0); i < stop;) {
            i64 from = head->from, to = head->to, rest = i, left = stop - i;
            HAL_MOSTLY_ONCE
            for (i32 axis = 0; axis < rank; ++axis) {
                const i64 extent = axes[axis].extent, next = axis + 1 < rank ? rest / extent : 0;
                const i64 place = rest - next * extent;
                from += place * axes[axis].from_step, to += place * axes[axis].to_step;
                if (axis == 0 && extent - place < left) left = extent - place;
                rest = next;
            }
            const i64 from_step = axes[0].from_step, to_step = axes[0].to_step;
#if HAL_CPU
            if (from_step == 1 && to_step == 1) {
                HAL_VECTORIZE for (i64 k = 0; k < left; ++k) out[to + k] = source[from + k];
            } else {
                HAL_PLAIN_LOOP
                for (i64 k = 0; k < left; ++k) out[to + k * to_step] = source[from + k * from_step];
            }
            i += left;
#else
            // A thread goes on along the fastest axis for as long as that lasts.
            const i32 count = (i32)(left - 1) / HAL_GROUP_SIZE + 1;
            for (i32 k = 0; k < count; ++k) {
                const i64 along = k * HAL_GROUP_SIZE;
                out[to + along * to_step] = source[from + along * from_step];
            }
            i += count * HAL_GROUP_SIZE;
#endif
        }
    }
}
