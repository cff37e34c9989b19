// A GPU's group holds a *block* of RUN slots for each thread: some sheets, a span of rows and a
// tile's columns. A *line* is a row of the block. A thread scans RUN neighbours down a column. It
// moves other slots, so that neighbouring threads coalesce: every few rows of one sheet or, if
// sheets are small, one row of every few sheets.

// The slots that a thread moves start at `row` of a span, and are `step` rows or sheets apart.
typedef struct { Index sheet, x_at, x_jump; i32 row, step, by_sheets, present; } Moves;

// Return what the team's members before this one hold, and set `total` to what all hold.
HAL_FUNCTION State scan_team(State own, State *total, i32 member, i32 team, i32 log_width,
                             HAL_LOCAL_POINTER State *scratch) {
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
    return choose(member > 0, scratch[at - (member > 0 ? 1 << log_width : 0)], neutral());
}

// A gap after each run keeps threads from meeting in a bank of local memory.
HAL_FUNCTION i32 slot_of(i32 line, i32 lane, i32 log_width) {
    return ((line + (i32)((u32)line / RUN)) << log_width) + lane;
}

// Load the thread's slots of the span at `top`. Return how many rows or sheets are left from the
// first.
HAL_FUNCTION i32 load_run(T *stored, Arrays all, Split split, Moves m, Index top) {
    const Index row = top + m.row;
    const Index remaining = m.by_sheets ? split.sheets - m.sheet : split.rows - row;
    const i32 left = m.present && row < split.rows ? (i32)least(remaining, RUN * m.step) : 0;
    HAL_EACH(k, RUN) {
        stored[k] = hal_cast(i32, T, 0);
        if (k * m.step < left) stored[k] = all.x[m.x_at + row * all.x_steps[1] + k * m.x_jump];
    }
    return left;
}

// Return the total of the thread's slots in the rows from `first` to `end`. This goes backwards, so
// that what the next launch reads first is still in the cache.
HAL_FUNCTION State total_of(Arrays all, Split split, Moves m, Index first, Index end) {
    State total = neutral();
    const Index last = first + ((end - first - 1) >> split.log_span << split.log_span);
    for (Index top = last; top >= first; top -= 1 << split.log_span) {
        T stored[RUN];
        State run[RUN];
        const i32 left = load_run(stored, all, split, m, top);
        HAL_EACH(k, RUN) run[k] = choose(k * m.step < left, enter(stored[k]), neutral());
        HAL_EACH(k, RUN - 1) run[k + 1] = combine(run[k], run[k + 1]);
        total = combine(total, run[RUN - 1]);
    }
    return total;
}

HAL_FUNCTION void scan_tiles(Arrays all, Split split, i32 totals_only, Index group,
                             HAL_LOCAL_POINTER State *scratch, HAL_LOCAL_POINTER State *block) {
    const i32 id = hal_local_id(0), log_width = split.log_width, span = 1 << split.log_span;
    const i32 lane = id & ((1 << log_width) - 1), line = id >> log_width;
    const i32 team = span > RUN ? span / RUN : 1, member = line & (team - 1);
    const Index tiles = ((split.columns - 1) >> log_width) + 1;
    const Index column = (group % tiles << log_width) + lane, part = group / tiles % split.parts;
    const i32 lines = HAL_GROUP_SIZE >> log_width, by_sheets = span <= lines;
    const i32 first_line = by_sheets ? line : (line - member) * RUN + member;
    Moves m;
    m.by_sheets = by_sheets, m.row = first_line & (span - 1);
    m.step = by_sheets ? lines >> split.log_span : team;
    const i32 sheets_in_block = RUN * lines >> split.log_span;
    m.sheet = group / tiles / split.parts * sheets_in_block + (first_line >> split.log_span);
    m.present = column < split.columns && m.sheet < split.sheets;
    m.x_at = m.present ? m.sheet * all.x_steps[0] + column * all.x_steps[2] : 0;
    m.x_jump = m.step * (by_sheets ? all.x_steps[0] : all.x_steps[1]);
    const Index first = part * split.part_rows, end = least(first + split.part_rows, split.rows);
    State carry = neutral();

#if GENERAL || MODE != SCAN_WHOLE
    HAL_GLOBAL State *totals =
        all.totals + (m.present ? m.sheet * split.parts * split.columns + column : 0);
    if (totals_only) carry = total_of(all, split, m, first, end);
    for (Index before = member; !totals_only && m.present && before < part; before += team)
        carry = combine(carry, totals[before * split.columns]);
    scan_team(carry, &carry, member, team, log_width, scratch);
    if (totals_only && member == 0 && m.present) totals[part * split.columns] = carry;
#endif
#if GENERAL || MODE != FIND_TOTALS
    m.present &= !totals_only; // the barriers below are then met once, with nothing to move
    const Index y_at = m.present ? m.sheet * all.y_steps[0] + column : 0;
    const Index y_jump = m.step * (by_sheets ? all.y_steps[0] : all.y_steps[1]);
    const i32 own = slot_of(line * RUN, lane, log_width), line_step = by_sheets ? lines : team;
    Index top = first;
    do {
        T stored[RUN];
        State run[RUN], total;
        const i32 left = load_run(stored, all, split, m, top);
        // What lies past the end is never stored, nor added to anything that is.
        HAL_EACH(k, RUN)
            block[slot_of(first_line + k * line_step, lane, log_width)] = enter(stored[k]);
        hal_barrier();
        HAL_EACH(k, RUN) run[k] = block[own + (k << log_width)];
        HAL_EACH(k, RUN - 1) // a short span ends within the run, where the next sheet starts afresh
            run[k + 1] = choose((k + 1) & (span - 1), combine(run[k], run[k + 1]), run[k + 1]);
        const State before =
            combine(carry, scan_team(run[RUN - 1], &total, member, team, log_width, scratch));
        carry = combine(carry, total);
        HAL_EACH(k, RUN) block[own + (k << log_width)] = combine(before, run[k]);
        hal_barrier();
        HAL_EACH(k, RUN) {
            const State value = block[slot_of(first_line + k * line_step, lane, log_width)];
            if (k * m.step < left)
                all.y[y_at + (top + m.row) * all.y_steps[1] + k * y_jump] = leave(value);
        }
        top += span;
    } while (top < end && !totals_only);
#endif
}
