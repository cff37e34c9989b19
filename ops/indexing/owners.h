// ref[key, slice] = COMBINE(ref[key, slice], updates[i, slice]), for the key of each update i.
//
// combining.h explains T, R and COMBINE. A key outside [0, bound) is skipped. `report` holds an
// error if an earlier kernel of this op found one, and then nothing may change.
#include "bits.h"
#include "combining.h"
#include "position.h"

#define MARKS 16
#define RING (2 * MOST_AHEAD)

#ifdef COMBINE
HAL_FUNCTION R apply(R old, T update) { return element_from(combined(sum_from(old), update)); }
#else
HAL_FUNCTION R apply(R old, T update) { return update; }
#endif

// Ranges of 2^range_bits keys are dealt out by a hash, so that skewed keys spread over the owners.
HAL_FUNCTION u32 owner_of(i64 key, i32 range_bits, u32 owners) {
    return hal_mul_high_u32((u32)(key >> range_bits) * 0x9e3779b1u, owners);
}

#if !GENERAL
// All `count` elements are read before any is written, so that they become whole vectors.
HAL_FUNCTION void apply_run(HAL_GLOBAL R *to, HAL_GLOBAL const T *from, i32 count) {
    R run[16];
    HAL_EACH(k, 16) if (k < count) run[k] = apply(to[k], from[k]);
    HAL_EACH(k, 16) if (k < count) to[k] = run[k];
}

HAL_FUNCTION void apply_line(HAL_GLOBAL R *to, HAL_GLOBAL const T *from, i64 width, i32 dense,
                             i64 to_step, i64 from_step) {
    i64 j = 0;
    if (dense) {
        HAL_PLAIN_LOOP for (; j + 16 <= width; j += 16) apply_run(to + j, from + j, 16);
        HAL_PLAIN_LOOP for (; j + 4 <= width; j += 4) apply_run(to + j, from + j, 4);
    }
    HAL_PLAIN_LOOP
    for (; j < width; ++j) to[j * to_step] = apply(to[j * to_step], from[j * from_step]);
}

// Apply eight updates of one element each, if all their keys are their own places, and say if so.
// The keys are read before any store. A processor that may not guess a store's address, as under
// Spectre mitigations, would otherwise stall at each one.
HAL_FUNCTION i32 apply_eight(HAL_GLOBAL R *ref, HAL_GLOBAL const T *updates,
                             HAL_GLOBAL const I *keys, i64 bound, i64 key_stride, i64 stride) {
    i64 own[8];
    i32 plain = 1, alike = 1;
    HAL_EACH(k, 8) own[k] = keys[k], plain &= (u64)own[k] < (u64)bound;
    if (!plain) return 0;
    hal_prefetch(keys + 128);
    if (own[7] == own[0]) {
        HAL_EACH(k, 8) alike &= own[k] == own[0];
        if (alike) { // sorted keys come in runs, and a sum in a register need not wait for a store
            R held = ref[own[0] * key_stride];
            HAL_EACH(k, 8) held = apply(held, updates[k * stride]);
            ref[own[0] * key_stride] = held;
            return 1;
        }
    }
    HAL_EACH(k, 8)
        ref[own[k] * key_stride] = apply(ref[own[k] * key_stride], updates[k * stride]);
    return 1;
}
#endif

