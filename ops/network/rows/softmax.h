// Softmax and what is built on it. KIND is the op.
#define GATHERS 1
#include "lanes.h"

// exp(x) times WEIGHT_UNIT, for x up to zero. The unit saves the steps that would make a subnormal
// float32, which is also slow on a CPU.
#if HAL_BITS(W) == 32
#define WEIGHT_UNIT 4294967296.0f
HAL_FUNCTION W weight_of(W x) {
    i32 k;
    const W excess = hal_reduced_expm1(x < -105.0f ? -105.0f : x, &k);
    const W power = hal_power_of_two(k + 32);
    return x < -104.0f ? 0 : hal_fma_f32(excess, power, power);
}
#else
#define WEIGHT_UNIT 1.0
HAL_FUNCTION W weight_of(W x) { return hal_exp(W, x); }
#endif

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
            const Row reading = fetching(part, x);
            FOR_ELEMENTS(KIND == CROSS_ENTROPY ? reading : fetching(reading, y), lane, i, {
                const W weight = weight_of(value_at(x, i) - most[lane]);
                recent[lane] += weight;
                if (KEEPS_WEIGHTS) y[i] = hal_narrow(T, weight);
            })
            EACH_LANE(lane) sum[lane] += recent[lane];
        }
        share_sum(sum);
        // The sum becomes its logarithm, or its inverse.
        if (KIND == LOG_SOFTMAX || KIND == CROSS_ENTROPY)
            EACH_LANE(lane) sum[lane] = hal_log(W, sum[lane] / WEIGHT_UNIT);
        else
            EACH_LANE(lane) sum[lane] = 1 / sum[lane];

        LANE_VALUES(factors);
        i64 targets[LANES];
        const i32 labelled = !HAS_LABELS ? 0 : LANES > 1 && row.apart ? row.rest : 1;
        HAL_UNROLL for (i32 k = 0; k < labelled; ++k) {
            const i64 label = labels[row.number + k];
            const i32 valid = label >= 0 && label < layout.length;
            if (!valid && row.leads) hal_report(slot, 1, label);
            targets[k] = row.start + k * row.apart + (valid ? label : 0);
            factors[k] = !valid ? (W)HAL_NAN : KIND == CROSS_ENTROPY ? 1 : dy[row.number + k];
            if (KIND == CROSS_ENTROPY && row.leads) {
                const W loss = sum[k] - (value_at(x, targets[k]) - most[k]);
                y[row.number + k] = hal_narrow(T, loss * factors[k]);
            }
        }
#if KIND == LOG_SOFTMAX
        FOR_ELEMENTS(row, lane, i, y[i] = hal_narrow(T, (value_at(x, i) - most[lane]) - sum[lane]))
#elif KIND != CROSS_ENTROPY
        if (HAS_LABELS && !row.apart) {
            const W factor = factors[0];
            const i64 target = targets[0];
            EACH_LANE(lane) factors[lane] = factor, targets[lane] = target;
        }
        FOR_ELEMENTS(row, lane, i, {
            W result = KEEPS_WEIGHTS ? value_at(y, i) : weight_of(value_at(x, i) - most[lane]);
            result *= sum[lane];
            if (HAS_LABELS) result = (i == targets[lane] ? result - 1 : result) * factors[lane];
            y[i] = hal_narrow(T, result);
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
            FOR_ELEMENTS(fetching(part, y), lane, i,
                         recent[lane] += (KIND == SOFTMAX ? value_at(y, i) : 1) * value_at(dy, i))
            EACH_LANE(lane) sum[lane] += recent[lane];
        }
        share_sum(sum);
        FOR_ELEMENTS(fetching(fetching(row, dy), dx), lane, i, {
            const W output = value_at(y, i);
            const W given = value_at(dy, i);
            const W likelihood = weight_of(output > 64 ? 64 : output) / WEIGHT_UNIT;
            dx[i] = hal_narrow(T, KIND == SOFTMAX ? output * (given - sum[lane])
                                                  : given - likelihood * sum[lane]);
        })
    }
}
