// Per-channel sums in two kernels, with no atomics, so that results repeat from run to run.
// The data is of type T, and the sums of type W.
//
// With d = x - shift, each part of a channel records its shift, its count, and the sums of w and
// w * d. For statistics w is d, and the shift is taken from the part's own data, so that a large
// mean cannot cancel the variance. With GRADIENT, w is dy and the shift is the channel's mean.
typedef struct { W shift, count, first, second; } Record;

// An infinite shift would turn an infinite mean into NaN.
HAL_FUNCTION W finite_or_zero(W value) { return hal_abs(W, value) < HAL_INFINITY ? value : 0; }

#ifdef LANES
// A task that goes `across`, for channels-last, sums a part of LANES neighbouring channels. Any
// other, for channels-first, sums a part of one channel, and its lanes lie along the tile.
typedef struct { HAL_GLOBAL const T *x, *dy; } Pair;
typedef struct { W shifts[LANES], firsts[LANES], seconds[LANES]; } Sums;

HAL_FUNCTION Pair moved(Pair at, Index count, const Index *steps) {
    at.x += count * steps[0], at.dy += count * steps[1];
    return at;
}

HAL_FUNCTION void prefetch_lanes(Pair at, i32 count) {
    HAL_PLAIN_LOOP
    for (i32 lane = 0; lane < count; lane += 64 / sizeof(T)) {
        hal_prefetch(at.x + lane);
        if (GRADIENT) hal_prefetch(at.dy + lane);
    }
}

HAL_FUNCTION void add(Sums *sums, i32 lane, T x, T dy, i32 across) {
    const W d = hal_widen(T, x) - sums->shifts[across ? lane : 0];
    const W w = GRADIENT ? hal_widen(T, dy) : d;
    sums->firsts[lane] += w;
    sums->seconds[lane] += w * d;
}

// Add `count` elements, `steps` apart, to as many lanes. `packed` says that whole packs can load.
HAL_FUNCTION void add_lanes(Sums *sums, Pair at, const Index *steps, i32 count, i32 packed,
                            i32 across) {
#if HAL_CPU
    if (steps[0] == 1 && steps[1] == 1 && count >= 8) {
        HAL_VECTORIZE
        for (i32 lane = 0; lane < count; ++lane) add(sums, lane, at.x[lane], at.dy[lane], across);
        return;
    }
    HAL_PLAIN_LOOP
    for (i32 lane = 0; lane < count; ++lane)
        add(sums, lane, at.x[lane * steps[0]], at.dy[lane * steps[1]], across);
#else
    if (packed && count == LANES) {
        HAL_PACK(T, LANES) packs[1 + GRADIENT];
        hal_load_pack(packs[0], at.x);
        if (GRADIENT) hal_load_pack(packs[GRADIENT], at.dy);
        HAL_EACH(lane, LANES) add(sums, lane, packs[0].at[lane], packs[GRADIENT].at[lane], across);
        return;
    }
    // Spare channels repeat the last and are never stored. Skipping them spills registers on AMD.
    HAL_EACH(lane, LANES) {
        if (across || lane < count) add(sums, lane, *at.x, *at.dy, across);
        at = moved(at, !across || lane + 1 < count, steps);
    }
#endif
}

// Add `count` rows, `steps` apart, of `lanes` neighbouring channels.
HAL_FUNCTION void add_rows(Sums *sums, Pair at, const Index *steps, const Index *channel_steps,
                           i32 count, i32 lanes, i32 packed) {
    i32 done = 0;
#if HAL_CPU && !HAL_QUICK // four rows at a time, so that the sums are loaded and stored less often
    for (; channel_steps[0] == 1 && channel_steps[1] == 1 && done + 4 <= count; done += 4) {
        HAL_EACH(k, 4) prefetch_lanes(moved(at, done + 16 + k, steps), lanes);
        HAL_VECTORIZE
        for (i32 lane = 0; lane < lanes; ++lane) {
            HAL_EACH(k, 4) {
                const Pair row = moved(at, done + k, steps);
                add(sums, lane, row.x[lane], row.dy[lane], 1);
            }
        }
    }
#elif !HAL_CPU // with no branch between them, all the rows' loads are in flight at once
    if (packed && count == ROWS && lanes == LANES) {
        HAL_EACH(k, ROWS) add_lanes(sums, moved(at, k, steps), channel_steps, LANES, 1, 1);
        return;
    }
#endif
    HAL_UNROLL
    for (i32 k = done; k < ROWS; ++k) {
        if (k >= count) break;
        add_lanes(sums, moved(at, k, steps), channel_steps, lanes, packed, 1);
    }
}

