// Every reduction, in an order that the layout alone fixes (see splits.py for the terms).
//
// `kept` walks the tiles, and gives a tile's offsets in x, y and w, and its first column. `reduced`
// walks the spans, and gives a span's offset in x, one other offset, and its first row. The other
// is in w if the values are PAIRED, that is, products of x and w. Else it is the flat position
// among the reduced elements. Rows are `step` and `other_step` apart.
#include "states.h"

#define W_START (w + (tile_at[2] + span_at[1]))

#if FOLD == POSITION
#define PLACE(state, count, row) \
    state.position = (count) > 0 ? (Place)span_at[1] + (row) * (Place)other_step : NOWHERE;
#else
#define PLACE(state, count, row)
#endif

#if HAL_CPU
#define DECLARE_LANES(Type, name) Type name##_lanes[LANES];
#define VALUE_AT(k, in_x, in_w) \
    value_of(start[(k) * run_step + lane * (in_x)], w_start[(k) * w_run_step + lane * (in_w)])
#define FOLD_INTO_LANE(value, count, first)                                     \
    {                                                                           \
        V run[RUN];                                                             \
        HAL_EACH(k, RUN) run[k] = value;                                            \
        State own, fresh = of_run(run, count, pivots[FOLD == SPREAD ? base + lane : 0]); \
        PLACE(fresh, count, (fresh.position + (first)) << log_team)               \
        LOAD(GET_LANE, own, base + lane)                                        \
        STORE(PUT_LANE, base + lane, merged(own, fresh))                        \
    }
#define MERGE_LANES(first, second)              \
    {                                           \
        State own, other;                       \
        LOAD(GET_LANE, own, first)              \
        LOAD(GET_LANE, other, second)           \
        STORE(PUT_LANE, lane, merged(own, other)) \
    }

// A task has a lane for each column and member of the team, and its loops over lanes vectorise.
// With `packed`, it folds a span of each column in turn, and adjacent lanes are a column's team.
// Without, they are the columns, and then a team needs rows that follow one another with no gap.
HAL_KERNEL void reduce(HAL_GLOBAL R *y, HAL_GLOBAL u64 *partial, HAL_GLOBAL const T *x,
                       HAL_GLOBAL const T *w, Index first_group, F divisor, i32 root, i32 packed,
                       i32 log_team, i32 tile_width, i32 per_part, i32 kept_rank, i32 reduced_rank,
                       Index tasks, Index parts, Index spans, Index columns, Index lane_step,
                       Index output_step, Index w_lane_step, Index rows, Index step,
                       Index other_step, Index kept[KEPT_TABLE], Index reduced[REDUCED_TABLE]) {
    FIELDS(DECLARE_LANES)
    V pivots[FOLD == SPREAD ? LANES : 1];
    V staged[RUN][LANES + 16]; // padded, or its rows would share a set of the cache
    const i32 team = 1 << log_team;
    const Index run_step = step * team, w_run_step = other_step * team;
    const Index apart = packed ? step : lane_step, w_apart = packed ? other_step : w_lane_step;
    const i32 dense = (apart == 1) & ((PAIRED == 0) | (w_apart == 1));
    const Index reach = 2048 / (i32)sizeof(T); // of prefetching, in whole columns if they are short
    const Index lead = packed && rows < reach ? (reach / rows + 1) * lane_step : reach;
    (void)w_run_step;
    pivots[0] = hal_cast(i64, V, 0);
    HAL_FOR(task, tasks) {
        const Index tile = parts > 1 ? task / parts : task, part = task - tile * parts;
        HAL_LOCATE(Index, tile_at, 4, tile, kept_rank, kept)
        const i32 width = (i32)least(tile_width, columns - tile_at[3]);
        const i32 at_once = packed ? 1 : width, lanes = at_once * team;
        EACH_LANE(lane, width * team) STORE(PUT_LANE, lane, nothing())
#if FOLD == SPREAD
        EACH_LANE(lane, width * team) {
            const i32 column = packed ? lane >> log_team : team > 1 ? lane % width : lane;
            pivots[lane] = element_as(V, x[tile_at[0] + column * lane_step]);
        }
#endif

        for (Index span = part * per_part; span < least(spans, (part + 1) * per_part); ++span) {
            HAL_LOCATE(Index, span_at, 3, span, reduced_rank, reduced)
            HAL_GLOBAL const T *start = x + tile_at[0] + span_at[0], *w_start = W_START;
            const i32 left = (i32)least(rows - span_at[2], RUN * team);
            const i32 ahead = run_step == lanes && lanes * sizeof(T) <= 1024 ? left * at_once : 0;
            for (i32 base = 0; base < width * team;
                 base += lanes, start += lane_step, w_start += w_lane_step) {
                for (i32 k = 0; k < ahead; k += 64 / (i32)sizeof(T))
                    hal_prefetch(start + k + lead);
                if (dense && left == RUN * team) {
                    EACH_LANE(lane, lanes) FOLD_INTO_LANE(VALUE_AT(k, 1, 1), RUN, 0)
                    continue;
                }
#if PAIRED
                if (apart == 1 && w_apart == 0 && left == RUN * team) {
                    EACH_LANE(lane, lanes) FOLD_INTO_LANE(VALUE_AT(k, 1, 0), RUN, 0)
                    continue;
                }
#endif
                // All lanes have `whole` values, and the first `extra` have one more.
                const i32 whole = left >> log_team, extra = (left - whole * team) * at_once;
                if (dense) {
                    EACH_LANE(lane, whole ? lanes : 0)
                        FOLD_INTO_LANE(VALUE_AT(k < whole ? k : 0, 1, 1), whole, 0)
                    EACH_LANE(lane, extra) FOLD_INTO_LANE(VALUE_AT(whole, 1, 1), 1, whole)
                    continue;
                }
                for (i32 lane = 0; lane < lanes; ++lane) {
                    hal_prefetch(start + (lane + 128) * apart);
                    HAL_EACH(k, RUN) {
                        if (k >= whole + (lane < extra)) break;
                        staged[k][lane] = VALUE_AT(k, apart, w_apart);
                    }
                }
                EACH_LANE(lane, lanes) FOLD_INTO_LANE(staged[k][lane], whole + (lane < extra), 0)
            }
        }

#if FOLD == POSITION
        for (i32 lane = 0; team > 1 && lane < width * team; ++lane)
            position_lanes[lane] += (packed ? lane & (team - 1) : lane / width) * (Place)other_step;
#endif
        for (i32 count = width * team / 2; count >= width; count /= 2) {
            if (packed) { EACH_LANE(lane, count) MERGE_LANES(2 * lane, 2 * lane + 1) }
            else { EACH_LANE(lane, count) MERGE_LANES(lane, lane + count) }
        }
        EACH_LANE(lane, width) {
            State own;
            LOAD(GET_LANE, own, lane)
            DELIVER(tile_at[1] + lane * output_step, own)
        }
    }
}

