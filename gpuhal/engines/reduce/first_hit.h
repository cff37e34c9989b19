// Searching contiguous lines of bools for the first that equals `wanted`, a BLOCK at a time.
// Nothing after the block that has it is read. On a GPU, each line is aligned to 16 bytes.
//
// A line has `parts` groups. Several draw its blocks in order from a counter, and a hit runs that
// counter out. They leave the first block with a hit for a second launch, which `resumes` there.
// `progress` has two words for each line, which start as zeros: the counter, and how many blocks
// from the end that hit lies.

// Return the place of the first hit from `first` to `stop`, or BLOCK.
HAL_FUNCTION u32 one_by_one(HAL_GLOBAL const u8 *x, i32 first, i32 stop, i32 wanted) {
    HAL_MOSTLY_ONCE
    for (i32 k = first; k < stop; ++k)
        if ((x[k] != 0) == wanted) return k;
    return BLOCK;
}

#if HAL_CPU
#define STRETCH 512
#define group_min(x) (x)
#define group_max(x) (x)

HAL_FUNCTION u32 own_hit(HAL_GLOBAL const u8 *x, i32 count, i32 wanted) {
    i32 first = 0;
    for (; first + STRETCH <= count; first += STRETCH) {
        u8 most = 0, least = 255;
        if (wanted) {
            for (i32 k = 0; k < STRETCH; ++k) most |= x[first + k];
        } else {
            for (i32 k = 0; k < STRETCH; ++k) least = hal_min(u8, least, x[first + k]);
        }
        if (most != 0 || least == 0) break;
    }
    return one_by_one(x, first, count, wanted);
}
#else
#define group_min(x) hal_group_min(u32, x, scratch)
#define group_max(x) hal_group_max(u32, x, scratch)

HAL_FUNCTION u32 own_hit(HAL_GLOBAL const u8 *x, i32 count, i32 wanted) {
    i32 suspect = BLOCK; // this thread's first pack that has a hit, or is cut short
    HAL_EACH(turn, BLOCK / (16 * HAL_GROUP_SIZE)) {
        const i32 first = 16 * (turn * HAL_GROUP_SIZE + hal_local_id(0));
        u32 hits = first < count;
        if (first + 16 <= count) {
            HAL_PACK(u32, 4) words;
            hal_load_pack(words, x + first);
            hits = 0;
            HAL_EACH(k, 4) {
                const u32 word = words.at[k], zeros = (word - 0x01010101u) & ~word & 0x80808080u;
                hits |= wanted ? word : zeros;
            }
        }
        suspect = hits && first < suspect ? first : suspect;
    }
    return one_by_one(x, suspect, suspect + 16 < count ? suspect + 16 : count, wanted);
}
#endif

// If Y is a bool, the result is that of `any` or `all`, and else that of `argmax` or `argmin`.
HAL_KERNEL void first_hit(HAL_GLOBAL Y *y, HAL_GLOBAL u32 *progress, HAL_GLOBAL const u8 *x,
                          i64 first_group, i64 length, i64 line_step, i32 parts, i32 resumes,
                          i32 wanted) {
#if !HAL_CPU
    HAL_GROUP_SCRATCH(u32, scratch);
#endif
    const i64 line = (first_group + hal_group_id(0)) / parts;
    const u32 blocks = (u32)((length - 1) / BLOCK + 1);
    const i32 leads = hal_local_id(0) == 0;
    u32 next = resumes ? blocks - progress[2 * line + 1] : 0, block, hit;
    do {
        if (parts > 1) next = leads ? hal_atomic_add(u32, progress + 2 * line, 1) : 0;
        block = group_max(next);
        const i64 start = block < blocks ? (i64)block * BLOCK : length;
        const i32 count = length - start < BLOCK ? (i32)(length - start) : BLOCK;
        hit = group_min(own_hit(x + line * line_step + start, count, wanted));
        next = block + 1;
    } while (hit == BLOCK && next < blocks);

    if (leads && parts > 1 && hit < BLOCK) {
        hal_atomic_max(u32, progress + 2 * line, blocks);
        hal_atomic_max(u32, progress + 2 * line + 1, blocks - block);
    } else if (leads && parts == 1) {
#if HAL_KIND(Y) == HAL_BOOL
        y[line] = (hit < BLOCK) == wanted;
#else
        y[line] = hit < BLOCK ? (i64)block * BLOCK + hit : 0;
#endif
    }
}
