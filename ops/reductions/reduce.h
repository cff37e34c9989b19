// Every reduction, in an order that the layout alone fixes (see reduce.py for the terms).
//
// `kept` walks the tiles of outputs, and gives a tile's offset in x, its offset in y and its first
// column. `reduced` walks the spans, and gives a span's offset in x, its flat position among the
// reduced elements and its first row. Rows are `step` apart in x and `position_step` in position.
#include "folds.h"

// States are kept field by field: in arrays `name_lanes`, and between launches in `partial`.
#define GET_LANE(Type, name) got->name = name##_lanes[from];
#define PUT_LANE(Type, name) name##_lanes[to] = put.name;
#define GET_PARTIAL(Type, name) got->name = ((HAL_GLOBAL const State *)partial)[from].name;
#define PUT_PARTIAL(Type, name) ((HAL_GLOBAL State *)partial)[to].name = put.name;
#define LOAD(how, state, index) { const Index from = index; State *got = &state; FIELDS(how) }
#define STORE(how, index, state) { const Index to = index; const State put = state; FIELDS(how) }

#define DELIVER(output, state)                                         \
    if (parts > 1) STORE(PUT_PARTIAL, (output) * parts + part, state)  \
    else y[output] = result(state, divisor, root);

#if FOLD == POSITION
#define PLACE(state, count, row) \
    state.position = (count) > 0 ? span_at[1] + (row) * position_step : NOWHERE;
#else
#define PLACE(state, count, row)
#endif

#if HAL_CPU
#define DECLARE_LANES(Type, name) Type name##_lanes[LANES];
#define FOLD_INTO_LANE(stored, count)                      \
    {                                                      \
        V run[RUN];                                        \
        EACH(k, RUN) run[k] = element_as(V, stored);       \
        State own, fresh = of_run(run, count, pivots[FOLD == SPREAD ? lane : 0]); \
        PLACE(fresh, count, fresh.position << log_team)    \
        LOAD(GET_LANE, own, lane)                          \
        STORE(PUT_LANE, lane, merged(own, fresh))          \
    }

