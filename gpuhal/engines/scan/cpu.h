// A CPU's task scans one part of a tile. With `totals_only`, it stores only the part's total.
#if SCALED
// A run of factors that are near enough to 1 stays in range with no scaling. Scan such a run on
// from `carry`, and return whether it was one.
HAL_FUNCTION i32 scan_tame_run(HAL_GLOBAL Y *y, Index y_step, HAL_GLOBAL const T *x, Index x_step,
                               State *carry, i32 totals_only) {
    W plain[RUN];
    Bits far = 0;
    HAL_EACH(k, RUN) {
        plain[k] = widened(x[k * x_step]);
        far |= magnitude_bits(plain[k]) - ((Bits)(BIAS - 12) << (FRACTION_BITS + 1));
    }
    if (far >> (FRACTION_BITS + 5)) return 0;
    HAL_EACH(k, RUN - 1) plain[k + 1] = hal_mul(W, plain[k], plain[k + 1]);
    const W fraction = fraction_in(*carry);
    const i64 exponent = carry->exponent;
    HAL_EACH(k, RUN) plain[k] = hal_mul(W, fraction, plain[k]);
    *carry = scaled(plain[RUN - 1], exponent);
    if (totals_only) return 1;
    // Mostly the carry is a plain number too, or so small that only its sign is left.
    const i32 vanished = exponent < -2 * BIAS && exponent_of(fraction) < BIAS - 1;
    if (vanished || (-BIAS < exponent && exponent < BIAS)) {
        const F scale = vanished ? 0 : power_of_two((i32)exponent);
        HAL_EACH(k, RUN) y[k * y_step] = hal_cast(W, Y, stretched(plain[k], scale));
    } else {
        HAL_EACH(k, RUN) y[k * y_step] = hal_cast(W, Y, unscaled(plain[k], exponent));
    }
    return 1;
}
#endif

// Scan `count` rows of one column on from `carry`, and return the next carry. Runs are scanned on
// their own, so that only one step in RUN waits for the one before.
HAL_FUNCTION State scan_column(HAL_GLOBAL Y *y, Index y_step, HAL_GLOBAL const T *x, Index x_step,
                               Index count, State carry, i32 totals_only) {
    Index row = 0;
    for (; row + RUN <= count; row += RUN) {
        hal_prefetch(x + (row + 256) * x_step);
        if (!totals_only) hal_prefetch(y + (row + 256) * y_step);
#if SCALED
        if (scan_tame_run(y + row * y_step, y_step, x + row * x_step, x_step, &carry, totals_only))
            continue;
#endif
        State run[RUN];
        HAL_EACH(k, RUN) run[k] = enter(x[(row + k) * x_step]);
        HAL_EACH(k, RUN - 1) run[k + 1] = combine(run[k], run[k + 1]);
        if (!totals_only) {
            HAL_EACH(k, RUN) y[(row + k) * y_step] = leave(combine(carry, run[k]));
        }
        carry = combine(carry, run[RUN - 1]);
    }
    HAL_PLAIN_LOOP
    for (; row < count; ++row) {
        carry = combine(carry, enter(x[row * x_step]));
        if (!totals_only) y[row * y_step] = leave(carry);
    }
    return carry;
}

// Return the total of `count` neighbours, a multiple of 512. Eight streams keep more loads in
// flight.
HAL_FUNCTION State total_of(HAL_GLOBAL const T *x, Index count) {
    State lanes[64];
    EACH_LANE(lane, 64) lanes[lane] = neutral();
    for (Index row = 0; row < count / 8; row += 64) {
        EACH_LANE(lane, 64) {
            HAL_EACH(k, 8)
                lanes[lane] = combine(lanes[lane], enter(x[k * (count / 8) + row + lane]));
        }
    }
    HAL_PLAIN_LOOP
    for (i32 lane = 1; lane < 64; ++lane) lanes[0] = combine(lanes[0], lanes[lane]);
    return lanes[0];
}

// Scan `count` rows of `width` columns on from their `carries`.
HAL_FUNCTION void scan_tile(Arrays at, State *carries, Index count, i32 width, i32 totals_only) {
    const Index x_step = at.x_steps[1], y_step = at.y_steps[1];
    if (width >= 8 && at.x_steps[2] == 1) {
        for (Index row = 0; row < count; ++row) {
            HAL_GLOBAL const T *x = at.x + row * x_step;
            if (totals_only) {
                EACH_LANE(lane, width) carries[lane] = combine(carries[lane], enter(x[lane]));
                continue;
            }
            EACH_LANE(lane, width) {
                carries[lane] = combine(carries[lane], enter(x[lane]));
                at.y[row * y_step + lane] = leave(carries[lane]);
            }
        }
        return;
    }
    // Take a column at a time, in stretches that stay in the cache for the next column.
    const Index stretch = width == 1 ? 32768 : 128;
    for (Index row = 0; row < count; row += stretch) {
        const Index length = least(stretch, count - row);
        for (i32 lane = 0; lane < width; ++lane) {
            HAL_GLOBAL const T *x = at.x + row * x_step + lane * at.x_steps[2];
            if (totals_only & (SCALED == 0) & (x_step == 1) & (length % 512 == 0))
                carries[lane] = combine(carries[lane], total_of(x, length));
            else
                carries[lane] = scan_column(at.y + row * y_step + lane, y_step, x, x_step, length,
                                            carries[lane], totals_only);
        }
    }
}

HAL_FUNCTION void scan_tiles(Arrays all, Split split, i32 totals_only) {
    const Index tiles = ((split.columns - 1) >> split.log_width) + 1;
    const Index needed = split.parts - totals_only; // no part starts from the last one's total
    const i32 whole_sheets = tiles * needed == 1;
    State carries[LANES];
    if (split.parts == 1 && split.columns == 1) { // sheets may be tiny, so do the least for each
        HAL_FOR(sheet, split.sheets)
            scan_column(all.y + sheet * all.y_steps[0], all.y_steps[1],
                        all.x + sheet * all.x_steps[0], all.x_steps[1], split.rows, neutral(), 0);
        return;
    }
    HAL_FOR(task, split.sheets * tiles * needed) {
        const Index sheet = whole_sheets ? task : task / (tiles * needed);
        const Index part = whole_sheets ? 0 : task / tiles % needed;
        const Index column = whole_sheets ? 0 : task % tiles << split.log_width;
        const Index first = part * split.part_rows;
        const i32 width = (i32)least((Index)1 << split.log_width, split.columns - column);
        HAL_GLOBAL State *totals = all.totals + sheet * split.parts * split.columns + column;
        Arrays at = all;
        at.x += sheet * all.x_steps[0] + first * all.x_steps[1] + column * all.x_steps[2];
        at.y += sheet * all.y_steps[0] + first * all.y_steps[1] + column;
        EACH_LANE(lane, width) carries[lane] = neutral();
        for (Index before = 0; !totals_only && before < part; ++before)
            EACH_LANE(lane, width)
                carries[lane] = combine(carries[lane], totals[before * split.columns + lane]);
        scan_tile(at, carries, least(split.part_rows, split.rows - first), width, totals_only);
        EACH_LANE(lane, totals_only ? width : 0)
            totals[part * split.columns + lane] = carries[lane];
    }
}
