// Visiting the true elements of a mask in order. The mask is contiguous and aligned to 16 bytes.
// Each group takes `span` neighbouring elements, a multiple of TILE.
#include "bits.h"

#define TILE (LANES * HAL_GROUP_SIZE)

// A bit for each of a word's bytes that is not zero.
HAL_FUNCTION u32 truths_of_word(u32 word) {
    const u32 high = (((word & 0x7f7f7f7fu) + 0x7f7f7f7fu) | word) & 0x80808080u;
    return high * 0x00204081u >> 28;
}

// A bit for each of the LANES elements from `first` that is true and lies before `stop`.
HAL_FUNCTION u32 truths(HAL_GLOBAL const u8 *mask, i64 first, i64 stop) {
    u32 bits = 0;
    if (first + LANES <= stop) {
        HAL_PACK(u32, 4) words;
        hal_load_pack(words, mask + first);
        HAL_EACH(k, 4) bits |= truths_of_word(words.at[k]) << 4 * k;
    } else {
        for (i32 k = 0; first + k < stop; ++k) bits |= (u32)(mask[first + k] != 0) << k;
    }
    return bits;
}

// `visit_true` numbers the true elements, and for each it writes to `target` as MODE says.
#define COMPRESS 0
#define EXPAND 1
#define OFFSETS 2
#ifdef MODE
HAL_FUNCTION void move(HAL_GLOBAL T *target, HAL_GLOBAL const T *source, i64 number, i64 offset) {
#if MODE == COMPRESS
    target[number] = source[offset];
#elif MODE == EXPAND
    target[offset] = source[number];
#else
    target[number] = (T)offset;
#endif
}
#endif

#if HAL_CPU
#define DENSE 62
#define LISTED 256
// A word with 1 in each byte where this one has no 0.
HAL_FUNCTION u64 true_bytes(u64 word) {
    const u64 low = 0x7f7f7f7f7f7f7f7f;
    return ((((word & low) + low) | word) & ~low) >> 7;
}
#endif

HAL_KERNEL void count_true(HAL_GLOBAL i64 *counts, HAL_GLOBAL const u8 *HAL_RESTRICT mask, i64 size,
                           i64 span) {
    const i64 start = hal_group_id(0) * span, stop = size - start < span ? size : start + span;
    u32 count = 0;
#if HAL_CPU
    i64 i = start;
#if !HAL_QUICK
    for (; i + 1024 <= stop; i += 1024) { // few enough words that no byte of their sum overflows
        HAL_GLOBAL const u64 *words = (HAL_GLOBAL const u64 *)(mask + i);
        u64 sums = 0;
        HAL_VECTORIZE
        for (i32 k = 0; k < 128; ++k) sums += true_bytes(words[k]);
        sums = (sums & 0x00ff00ff00ff00ff) + (sums >> 8 & 0x00ff00ff00ff00ff);
        count += (u32)(sums * 0x0001000100010001 >> 48);
    }
#endif
    for (; i < stop; ++i) count += mask[i] != 0;
#else
    HAL_GROUP_SCRATCH(u32, scratch);
    for (i64 i = start + hal_local_id(0) * LANES; i < stop; i += TILE)
        count += count_bits(truths(mask, i, stop));
    count = hal_group_sum(u32, count, scratch);
#endif
    if (hal_local_id(0) == 0) counts[hal_group_id(0)] = count;
}

