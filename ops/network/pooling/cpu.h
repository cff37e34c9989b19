// Pooling on a CPU, a line of the output at a time. Vectors always hold neighbours in memory.
//
// With channels last, the lanes are the channels of one window. Otherwise each lane is a window at
// a stride of 1, and only those at the true stride are kept, which costs less than gathering.
// A gradient finds its winners in the same way, and adds to dx, which is of the wide type Y.
#include "windows.h"
#include "../vectors.h"

// The lines that a line of windows covers. `start` is the element of x where the first begins, and
// those of the next line of windows lie `ahead` further on. From `fresh` on, those are new lines.
typedef struct {
    i64 start, depths, heights, depth_step, height_step, ahead, fresh;
    W count;
} Lines;

#define OUTPUTS_AHEAD 512
#define PREFETCH_LANES(p) \
    HAL_EACH(part, LANES * (i32)sizeof(*(p)) / 64) hal_prefetch((p) + part * 64 / sizeof(*(p)))

// Lane k has `taps` taps, `step` apart, from the element `first + k` of each line. It takes part in
// a tap if it is below `lanes`, and the element is from 0 to `length`. Some lane does in each tap.
// The first `fetching` taps prefetch, since a later run has the others' elements among its first.
typedef struct { i64 first, taps, step, length, fetching; i32 lanes; } Run;

// Say whether all lanes, even spare ones, may read at every tap.
HAL_FUNCTION i32 is_whole(Run run) {
    const i64 end = run.first + (run.taps - 1) * run.step + LANES;
    return (run.first >= 0) & (end <= run.length);
}

// Run `body` for each lane of a tap, with its element `i` of the line and whether it is `inside`.
#define FOR_TAP(run, whole, tap, lane, i, inside, body)                    \
    {                                                                      \
        const i64 shift = run.first + tap * run.step;                      \
        const u32 low = (u32)(shift < 0 ? -shift : 0);                     \
        const u32 count = (u32)least(run.length - shift, run.lanes) - low; \
        EACH_LANE(lane) {                                                  \
            const i64 i = shift + lane;                                    \
            const i32 inside = whole || (u32)lane - low < count;           \
            body;                                                          \
        }                                                                  \
    }

// Fold each lane's window. A winner is counted in positions from the lane's first tap.
HAL_FUNCTION void fold_windows(W *folds, i32 *winners, HAL_GLOBAL const T *x, HAL_GLOBAL Y *dx,
                               Lines lines, Run run, i64 width, i64 height, i32 whole) {
    const W neutral = GREATEST ? -(W)HAL_INFINITY : 0;
    const i32 padded = run.first < 0 ? (i32)-run.first : 0;
    EACH_LANE(lane) {
        folds[lane] = neutral;
        if (GRADIENT) winners[lane] = (i32)lane < padded ? padded - (i32)lane : 0;
    }
    HAL_GLOBAL const T *line = x + lines.start;
    i64 h = 0, left = lines.depths, passed = 0;
    HAL_PLAIN_LOOP do {
        i64 tap = 0;
        HAL_PLAIN_LOOP do {
            const i32 number = (i32)(passed + tap);
            if (tap < run.fetching && h >= lines.fresh) {
                const i64 next = run.first + tap * run.step + lines.ahead;
                PREFETCH_LANES(line + next);
                if (GRADIENT) PREFETCH_LANES(dx + (line - x) + next);
            }
            FOR_TAP(run, whole, tap, lane, i, inside, {
                const W value = inside ? hal_widen(T, line[i]) : neutral;
                const W fold = folds[lane];
                const i32 wins = beats(value, fold);
                folds[lane] = !GREATEST ? fold + value : wins ? value : fold;
                if (GRADIENT) {
                    const i32 winner = winners[lane];
                    winners[lane] = winner ^ ((winner ^ number) & -wins); // with no masked store
                }
            })
        } while (++tap < run.taps);
        line += lines.height_step, passed += width;
        if (++h == lines.heights) {
            line += lines.depth_step - h * lines.height_step, passed += (height - h) * width;
            h = 0, --left;
        }
    } while (left);
}

