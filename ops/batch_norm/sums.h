// Per-channel sums in two kernels, with no atomics, so that results repeat from run to run.
// The data is of type T, and the sums of type W.
//
// With d = x - shift, each part of a channel records its shift, its count, and the sums of w and
// w * d. For statistics w is d, and the shift is taken from the part's own data, so that a large
// mean cannot cancel the variance. With GRADIENT, w is dy and the shift is the channel's mean.
#define RECORD(channel, part) (records + 4 * ((i64)(channel) * parts + (part)))

#if GRADIENT
#define ADD(lane, shift, x_value, dy_value)                     \
    {                                                           \
        const W w = hal_widen(T, dy_value);                     \
        firsts[lane] += w;                                      \
        seconds[lane] += w * (hal_widen(T, x_value) - (shift)); \
    }
#else
#define ADD(lane, shift, x_value, dy_value)          \
    {                                                \
        const W d = hal_widen(T, x_value) - (shift); \
        firsts[lane] += d;                           \
        seconds[lane] += d * d;                      \
    }
#endif

// An infinite shift would turn an infinite mean into NaN.
HAL_FUNCTION W finite_or_zero(W value) { return hal_abs(W, value) < HAL_INFINITY ? value : 0; }

// Spare channels repeat the first and are never stored. Skipping them spills registers on AMD.
#define OWN(count) (ACROSS && lane >= (count) ? 0 : lane)

// A CPU prefetches only for statistics. With two arrays to read, its memory is busy enough.
//
// Add `count` elements, `steps` apart, to as many lanes. `packed` says that whole packs can load.
#if HAL_CPU
#define USED_LANES lanes
#define ADD_LANES(count, x_at, dy_at, steps, shift)                                          \
    if ((steps)[0] == 1 && (steps)[1] == 1 && (count) >= 8) {                                \
        HAL_VECTORIZE                                                                        \
        for (i32 lane = 0; lane < (count); ++lane) ADD(lane, shift, (x_at)[lane], (dy_at)[lane]) \
    } else {                                                                                 \
        for (i32 lane = 0; lane < (count); ++lane)                                           \
            ADD(lane, shift, (x_at)[lane * (steps)[0]], (dy_at)[lane * (steps)[1]])          \
    }
#else
#define USED_LANES LANES // a constant, which keeps the lanes in registers
#define ADD_LANES(count, x_at, dy_at, steps, shift)                                          \
    if (packed && (count) == LANES) {                                                        \
        HAL_PACK(T, LANES) packs[1 + GRADIENT];                                              \
        hal_load_pack(packs[0], x_at);                                                       \
        if (GRADIENT) hal_load_pack(packs[GRADIENT], dy_at);                                 \
        HAL_UNROLL                                                                           \
        for (i32 lane = 0; lane < LANES; ++lane)                                             \
            ADD(lane, shift, packs[0].at[lane], packs[GRADIENT].at[lane])                    \
    } else {                                                                                 \
        HAL_UNROLL                                                                           \
        for (i32 lane = 0; lane < LANES; ++lane)                                             \
            if (ACROSS || lane < (count))                                                    \
                ADD(lane, shift, (x_at)[OWN(count) * (steps)[0]], \
                    (dy_at)[OWN(count) * (steps)[1]]) \
    }
#endif

