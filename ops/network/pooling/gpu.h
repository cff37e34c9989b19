// Pooling on a GPU, with a thread for each element of the result. A gradient gathers from the
// windows that cover an element, in order, so it needs no atomics.
#include "windows.h"

// `divisors` has a row for each of the result's last four axes, and then for each stride.
HAL_FUNCTION i64 quotient(i64 n, const i64 *divisors, i32 row) {
    return hal_quotient_i64(n, divisors[3 * row + 1], divisors[3 * row + 2]);
}

// Set the place on each of the last four axes, and return that on the first.
HAL_FUNCTION i64 locate(i64 *places, i64 flat, const i64 *divisors) {
    HAL_EACH(k, 4) {
        const i64 next = quotient(flat, divisors, 3 - k);
        places[3 - k] = flat - next * divisors[3 * (3 - k)];
        flat = next;
    }
    return flat;
}

#ifdef WINNERS
// With WINNERS, this stores how many positions after the window's first its greatest value lies.
HAL_KERNEL void pool_by_output(HAL_GLOBAL Y *y, HAL_GLOBAL const T *x, i64 first_group, i64 size,
                               i64 inner, i64 table[15], i64 divisors[21]) {
    const Slide deep = slide_of(table, 0), down = slide_of(table, 1), along = slide_of(table, 2);
    const i64 i = (first_group + hal_group_id(0)) * HAL_GROUP_SIZE + hal_local_id(0);
    if (i < size) {
        i64 at[4];
        const i64 outer = locate(at, i, divisors);
        const Span depths = span_at(deep, at[0]), heights = span_at(down, at[1]);
        const Span widths = span_at(along, at[2]);
        const i64 top = (outer * deep.extent + depths.low) * down.extent + heights.low;
        const i64 first = top * along.extent + widths.low;
        W fold = GREATEST ? -(W)HAL_INFINITY : 0;
        i32 winner = 0;
        for (i32 d = 0; d < (i32)(depths.high - depths.low); ++d) {
            for (i32 h = 0; h < (i32)(heights.high - heights.low); ++h) {
                const i64 line = (d * down.extent + h) * along.extent;
                HAL_GLOBAL const T *taps = x + (first + line) * inner + at[3];
                W sum = 0;
                for (i32 w = 0; w < (i32)(widths.high - widths.low); ++w, taps += inner) {
                    const W value = hal_widen(T, *taps);
                    sum += value;
                    if (GREATEST && beats(value, fold)) fold = value, winner = (i32)(line + w);
                }
                if (!GREATEST) fold += sum;
            }
        }
        if (!GREATEST) fold /= (W)depths.count * (W)heights.count * (W)widths.count;
        y[i] = WINNERS ? hal_cast(i32, Y, winner) : hal_cast(W, Y, fold);
    }
}
#else
// The positions of the windows that cover a place.
HAL_FUNCTION Span covering(Slide slide, i64 place, const i64 *divisors, i32 row) {
    const i64 padded = place + slide.padding, passed = padded - slide.taps + slide.stride;
    const Span span = {quotient(passed < 0 ? 0 : passed, divisors, row),
                       least(quotient(padded, divisors, row) + 1, slide.positions), 0};
    return span;
}

HAL_KERNEL void unpool_by_input(HAL_GLOBAL T *dx, HAL_GLOBAL const T *dy,
                                HAL_GLOBAL const i32 *winners, i64 first_group, i64 size, i64 inner,
                                i64 table[15], i64 divisors[21]) {
    const Slide deep = slide_of(table, 0), down = slide_of(table, 1), along = slide_of(table, 2);
    const i64 i = (first_group + hal_group_id(0)) * HAL_GROUP_SIZE + hal_local_id(0);
    if (i < size) {
        i64 at[4];
        const i64 outer = locate(at, i, divisors);
        const Span ds = covering(deep, at[0], divisors, 4), hs = covering(down, at[1], divisors, 5);
        const Span ws = covering(along, at[2], divisors, 6);
        W sum = 0;
        for (i64 d = ds.low; d < ds.high; ++d) {
            for (i64 h = hs.low; h < hs.high; ++h) {
                const Span depths = span_at(deep, d), heights = span_at(down, h);
                const i64 line = (outer * deep.positions + d) * down.positions + h;
                const i64 lines = (at[0] - depths.low) * down.extent + at[1] - heights.low;
                _Pragma("unroll 1") for (i64 w = ws.low; w < ws.high; ++w) {
                    const Span widths = span_at(along, w);
                    const i64 output = (line * along.positions + w) * inner + at[3];
                    const i64 own = lines * along.extent + at[2] - widths.low;
                    const W count = (W)depths.count * (W)heights.count * (W)widths.count;
                    const W given = hal_widen(T, dy[output]);
                    if (!GREATEST) sum += given / count;
                    else if (winners[output] == own) sum += given;
                }
            }
        }
        dx[i] = hal_narrow(T, sum);
    }
}
#endif