#else
#define DECLARE_LANES(Type, name) HAL_LOCAL Type name##_lanes[LANES * HAL_GROUP_SIZE];

// Leave in the first member's `states` those of its whole team, whose threads are `apart` apart.
#define MERGE_TEAM(states, member, apart)                                                   \
    {                                                                                       \
        i32 active = 1 << log_team;                                                         \
        do {                                                                                \
            const i32 staying = active / 2;                                                 \
            if (staying > 0 && member >= staying && member < active)                        \
                HAL_EACH(lane, LANES) STORE(PUT_LANE, lane * HAL_GROUP_SIZE + id, states[lane]) \
            hal_barrier();                                                                  \
            if (member < staying) {                                                         \
                HAL_EACH(lane, LANES) {                                                         \
                    State other;                                                            \
                    LOAD(GET_LANE, other, lane * HAL_GROUP_SIZE + id + staying * (apart))   \
                    states[lane] = merged(states[lane], other);                             \
                }                                                                           \
            }                                                                               \
            active = staying;                                                               \
        } while (active > 1);                                                               \
    }

// The row of a member's k-th value in a span, if it takes `size` neighbours at a time.
#define ROW(k, size) (((((k) / (size)) << log_team) + member) * (size) + (k) % (size))
#define FOLD_RUN(lane, count, size)                                   \
    {                                                                 \
        State fresh = of_run(runs[lane], count, pivots[lane]);        \
        PLACE(fresh, count, ROW(fresh.position, size))                \
        states[lane] = merged(states[lane], fresh);                   \
    }
#define FOLD_PACKS(count)                                                                    \
    HAL_EACH(k, RUN / PACK) {                                                                    \
        const i32 row = (k < (count) ? ROW(k, 1) : 0) * PACK;                                \
        hal_load_pack(packs[k], start + row);                                                \
        if (PAIRED) hal_load_pack(packs[k + PAIRED * RUN / PACK], W_START + row);            \
    }                                                                                        \
    HAL_EACH(k, RUN) runs[0][k] = value_of(packs[k / PACK].at[k % PACK],                         \
                                       packs[(RUN + k) / PACK].at[k % PACK]);                \
    FOLD_RUN(0, (count) * PACK, PACK)

