// How the kernels of this folder go through rows. Operands have the type T, and arithmetic is in W.
//
// An operand is dense, with the axes (outer, length, inner), and a row runs along the second. A
// kernel folds a row into a value in each lane, shares those so that every lane of the row has the
// whole fold, and goes through the row again, which is by then in the cache.
//
// On a CPU a thread has LANES lanes, in its vectors. They lie along one row, or else each has one
// of a band of neighbouring rows: if `inner` is above 1, or if the rows are short. On a GPU a lane
// is a thread. A team of them has a row, and the teams of a band are interleaved, so that their
// loads coalesce. A kernel defines GATHERS as 1 if it can be given bands of short rows.
typedef struct {
    i64 outer, length, inner;
    i64 bands; // of neighbouring rows, for each outer position
    i64 block; // steps that are summed before they join the total, which bounds the rounding error
    i32 log_team, log_band;
} Layout;

// At each step a thread's lanes are at `first + step * stride` and the elements after it. All lanes
// take part in the steps before `whole`, and only `rest` of them in those from there to `steps`.
typedef struct {
    i64 number, start; // the row's place among the rows, and that of its first element
    i64 first, stride, from, whole, steps;
    i32 rest;
    i32 leads; // one thread of each row does, and stores what the row has only one of
    i32 apart; // the lanes' distance from each other, if they gather from short rows
    i64 ahead; // how far on a later row has the same step
    i32 prefetched;
    HAL_GLOBAL const T *wanted[2];
} Row;

#include "least.h"
// A NaN is passed over here, and shows in the sums that follow.
HAL_FUNCTION W greater(W most, W x) { return x > most ? x : most; }
HAL_FUNCTION W joined(W a, W b, i32 greatest) { return greatest ? greater(a, b) : a + b; }

#if HAL_CPU
#include "../vectors.h"
#define LANE_VALUES(name) W HAL_ALIGNED(64) name[LANES]
#define SCRATCH(name) W *const name = 0
#define FOR_TASK(task, tasks, layout) HAL_FOR(task, tasks)

HAL_FUNCTION Row row_of(Layout layout, i64 band) {
    const i64 length = layout.length, inner = layout.inner;
    const i64 outer = inner == 1 ? band : band / layout.bands;
    const i64 column = inner == 1 ? 0 : band % layout.bands * LANES;
    Row row = {outer * inner + column, outer * length * inner + column};
    row.first = row.start, row.leads = 1;
    if (GATHERS && inner == 1 && layout.log_band) {
        row.number *= LANES, row.first = row.start *= LANES;
        row.rest = (i32)least(layout.outer - row.number, LANES);
        row.stride = 1, row.steps = length, row.apart = (i32)length;
    } else if (inner == 1) {
        row.stride = LANES, row.rest = (i32)((u64)length % LANES);
        row.whole = (u64)length / LANES, row.steps = row.whole + (row.rest > 0);
        row.ahead = length < 1024 || length > 1 << 14 ? 1024 : length; // six must fit in the cache
    } else {
        row.stride = inner, row.rest = (i32)least(inner - column, LANES);
        row.whole = row.rest == LANES ? length : 0, row.steps = length;
        row.ahead = 64;
    }
    return row;
}

HAL_FUNCTION void prefetch_step(Row row, i64 step) {
    HAL_EACH(k, 2) HAL_EACH(line, LANES * (i32)sizeof(T) / 64) {
        const i64 i = row.first + step * row.stride + row.ahead + line * 64 / (i32)sizeof(T);
        if (k < row.prefetched) hal_prefetch(row.wanted[k] + i);
    }
}

// Run `body` for each element `i` of the row that this thread has, in its `lane`.
#define FOR_ELEMENTS(row, lane, i, body)                                          \
    {                                                                             \
        const Row own = row;                                                      \
        i64 step = own.from;                                                      \
        HAL_PLAIN_LOOP for (; GATHERS && own.apart && step < own.steps; ++step) { \
            EACH_LANE(lane) {                                                     \
                const i64 i = own.first + step + (i32)lane * own.apart;           \
                if ((i32)lane < own.rest) { body; }                               \
            }                                                                     \
        }                                                                         \
        HAL_PLAIN_LOOP for (; step < own.whole; ++step) {                         \
            prefetch_step(own, step);                                             \
            EACH_LANE(lane) {                                                     \
                const i64 i = own.first + step * own.stride + lane;               \
                body;                                                             \
            }                                                                     \
        }                                                                         \
        HAL_PLAIN_LOOP for (; step < own.steps; ++step) {                         \
            prefetch_step(own, step);                                             \
            EACH_LANE(lane) {                                                     \
                const i64 i = own.first + step * own.stride + lane;               \
                if ((i32)lane < own.rest) { body; }                               \
            }                                                                     \
        }                                                                         \
    }

// Join the upper half of the lanes to the lower, until one is left.
#if HAL_HOST_CLANG && LANES == 32 // which would otherwise take the vectors apart
#define HALVED(n, name, whole)                               \
    typedef W Vector##n __attribute__((ext_vector_type(n))); \
    const Vector##n name =                                   \
        greatest ? (whole.hi > whole.lo ? whole.hi : whole.lo) : whole.lo + whole.hi;
