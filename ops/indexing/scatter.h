// ref[key, slice] = COMBINE(ref[key, slice], updates[i, slice]), for the key of each update i.
//
// T is the type of the updates, and R that of ref. COMBINE is one of the dialect's hal_add and its
// kin, or undefined if updates replace. A key outside [0, bound) is skipped. `report` holds an
// error if an earlier kernel of this op found one, and then nothing may change.
#include "position.h"

#ifdef COMBINE
#define APPLY(target, update) \
    target = hal_narrow(R, COMBINE(T, hal_widen(R, target), hal_widen(T, update)))
#else
#define APPLY(target, update) target = update
#endif

// Owner ranges, for CPUs. A task takes one line of the slices, and the keys of one owner. It reads
// all the keys in order and applies its own, so there are no conflicts and no reordering.
//
// Ranges of 2^range_bits keys are dealt out by a hash, so that skewed keys spread over the owners.
// A line is `width` elements of a slice; the walk over the lines has the operands ref and updates.
#if HAL_CPU
#define BATCH 512
#else
#define BATCH 1 // a GPU would keep longer lists in slow private memory
#endif
#define AHEAD 8
HAL_KERNEL void scatter_by_owners(HAL_GLOBAL u32 *report, HAL_GLOBAL R *HAL_RESTRICT ref,
                                  HAL_GLOBAL const T *HAL_RESTRICT updates,
                                  HAL_GLOBAL const I *HAL_RESTRICT keys, i64 count, i64 bound,
                                  i64 key_stride, i64 update_stride, i64 width, i64 ref_step,
                                  i64 update_step, i64 lines, i32 owners, i32 range_bits,
                                  i32 raises, i32 rank, i64 axes[TABLE]) {
    if (report[0]) return;
    HAL_FOR(task, lines * owners) {
        const u32 owner = (u32)(task % owners);
        HAL_LOCATE(i64, at, 2, task / owners, rank, axes)
        HAL_GLOBAL R *line = ref + at[0];
        HAL_GLOBAL const T *line_updates = updates + at[1];
        i64 bad = -1;

        if (width == 1 && owners == 1) {
            for (i64 i = 0; i < count;) {
#if HAL_CPU
                // Eight keys are read before any store. A processor that may not guess a store's
                // address, as under Spectre mitigations, would otherwise stall at each one.
#define EIGHT(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7)
#define READ(k) const u64 key##k = (u64)(i64)keys[i + k]; plain &= key##k < (u64)bound;
#define WRITE(k) APPLY(line[(i64)key##k * key_stride], line_updates[(i + k) * update_stride]);
                for (; i + 8 <= count; i += 8) {
                    i32 plain = 1;
                    EIGHT(READ)
                    if (!plain) break;
                    hal_prefetch(keys + i + 128);
                    EIGHT(WRITE)
                }
#endif
                for (const i64 stop = i + 64; i < stop && i < count; ++i) {
                    const i64 key = position(keys[i], bound);
                    if (key >= 0) APPLY(line[key * key_stride], line_updates[i * update_stride]);
                    else if (bad < 0) bad = i;
                }
            }
        } else {
            for (i64 first = 0; first < count; first += BATCH) {
                // Pick out this owner's updates with no branch, since none could be predicted.
                i64 targets[BATCH], sources[BATCH];
                i32 mine = 0;
                for (i64 i = first; i < count && i < first + BATCH; ++i) {
                    const i64 key = position(keys[i], bound);
                    const u32 hash = (u32)(key >> range_bits) * 0x9e3779b1u;
                    targets[mine] = key * key_stride;
                    sources[mine] = i * update_stride;
                    mine += (key >= 0) & (hal_mul_high_u32(hash, (u32)owners) == owner);
                    bad = ((key < 0) & (bad < 0)) ? i : bad;
                }
                const i32 fetched =
                    ref_step != 1 ? 1 : width * sizeof(R) < 512 ? width * sizeof(R) : 512;
                for (i32 k = 0; k < mine; ++k) {
                    const i32 later = k + AHEAD < mine ? k + AHEAD : k;
                    for (i32 byte = 0; byte < fetched; byte += 64) {
                        hal_prefetch((HAL_GLOBAL u8 *)(line + targets[later]) + byte);
                        hal_prefetch((HAL_GLOBAL const u8 *)(line_updates + sources[later]) + byte);
                    }
                    (void)later;
                    HAL_GLOBAL R *to = line + targets[k];
                    HAL_GLOBAL const T *from = line_updates + sources[k];
                    if (ref_step == 1 && update_step == 1 && width >= 8) {
                        HAL_VECTORIZE
                        for (i64 j = 0; j < width; ++j) APPLY(to[j], from[j]);
                    } else {
                        for (i64 j = 0; j < width; ++j)
                            APPLY(to[j * ref_step], from[j * update_step]);
                    }
                }
            }
        }
        if (bad >= 0 && raises) hal_report(report, 1, (i64)keys[bad]);
    }
}

#if ADDS && HAL_KIND(T) == HAL_FLOAT && HAL_BITS(T) == 32
// The dialect adds a tiny float32 in a loop, which stalls where many threads meet. Zeros are common
// and need none: adding -0.0 changes nothing, and adding 0.0 changes only a -0.0.
HAL_FUNCTION void apply_atomically(HAL_GLOBAL T *target, T update) {
    const u32 bits = hal_f32_bits(update);
    if (bits << 1) ATOMIC(T, target, update);
    else if (!bits) hal_atomic_cas(u32, (HAL_GLOBAL u32 *)target, 1u << 31, 0);
}
#else
#define apply_atomically(target, update) ATOMIC(T, target, update)
#endif

// A thread for each element of each update, in no order. The walk's operands are ref, updates and
// keys. ATOMIC is hal_atomic_add or its kin. With `raises` this checks the keys, as the owners do.
HAL_KERNEL void scatter_atomically(HAL_GLOBAL u32 *report, HAL_GLOBAL T *ref,
                                   HAL_GLOBAL const T *HAL_RESTRICT updates,
                                   HAL_GLOBAL const I *HAL_RESTRICT keys, i64 bound, i64 key_stride,
                                   i32 negate, i32 raises, Index steps, i32 rank,
                                   Index axes[TABLE]) {
    if (!raises && report[0]) return;
    HAL_FOR_AS(Index, step, steps) {
        HAL_LOCATE(Index, at, 3, step, rank, axes)
        const T update = updates[at[1]];
        const i64 key = position(keys[at[2]], bound);
        const T signed_update = negate ? (T)-update : update;
        if (key >= 0) apply_atomically(ref + at[0] + key * key_stride, signed_update);
        else if (raises) hal_report(report, 1, (i64)keys[at[2]]);
    }
}

// Report a zero among the integer updates that are not skipped. The walk is as above.
HAL_KERNEL void find_zero_divisor(HAL_GLOBAL u32 *report, HAL_GLOBAL const T *updates,
                                  HAL_GLOBAL const I *keys, i64 bound, u32 code, Index steps,
                                  i32 rank, Index axes[TABLE]) {
    HAL_FOR_AS(Index, step, steps) {
        HAL_LOCATE(Index, at, 3, step, rank, axes)
        if (updates[at[1]] == 0 && position(keys[at[2]], bound) >= 0) hal_report(report, code, 0);
    }
}
