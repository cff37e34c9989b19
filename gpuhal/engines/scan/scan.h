// Running sums, or with PRODUCT running products (see scan.py for the terms).
//
// x and y are `sheets` of `rows` by `columns`, scanned down the rows, and `x_steps` and `y_steps`
// are their strides in that order. If the rows are split into parts, a launch with TOTALS first
// stores each part's total, and then one with CARRIED starts each part from those before it.
#include "running.h"

#define TOTAL(part, column) totals[(sheet * parts + (part)) * columns + (column)]

#if HAL_CPU
// Scan `count` rows of one column on from `carry`, and return the next carry. Runs are scanned on
// their own, so that only one step in RUN waits for the one before.
HAL_FUNCTION W scan_column(HAL_GLOBAL R *y, Index y_step, HAL_GLOBAL const T *x, Index x_step,
                           Index count, W carry) {
    Index row = 0;
    for (; row + RUN <= count; row += RUN) {
        W run[RUN];
        hal_prefetch(x + (row + 256) * x_step);
        if (!TOTALS) hal_prefetch(y + (row + 256) * y_step);
#if SCALED
        // A run of factors that are near enough to 1 stays in range with no scaling.
        F plain[RUN];
        Bits far = 0;
        HAL_EACH(k, RUN) plain[k] = element_as(F, x[(row + k) * x_step]);
        HAL_EACH(k, RUN) far |= (bits_of(plain[k]) << 1) - ((Bits)(BIAS - 12) << (FRACTION_BITS + 1));
        if (far >> (FRACTION_BITS + 5) == 0) {
            HAL_EACH(k, RUN - 1) plain[k + 1] *= plain[k];
            // Mostly the carry is a plain number too, or so small that only its sign is left.
            const i32 vanished = carry.im < -2 * BIAS && hal_abs(F, carry.re) < HAL_INFINITY;
            if (vanished || hal_abs(F, carry.im) < BIAS - 32) {
                const F factor = carry.re * (vanished ? 0 : power_of_two((i32)carry.im));
                HAL_EACH(k, TOTALS ? 0 : RUN) y[(row + k) * y_step] = hal_cast(F, R, plain[k] * factor);
            } else {
                HAL_EACH(k, TOTALS ? 0 : RUN)
                    y[(row + k) * y_step] = hal_cast(F, R, unscaled(plain[k] * carry.re, carry.im));
            }
            carry = scaled(plain[RUN - 1] * carry.re, carry.im);
            continue;
        }
#endif
        HAL_EACH(k, RUN) run[k] = enter(x[(row + k) * x_step]);
        HAL_EACH(k, RUN - 1) run[k + 1] = combine(run[k], run[k + 1]);
        if (!TOTALS) { HAL_EACH(k, RUN) y[(row + k) * y_step] = leave(combine(carry, run[k])); }
        carry = combine(carry, run[RUN - 1]);
    }
    for (; row < count; ++row) {
        carry = combine(carry, enter(x[row * x_step]));
        if (!TOTALS) y[row * y_step] = leave(carry);
    }
    return carry;
}

// The total of `count` neighbours, a multiple of 512. Eight streams keep more loads in flight.
HAL_FUNCTION W total_of(HAL_GLOBAL const T *x, Index count) {
    W lanes[64];
    EACH_LANE(lane, 64) lanes[lane] = neutral();
    for (Index row = 0; row < count / 8; row += 64) {
        EACH_LANE(lane, 64) {
            HAL_EACH(k, 8) lanes[lane] = combine(lanes[lane], enter(x[k * (count / 8) + row + lane]));
        }
    }
    for (i32 lane = 1; lane < 64; ++lane) lanes[0] = combine(lanes[0], lanes[lane]);
    return lanes[0];
}

