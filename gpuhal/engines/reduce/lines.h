// For CPUs: sums and extremes of real numbers that lie side by side in lines.
//
// A *piece* is one part of a line. A task reads STREAMS pieces at once, which lie far apart and so
// keep more loads in flight. A stretch of each is folded plainly, and only then joins its state.
// The bits of a result do not depend on STREAMS.
#if IS_INEXACT
#define WIDTH 8
#define STRETCH (COMPARES ? 1024 : 256)
#define BLOCK (COMPARES ? STRETCH : 32) // two short runs of additions err less than one long one
#if HAL_HOST_CLANG // which would split an array among vectors of two
typedef V Vector __attribute__((ext_vector_type(WIDTH)));
#else
typedef V Vector[WIDTH];
#endif
#else
#define STRETCH 8192 // of 16-bit integers, which then fit a V
#endif

HAL_FUNCTION V with_element(V total, Operands x, i64 at, const i64 *steps) {
    return combine(total, element(along(x, at, steps)));
}

HAL_FUNCTION void fold_stretch(V *totals, const Operands *x, i64 first, i64 end, const i64 *steps) {
#if IS_INEXACT
#if STAGED
    // Left to itself, Clang gathers float16 values from all the streams into a vector, by way of
    // memory, which is thirty times slower. So the elements are computed first, a stream at a time.
    V staged[STREAMS][STRETCH];
    const i64 origin = first;
    HAL_PLAIN_LOOP
    for (i32 s = 0; s < STREAMS; ++s) {
        const Operands start = along(x[s], origin, steps);
        EACH_LANE(k, (i32)(end - origin)) staged[s][k] = element(along(start, k, steps));
    }
#define ELEMENT(s, at) staged[s][(at) - origin]
#else
#define ELEMENT(s, at) element(along(x[s], at, steps))
#endif
    Vector lanes[STREAMS], block[STREAMS];
    HAL_EACH(s, STREAMS) HAL_EACH(k, WIDTH) lanes[s][k] = identity();
    _Pragma("nounroll")
    while (first + WIDTH <= end) {
        const i64 last = least(first + BLOCK, end) - WIDTH;
        HAL_EACH(s, STREAMS) HAL_EACH(k, WIDTH) block[s][k] = identity();
        _Pragma("nounroll")
        for (; first <= last; first += WIDTH) {
            HAL_EACH(s, STREAMS) read_ahead(along(x[s], first + 1024 / ITEMSIZE, steps));
            HAL_EACH(s, STREAMS) HAL_EACH(k, WIDTH)
                block[s][k] = combine(block[s][k], ELEMENT(s, first + k));
        }
        HAL_EACH(s, STREAMS) HAL_EACH(k, WIDTH) lanes[s][k] = combine(lanes[s][k], block[s][k]);
    }
    HAL_EACH(s, STREAMS) {
        HAL_EACH(k, 4) lanes[s][k] = combine(lanes[s][k], lanes[s][k + 4]);
        totals[s] = combine(combine(lanes[s][0], lanes[s][2]), combine(lanes[s][1], lanes[s][3]));
    }
    _Pragma("nounroll")
#else
    HAL_EACH(s, STREAMS) totals[s] = identity();
#endif
    for (; first < end; ++first)
        HAL_EACH(s, STREAMS) totals[s] = with_element(totals[s], x[s], first, steps);
}

// `kept` walks the lines, as it walks the tiles in kernel.h. A line's last part is the longest.
HAL_FUNCTION void fold_lines(Results to, Operands x, i64 length, const i64 *steps, i32 rank,
                             const i64 *kept) {
    const i64 pieces = to.outputs * to.parts, tasks = (pieces + STREAMS - 1) / STREAMS;
    const i64 part_length = length / to.parts, extra = length % to.parts;
    HAL_FOR(task, tasks) {
        Operands starts[STREAMS];
        i64 outputs[STREAMS], parts[STREAMS];
        for (i32 s = 0; s < STREAMS; ++s) { // a spare stream repeats the first
            const i64 piece = task + s * tasks < pieces ? task + s * tasks : task;
            const i64 line = to.parts > 1 ? piece / to.parts : piece;
            HAL_LOCATE(i64, at, STEPS + 1, line, rank, kept)
            outputs[s] = at[OPERANDS], parts[s] = piece - line * to.parts;
            starts[s] = along(moved(x, 1, at), parts[s] * part_length, steps);
        }
        State states[STREAMS];
        for (i64 first = 0; first < part_length; first += STRETCH) {
            V totals[STREAMS];
            fold_stretch(totals, starts, first, least(first + STRETCH, part_length), steps);
            HAL_EACH(s, STREAMS) {
                const State fresh = state_of(hal_cast(V, W, totals[s]));
                states[s] = first ? merged(states[s], fresh) : fresh;
            }
        }
        for (i32 s = 0; s < STREAMS; ++s) {
            HAL_PLAIN_LOOP
            for (i64 i = 0; parts[s] == to.parts - 1 && i < extra; ++i) {
                const V value = with_element(identity(), starts[s], part_length + i, steps);
                states[s] = merged(states[s], state_of(hal_cast(V, W, value)));
            }
            store_part(to, outputs[s], parts[s], states[s]);
        }
    }
}