// A task has a lane for each column and each member of the team, and its loops over lanes vectorise.
// Lanes are `lane_step` apart, so a team needs rows that follow one another with no gap.
HAL_KERNEL void reduce(HAL_GLOBAL R *y, HAL_GLOBAL u64 *partial, HAL_GLOBAL const T *x,
                       Index first_group, F divisor, i32 root, i32 packed, i32 log_team, Index tile_width,
                       Index tasks, Index parts, Index per_part, Index spans, Index columns,
                       Index lane_step, Index output_step, Index rows, Index step,
                       Index position_step, i32 kept_rank, i32 reduced_rank, Index kept[TABLE],
                       Index reduced[TABLE]) {
    FIELDS(DECLARE_LANES)
    V pivots[FOLD == SPREAD ? LANES : 1];
    T staged[RUN][LANES + 16]; // padded, or its rows would share a set of the cache
    const Index run_step = step * (1 << log_team);
    pivots[0] = hal_cast(i64, V, 0);
    HAL_FOR(task, tasks) {
        const Index tile = parts > 1 ? task / parts : task, part = task - tile * parts;
        HAL_LOCATE(Index, tile_at, 3, tile, kept_rank, kept)
        const i32 width = (i32)least(tile_width, columns - tile_at[2]), lanes = width << log_team;
        EACH_LANE(lane, lanes) STORE(PUT_LANE, lane, nothing())
#if FOLD == SPREAD
        for (i32 lane = 0; lane < width; ++lane)
            pivots[lane] = element_as(V, x[tile_at[0] + lane * lane_step]);
        for (i32 lane = width; lane < lanes; ++lane) pivots[lane] = pivots[lane - width];
#endif

        for (Index span = part * per_part; span < least(spans, (part + 1) * per_part); ++span) {
            HAL_LOCATE(Index, span_at, 3, span, reduced_rank, reduced)
            HAL_GLOBAL const T *start = x + tile_at[0] + span_at[0];
            const i32 left = (i32)least(rows - span_at[2], RUN << log_team);
            if (lane_step == 1 && left == RUN << log_team) {
                if (run_step == lanes)
                    for (i32 k = 0; k < RUN * lanes; k += 64 / (i32)sizeof(T))
                        hal_prefetch(start + k + 2048 / sizeof(T));
                EACH_LANE(lane, lanes) FOLD_INTO_LANE(start[k * run_step + lane], RUN)
                continue;
            }
            // All lanes have `whole` values, and the first `extra` have one more.
            const i32 whole = left >> log_team, extra = (left - (whole << log_team)) * width;
            for (i32 k = 0; k < whole + (extra > 0); ++k) {
                HAL_GLOBAL const T *row = start + k * run_step;
                const i32 count = k < whole ? lanes : extra;
                if (lane_step == 1) { EACH_LANE(lane, count) staged[k][lane] = row[lane]; }
                else for (i32 lane = 0; lane < count; ++lane) staged[k][lane] = row[lane * lane_step];
            }
            EACH_LANE(lane, lanes) FOLD_INTO_LANE(staged[k][lane], whole + (lane < extra))
        }

#if FOLD == POSITION
        for (i32 member = 1; member < 1 << log_team; ++member)
            for (i32 lane = member * width; lane < (member + 1) * width; ++lane)
                position_lanes[lane] += member * position_step;
#endif
        for (i32 apart = lanes / 2; apart >= width; apart /= 2) {
            EACH_LANE(lane, apart) {
                State own, other;
                LOAD(GET_LANE, own, lane)
                LOAD(GET_LANE, other, lane + apart)
                STORE(PUT_LANE, lane, merged(own, other))
            }
        }
        for (i32 lane = 0; lane < width; ++lane) {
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
                EACH(lane, LANES) STORE(PUT_LANE, lane * HAL_GROUP_SIZE + id, states[lane]) \
            hal_barrier();                                                                  \
            if (member < staying) {                                                         \
                EACH(lane, LANES) {                                                         \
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

// With ACROSS, neighbouring threads have neighbouring tiles, and a pack is a row of a tile.
// Without, they are a team, the tile is one column, and a pack is PACK of its rows. Loads that
// would pass the end repeat the span's first, so that none waits for a branch.
HAL_KERNEL void reduce(HAL_GLOBAL R *y, HAL_GLOBAL u64 *partial, HAL_GLOBAL const T *x,
                       Index first_group, F divisor, i32 root, i32 packed, i32 log_team, Index tile_width,
                       Index tasks, Index parts, Index per_part, Index spans, Index columns,
                       Index lane_step, Index output_step, Index rows, Index step,
                       Index position_step, i32 kept_rank, i32 reduced_rank, Index kept[TABLE],
                       Index reduced[TABLE]) {
    FIELDS(DECLARE_LANES)
    const i32 id = hal_local_id(0), teams = HAL_GROUP_SIZE >> log_team;
    const i32 member = ACROSS ? id / teams : id & ((1 << log_team) - 1);
    const Index group = first_group + (Index)hal_group_id(0);
    const Index groups_a_part = (tasks + teams - 1) >> (LOG_GROUP_SIZE - log_team);
    const Index part = parts > 1 ? group / groups_a_part : 0;
    const Index tile = (group - part * groups_a_part) * teams + (ACROSS ? id & (teams - 1) : id >> log_team);
    HAL_LOCATE(Index, tile_at, 3, least(tile, tasks - 1), kept_rank, kept)
    const i32 width = ACROSS ? (i32)least(LANES, columns - tile_at[2]) : 1;
    const Index end = tile < tasks ? least(spans, (part + 1) * per_part) : 0;
    State states[LANES];
    V pivots[LANES];
    EACH(lane, LANES) {
        states[lane] = nothing();
        pivots[lane] = element_as(V, x[tile_at[0] + (lane < width ? lane : 0) * lane_step]);
    }

    for (Index span = part * per_part; span < end; ++span) {
        HAL_LOCATE(Index, span_at, 3, span, reduced_rank, reduced)
        HAL_GLOBAL const T *start = x + (tile_at[0] + span_at[0]);
        const i32 left = (i32)least(rows - span_at[2], RUN << log_team);
        const i32 others = (1 << log_team) - 1 - member;
        HAL_PACK(T, PACK) packs[LANES * RUN / PACK];
        V runs[LANES][RUN];
        if (packed && left == RUN << log_team && width == LANES) {
            EACH(k, LANES * RUN / PACK)
                hal_load_pack(packs[k], start + ROW(k, 1) * (ACROSS ? step : PACK));
            EACH(lane, LANES) {
                EACH(k, RUN)
                    runs[lane][k] = element_as(V, packs[ACROSS ? k : k / PACK].at[ACROSS ? lane : k % PACK]);
                FOLD_RUN(lane, RUN, ACROSS ? 1 : PACK)
            }
#if !ACROSS
        } else if (packed && left % PACK == 0) {
            const i32 count = (left / PACK + others) >> log_team;
            EACH(k, RUN / PACK) hal_load_pack(packs[k], start + (k < count ? ROW(k, 1) : 0) * PACK);
            EACH(k, RUN) runs[0][k] = element_as(V, packs[k / PACK].at[k % PACK]);
            FOLD_RUN(0, count * PACK, PACK)
#endif
        } else {
            const i32 count = (left + others) >> log_team;
            EACH(k, RUN) {
                const Index row = (k < count ? ROW(k, 1) : 0) * step;
                EACH(lane, LANES)
                    runs[lane][k] = element_as(V, start[row + (lane < width ? lane : 0) * lane_step]);
            }
            EACH(lane, LANES) FOLD_RUN(lane, count, 1)
        }
    }

    MERGE_TEAM(states, member, ACROSS ? teams : 1)
    if (member == 0 && tile < tasks) {
        EACH(lane, LANES) {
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
HAL_KERNEL void finish(HAL_GLOBAL R *y, HAL_GLOBAL const u64 *partial, Index first_group, F divisor, i32 root,
                       i32 log_team, Index outputs, Index parts) {
    State states[1];
#if HAL_CPU
    HAL_FOR(output, outputs) {
        MERGE_PARTS(states[0], 0, parts)
        y[output] = result(states[0], divisor, root);
    }
#else
    FIELDS(DECLARE_LANES)
    const i32 id = hal_local_id(0), member = id & ((1 << log_team) - 1);
    const Index output = (Index)(((first_group + hal_group_id(0)) * HAL_GROUP_SIZE + id) >> log_team);
    MERGE_PARTS(states[0], member, output < outputs ? parts : 0)
    MERGE_TEAM(states, member, 1)
    if (member == 0 && output < outputs) y[output] = result(states[0], divisor, root);
#endif
}