// The walk (gpuhal.engines.walk.Tiling) is over the reduced axes, in tiles of RUN positions, with
// the operands x and dy. A part is up to per_part tiles: neighbours on a CPU, and interleaved
// with the other parts' on a GPU, so that neighbouring threads coalesce.
//
// With ACROSS, for channels-last, a task sums a part of LANES neighbouring channels. Without, for
// channels-first, it sums a part of one channel, and its lanes lie along the tile.
HAL_KERNEL void sum_parts(HAL_GLOBAL W *records, HAL_GLOBAL const T *x, HAL_GLOBAL const T *dy,
                          HAL_GLOBAL const W *mean, i32 packed, i32 per_part, Index channels,
                          Index parts, Index first_part, Index own_parts, Index tiles, Index width,
                          i32 rank, Index channel_steps[2], Index steps[2], Index axes[TABLE]) {
    const Index columns = ACROSS ? (channels + LANES - 1) / LANES : channels;
    HAL_FOR_AS(Index, task, columns * own_parts) {
        const Index channel = ACROSS ? task % columns * LANES : task / own_parts;
        const Index part = ACROSS ? task / columns : task % own_parts;
        const i32 lanes = ACROSS && channels - channel < LANES ? (i32)(channels - channel) : LANES;
        HAL_GLOBAL const T *xs = x + channel * channel_steps[0];
        HAL_GLOBAL const T *dys = dy + channel * channel_steps[1];
        W shifts[ACROSS ? LANES : 1], firsts[LANES], seconds[LANES];
        i32 counted = 0;
        HAL_UNROLL
        for (i32 lane = 0; lane < USED_LANES; ++lane) firsts[lane] = seconds[lane] = 0;
        HAL_UNROLL
        for (i32 lane = 0; lane < (ACROSS ? USED_LANES : 1); ++lane) shifts[lane] = 0;

        for (i32 turn = 0; turn < per_part; ++turn) {
#if HAL_CPU
            const Index tile = part * per_part + turn;
#else
            const Index tile = part + turn * own_parts;
#endif
            if (tile >= tiles) break;
            HAL_LOCATE(Index, at, 3, tile, rank, axes)
            const i32 count = width - at[2] < RUN ? (i32)(width - at[2]) : RUN;
            if (turn == 0) {
                HAL_UNROLL
                for (i32 lane = 0; lane < (ACROSS ? USED_LANES : 1); ++lane) {
#if GRADIENT
                    shifts[lane] = mean[channel + OWN(lanes)];
#else // the mean of a few, so that one outlier is not taken for the centre
                    const i32 few = count < (ACROSS ? 4 : 16) ? count : (ACROSS ? 4 : 16);
                    HAL_GLOBAL const T *first = xs + at[0] + OWN(lanes) * channel_steps[0];
                    W sum = 0;
                    for (i32 k = 0; k < few; ++k) sum += hal_widen(T, first[k * steps[0]]);
                    shifts[lane] = finite_or_zero(sum / (W)few);
#endif
                }
            }
            counted += count;
#if ACROSS
            i32 done = 0;
#if HAL_CPU // four rows at a time, so that the sums are loaded and stored less often
#define ADD_ROW(k) \
    ADD(lane, shifts[lane], xs[at[0] + (done + k) * steps[0] + lane], \
        dys[at[1] + (done + k) * steps[1] + lane])
            for (; channel_steps[0] == 1 && channel_steps[1] == 1 && done + 4 <= count; done += 4) {
                for (i32 lane = 0; lane < (GRADIENT ? 0 : lanes); lane += 64 / sizeof(T))
                    for (i32 k = 16; k < 20; ++k)
                        hal_prefetch(xs + at[0] + (done + k) * steps[0] + lane);
                HAL_VECTORIZE
                for (i32 lane = 0; lane < lanes; ++lane) {
                    ADD_ROW(0) ADD_ROW(1) ADD_ROW(2) ADD_ROW(3)
                }
            }
#else // with no branch between them, all the rows' loads are in flight at once
            if (packed && count == RUN && lanes == LANES) {
                HAL_PACK(T, LANES) rows[RUN][1 + GRADIENT];
                HAL_UNROLL
                for (i32 k = 0; k < RUN; ++k) {
                    hal_load_pack(rows[k][0], xs + at[0] + k * steps[0]);
                    if (GRADIENT) hal_load_pack(rows[k][GRADIENT], dys + at[1] + k * steps[1]);
                }
                HAL_UNROLL
                for (i32 k = 0; k < RUN * LANES; ++k) {
                    const i32 lane = k % LANES;
                    ADD(lane, shifts[lane], rows[k / LANES][0].at[lane],
                        rows[k / LANES][GRADIENT].at[lane])
                }
                continue;
            }
#endif
            HAL_UNROLL
            for (i32 k = done; k < RUN; ++k) {
                if (k >= count) break;
                ADD_LANES(lanes, xs + at[0] + k * steps[0], dys + at[1] + k * steps[1],
                          channel_steps, shifts[lane])
            }
#else
            for (i32 lane = 0; lane < count * !GRADIENT * (steps[0] == 1); lane += 64 / sizeof(T))
                hal_prefetch(xs + at[0] + 2 * RUN + lane);
            ADD_LANES(count, xs + at[0], dys + at[1], steps, shifts[0])
#endif
        }
        (void)dys;

#if !ACROSS // add the lanes pairwise
        HAL_UNROLL
        for (i32 level = LOG_LANES - 1; level >= 0; --level) {
            HAL_UNROLL
            for (i32 lane = 0; lane < 1 << level; ++lane) {
                firsts[lane] += firsts[lane + (1 << level)];
                seconds[lane] += seconds[lane + (1 << level)];
            }
        }
#endif
        HAL_UNROLL
        for (i32 lane = 0; lane < (ACROSS ? LANES : 1); ++lane) {
            if (lane >= lanes) break;
            HAL_GLOBAL W *record = RECORD(channel + lane, first_part + part);
            record[0] = shifts[lane], record[1] = (W)counted;
            record[2] = firsts[lane], record[3] = seconds[lane];
        }
    }
}