// An element's offset is its place in the mask times `step` if `rank` is at most 1, and else comes
// from the walk. No more is written than was counted, even if the mask has changed since.
HAL_KERNEL void visit_true(HAL_GLOBAL T *HAL_RESTRICT target,
                           HAL_GLOBAL const T *HAL_RESTRICT source,
                           HAL_GLOBAL const u8 *HAL_RESTRICT mask, HAL_GLOBAL const i64 *counts,
                           i64 size, i64 span, i64 step, i32 rank, i64 axes[TABLE]) {
    const i64 start = hal_group_id(0) * span, stop = size - start < span ? size : start + span;
    const i32 id = hal_local_id(0);
    i64 next = 0;
    for (i64 group = id; group < hal_group_id(0); group += HAL_GROUP_SIZE) next += counts[group];
#if HAL_CPU && HAL_QUICK
    for (i64 i = start, end = next + counts[hal_group_id(0)]; i < stop && next < end; ++i) {
        if (!mask[i]) continue;
        HAL_LOCATE(i64, at, 1, i, rank, axes)
        move(target, source, next++, at[0]);
    }
#elif HAL_CPU
    // A branch on each element could not be predicted, but one on each 64 nearly always can.
    const i64 end = next + counts[hal_group_id(0)];
    const i64 width = rank > 1 ? axes[0] : size;
    i64 line_end = 0, origin = 0;
    // Scattered elements are listed and then moved together, so that their cache misses overlap.
    const i32 sparse = end - next < span / 8, rare = end - next < span / 256;
    i64 offsets[LISTED + 64], listed = 0;
    for (i64 first = start; first < stop; first += 64) {
        u64 bits = 0;
        if (first + 64 <= stop) {
            HAL_GLOBAL const u64 *words = (HAL_GLOBAL const u64 *)(mask + first);
            u64 any = 0;
            HAL_EACH(k, 8) any |= words[k];
            if (rare && !any) continue;
            HAL_EACH(k, 8) bits |= true_bytes(words[k]) * 0x0102040810204080 >> 56 << 8 * k;
        } else {
            for (i32 k = 0; first + k < stop; ++k) bits |= (u64)(mask[first + k] != 0) << k;
        }
        const i64 found = (i64)count_bits(bits), offset = origin + first * step;
        if (next + listed + found > end) break;
        if (first + 64 > line_end) {
            for (; bits; bits &= bits - 1) {
                const i64 i = first + lowest_bit(bits);
                if (i >= line_end) {
                    HAL_LOCATE(i64, at, 1, i, rank, axes)
                    origin = at[0] - i * step;
                    line_end = i - i % width + width;
                }
                offsets[listed++] = origin + i * step;
            }
        } else if (sparse) {
            i64 *list = offsets + listed;
            listed += found;
            do { // four at a time, since most words have no more; those too many are overwritten
                HAL_EACH(k, 4) {
                    *list++ = offset + lowest_bit(bits) * step;
                    if ((k < 2) & (MODE == COMPRESS)) hal_prefetch(source + (bits ? list[-1] : 0));
                    bits &= bits - 1;
                }
            } while (bits);
        } else if (found > DENSE && step == 1) { // whole runs at a time
            for (i64 k = 0; bits; bits &= bits + ((u64)1 << k)) {
                k = lowest_bit(bits);
                const i64 run = lowest_bit(~(bits >> k));
                for (i64 j = 0; j < run; ++j) move(target, source, next + j, offset + k + j);
                next += run;
            }
        } else {
            for (; bits; bits &= bits - 1)
                move(target, source, next++, offset + lowest_bit(bits) * step);
        }
        if (listed > (sparse ? LISTED : 0)) {
            for (i64 k = 0; k < listed; ++k) move(target, source, next + k, offsets[k]);
            next += listed, listed = 0;
        }
    }
    for (i64 k = 0; k < listed; ++k) move(target, source, next + k, offsets[k]);
#else
    // A tile's true places are listed in local memory first, so that both sides coalesce.
    HAL_LOCAL u16 places[TILE];
    HAL_GROUP_SCRATCH(i64, wide_scratch);
    HAL_GROUP_SCRATCH(u32, scratch);
    next = hal_group_sum(i64, next, wide_scratch);
    const i64 end = next + counts[hal_group_id(0)];
    i64 tile = start;
    do {
        const u32 bits = truths(mask, tile + id * LANES, stop);
        u32 total, slot = hal_group_scan(u32, count_bits(bits), &total, scratch);
        HAL_EACH(k, LANES) if (bits >> k & 1) places[slot++] = (u16)(id * LANES + k);
        hal_barrier();
        const i32 listed = end - next < (i64)total ? (i32)(end - next) : (i32)total;
        if (rank <= 1) {
            i32 k = id;
            for (; k + 3 * HAL_GROUP_SIZE < listed; k += 4 * HAL_GROUP_SIZE) {
                HAL_EACH(j, 4) {
                    const i32 own = k + j * HAL_GROUP_SIZE;
                    move(target, source, next + own, (tile + places[own]) * step);
                }
            }
            for (; k < listed; k += HAL_GROUP_SIZE)
                move(target, source, next + k, (tile + places[k]) * step);
        } else {
            for (i32 k = id; k < listed; k += HAL_GROUP_SIZE) {
                HAL_LOCATE(i64, at, 1, tile + places[k], rank, axes)
                move(target, source, next + k, at[0]);
            }
        }
        next += listed;
    } while ((tile += TILE) < stop);
#endif
}
