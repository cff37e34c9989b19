#include "position.h"

#define RUN (sizeof(T) < 4 ? 16 / (i32)sizeof(T) : 4)

// Say whether each of some signed indices is its own place. This vectorises, with no comparison.
HAL_FUNCTION i32 all_plain(HAL_GLOBAL const I *indices, i32 count, i64 bound) {
    u64 signs = 0;
    for (i32 k = 0; k < count; ++k) signs |= (u64)indices[k] | ((u64)bound - 1 - (u64)indices[k]);
    return !(signs >> 63);
}

// For GPUs: move IN_FLIGHT rows of one unit, which lie a group apart so that a thread's addresses
// differ by constants. Unless `whole`, some lie past `count`. `bad` gets the first bad one's place.
HAL_FUNCTION void gather_units(HAL_GLOBAL T *out, HAL_GLOBAL const T *x,
                               HAL_GLOBAL const I *indices, i64 bound, i64 stride, Index first,
                               Index count, i32 whole, Index *bad) {
    HAL_PACK(T, 1) values[IN_FLIGHT];
    I chosen[IN_FLIGHT];
    i32 present[IN_FLIGHT];
    HAL_EACH(k, IN_FLIGHT) present[k] = whole || first + k * HAL_GROUP_SIZE < count;
    HAL_EACH(k, IN_FLIGHT) chosen[k] = present[k] ? indices[first + k * HAL_GROUP_SIZE] : 0;
    HAL_EACH(k, IN_FLIGHT) {
        const i64 row = present[k] ? position(chosen[k], bound) : -1;
        hal_zero_pack(values[k]);
        if (row >= 0) hal_load_pack(values[k], x + row * stride);
        else if (present[k] && *bad < 0) *bad = first + k * HAL_GROUP_SIZE;
    }
    HAL_EACH(k, IN_FLIGHT)
        if (present[k]) hal_store_pack(values[k], out + (first + k * HAL_GROUP_SIZE));
}

// The common gather: `out` and `indices` are contiguous, and a row of x is `width` neighbours of
// type T, or one if SINGLE.
//
// On a GPU a team of threads shares a row, and `divider` has its size, magic and shift. With
// HAL_RESTRICT, NVIDIA's compiler would save registers by storing each value before the next load.
//
// A CPU prefetches the row that lies `ahead`, unless that is 0, and with `streams` it writes past
// its cache.
HAL_KERNEL void gather_rows(HAL_GLOBAL u32 *report, HAL_GLOBAL T *out, HAL_GLOBAL const T *x,
                            HAL_GLOBAL const I *indices, i64 bound, i64 stride,
                            i32 raises, i32 streams, i32 ahead, Index tasks, Index count,
                            Index width, Index divider[3]) {
    Index bad = -1;
#if HAL_CPU
    HAL_PACK(T, 1) zero, value;
    hal_zero_pack(zero);
    const Index length = SINGLE ? 1 : width;
    const i64 fetched = hal_min(i64, length, FETCHED_BYTES / sizeof(T));
    HAL_FOR(batch, tasks) {
        const i64 first = batch * BATCH, stop = count - first < BATCH ? count : first + BATCH;
        const i32 fetches = ahead && stop + ahead <= count;
#if SINGLE // a batch that needs no wrapping and has no error is moved with no branch
        if (stop - first == BATCH && all_plain(indices + first, BATCH, bound)) {
            HAL_PLAIN_LOOP
            for (i64 i = first; i < stop; i += RUN) {
                HAL_PACK(T, RUN) run;
                hal_prefetch(indices + i + 256);
                if (fetches) { HAL_EACH(k, RUN) hal_prefetch(x + indices[i + k + ahead] * stride); }
                HAL_EACH(k, RUN) run.at[k] = x[indices[i + k] * stride];
                if (streams) hal_stream_pack(run, out + i);
                else { HAL_EACH(k, RUN) out[i + k] = run.at[k]; }
            }
            continue;
        }
#endif
        HAL_PLAIN_LOOP
        for (i64 i = first; i < stop; ++i) {
            HAL_PLAIN_LOOP
            for (i32 k = 0; fetches && k < fetched; k += 64 / sizeof(T))
                hal_prefetch(x + position(indices[i + ahead], bound) * stride + k);
            const i64 row = position(indices[i], bound);
            HAL_GLOBAL T *to = out + i * length;
            HAL_GLOBAL const T *from = x + row * stride;
            if (row < 0) {
                bad = bad < 0 ? i : bad;
                HAL_PLAIN_LOOP
                for (i64 k = 0; k < length; ++k) to[k] = zero.at[0];
            } else if (streams && sizeof(T) == 16) {
                HAL_PLAIN_LOOP
                for (i64 k = 0; k < length; ++k) {
                    hal_load_pack(value, from + k);
                    hal_stream_pack(value, to + k);
                }
            } else {
                for (i64 k = 0; k < length; ++k) to[k] = from[k];
            }
        }
    }
    if (streams) hal_finish_uncached();
#elif SINGLE
    HAL_MOSTLY_ONCE
    HAL_FOR_AS(Index, task, tasks) {
        const Index first = task * IN_FLIGHT - (task & (HAL_GROUP_SIZE - 1)) * (IN_FLIGHT - 1);
        if (first + (IN_FLIGHT - 1) * HAL_GROUP_SIZE < count)
            gather_units(out, x, indices, bound, stride, first, count, 1, &bad);
        else gather_units(out, x, indices, bound, stride, first, count, 0, &bad);
    }
#else
    HAL_MOSTLY_ONCE
    HAL_FOR_AS(Index, task, tasks) {
        const Index team = divider[0];
        const Index i = HAL_JOIN(hal_quotient_, Index)(task, divider[1], divider[2]);
        const Index column = task - i * team;
        const i64 row = position(indices[i], bound);
        HAL_PACK(T, 1) values[IN_FLIGHT];
        HAL_EACH(k, IN_FLIGHT) {
            hal_zero_pack(values[k]);
            if (row >= 0 && column + k * team < width)
                hal_load_pack(values[k], x + row * stride + (column + k * team));
        }
        HAL_EACH(k, IN_FLIGHT) {
            if (column + k * team < width)
                hal_store_pack(values[k], out + (i * width + column + k * team));
        }
        bad = row < 0 && bad < 0 ? i : bad;
    }
#endif
    if (bad >= 0 && raises) hal_report(report, 1, (i64)indices[bad]);
}