// The kernels below have a group for each channel. This sums a term over the channel's records. A
// CPU's group is one thread and may have very many, so batches of 32 join by Kahan's method.
#define SUM_RECORDS(name, term)                                                        \
    W name = 0;                                                                        \
    {                                                                                  \
        W lost = 0;                                                                    \
        for (i64 part = hal_local_id(0); part < parts;) {                              \
            W addend = -lost;                                                          \
            for (i32 k = 0; k < 32 && part < parts; ++k, part += hal_local_size(0)) {  \
                HAL_GLOBAL const W *record = RECORD(channel, part);                    \
                addend += (term);                                                      \
            }                                                                          \
            const W next = name + addend;                                              \
            lost = finite_or_zero((next - name) - addend);                             \
            name = next;                                                               \
        }                                                                              \
    }                                                                                  \
    name = hal_group_sum(W, name, scratch);

// Rows of `factors`: the gain and bias of y = (x - mean) * gain + bias.
HAL_KERNEL void finish_statistics(HAL_GLOBAL W *means, HAL_GLOBAL W *variances,
                                  HAL_GLOBAL W *inv_stddevs, HAL_GLOBAL W *factors,
                                  HAL_GLOBAL const W *records, HAL_GLOBAL const W *scale,
                                  HAL_GLOBAL const W *offset, i64 parts, W count,
                                  W epsilon) {
    HAL_GROUP_SCRATCH(W, scratch);
    const i64 channel = hal_group_id(0);
    const W guess = RECORD(channel, 0)[0];
    SUM_RECORDS(rough, (record[0] - guess) * record[1] + record[2])
    const W centre = finite_or_zero(guess + rough / count);
    // Each part's own spread, plus that of its mean about the centre.
#define GAP ((record[0] - centre) + record[2] / record[1])
    SUM_RECORDS(rest, GAP * record[1])
    SUM_RECORDS(squares, hal_max(W, record[3] - record[2] * (record[2] / record[1]), 0)
                             + GAP * GAP * record[1])
    if (hal_local_id(0) == 0) {
        const W gap = rest / count, mean = centre + gap;
        const W variance = hal_max(W, squares / count - gap * gap, 0);
        const W inv_stddev = 1 / hal_sqrt(W, variance + epsilon);
        const W gain = inv_stddev * scale[channel];
        means[channel] = mean, variances[channel] = variance, inv_stddevs[channel] = inv_stddev;
        factors[channel] = gain;
        // The bias makes up for what rounding took from the mean.
        factors[hal_group_count(0) + channel] = offset[channel] - (gap - (mean - centre)) * gain;
    }
}

// Rows of `factors`: gain, level and tilt of dx = gain * (dy - level - (x - mean) * tilt).
HAL_KERNEL void finish_gradient(HAL_GLOBAL W *dscale, HAL_GLOBAL W *doffset,
                                HAL_GLOBAL W *factors, HAL_GLOBAL const W *records,
                                HAL_GLOBAL const W *scale, HAL_GLOBAL const W *inv_stddevs,
                                i64 parts, W count) {
    HAL_GROUP_SCRATCH(W, scratch);
    const i64 channel = hal_group_id(0), channels = hal_group_count(0);
    SUM_RECORDS(plain, record[2])
    SUM_RECORDS(weighted, record[3])
    if (hal_local_id(0) == 0) {
        const W inv_stddev = inv_stddevs[channel];
        dscale[channel] = weighted * inv_stddev, doffset[channel] = plain;
        factors[channel] = scale[channel] * inv_stddev;
        factors[channels + channel] = plain / count;
        factors[2 * channels + channel] = weighted * inv_stddev / count * inv_stddev;
    }
}
