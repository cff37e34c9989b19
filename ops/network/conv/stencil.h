// Short sums of products for which tiles would lie idle, as in a depthwise convolution. Each result
// is a sum of at most MOST_TERMS terms in W, and is stored as Y.
#include "offsets.h"

#if HAL_CPU
#define MOST_LANES (128 / (i32)sizeof(W))

// One operand along a run of results: its start, the stride of the run, and its terms' offsets.
typedef struct { HAL_GLOBAL const W *start; i64 step; const i64 *along; } Terms;

// Compute `lanes` results at a time. The last ones overlap those before, so none is left over.
HAL_FUNCTION void sum_by_lanes(W *sums, Terms a, Terms b, i32 terms, i32 count, i32 lanes) {
    HAL_PLAIN_LOOP for (i32 next = 0; next < count; next += lanes) {
        const i32 first = (i32)least(next, count - lanes);
        W own[MOST_LANES];
        HAL_EACH(j, MOST_LANES) own[j] = 0;
        HAL_PLAIN_LOOP for (i32 k = 0; k < terms; ++k) {
            HAL_GLOBAL const W *of_a = a.start + first * a.step + a.along[k];
            HAL_GLOBAL const W *of_b = b.start + first * b.step + b.along[k];
            HAL_EACH(j, MOST_LANES)
                if (j < lanes) own[j] = hal_fma(W, of_a[j * a.step], of_b[j * b.step], own[j]);
        }
        W *into = sums + first;
        HAL_EACH(j, MOST_LANES) if (j < lanes) into[j] = own[j];
    }
}

// The steps are given again as constants, so that the compiler can use vectors.
HAL_FUNCTION void sum_by_vectors(W *sums, Terms a, Terms b, i32 terms, i32 count, i64 a_step) {
    a.step = a_step, b.step = 1;
    if (count >= MOST_LANES) sum_by_lanes(sums, a, b, terms, count, MOST_LANES);
    else if (count >= 8) sum_by_lanes(sums, a, b, terms, count, 8);
    else sum_by_lanes(sums, a, b, terms, count, 4);
}

HAL_FUNCTION void sum_run(W *sums, Terms a, Terms b, i32 terms, i32 count) {
    if (count < 4) sum_by_lanes(sums, a, b, terms, count, 1);
    else if (b.step == 1 && a.step == 0) sum_by_vectors(sums, a, b, terms, count, 0);
    else if (b.step == 1 && a.step == 1) sum_by_vectors(sums, a, b, terms, count, 1);
    else sum_by_lanes(sums, a, b, terms, count, 4);
}
#endif

// `axes` walks runs of up to RUN results along an axis of `width`, with the offsets in y, a, b and
// the bias, and the place on that axis. `steps` are the strides within a run. `depth` walks the
// terms in a and b.
HAL_KERNEL void contract_stencil(HAL_GLOBAL Y *y, HAL_GLOBAL const W *a, HAL_GLOBAL const W *b,
                                 HAL_GLOBAL const W *bias, i64 runs, i64 width, i32 terms,
                                 i32 biased, i32 rank, i64 steps[4], i64 axes[RUNS_TABLE],
                                 i64 depth[TABLE]) {
#if HAL_CPU
    i64 a_along[MOST_TERMS], b_along[MOST_TERMS];
    W HAL_ALIGNED(64) sums[RUN];
    list_offsets(a_along, b_along, depth, 0, terms, terms);
    HAL_FOR(run, runs) {
        HAL_LOCATE(i64, at, 5, run, rank, axes)
        const i32 count = (i32)least(RUN, width - at[4]);
        const Terms of_a = {a + at[1], steps[1], a_along}, of_b = {b + at[2], steps[2], b_along};
        sum_run(sums, of_a, of_b, terms, count);
        if (biased && steps[3]) {
            for (i32 j = 0; j < count; ++j) sums[j] += bias[at[3] + j * steps[3]];
        }
        const W shift = biased && !steps[3] ? bias[at[3]] : 0;
        HAL_GLOBAL Y *into = y + at[0];
        for (i32 j = 0; j < count; ++j) into[j * steps[0]] = hal_cast(W, Y, sums[j] + shift);
    }
#else
    HAL_LOCAL Offsets along[MOST_TERMS];
    for (i32 k = hal_local_id(0); k < terms; k += hal_local_size(0)) along[k] = offsets_at(depth, k);
    hal_barrier();
    HAL_FOR(run, runs) {
        HAL_LOCATE(i64, at, 5, run, rank, axes)
        W sum = 0;
        for (i32 k = 0; k < terms; ++k)
            sum = hal_fma(W, a[at[1] + along[k].first], b[at[2] + along[k].second], sum);
        y[at[0]] = hal_cast(W, Y, biased ? sum + bias[at[3]] : sum);
    }
#endif
}
