// A CPU's task has a lane for each column and member of the team, and its loops over lanes
// vectorise. With `along_rows`, it folds a span of each column in turn, and adjacent lanes are a
// column's team. Without, they are the columns. A team's rows then have no gap between them, or
// else it folds a span `by_members`, one after another.

// A run of `count` values for each of `lanes` lanes from `first_lane`, of which `x` is the first.
typedef struct { Operands x; i32 first_lane, lanes, count; Positions at; } Runs;

HAL_FUNCTION void fold_into_lane(Lanes *lanes, const V *pivots, i32 lane, const V *run, i32 count,
                                 Positions at) {
    const V pivot = pivots[FOLD == VARIANCE ? lane : 0];
    set_lane(lanes, lane, with_run(get_lane(lanes, lane), run, count, pivot, at));
}

// Adjacent lanes read neighbours in the operands of CONTIGUOUS, and the same value in the others.
HAL_FUNCTION void fold_contiguous(Lanes *lanes, const V *pivots, Runs runs, i32 count,
                                  Split split) {
    EACH_LANE(lane, runs.lanes) {
        V run[RUN];
        HAL_EACH(k, RUN) {
            const i32 row = (k < count ? k : 0) << split.log_team;
            run[k] = element(advanced(moved(runs.x, row, split.row_steps), lane, CONTIGUOUS));
        }
        fold_into_lane(lanes, pivots, runs.first_lane + lane, run, count, runs.at);
    }
}

// Any other layout is first copied, so that the folding still vectorises.
HAL_FUNCTION void fold_strided(Lanes *lanes, const V *pivots, Runs runs, Split split) {
    V staged[RUN][LANES + 16]; // padded, or its rows would share a set of the cache
    const Index *lane_steps = split.along_rows ? split.row_steps : split.column_steps;
    for (i32 lane = 0; lane < runs.lanes; ++lane) {
        const Operands own = moved(runs.x, lane, lane_steps);
        read_ahead(moved(own, 128, lane_steps));
        HAL_EACH(k, RUN) {
            if (k >= runs.count) break;
            staged[k][lane] = element(moved(own, k << split.log_team, split.row_steps));
        }
    }
    EACH_LANE(lane, runs.lanes) {
        V run[RUN];
        HAL_EACH(k, RUN) run[k] = staged[k][lane];
        fold_into_lane(lanes, pivots, runs.first_lane + lane, run, runs.count, runs.at);
    }
}

// All lanes have `whole` values, and the first `longer` of them have one more.
HAL_FUNCTION void fold_span(Lanes *lanes, const V *pivots, Runs runs, i32 whole, i32 longer,
                            Split split) {
#if !HAL_QUICK
    for (i32 k = 0; split.lookahead && k < whole * runs.lanes + longer; k += 64 / ITEMSIZE)
        read_ahead(advanced(runs.x, k + split.lookahead, CONTIGUOUS));
    if (split.contiguous && whole == RUN) {
        fold_contiguous(lanes, pivots, runs, RUN, split);
        return;
    }
#endif
    HAL_PLAIN_LOOP
    for (i32 last = whole == 0; last <= (longer > 0); ++last) {
        runs.count = last ? 1 : whole;
        if (last) {
            runs.x = moved(runs.x, whole << split.log_team, split.row_steps);
            runs.at.first += whole * runs.at.pack_step;
            runs.lanes = longer;
        }
#if !HAL_QUICK
        if (split.contiguous && last) fold_contiguous(lanes, pivots, runs, 1, split);
        else if (split.contiguous) fold_contiguous(lanes, pivots, runs, whole, split);
        else
#endif
        fold_strided(lanes, pivots, runs, split);
    }
}

HAL_FUNCTION void merge_lanes(Lanes *lanes, i32 into, i32 first, i32 second) {
    set_lane(lanes, into, merged(get_lane(lanes, first), get_lane(lanes, second)));
}

