// How the kernels of this folder go through rows. Operands have the type T, and arithmetic is in W.
//
// An operand is dense, with the axes (outer, length, inner), and a row runs along the second. A
// kernel folds a row into a value in each lane, shares those so that every lane of the row has the
// whole fold, and goes through the row again, which is by then in the cache.
//
// On a CPU a thread has LANES lanes, in its vectors. They lie along one row if `inner` is 1, and
// else each has one of as many neighbouring rows. On a GPU a lane is a thread. A team of them has a
// row, and the teams of up to 32 neighbouring rows are interleaved, so that their loads coalesce.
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
    i32 rest, leads; // one thread of each row leads it
} Row;

HAL_FUNCTION i64 least(i64 a, i64 b) { return a < b ? a : b; }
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
    if (inner == 1) {
        const Row along = {band, band * length,  band * length,        LANES,
                           0,    length / LANES, (length - 1) / LANES + 1, (i32)(length % LANES), 1};
        return along;
    }
    const i64 outer = band / layout.bands, column = band % layout.bands * LANES;
    const i64 start = outer * length * inner + column, rest = least(inner - column, LANES);
    const Row across = {outer * inner + column,     start,  start,     inner, 0,
                        rest == LANES ? length : 0, length, (i32)rest, 1};
    return across;
}

// Run `body` for each element `i` of the row that this thread has, in its `lane`.
#define FOR_ELEMENTS(row, lane, i, body)                                                 \
    {                                                                                    \
        i64 step = row.from;                                                             \
        HAL_PLAIN_LOOP for (; step < row.whole; ++step) EACH_LANE(lane) {                \
            const i64 i = row.first + step * row.stride + lane;                          \
            body;                                                                        \
        }                                                                                \
        HAL_PLAIN_LOOP for (; step < row.steps; ++step) EACH_LANE(lane) {                \
            const i64 i = row.first + step * row.stride + lane;                          \
            if ((i32)lane < row.rest) { body; }                                          \
        }                                                                                \
    }

WIDE_VECTORS HAL_FUNCTION void share(W *values, i32 greatest, Layout layout, W *scratch) {
    if (layout.inner > 1) return;
    W folded[8];
    HAL_EACH(k, 8) folded[k] = values[k];
    HAL_EACH(part, LANES / 8 - 1)
        HAL_EACH(k, 8) folded[k] = joined(folded[k], values[8 * part + 8 + k], greatest);
    HAL_EACH(k, 4) folded[k] = joined(folded[k], folded[k + 4], greatest);
    const W all = joined(joined(folded[0], folded[2], greatest),
                         joined(folded[1], folded[3], greatest), greatest);
    EACH_LANE(lane) values[lane] = all;
}

// Ask for the part of the next row that matches a part of this one, so that memory is busy while
// this one is computed on.
HAL_FUNCTION void prefetch_next(HAL_GLOBAL const T *x, Row part, Layout layout) {
    if (layout.inner > 1) return;
    HAL_GLOBAL const T *next = x + part.first + (layout.length < 1024 ? 1024 : layout.length);
    HAL_PLAIN_LOOP for (i64 k = part.from * LANES; k < part.steps * LANES; k += 64 / sizeof(T))
        hal_prefetch(next + k);
}
#else
#define LANES 1
#define LANE_VALUES(name) W name[LANES]
#define EACH_LANE(lane) HAL_EACH(lane, 1)
#define SCRATCH(name) HAL_LOCAL W name[2 * HAL_GROUP_SIZE]
// A thread past the last task has rows of no steps, and still meets the barriers.
#define FOR_TASK(task, tasks, layout)                                                        \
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
                     0, steps, steps, 0, exists && member == 0};
    return row;
}

#define FOR_ELEMENTS(row, lane, i, body)                                       \
    _Pragma("unroll 2") for (i64 step = row.from; step < row.steps; ++step) {  \
        const i64 i = row.first + step * row.stride;                           \
        EACH_LANE(lane) { body; }                                              \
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

#define prefetch_next(x, part, layout) ((void)0)
#endif

#define share_sum(values) share(values, 0, layout, scratch)
#define share_greatest(values) share(values, 1, layout, scratch)

HAL_FUNCTION Row block_of(Row row, i64 from, Layout layout) {
    row.from = from, row.steps = least(row.steps, from + layout.block);
    row.whole = least(row.whole, row.steps);
    return row;
}
#define FOR_BLOCKS(part, row)                                                  \
    HAL_PLAIN_LOOP for (Row part = block_of(row, 0, layout); part.from < row.steps; \
                        part = block_of(row, part.steps, layout))

HAL_FUNCTION Layout layout_of(const i64 *sizes) {
    const Layout layout = {sizes[0], sizes[1], sizes[2], sizes[3], sizes[4], (i32)sizes[5], (i32)sizes[6]};
    return layout;
}

HAL_FUNCTION W value_at(HAL_GLOBAL const T *x, i64 i) { return hal_widen(T, x[i]); }