// Return the mean of a few values, so that one outlier is not taken for the centre.
HAL_FUNCTION W centre_of(HAL_GLOBAL const T *x, Index step, i32 count) {
    W sum = 0;
    HAL_PLAIN_LOOP
    for (i32 k = 0; k < count; ++k) sum += hal_widen(T, x[k * step]);
    return finite_or_zero(sum / (W)count);
}

// The walk (gpuhal.engines.walk.Tiling) is over the reduced axes, with the operands x and dy, in
// tiles of ROWS positions if `across` and else of LANES. A part is up to per_part tiles: neighbours
// on a CPU, and interleaved with the other parts' on a GPU, so that neighbouring threads coalesce.
typedef struct {
    i32 packed, per_part, rank;
    Index channels, parts, own_parts, tiles, width;
    const Index *channel_steps, *steps, *axes;
} Split;

HAL_FUNCTION void sum_part(HAL_GLOBAL Record *records, Pair all, HAL_GLOBAL const W *mean,
                           Split split, Index task, i32 across) {
    const Index columns = (split.channels + LANES - 1) / LANES;
    const Index channel = across ? task % columns * LANES : task / split.own_parts;
    const Index part = across ? task / columns : task % split.own_parts;
    const Index channels_left = split.channels - channel;
    const i32 lanes = across && channels_left < LANES ? (i32)channels_left : LANES;
    const i32 run = across ? ROWS : LANES, few = across ? 4 : 16;
#if HAL_CPU
    const i32 used = lanes;
    const Index first_tile = part * split.per_part, tile_step = 1;
#else
    const i32 used = LANES; // a constant, which keeps the lanes in registers
    const Index first_tile = part, tile_step = split.own_parts;
#endif
    Sums sums;
    i32 counted = 0;
    HAL_UNROLL
    for (i32 lane = 0; lane < used; ++lane) sums.firsts[lane] = sums.seconds[lane] = 0;
    HAL_UNROLL
    for (i32 lane = 0; lane < (across ? used : 1); ++lane)
        sums.shifts[lane] = GRADIENT ? mean[channel + (lane < lanes ? lane : 0)] : 0;

    for (i32 turn = 0; turn < split.per_part; ++turn) {
        const Index tile = first_tile + turn * tile_step;
        if (tile >= split.tiles) break;
        HAL_LOCATE(Index, offsets, 3, tile, split.rank, split.axes)
        const Pair at = moved(moved(all, channel, split.channel_steps), 1, offsets);
        const i32 count = split.width - offsets[2] < run ? (i32)(split.width - offsets[2]) : run;
        if (turn == 0 && !GRADIENT) {
            HAL_UNROLL
            for (i32 lane = 0; lane < (across ? used : 1); ++lane) {
                const i32 own = lane < lanes ? lane : 0;
                HAL_GLOBAL const T *x = at.x + own * split.channel_steps[0];
                sums.shifts[lane] = centre_of(x, split.steps[0], count < few ? count : few);
            }
        }
        counted += count;
        if (across) {
            add_rows(&sums, at, split.steps, split.channel_steps, count, lanes, split.packed);
            continue;
        }
        if (split.steps[0] == 1) prefetch_lanes(moved(at, 4 * LANES, split.steps), count);
        add_lanes(&sums, at, split.steps, count, split.packed, 0);
    }

    HAL_UNROLL // lanes of one channel are added pairwise
    for (i32 level = LOG_LANES - 1; level >= 0 && !across; --level) {
        HAL_UNROLL
        for (i32 lane = 0; lane < 1 << level; ++lane) {
            sums.firsts[lane] += sums.firsts[lane + (1 << level)];
            sums.seconds[lane] += sums.seconds[lane + (1 << level)];
        }
    }
    HAL_UNROLL
    for (i32 lane = 0; lane < (across ? LANES : 1); ++lane) {
        if (lane >= lanes) break;
        HAL_GLOBAL Record *record = records + (i64)(channel + lane) * split.parts + part;
        record->shift = sums.shifts[lane], record->count = (W)counted;
        record->first = sums.firsts[lane], record->second = sums.seconds[lane];
    }
}
#endif