// Leave in the first `width` lanes the states of one part of a tile's columns.
HAL_FUNCTION void fold_part(Lanes *lanes, Operands x, i32 width, Index part, Split split) {
    const i32 team = 1 << split.log_team, used = width * team;
    const Position step = (Position)split.row_steps[OPERANDS];
    V pivots[FOLD == VARIANCE ? LANES : 1];
    pivots[0] = identity();
#if FOLD == VARIANCE
    EACH_LANE(lane, width) pivots[lane] = element(moved(x, lane, split.column_steps));
    for (i32 column = width - 1; split.along_rows && column >= 0; --column) {
        const V pivot = pivots[column];
        EACH_LANE(member, team) pivots[column * team + member] = pivot;
    }
    for (i32 filled = width; !split.along_rows && filled < used; filled *= 2)
        EACH_LANE(lane, filled) pivots[filled + lane] = pivots[lane];
#endif
    const Index end = least(split.spans, (part + 1) * split.per_part);
    for (Index span = part * split.per_part; span < end; ++span) {
        HAL_LOCATE(Index, at, STEPS + 1, span, split.reduced_rank, split.reduced)
        const i32 left = (i32)least(split.rows - at[STEPS], RUN * team);
        const Positions positions = {(Position)at[OPERANDS], step * team, step, 1};
        const i32 whole = left >> split.log_team, extra_rows = left & (team - 1);
        const i32 at_once = split.along_rows ? team : split.by_members ? width : used;
        Runs runs = {moved(x, 1, at), 0, at_once, RUN, positions};
        for (; runs.first_lane < used; runs.first_lane += at_once) {
            const i32 longer = split.along_rows ? extra_rows : extra_rows * width - runs.first_lane;
            fold_span(lanes, pivots, runs, whole, (i32)least(longer, at_once), split);
            runs.x = moved(runs.x, 1, split.along_rows ? split.column_steps : split.row_steps);
        }
    }
#if FOLD == POSITION
    for (i32 lane = 0; team > 1 && lane < used; ++lane)
        lanes->extra[lane] += (split.along_rows ? lane & (team - 1) : lane / width) * step;
#endif
    for (i32 count = used / 2; count >= width; count /= 2) {
        if (split.along_rows) {
            EACH_LANE(lane, count) merge_lanes(lanes, lane, 2 * lane, 2 * lane + 1);
        } else {
            EACH_LANE(lane, count) merge_lanes(lanes, lane, lane, lane + count);
        }
    }
}

HAL_FUNCTION void merge_parts(Lanes *lanes, Results from, Index first, i32 width, i32 plain) {
    for (Index part = 0; part < from.parts; ++part) {
        EACH_LANE(lane, width) {
            const State other = load_part(from, first + lane, part, plain);
            set_lane(lanes, lane, merged(get_lane(lanes, lane), other));
        }
    }
}

HAL_FUNCTION void fold_tiles(Results to, Operands x, Split split, Lanes *lanes, Index first_group) {
    const Index parts = split.mode == FOLD_TILES ? to.parts : 1;
    HAL_FOR(task, split.tiles * parts) {
        const Index tile = parts > 1 ? task / parts : task, part = task - tile * parts;
        HAL_LOCATE(Index, at, STEPS + 1, tile, split.kept_rank, split.kept)
        const Index first = at[OPERANDS], step = split.column_steps[OPERANDS];
        const i32 width = (i32)least(split.tile_width, split.columns - at[STEPS]);
        EACH_LANE(lane, width << split.log_team) set_lane(lanes, lane, nothing());
        if (split.mode == FOLD_TILES) fold_part(lanes, moved(x, 1, at), width, part, split);
        else if (MATRIX_PRODUCT && split.mode == ADD_SUMS) merge_parts(lanes, to, first, width, 1);
        else merge_parts(lanes, to, first, width, 0);
        if (parts > 1) {
            HAL_PLAIN_LOOP for (i32 lane = 0; lane < width; ++lane)
                store_state(to, first + lane * step, part, get_lane(lanes, lane));
        } else {
            EACH_LANE(lane, width) store_result(to, first + lane * step, get_lane(lanes, lane));
        }
    }
}
