// Softmax and what is built on it. KIND is the op.
#include "lanes.h"

// exp(x), for x up to zero. A hidden score skips the underflow, which is slow on a CPU.
HAL_FUNCTION W weight_of(W x) {
    const i32 hidden = x < (HAL_BITS(W) == 32 ? -104 : -746);
    const W e = hal_exp(W, hidden ? 0 : x);
    return hidden ? 0 : e;
}

// A CPU leaves the exponentials in the output, if that holds them exactly. A GPU makes them again.
#define KEEPS_WEIGHTS \
    (LANES > 1 && HAL_BITS(T) == HAL_BITS(W) && (KIND == SOFTMAX || KIND == CROSS_ENTROPY_GRAD))
#define HAS_LABELS (KIND == CROSS_ENTROPY || KIND == CROSS_ENTROPY_GRAD)

// With labels, rows lie along the last axis, and `dy` has a value for each.
HAL_KERNEL void softmax_rows(HAL_GLOBAL T *y, HAL_GLOBAL u32 *slot, HAL_GLOBAL const T *x,
                             HAL_GLOBAL const i64 *labels, HAL_GLOBAL const W *dy, i64 first_group,
                             i64 tasks, i64 sizes[7]) {
    SCRATCH(scratch);
    const Layout layout = layout_of(sizes);
    FOR_TASK(task, tasks, layout) {
        const Row row = row_of(layout, task);
        LANE_VALUES(most);
        LANE_VALUES(sum);
        EACH_LANE(lane) most[lane] = -(W)HAL_INFINITY, sum[lane] = 0;
        FOR_ELEMENTS(row, lane, i, most[lane] = greater(most[lane], value_at(x, i)))
        share_greatest(most);

        FOR_BLOCKS(part, row) {
            LANE_VALUES(recent);
            EACH_LANE(lane) recent[lane] = 0;
            prefetch_next(x, part, layout);
            if (KIND != CROSS_ENTROPY) prefetch_next(y, part, layout);
            FOR_ELEMENTS(part, lane, i, {
                const W weight = weight_of(value_at(x, i) - most[lane]);
                recent[lane] += weight;
                if (KEEPS_WEIGHTS) y[i] = hal_narrow(T, weight);
            })
            EACH_LANE(lane) sum[lane] += recent[lane];
        }
        share_sum(sum);

        const i64 label = HAS_LABELS ? labels[row.number] : 0;
        const i32 valid = label >= 0 && label < layout.length;
        if (!valid && row.leads) hal_report(slot, 1, label);
        const i64 target = row.start + (valid ? label : 0);
#if KIND == CROSS_ENTROPY
        const W loss = hal_log(W, sum[0]) - (value_at(x, target) - most[0]);
        if (row.leads) y[row.number] = hal_narrow(T, valid ? loss : (W)HAL_NAN);
#elif KIND == LOG_SOFTMAX
        EACH_LANE(lane) sum[lane] = hal_log(W, sum[lane]);
        FOR_ELEMENTS(row, lane, i, y[i] = hal_narrow(T, (value_at(x, i) - most[lane]) - sum[lane]))
#else
        const W factor = !HAS_LABELS ? 1 : valid ? dy[row.number] : (W)HAL_NAN;
        EACH_LANE(lane) sum[lane] = 1 / sum[lane];
        FOR_ELEMENTS(row, lane, i, {
            const W weight = KEEPS_WEIGHTS ? value_at(y, i) : weight_of(value_at(x, i) - most[lane]);
            const W likelihood = weight * sum[lane];
            y[i] = hal_narrow(T, (HAS_LABELS && i == target ? likelihood - 1 : likelihood) * factor);
        })
#endif
    }
}

// The gradient of SOFTMAX or of LOG_SOFTMAX, from its output.
HAL_KERNEL void softmax_gradient_rows(HAL_GLOBAL T *dx, HAL_GLOBAL const T *y,
                                      HAL_GLOBAL const T *dy, i64 first_group, i64 tasks,
                                      i64 sizes[7]) {
    SCRATCH(scratch);
    const Layout layout = layout_of(sizes);
    FOR_TASK(task, tasks, layout) {
        const Row row = row_of(layout, task);
        LANE_VALUES(sum);
        EACH_LANE(lane) sum[lane] = 0;
        FOR_BLOCKS(part, row) {
            LANE_VALUES(recent);
            EACH_LANE(lane) recent[lane] = 0;
            FOR_ELEMENTS(part, lane, i,
                         recent[lane] += KIND == SOFTMAX ? value_at(y, i) * value_at(dy, i) : value_at(dy, i))
            EACH_LANE(lane) sum[lane] += recent[lane];
        }
        share_sum(sum);
        FOR_BLOCKS(part, row) {
            prefetch_next(y, part, layout);
            prefetch_next(dy, part, layout);
            FOR_ELEMENTS(part, lane, i, {
                const W output = value_at(y, i);
                dx[i] = hal_narrow(T, KIND == SOFTMAX ? output * (value_at(dy, i) - sum[lane])
                                                      : value_at(dy, i) - weight_of(output) * sum[lane]);
            })
        }
    }
}