// With ACROSS, neighbouring threads have neighbouring tiles, and a pack is a row of a tile.
// Without, they are a team, the tile is one column, and a pack is PACK of its rows. Loads that
// would pass the end repeat the span's first, so that none waits for a branch.
HAL_KERNEL void reduce(HAL_GLOBAL R *y, HAL_GLOBAL u64 *partial, HAL_GLOBAL const T *x,
                       HAL_GLOBAL const T *w, Index first_group, F divisor, i32 root, i32 packed,
                       i32 log_team, i32 tile_width, i32 per_part, i32 kept_rank, i32 reduced_rank,
                       Index tasks, Index parts, Index spans, Index columns, Index lane_step,
                       Index output_step, Index w_lane_step, Index rows, Index step,
                       Index other_step, Index kept[KEPT_TABLE], Index reduced[REDUCED_TABLE]) {
    FIELDS(DECLARE_LANES)
    const i32 id = hal_local_id(0), teams = HAL_GROUP_SIZE >> log_team;
    const i32 member = ACROSS ? id / teams : id & ((1 << log_team) - 1);
    const Index group = first_group + (Index)hal_group_id(0);
    const Index groups_a_part = parts > 1 ? (tasks + teams - 1) / teams : 0;
    const Index part = parts > 1 ? group / groups_a_part : 0;
    const i32 own_team = ACROSS ? id & (teams - 1) : id >> log_team;
    const Index tile = (group - part * groups_a_part) * teams + own_team;
    HAL_LOCATE(Index, tile_at, 4, least(tile, tasks - 1), kept_rank, kept)
    const i32 width = ACROSS ? (i32)least(LANES, columns - tile_at[3]) : 1;
    const Index end = tile < tasks ? least(spans, (part + 1) * per_part) : 0;
    State states[LANES];
    V pivots[LANES];
    HAL_EACH(lane, LANES) {
        states[lane] = nothing();
        pivots[lane] = element_as(V, x[tile_at[0] + (lane < width ? lane : 0) * lane_step]);
    }

    for (Index span = part * per_part; span < end; ++span) {
        HAL_LOCATE(Index, span_at, 3, span, reduced_rank, reduced)
        HAL_GLOBAL const T *start = x + (tile_at[0] + span_at[0]);
        const i32 left = (i32)least(rows - span_at[2], RUN << log_team);
        const i32 others = (1 << log_team) - 1 - member;
        HAL_PACK(T, PACK) packs[LANES * RUN / PACK * (1 + (PAIRED && !ACROSS))];
        V runs[LANES][RUN];
#if ACROSS
        if (packed && left == RUN << log_team && width == LANES) {
            HAL_EACH(k, RUN) hal_load_pack(packs[k], start + ROW(k, 1) * step);
            HAL_EACH(lane, LANES) {
                HAL_EACH(k, RUN) runs[lane][k] = value_of(
                    packs[k].at[lane], W_START[ROW(k, 1) * other_step + lane * w_lane_step]);
                FOLD_RUN(lane, RUN, 1)
            }
            continue;
        }
#else
        if (packed && left == RUN << log_team) {
            FOLD_PACKS(RUN / PACK)
            continue;
        }
        if (packed && left % PACK == 0) {
            const i32 count = (left / PACK + others) >> log_team;
            FOLD_PACKS(count)
            continue;
        }
#endif
        const i32 count = (left + others) >> log_team;
        HAL_EACH(k, RUN) {
            const i32 row = k < count ? ROW(k, 1) : 0;
            HAL_EACH(lane, LANES) {
                const i32 column = lane < width ? lane : 0;
                runs[lane][k] = value_of(start[row * step + column * lane_step],
                                         W_START[row * other_step + column * w_lane_step]);
            }
        }
        HAL_EACH(lane, LANES) FOLD_RUN(lane, count, 1)
    }

    MERGE_TEAM(states, member, ACROSS ? teams : 1)
    if (member == 0 && tile < tasks) {
        HAL_EACH(lane, LANES) {
            if (lane < width) { DELIVER(tile_at[1] + lane * output_step, states[lane]) }
        }
    }
}
#endif

#define MERGE_PARTS(state, first, count)                          \
    state = nothing();                                            \
    for (Index part = first; part < (count); part += 1 << log_team) { \
        State other;                                              \
        LOAD(GET_PARTIAL, other, output * parts + part)           \
        state = merged(state, other);                             \
    }

// Merge each output's parts, by a team on a GPU.
HAL_KERNEL void finish(HAL_GLOBAL R *y, HAL_GLOBAL const u64 *partial, Index first_group,
                       F divisor, i32 root, i32 log_team, Index outputs, Index parts) {
    State states[1];
#if HAL_CPU
    HAL_FOR(output, outputs) {
        MERGE_PARTS(states[0], 0, parts)
        y[output] = result(states[0], divisor, root);
    }
#else
    FIELDS(DECLARE_LANES)
    const i32 id = hal_local_id(0), member = id & ((1 << log_team) - 1);
    const i64 thread = (first_group + hal_group_id(0)) * HAL_GROUP_SIZE + id;
    const Index output = (Index)(thread >> log_team);
    MERGE_PARTS(states[0], member, output < outputs ? parts : 0)
    MERGE_TEAM(states, member, 1)
    if (member == 0 && output < outputs) y[output] = result(states[0], divisor, root);
#endif
}