HAL_KERNEL void scan(HAL_GLOBAL R *y, HAL_GLOBAL W *totals, HAL_GLOBAL const T *x,
                     Index first_group, Index sheets, Index rows, Index columns, Index parts,
                     Index part_rows, i32 log_span, i32 log_width, Index x_steps[3],
                     Index y_steps[3]) {
    const Index tiles = ((columns - 1) >> log_width) + 1, needed = parts - TOTALS;
    const i32 simple = tiles * needed == 1;
    W carries[LANES];
#if !TOTALS
    if (simple && columns == 1) { // sheets may be tiny, so this does the least for each
        HAL_FOR(sheet, sheets)
            scan_column(y + sheet * y_steps[0], y_steps[1], x + sheet * x_steps[0], x_steps[1],
                        rows, neutral());
        return;
    }
#endif
    HAL_FOR(task, sheets * tiles * needed) {
        const Index sheet = simple ? task : task / (tiles * needed);
        const Index part = simple ? 0 : task / tiles % needed;
        const Index column = simple ? 0 : task % tiles << log_width, first = part * part_rows;
        const Index count = least(part_rows, rows - first);
        const i32 width = (i32)least((Index)1 << log_width, columns - column);
        HAL_GLOBAL const T *from =
            x + sheet * x_steps[0] + first * x_steps[1] + column * x_steps[2];
        HAL_GLOBAL R *to = y + sheet * y_steps[0] + first * y_steps[1] + column;
        for (i32 lane = 0; lane < width; ++lane) carries[lane] = neutral();
        for (Index before = 0; CARRIED && before < part; ++before)
            for (i32 lane = 0; lane < width; ++lane)
                carries[lane] = combine(carries[lane], TOTAL(before, column + lane));

        if (width >= 8 && x_steps[2] == 1) {
            for (Index row = 0; row < count; ++row) {
                EACH_LANE(lane, width) {
                    carries[lane] = combine(carries[lane], enter(from[row * x_steps[1] + lane]));
                    if (!TOTALS) to[row * y_steps[1] + lane] = leave(carries[lane]);
                }
            }
        } else {
            // A column at a time, in stretches that stay in the cache for the next column.
            const Index stretch = width == 1 ? 32768 : 128;
            for (Index row = 0; row < count; row += stretch) {
                const Index length = least(stretch, count - row);
                for (i32 lane = 0; lane < width; ++lane) {
                    HAL_GLOBAL const T *start = from + row * x_steps[1] + lane * x_steps[2];
                    if (TOTALS & (SCALED == 0) & (x_steps[1] == 1) & (length % 512 == 0))
                        carries[lane] = combine(carries[lane], total_of(start, length));
                    else
                        carries[lane] = scan_column(to + row * y_steps[1] + lane, y_steps[1], start,
                                                    x_steps[1], length, carries[lane]);
                }
            }
        }
        for (i32 lane = 0; TOTALS && lane < width; ++lane)
            TOTAL(part, column + lane) = carries[lane];
    }
}

#else
// Return what the team's members before this one hold, and set `total` to what all hold.
HAL_FUNCTION W scan_team(W own, W *total, i32 member, i32 team, i32 log_width,
                         HAL_LOCAL_POINTER W *scratch) {
    i32 at = hal_local_id(0), distance = 1;
    scratch[at] = own;
    do {
        hal_barrier();
        if (member >= distance) own = combine(scratch[at - (distance << log_width)], own);
        at ^= HAL_GROUP_SIZE; // two halves take turns, which saves a barrier
        scratch[at] = own;
        distance *= 2;
    } while (distance < team);
    hal_barrier();
    *total = scratch[at + ((team - 1 - member) << log_width)];
    return either(member > 0, scratch[at - (member > 0 ? 1 << log_width : 0)], neutral());
}

// A group's block is RUN slots for each thread: some sheets, a span of rows, a tile's columns.
// A thread scans RUN neighbours down a column. It moves other slots, so that neighbouring threads
// coalesce: every few rows of one sheet or, if sheets are small, one row of every few sheets.
#define FIND_MOVES(top)                                                                \
    const Index row = (top) + (first_line & (span - 1));                               \
    const Index remaining = by_sheets ? sheets - sheet : rows - row;                   \
    const i32 left = present && row < rows ? (i32)least(remaining, RUN * on) : 0;
#define LOAD_RUN                                                                       \
    T stored[RUN];                                                                     \
    HAL_EACH(k, RUN) {                                                                     \
        stored[k] = hal_cast(i64, T, 0);                                               \
        if (k * on < left) stored[k] = x[x_at + row * x_steps[1] + k * x_jump];        \
    }