// Add each lane's share to all of its window.
HAL_FUNCTION void spread_shares(HAL_GLOBAL Y *dx, const W *shares, Lines lines, Run run,
                                i32 whole) {
    HAL_PLAIN_LOOP for (i64 tap = 0; tap < run.taps; ++tap) {
        HAL_PLAIN_LOOP for (i64 d = 0; d < lines.depths; ++d) {
            HAL_PLAIN_LOOP for (i64 h = 0; h < lines.heights; ++h) {
                HAL_GLOBAL Y *line = dx + lines.start + d * lines.depth_step;
                line += h * lines.height_step;
                if (tap < run.fetching && h >= lines.fresh)
                    PREFETCH_LANES(line + run.first + tap * run.step + lines.ahead);
                FOR_TAP(run, whole, tap, lane, i, inside,
                        if (inside) line[i] = hal_narrow(Y, hal_widen(Y, line[i]) + shares[lane]))
            }
        }
    }
}

// Pool `count` neighbouring outputs from `output` on, which lie in lanes `apart` from each other.
// Lane 0's window has `room` places before the end of the padding.
WIDE_VECTORS
HAL_FUNCTION void pool_run(HAL_GLOBAL Y *y, HAL_GLOBAL const T *x, HAL_GLOBAL const T *dy,
                           Lines lines, Run run, Slide along, i64 height, i64 output,
                           i32 count, i32 apart, i64 room) {
    W HAL_ALIGNED(64) values[LANES];
    i32 HAL_ALIGNED(64) winners[LANES];
    const i32 whole = is_whole(run);
    if (GRADIENT) PREFETCH_LANES(dy + output + OUTPUTS_AHEAD);
    else PREFETCH_LANES(y + output + OUTPUTS_AHEAD);
    if (GREATEST || !GRADIENT) {
        if (whole) fold_windows(values, winners, x, y, lines, run, along.extent, height, 1);
        else fold_windows(values, winners, x, y, lines, run, along.extent, height, 0);
    }
    if (GREATEST && GRADIENT) {
        HAL_GLOBAL Y *first = y + lines.start + run.first;
        HAL_PLAIN_LOOP for (i64 k = 0, lane = 0; k < count; ++k, lane += apart) {
            HAL_GLOBAL Y *won = first + lane + winners[lane] * run.step;
            *won = hal_narrow(Y, hal_widen(Y, *won) + hal_widen(T, dy[output + k]));
        }
        return;
    }
    if (GRADIENT && apart == 1) {
        EACH_LANE(lane) values[lane] = (i32)lane < count ? hal_widen(T, dy[output + lane]) : 0;
    } else if (GRADIENT) {
        EACH_LANE(lane) values[lane] = 0;
        HAL_PLAIN_LOOP
        for (i64 k = 0; k < count; ++k) values[k * apart] = hal_widen(T, dy[output + k]);
    }
    if (!GREATEST) {
        const W taps = (W)along.taps, moves = run.step == 1 ? 1 : 0;
        EACH_LANE(lane) {
            const W left = (W)room - moves * (W)(i32)lane;
            values[lane] /= lines.count * (left < taps ? left : taps);
        }
    }
    if (GRADIENT) {
        if (whole && run.lanes == LANES) spread_shares(y, values, lines, run, 1);
        else spread_shares(y, values, lines, run, 0);
    } else if (apart == 1) {
        EACH_LANE(lane) if ((i32)lane < count) y[output + lane] = hal_narrow(Y, values[lane]);
    } else {
        HAL_PLAIN_LOOP
        for (i64 k = 0; k < count; ++k) y[output + k] = hal_narrow(Y, values[k * apart]);
    }
}

