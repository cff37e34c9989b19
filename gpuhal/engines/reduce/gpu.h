// A GPU's thread is one member of a team, and has a state for each of a tile's LANES columns.
//
// With ACROSS, neighbouring threads have neighbouring tiles, and a pack is a row of a tile.
// Without, they are a team, the tile is one column, and a pack is PACK of its rows. Loads that
// would pass the end repeat the span's first, so that none waits for a branch.

// Fold a run whose values come in packs of `pack` rows. The team's members take packs in turns.
HAL_FUNCTION State with_packs(State s, const V *run, i32 count, V pivot, Index position, i32 member,
                              i32 pack, Split split) {
    const Position step = (Position)split.row_steps[OPERANDS];
    const Position first = (Position)position + member * pack * step;
    const Positions at = {first, (pack << split.log_team) * step, step, pack};
    return with_run(s, run, count, pivot, at);
}

#if !ACROSS
HAL_FUNCTION State with_wide_loads(State s, Operands x, i32 packs, V pivot, Index position,
                                   i32 member, Split split) {
    V run[RUN];
    HAL_EACH(k, RUN / PACK) {
        const i32 row = (k < packs ? (k << split.log_team) + member : 0) * PACK;
        load_elements(run + k * PACK, along(x, row, split.row_steps), split.row_steps);
    }
    return with_packs(s, run, packs * PACK, pivot, position, member, PACK, split);
}
#endif

// Fold this member's share of the `left` rows that start at `x` and at `position`.
HAL_FUNCTION void fold_span(State *states, const V *pivots, Operands x, Index position, i32 left,
                            i32 width, i32 member, Split split) {
    const i32 log_team = split.log_team, later_members = (1 << log_team) - 1 - member;
    V runs[LANES][RUN];
#if ACROSS
    if (split.contiguous && left == RUN << log_team && width == LANES) {
        HAL_EACH(k, RUN) {
            V row[LANES];
            const Operands start = moved(x, (k << log_team) + member, split.row_steps);
            load_elements(row, start, split.column_steps);
            HAL_EACH(lane, LANES) runs[lane][k] = row[lane];
        }
        HAL_EACH(lane, LANES) states[lane] =
            with_packs(states[lane], runs[lane], RUN, pivots[lane], position, member, 1, split);
        return;
    }
#else
    if (!GENERAL && split.contiguous && left == RUN << log_team) {
        states[0] = with_wide_loads(states[0], x, RUN / PACK, pivots[0], position, member, split);
        return;
    }
    if (split.contiguous && left % PACK == 0) {
        const i32 packs = (left / PACK + later_members) >> log_team;
        states[0] = with_wide_loads(states[0], x, packs, pivots[0], position, member, split);
        return;
    }
#endif
    const i32 count = (left + later_members) >> log_team;
    HAL_EACH(k, RUN) {
        const Operands row = moved(x, k < count ? (k << log_team) + member : 0, split.row_steps);
        HAL_EACH(lane, LANES)
            runs[lane][k] = element(moved(row, lane < width ? lane : 0, split.column_steps));
    }
    HAL_EACH(lane, LANES) states[lane] =
        with_packs(states[lane], runs[lane], count, pivots[lane], position, member, 1, split);
}

// Leave in the first member's `states` those of its whole team, whose threads are `apart` apart.
HAL_FUNCTION void merge_team(State *states, HAL_LOCAL_POINTER Lanes *lanes, i32 member, i32 team,
                             i32 apart) {
    const i32 id = hal_local_id(0);
    do {
        const i32 staying = team / 2;
        if (staying > 0 && member >= staying && member < team) {
            HAL_EACH(lane, LANES) set_lane(lanes, lane * HAL_GROUP_SIZE + id, states[lane]);
        }
        hal_barrier();
        if (member < staying) {
            HAL_EACH(lane, LANES) {
                const State other = get_lane(lanes, lane * HAL_GROUP_SIZE + id + staying * apart);
                states[lane] = merged(states[lane], other);
            }
        }
        team = staying;
    } while (team > 1);
}

HAL_FUNCTION void fold_tiles(Results to, Operands x, Split split, HAL_LOCAL_POINTER Lanes *lanes,
                             Index first_group) {
    const i32 id = hal_local_id(0), team = 1 << split.log_team;
    const i32 teams = HAL_GROUP_SIZE >> split.log_team, folding = split.mode == FOLD_TILES;
    const i32 member = ACROSS ? id / teams : id & (team - 1), in_parts = folding && to.parts > 1;
    const Index group = first_group + (Index)hal_group_id(0);
    const Index groups_a_part = in_parts ? (split.tiles + teams - 1) / teams : 0;
    const Index part = in_parts ? group / groups_a_part : 0;
    const i32 own_team = ACROSS ? id & (teams - 1) : id >> split.log_team;
    const Index tile = (group - part * groups_a_part) * teams + own_team;
    HAL_LOCATE(Index, at, STEPS + 1, least(tile, split.tiles - 1), split.kept_rank, split.kept)
    const i32 width = ACROSS ? (i32)least(LANES, split.columns - at[STEPS]) : 1;
    const Index first = at[OPERANDS], step = split.column_steps[OPERANDS];
    const i32 present = tile < split.tiles;
    State states[LANES];
    V pivots[LANES];
    x = moved(x, 1, at);
    HAL_EACH(lane, LANES) {
        states[lane] = nothing();
        pivots[lane] = element(moved(x, lane < width ? lane : 0, split.column_steps));
    }

    const Index end = present && folding ? least(split.spans, (part + 1) * split.per_part) : 0;
    for (Index span = part * split.per_part; span < end; ++span) {
        HAL_LOCATE(Index, span_at, STEPS + 1, span, split.reduced_rank, split.reduced)
        const i32 left = (i32)least(split.rows - span_at[STEPS], split.span_rows);
        const Operands start = moved(x, 1, span_at);
        fold_span(states, pivots, start, span_at[OPERANDS], left, width, member, split);
    }
    HAL_MOSTLY_ONCE
    for (Index other = member; present && !folding && other < to.parts; other += team) {
        HAL_EACH(lane, LANES) {
            const Index output = first + (lane < width ? lane : 0);
            const State loaded = load_part(to, output, other, split.mode == ADD_SUMS);
            states[lane] = merged(states[lane], loaded);
        }
    }

    merge_team(states, lanes, member, team, ACROSS ? teams : 1);
    if (!folding) to.parts = 1;
    HAL_EACH(lane, LANES) {
        if (member == 0 && present && lane < width)
            store_part(to, first + lane * step, part, states[lane]);
    }
}
