// For CPUs: sums and extremes of real numbers that lie side by side in lines.
//
// A *piece* is one part of a line. A task reads STREAMS pieces at once, which lie far apart and so
// keep more loads in flight. A stretch of each is folded plainly, and only then joins its state.
#include "states.h"

#if FOLD == SUM
#define joined(a, b) plus(a, b)
#define no_value() ((V)0)
#else
#define joined(a, b) better(a, b)
#define no_value() worst()
#endif
#define VALUE(stream, i) value_of(x[x_at[stream] + (i)], w[w_at[stream] + (i)])

#if INEXACT
#define LANES 8
#define BLOCK (4 * LANES) // two short runs of additions err less than one long one
#define STRETCH (8 * BLOCK)
#if HAL_HOST_CLANG // which would split an array among vectors of two
typedef V Lanes __attribute__((ext_vector_type(LANES)));
#else
typedef V Lanes[LANES];
#endif
#else
#define STRETCH 8192 // of 16-bit integers, which then fit a V
#endif

HAL_FUNCTION void fold_stretch(V *totals, HAL_GLOBAL const T *x, HAL_GLOBAL const T *w,
                               const i64 *x_at, const i64 *w_at, i64 first, i64 end) {
#if INEXACT
    Lanes lanes[STREAMS], block[STREAMS];
    HAL_EACH(s, STREAMS) HAL_EACH(k, LANES) lanes[s][k] = no_value();
    _Pragma("nounroll")
    while (first + LANES <= end) {
        const i64 last = least(first + BLOCK, end) - LANES;
        HAL_EACH(s, STREAMS) HAL_EACH(k, LANES) block[s][k] = no_value();
        _Pragma("nounroll")
        for (; first <= last; first += LANES)
            HAL_EACH(s, STREAMS) HAL_EACH(k, LANES) block[s][k] = joined(block[s][k], VALUE(s, first + k));
        HAL_EACH(s, STREAMS) HAL_EACH(k, LANES) lanes[s][k] = joined(lanes[s][k], block[s][k]);
    }
    HAL_EACH(s, STREAMS) {
        HAL_EACH(k, 4) lanes[s][k] = joined(lanes[s][k], lanes[s][k + 4]);
        totals[s] = joined(joined(lanes[s][0], lanes[s][2]), joined(lanes[s][1], lanes[s][3]));
    }
    _Pragma("nounroll")
#else
    HAL_EACH(s, STREAMS) totals[s] = no_value();
#endif
    for (; first < end; ++first) HAL_EACH(s, STREAMS) totals[s] = joined(totals[s], VALUE(s, first));
}

HAL_FUNCTION State state_of(V total) {
    State state = nothing();
    state.value = hal_cast(V, W, total);
    return state;
}

// `kept` walks the lines, and gives a line's offsets in x, y and w. A line's last part has `extra`
// more values than the others.
HAL_KERNEL void reduce_lines(HAL_GLOBAL R *y, HAL_GLOBAL u64 *partial, HAL_GLOBAL const T *x,
                             HAL_GLOBAL const T *w, i64 first_group, F divisor, i32 root, i32 rank,
                             i64 tasks, i64 pieces, i64 parts, i64 part_length, i64 extra,
                             i64 kept[KEPT_TABLE]) {
    HAL_FOR(task, tasks) {
        i64 x_at[STREAMS], y_at[STREAMS], w_at[STREAMS], part_of[STREAMS];
        for (i32 s = 0; s < STREAMS; ++s) { // a spare stream repeats the first
            const i64 piece = task + s * tasks < pieces ? task + s * tasks : task;
            const i64 line = parts > 1 ? piece / parts : piece;
            HAL_LOCATE(i64, at, 3, line, rank, kept)
            part_of[s] = piece - line * parts;
            x_at[s] = at[0] + part_of[s] * part_length;
            y_at[s] = at[1];
            w_at[s] = at[2] + part_of[s] * part_length;
        }
        State states[STREAMS];
        for (i64 first = 0; first < part_length; first += STRETCH) {
            V totals[STREAMS];
            fold_stretch(totals, x, w, x_at, w_at, first, least(first + STRETCH, part_length));
            if (first) { HAL_EACH(s, STREAMS) states[s] = merged(states[s], state_of(totals[s])); }
            else { HAL_EACH(s, STREAMS) states[s] = state_of(totals[s]); }
        }
        for (i32 s = 0; s < STREAMS; ++s) {
            const i64 part = part_of[s];
            for (i64 i = 0; part == parts - 1 && i < extra; ++i)
                states[s] = merged(states[s], state_of(VALUE(s, part_length + i)));
            DELIVER(y_at[s], states[s])
        }
    }
}