// Pool the channels from `low` to `high` of a line of windows, whose first output is `output`.
HAL_FUNCTION void pool_line(HAL_GLOBAL Y *y, HAL_GLOBAL const T *x, HAL_GLOBAL const T *dy,
                            Lines lines, Slide along, i64 height, i64 inner, i64 low, i64 high,
                            i64 output, i64 per_run) {
    const i32 apart = inner == 1 ? (i32)along.stride : 1;
    HAL_PLAIN_LOOP for (i64 w = 0; w < along.positions; w += per_run) {
        const i64 start = w * along.stride - along.padding;
        const i64 windows = least(per_run, along.positions - w), reach = (windows - 1) * apart;
        const i64 skipped = start + reach < 0 ? -(start + reach) : 0; // padding in every lane
        const i64 taps = least(along.taps, along.extent - start) - skipped;
        HAL_PLAIN_LOOP for (i64 channel = low; channel < high; channel += LANES) {
            const i32 channels = (i32)least(high - channel, LANES);
            const Run run = {(start + skipped) * inner + channel, taps, inner, along.extent * inner,
                             inner == 1 ? 1 : along.stride, (i32)reach + channels};
            pool_run(y, x, dy, lines, run, along, height, output + w * inner + channel,
                     (i32)windows * channels, apart, along.extent + along.padding - start);
        }
    }
}

// Zero the channels from `low` to `high` of so many positions.
HAL_FUNCTION void clear(HAL_GLOBAL Y *dx, i64 positions, i64 inner, i64 low, i64 high) {
    if (high - low == inner) high *= positions, positions = 1;
    HAL_PLAIN_LOOP for (i64 k = 0; k < positions; ++k)
        for (i64 i = low; i < high; ++i) dx[k * inner + i] = hal_narrow(Y, 0);
}

// A task is a line of the output, or with GRADIENT all the lines of a `band` of channels. It clears
// each line of dx just before the first use, so that the line is still in the cache for its sums.
HAL_KERNEL void pool_lines(HAL_GLOBAL Y *y, HAL_GLOBAL const T *x, HAL_GLOBAL const T *dy,
                           i64 tasks, i64 inner, i64 band, i64 table[15]) {
    const Slide deep = slide_of(table, 0), down = slide_of(table, 1), along = slide_of(table, 2);
    const i64 length = along.extent * inner, per_image = deep.positions * down.positions;
    const i64 bands = (inner - 1) / band + 1;
    const i64 per_run = inner == 1 ? (LANES - 1) / along.stride + 1 : 1;
    HAL_FOR(task, tasks) {
        const i64 outer = task / (GRADIENT ? bands : per_image);
        const i64 low = GRADIENT ? task % bands * band : 0, high = least(low + band, inner);
        const i64 image = outer * deep.extent * down.extent;
        i64 line = GRADIENT ? 0 : task % per_image, cleared = 0;
        i64 d = deep.positions > 1 ? line / down.positions : 0, h = line - d * down.positions;
        do {
            const Span depths = span_at(deep, d), heights = span_at(down, h);
            const i64 used = line + 1 == per_image ? deep.extent * down.extent
                                                   : (depths.high - 1) * down.extent + heights.high;
            if (GRADIENT && used > cleared) {
                const i64 positions = (used - cleared) * along.extent;
                clear(y + (image + cleared) * length, positions, inner, low, high);
                cleared = used;
            }
            const Lines lines = {(image + depths.low * down.extent + heights.low) * length,
                                 depths.high - depths.low, heights.high - heights.low,
                                 down.extent * length, length, down.stride * length,
                                 heights.high - heights.low - down.stride,
                                 (W)depths.count * (W)heights.count};
            pool_line(y, x, dy, lines, along, down.extent, inner, low, high,
                      (outer * per_image + line) * along.positions * inner, per_run);
            if (++h == down.positions) h = 0, ++d;
        } while (GRADIENT && ++line < per_image);
    }
}