// The GENERAL variant goes either way, and a tuned one as ACROSS says.
HAL_KERNEL void sum_parts(HAL_GLOBAL W *records, HAL_GLOBAL const T *x, HAL_GLOBAL const T *dy,
                          HAL_GLOBAL const W *mean, i32 across, i32 packed, i32 per_part, i32 rank,
                          Index tasks, Index channels, Index parts, Index first_part,
                          Index own_parts, Index tiles, Index width, Index channel_steps[2],
                          Index steps[2], Index axes[TABLE]) {
    HAL_GLOBAL Record *own = (HAL_GLOBAL Record *)records + first_part;
    const Pair all = {x, dy};
    const Split split = {packed, per_part, rank, channels, parts, own_parts, tiles, width,
                         channel_steps, steps, axes};
    HAL_FOR_AS(Index, task, tasks) {
#if HAL_QUICK
        sum_part(own, all, mean, split, task, across);
#else
        if (GENERAL ? across : ACROSS) sum_part(own, all, mean, split, task, 1);
        else sum_part(own, all, mean, split, task, 0);
#endif
    }
}

// The kernels below have a group for each channel, which sums terms of the channel's records.
typedef enum { FIRST, SECOND, ROUGH_DISTANCE, DISTANCE, SQUARED_DISTANCE } Term;

HAL_FUNCTION W term_of(HAL_GLOBAL const Record *record, Term term, W centre) {
    const W count = record->count, first = record->first, second = record->second;
    if (term == FIRST || term == SECOND) return term == FIRST ? first : second;
    if (term == ROUGH_DISTANCE) return (record->shift - centre) * count + first;
    // The squared distances from the centre are those from the part's mean, plus those of that
    // mean.
    const W gap = (record->shift - centre) + first / count;
    if (term == DISTANCE) return gap * count;
    return hal_max(W, second - first * (first / count), 0) + gap * gap * count;
}

// A CPU's group is one thread and may have very many records, so batches of 32 join by Kahan's
// method.
HAL_FUNCTION W sum_terms(HAL_GLOBAL const W *records, i64 parts, Term term, W centre,
                         HAL_LOCAL_POINTER W *scratch) {
    HAL_GLOBAL const Record *own = (HAL_GLOBAL const Record *)records + hal_group_id(0) * parts;
    W sum = 0, lost = 0;
    for (i64 part = hal_local_id(0); part < parts;) {
        W addend = -lost;
        for (i32 k = 0; k < 32 && part < parts; ++k, part += hal_local_size(0))
            addend += term_of(own + part, term, centre);
        const W next = sum + addend;
        lost = finite_or_zero((next - sum) - addend);
        sum = next;
    }
#if HAL_CPU
    return sum;
#else
    return hal_group_sum(W, sum, scratch);
#endif
}

// Rows of `factors`: the gain and bias of y = (x - mean) * gain + bias.
HAL_KERNEL void finish_statistics(HAL_GLOBAL W *means, HAL_GLOBAL W *variances,
                                  HAL_GLOBAL W *inv_stddevs, HAL_GLOBAL W *factors,
                                  HAL_GLOBAL const W *records, HAL_GLOBAL const W *scale,
                                  HAL_GLOBAL const W *offset, i64 parts, W count,
                                  W epsilon) {
    HAL_GROUP_SCRATCH(W, scratch);
    const i64 channel = hal_group_id(0);
    const W guess = ((HAL_GLOBAL const Record *)records)[channel * parts].shift;
    const W rough = sum_terms(records, parts, ROUGH_DISTANCE, guess, scratch);
    const W centre = finite_or_zero(guess + rough / count);
    const W rest = sum_terms(records, parts, DISTANCE, centre, scratch);
    const W squares = sum_terms(records, parts, SQUARED_DISTANCE, centre, scratch);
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
    const W plain = sum_terms(records, parts, FIRST, 0, scratch);
    const W weighted = sum_terms(records, parts, SECOND, 0, scratch);
    if (hal_local_id(0) == 0) {
        const W inv_stddev = inv_stddevs[channel];
        dscale[channel] = weighted * inv_stddev, doffset[channel] = plain;
        factors[channel] = scale[channel] * inv_stddev;
        factors[channels + channel] = plain / count;
        factors[2 * channels + channel] = weighted * inv_stddev / count * inv_stddev;
    }
}