#define IN_BLOCK(line) ((((line) + (i32)((u32)(line) / RUN)) << log_width) + lane)

HAL_KERNEL void scan(HAL_GLOBAL R *y, HAL_GLOBAL W *totals, HAL_GLOBAL const T *x,
                     Index first_group, Index sheets, Index rows, Index columns, Index parts,
                     Index part_rows, i32 log_span, i32 log_width, Index x_steps[3],
                     Index y_steps[3]) {
    HAL_LOCAL W scratch[2 * HAL_GROUP_SIZE];
#if !TOTALS
    HAL_LOCAL W block[(RUN + 1) * HAL_GROUP_SIZE]; // a gap after each run, against bank conflicts
#endif
    const i32 id = hal_local_id(0), span = 1 << log_span;
    const i32 lane = id & ((1 << log_width) - 1), line = id >> log_width;
    const i32 team = span > RUN ? span / RUN : 1, member = line & (team - 1);
    const Index tiles = ((columns - 1) >> log_width) + 1;
    const Index group = first_group + (Index)hal_group_id(0);
    const Index column = (group % tiles << log_width) + lane, part = group / tiles % parts;
    const i32 lines = HAL_GROUP_SIZE >> log_width, by_sheets = span <= lines;
    const i32 first_line = by_sheets ? line : (line - member) * RUN + member;
    const i32 lines_on = by_sheets ? lines : team, on = by_sheets ? lines >> log_span : team;
    const Index sheet =
        group / tiles / parts * (RUN * lines >> log_span) + (first_line >> log_span);
    const i32 present = column < columns && sheet < sheets;
    const Index x_at = present ? sheet * x_steps[0] + column * x_steps[2] : 0;
    const Index x_jump = on * (by_sheets ? x_steps[0] : x_steps[1]);
    (void)lines_on;
    const Index first = part * part_rows, end = least(first + part_rows, rows);
    W run[RUN], carry = neutral();

#if TOTALS
    // Backwards, so that what the next launch reads first is still in the cache.
    const Index last = first + ((end - first - 1) >> log_span << log_span);
    for (Index top = last; top >= first; top -= span) {
        FIND_MOVES(top)
        LOAD_RUN
        HAL_EACH(k, RUN) run[k] = either(k * on < left, enter(stored[k]), neutral());
        HAL_EACH(k, RUN - 1) run[k + 1] = combine(run[k], run[k + 1]);
        carry = combine(carry, run[RUN - 1]);
    }
    scan_team(carry, &carry, member, team, log_width, scratch);
    if (member == 0 && present) TOTAL(part, column) = carry;
#else
#if CARRIED
    for (Index before = member; present && before < part; before += team)
        carry = combine(carry, TOTAL(before, column));
    scan_team(carry, &carry, member, team, log_width, scratch);
#endif
    const Index y_at = present ? sheet * y_steps[0] + column : 0;
    const Index y_jump = on * (by_sheets ? y_steps[0] : y_steps[1]);
    const i32 own = IN_BLOCK(line * RUN);
    Index top = first;
    do {
        FIND_MOVES(top)
        LOAD_RUN
        // What lies past the end is never stored, nor added to anything that is.
        HAL_EACH(k, RUN) block[IN_BLOCK(first_line + k * lines_on)] = enter(stored[k]);
        hal_barrier();
        HAL_EACH(k, RUN) run[k] = block[own + (k << log_width)];
        HAL_EACH(k, RUN - 1) // a short span ends within the run, where the next sheet starts afresh
            run[k + 1] = either((k + 1) & (span - 1), combine(run[k], run[k + 1]), run[k + 1]);
        W total;
        W before = scan_team(run[RUN - 1], &total, member, team, log_width, scratch);
        before = combine(carry, before);
        carry = combine(carry, total);
        HAL_EACH(k, RUN) block[own + (k << log_width)] = combine(before, run[k]);
        hal_barrier();
        HAL_EACH(k, RUN) {
            const W value = block[IN_BLOCK(first_line + k * lines_on)];
            if (k * on < left) y[y_at + row * y_steps[1] + k * y_jump] = leave(value);
        }
        top += span;
    } while (top < end);
#endif
}
#endif