// Scatter for CPUs. A task takes one line of the slices, and the keys of one owner. It reads all
// the keys in order and applies its own, so there are no conflicts and no reordering.
//
// A line is `any_width` elements of a slice; the walk over the lines has the operands ref and
// updates. WIDTH is 0, or promises that lines are that many neighbours. `ahead` updates are
// prefetched at a time. It is 0 only for one owner of single elements that stay in the cache.
HAL_KERNEL void scatter_by_owners(HAL_GLOBAL u32 *report, HAL_GLOBAL R *HAL_RESTRICT ref,
                                  HAL_GLOBAL const T *HAL_RESTRICT updates,
                                  HAL_GLOBAL const I *HAL_RESTRICT keys, i32 wide, i64 count,
                                  i64 bound, i64 key_stride, i64 update_stride, i64 any_width,
                                  i64 ref_step, i64 update_step, i64 steps, u32 owners,
                                  i32 range_bits, u32 ahead, i32 raises, i32 rank,
                                  i64 axes[TABLE]) {
    if (report[0]) return;
    HAL_FOR(task, steps * owners) {
        const u32 owner = (u32)(task % owners);
        HAL_LOCATE(i64, at, 2, task / owners, rank, axes)
        HAL_GLOBAL R *to = ref + at[0];
        HAL_GLOBAL const T *from = updates + at[1];
        i64 bad = -1;
#if GENERAL
        for (i64 i = 0; i < count; ++i) {
            const i64 key = position(index_at(keys, i, wide), bound);
            bad = key < 0 && bad < 0 ? i : bad;
            if (key < 0 || owner_of(key, range_bits, owners) != owner) continue;
            for (i64 j = 0; j < any_width; ++j) {
                HAL_GLOBAL R *target = to + key * key_stride + j * ref_step;
                *target = apply(*target, from[i * update_stride + j * update_step]);
            }
        }
#else
        for (i64 i = 0; (WIDTH == 0) & !ahead & (i < count);) {
            while (i + 8 <= count && apply_eight(to, from + i * update_stride, keys + i, bound,
                                                 key_stride, update_stride))
                i += 8;
            for (const i64 stop = i + 64; i < stop && i < count; ++i) {
                const i64 key = position(keys[i], bound), target = key * key_stride;
                if (key >= 0) to[target] = apply(to[target], from[i * update_stride]);
                else if (bad < 0) bad = i;
            }
        }

        // An update's lines are prefetched as it enters a ring, and it is applied as it leaves.
        const i64 width = WIDTH > 0 ? WIDTH : any_width;
        const i32 dense = (WIDTH > 0) | ((ref_step == 1) & (update_step == 1));
        const i32 fetched = dense ? (i32)hal_min(i64, width * sizeof(R), FETCHED_BYTES) : 1;
        i64 targets[RING], sources[RING];
        u32 entered = 0, left = 0;
        for (i64 first = 0; ahead && first < count; first += MARKS) {
            // This owner's updates are marked with no branch, since none could be predicted.
            u32 marks = 0;
            hal_prefetch(keys + first + 256);
            hal_prefetch(keys + first + 256 + MARKS / 2);
            HAL_PLAIN_LOOP
            for (i64 i = count - first < MARKS ? count : first + MARKS; i-- > first;)
                marks += marks + (owner_of(position(keys[i], bound), range_bits, owners) == owner);
            for (; marks; marks &= marks - 1) {
                const i64 i = first + lowest_bit(marks), key = position(keys[i], bound);
                if (key < 0) {
                    bad = bad < 0 ? i : bad;
                    continue;
                }
                const i64 target = key * key_stride, source = i * update_stride;
                HAL_PLAIN_LOOP
                for (i32 byte = 0; byte < fetched; byte += 64) {
                    hal_prefetch((HAL_GLOBAL u8 *)(to + target) + byte);
                    hal_prefetch((HAL_GLOBAL const u8 *)(from + source) + byte);
                }
                if (entered - left == ahead) {
                    const u32 k = left++ % RING;
                    apply_line(to + targets[k], from + sources[k], width, dense, ref_step,
                               update_step);
                }
                targets[entered % RING] = target, sources[entered++ % RING] = source;
            }
        }
        for (; left != entered; ++left)
            apply_line(to + targets[left % RING], from + sources[left % RING], width, dense,
                       ref_step, update_step);
#endif
        if (bad >= 0 && raises) hal_report(report, 1, index_at(keys, bad, wide));
    }
}
