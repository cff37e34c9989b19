// Short sums of products for which tiles would lie idle, as in a depthwise convolution. Each result
// is a sum of at most MOST_TERMS terms in W, and is stored as Y.
#include "simd.h"
#include "offsets.h"
#include "runs.h"

#if HAL_CPU
#define MOST_LANES (128 / (i32)sizeof(W))

// One operand along a run of results: its start, the stride of the run, and its terms' offsets.
typedef struct { HAL_GLOBAL const W *start; i64 step; const i64 *along; } Terms;

typedef struct {
    HAL_GLOBAL Y *y;
    HAL_GLOBAL const W *bias;
    i64 y_step, bias_step;
    i32 biased, count, terms;
} Run;

// Compute `lanes` results at a time. The last ones overlap those before, so none is left over.
HAL_FUNCTION void sum_by_lanes(Run r, Terms a, Terms b, W *sums, i32 lanes) {
    const W shift = r.biased && !r.bias_step ? *r.bias : 0;
    HAL_PLAIN_LOOP for (i32 next = 0; next < r.count; next += lanes) {
        const i64 first = least(next, r.count - lanes);
        HAL_GLOBAL const W *a_start = a.start + first * a.step, *b_start = b.start + first * b.step;
        W own[MOST_LANES];
        HAL_EACH(j, MOST_LANES) own[j] = shift;
        HAL_PLAIN_LOOP for (i32 k = 0; k < r.terms; ++k) {
            HAL_GLOBAL const W *of_a = a_start + a.along[k], *of_b = b_start + b.along[k];
            HAL_EACH(j, MOST_LANES)
                if (j < lanes) own[j] = hal_fma(W, of_a[j * a.step], of_b[j * b.step], own[j]);
        }
        W *into = sums + first;
        HAL_EACH(j, MOST_LANES) if (j < lanes) into[j] = own[j];
    }
}

// The steps are given again as constants, so that the compiler can use vectors.
HAL_FUNCTION void sum_by_vectors(Run r, Terms a, Terms b, W *sums, i64 a_step, i64 b_step) {
    a.step = a_step, b.step = b_step;
    if (r.count >= MOST_LANES) sum_by_lanes(r, a, b, sums, MOST_LANES);
    else if (r.count >= 8) sum_by_lanes(r, a, b, sums, 8);
    else sum_by_lanes(r, a, b, sums, 4);
}

HAL_FUNCTION void sum_run(Run r, Terms a, Terms b, W *sums) {
    if (r.count < 4) sum_by_lanes(r, a, b, sums, 1);
    else if (a.step == 0 && b.step == 1) sum_by_vectors(r, a, b, sums, 0, 1);
    else if (a.step == 1 && b.step == 1) sum_by_vectors(r, a, b, sums, 1, 1);
    else if (a.step == 0 && b.step == 2 && r.count >= 8) sum_by_vectors(r, a, b, sums, 0, 2);
    else sum_by_lanes(r, a, b, sums, 4);
}

#if WIDE_REGISTERS
// Compute and store a run whose results, and whose terms in both operands, are neighbours.
HAL_FUNCTION void run_in_registers(Run r, Terms a, Terms b) {
    HAL_PLAIN_LOOP for (i32 next = 0; next < r.count; next += 2 * VECTOR_LANES) {
        const i64 first = least(next, r.count - 2 * VECTOR_LANES);
        Vector own[2] = {0, 0};
        HAL_EACH(v, 2) { // the last term reaches furthest, into what no earlier run has read
            const i64 later = first + v * VECTOR_LANES + 2048 / sizeof(W);
            hal_prefetch(r.y + later);
            hal_prefetch(b.start + b.along[r.terms - 1] + later);
        }
        HAL_PLAIN_LOOP for (i32 k = 0; k < r.terms; ++k) {
            HAL_GLOBAL const W *of_a = a.start + first + a.along[k];
            HAL_GLOBAL const W *of_b = b.start + first + b.along[k];
            HAL_EACH(v, 2) {
                const i32 at = v * VECTOR_LANES;
                own[v] = fma_lanes(vector_at(of_a + at), vector_at(of_b + at), own[v]);
            }
        }
        HAL_EACH(v, 2) {
            const i64 at = first + v * VECTOR_LANES;
            if (r.biased) own[v] += vector_at(r.bias + at);
            HAL_EACH(j, VECTOR_LANES) r.y[at + j] = hal_cast(W, Y, own[v][j]);
        }
    }
}
#endif

HAL_FUNCTION void store_run(Run r, const W *sums) {
    const i32 each_biased = r.biased && r.bias_step;
    if (r.count >= 8 && r.y_step == 1 && (!each_biased || r.bias_step == 1)) {
        HAL_PLAIN_LOOP for (i32 next = 0; next < r.count; next += 8) {
            const i64 first = least(next, r.count - 8);
            W own[8];
            HAL_EACH(j, 8) own[j] = sums[first + j];
            if (each_biased) HAL_EACH(j, 8) own[j] += r.bias[first + j];
            HAL_EACH(j, 8) r.y[first + j] = hal_cast(W, Y, own[j]);
        }
        return;
    }
    HAL_PLAIN_LOOP for (i32 j = 0; j < r.count; ++j) {
        const W sum = each_biased ? sums[j] + r.bias[j * r.bias_step] : sums[j];
        r.y[j * r.y_step] = hal_cast(W, Y, sum);
    }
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
    i64 at[OPERANDS], left = 0;
    HAL_FOR(run, runs) {
        advance(at, &left, run, rank, axes);
        const i32 count = (i32)least(RUN, width - at[4]);
        const Run r = {y + at[0], bias + at[3], steps[0], steps[3], biased, count, terms};
        const Terms of_a = {a + at[1], steps[1], a_along}, of_b = {b + at[2], steps[2], b_along};
#if WIDE_REGISTERS
        const i32 dense = steps[0] == 1 && steps[1] == 1 && steps[2] == 1;
        if (dense && (!biased || steps[3] == 1) && count >= 2 * VECTOR_LANES) {
            run_in_registers(r, of_a, of_b);
            continue;
        }
#endif
        sum_run(r, of_a, of_b, sums);
        store_run(r, sums);
    }
#else
    HAL_LOCAL Offsets along[MOST_TERMS];
    for (i32 k = hal_local_id(0); k < terms; k += hal_local_size(0))
        along[k] = offsets_at(depth, k);
    hal_barrier();
    HAL_FOR(run, runs) {
        HAL_LOCATE(i64, at, OPERANDS, run, rank, axes)
        W sum = 0;
        for (i32 k = 0; k < terms; ++k)
            sum = hal_fma(W, a[at[1] + along[k].first], b[at[2] + along[k].second], sum);
        y[at[0]] = hal_cast(W, Y, biased ? sum + bias[at[3]] : sum);
    }
#endif
}