HAL_FUNCTION W fold_lanes(W *values, i32 greatest) {
    typedef W Vector __attribute__((ext_vector_type(16), aligned(64)));
    const struct { Vector lo, hi; } all = {((Vector *)values)[0], ((Vector *)values)[1]};
    HALVED(16, sixteen, all) HALVED(8, eight, sixteen) HALVED(4, four, eight) HALVED(2, two, four)
    return joined(two.lo, two.hi, greatest);
}
#else
HAL_FUNCTION W fold_lanes(W *values, i32 greatest) {
    for (i32 count = LANES / 2; count; count /= 2)
        for (i32 k = 0; k < count; ++k) values[k] = joined(values[k], values[k + count], greatest);
    return values[0];
}
#endif

WIDE_VECTORS HAL_FUNCTION void share(W *values, i32 greatest, Layout layout, W *scratch) {
    if (layout.log_band) return;
    const W all = fold_lanes(values, greatest);
    EACH_LANE(lane) values[lane] = all;
}
#else
#define LANES 1
#define LANE_VALUES(name) W name[LANES]
#define EACH_LANE(lane) HAL_EACH(lane, 1)
#define SCRATCH(name) HAL_LOCAL W name[2 * HAL_GROUP_SIZE]
// A thread past the last task has rows of no steps, and still meets the barriers.
#define FOR_TASK(task, tasks, layout)                                                          \
    const i64 task = (((first_group + hal_group_id(0)) * HAL_GROUP_SIZE) + hal_local_id(0)) >> \
                     (layout.log_team + layout.log_band);

HAL_FUNCTION i32 member_of(Layout layout) {
    return hal_local_id(0) >> layout.log_band & ((1 << layout.log_team) - 1);
}

HAL_FUNCTION Row row_of(Layout layout, i64 band) {
    const i64 outer = layout.bands == 1 ? band : band / layout.bands;
    const i32 place = hal_local_id(0) & ((1 << layout.log_band) - 1), member = member_of(layout);
    const i64 column = ((band - outer * layout.bands) << layout.log_band) + place;
    const i64 start = outer * layout.length * layout.inner + column;
    const i32 exists = outer < layout.outer && column < layout.inner;
    const i64 steps = exists ? ((layout.length - member - 1) >> layout.log_team) + 1 : 0;
    const Row row = {exists ? outer * layout.inner + column : 0,
                     exists ? start : 0,
                     start + member * layout.inner,
                     layout.inner << layout.log_team,
                     0, steps, steps, 0, exists && member == 0, 0};
    return row;
}

#define FOR_ELEMENTS(row, lane, i, body)                                          \
    {                                                                             \
        const Row own = row;                                                      \
        _Pragma("unroll 2") for (i64 step = own.from; step < own.steps; ++step) { \
            const i64 i = own.first + step * own.stride;                          \
            EACH_LANE(lane) { body; }                                             \
        }                                                                         \
    }

// The first 16 of a team each fold some of its values, and then all fold those 16. Each stage has
// its own half of the scratch, so the next call need not wait for this one's last reads.
HAL_FUNCTION void share(W *values, i32 greatest, Layout layout, HAL_LOCAL_POINTER W *scratch) {
    const i32 id = hal_local_id(0), member = member_of(layout), team = 1 << layout.log_team;
    const i32 apart = 1 << layout.log_band, leader = id - member * apart;
    W all = scratch[id] = values[0];
    hal_barrier();
    HAL_PLAIN_LOOP for (i32 k = member + 16; member < 16 && k < team; k += 16)
        all = joined(all, scratch[leader + k * apart], greatest);
    scratch[HAL_GROUP_SIZE + id] = all;
    hal_barrier();
    all = scratch[HAL_GROUP_SIZE + leader];
    HAL_PLAIN_LOOP for (i32 k = 1; k < 16 && k < team; ++k)
        all = joined(all, scratch[HAL_GROUP_SIZE + leader + k * apart], greatest);
    values[0] = all;
}
#endif

#define share_sum(values) share(values, 0, layout, scratch)
#define share_greatest(values) share(values, 1, layout, scratch)

// Return a row whose steps also prefetch a later row of an array, so that a CPU's memory is busy
// while it computes. A row may have two such arrays.
HAL_FUNCTION Row fetching(Row row, HAL_GLOBAL const T *x) {
    if (LANES > 1) row.wanted[row.prefetched++] = x;
    return row;
}

HAL_FUNCTION Row block_of(Row row, i64 from, Layout layout) {
    row.from = from, row.steps = least(row.steps, from + layout.block);
    row.whole = least(row.whole, row.steps);
    return row;
}
#define FOR_BLOCKS(part, row)                                                       \
    HAL_PLAIN_LOOP for (Row part = block_of(row, 0, layout); part.from < row.steps; \
                        part = block_of(row, part.steps, layout))

HAL_FUNCTION Layout layout_of(const i64 *sizes) {
    const Layout layout = {sizes[0], sizes[1],      sizes[2],     sizes[3],
                           sizes[4], (i32)sizes[5], (i32)sizes[6]};
    return layout;
}

HAL_FUNCTION W value_at(HAL_GLOBAL const T *x, i64 i) { return hal_widen(T, x[i]); }
