// Layer norm, and RMS norm, which is the same but not `centred`. Rows lie along the last axis.
//
// A first pass finds a rough centre and the row's magnitude. The second sums the distances from
// that centre, in a unit that keeps their squares from overflowing or vanishing. So neither a large
// mean nor large values spoil the variance.
#define GATHERS 0
#include "lanes.h"

// A power of two that brings `size` near 1.
HAL_FUNCTION W unit_for(W size) {
#if HAL_BITS(W) == 32
    const u32 exponent = hal_f32_bits(size > 1e30f ? 1e30f : greater(1e-30f, size)) >> 23;
    return hal_f32_from_bits((254 - exponent) << 23);
#else
    const u64 exponent = hal_f64_bits(size > 1e300 ? 1e300 : greater(1e-300, size)) >> 52;
    return hal_f64_from_bits((2046 - exponent) << 52);
#endif
}

// With GRADIENT, `y` is dx, and a task has `per_task` rows. It leaves their sums for the gradients
// of the scale and, if `centred`, of the offset in its own rows of `partial`.
HAL_KERNEL void norm_rows(HAL_GLOBAL T *y, HAL_GLOBAL W *partial, HAL_GLOBAL const T *x,
                          HAL_GLOBAL const S *scale, HAL_GLOBAL const S *offset,
                          HAL_GLOBAL const T *dy, i64 first_group, i64 tasks, i64 per_task,
                          i32 centred, W epsilon, i64 sizes[7]) {
    SCRATCH(scratch);
    Layout layout = layout_of(sizes);
    layout.inner = layout.bands = 1, layout.log_band = 0;
    const W count = (W)layout.length, fraction = centred ? 1 / count : 0;
    const i64 turns = GRADIENT ? per_task : 1;
    FOR_TASK(task, tasks, layout) HAL_PLAIN_LOOP for (i64 turn = 0; turn < turns; ++turn) {
        const i64 number = task * turns + turn;
        if (LANES > 1 && number >= layout.outer) break;
        const Row row = row_of(layout, number);
        LANE_VALUES(largest);
        LANE_VALUES(centres);
        EACH_LANE(lane) largest[lane] = centres[lane] = 0;
        FOR_BLOCKS(part, row) {
            LANE_VALUES(recent);
            EACH_LANE(lane) recent[lane] = 0;
            FOR_ELEMENTS(fetching(part, x), lane, i, {
                largest[lane] = greater(largest[lane], hal_abs(W, value_at(x, i)));
                recent[lane] = hal_fma(W, value_at(x, i), fraction, recent[lane]);
            })
            EACH_LANE(lane) centres[lane] += recent[lane];
        }
        share_greatest(largest);
        share_sum(centres);
        const W unit = unit_for(greater(hal_sqrt(W, epsilon), largest[0]));
        // Rounding may have carried the centre past every value, even to infinity.
        const W within = hal_max(W, hal_min(W, centres[0], largest[0]), -largest[0]);
        const W centre = centred ? within * unit : 0;

        // The sums of d, d^2, g and g d, where d is the distance and g is dy times the scale.
        LANE_VALUES(sums[2 + 2 * GRADIENT]);
        HAL_EACH(k, 2 + 2 * GRADIENT) EACH_LANE(lane) sums[k][lane] = 0;
        FOR_BLOCKS(part, row) {
            LANE_VALUES(recent[4]);
            HAL_EACH(k, 2 + 2 * GRADIENT) EACH_LANE(lane) recent[k][lane] = 0;
            FOR_ELEMENTS(fetching(part, GRADIENT ? dy : y), lane, i, {
                const W d = hal_fma(W, value_at(x, i), unit, -centre);
                recent[0][lane] += d;
                recent[1][lane] = hal_fma(W, d, d, recent[1][lane]);
                if (GRADIENT) {
                    const W g = value_at(dy, i) * hal_widen(S, scale[i - row.start]);
                    recent[2][lane] += g;
                    recent[3][lane] = hal_fma(W, g, d, recent[3][lane]);
                }
            })
            HAL_EACH(k, 2 + 2 * GRADIENT) EACH_LANE(lane) sums[k][lane] += recent[k][lane];
        }
        HAL_EACH(k, 2 + 2 * GRADIENT) share_sum(sums[k]);
        const W gap = centred ? sums[0][0] / count : 0;
        const W variance = hal_max(W, sums[1][0] / count - gap * gap, 0);
        // In the unit of a constant row of large values, epsilon could vanish.
        const W own_unit = variance == 0 && unit < 1 ? 1 : unit;
        const W gain = 1 / hal_sqrt(W, variance + epsilon * own_unit * own_unit);
#if GRADIENT
        const W level = centred ? sums[2][0] / count : 0, inv_stddev = gain * own_unit;
        const W tilt = (sums[3][0] / count - gap * level) * gain;
        HAL_GLOBAL W *dscale = partial + task * (1 + centred) * layout.length - row.start;
        HAL_GLOBAL W *doffset = dscale + layout.length;
        if (turn == 0) FOR_ELEMENTS(row, lane, i, { dscale[i] = 0; if (centred) doffset[i] = 0; })
        FOR_ELEMENTS(fetching(row, y), lane, i, {
            const W normal = (hal_fma(W, value_at(x, i), unit, -centre) - gap) * gain;
            const W given = value_at(dy, i);
            const W g = given * hal_widen(S, scale[i - row.start]);
            y[i] = hal_narrow(T, hal_fma(W, -normal, tilt, g - level) * inv_stddev);
            dscale[i] = hal_fma(W, given, normal, dscale[i]);
            if (centred) doffset[i] += given;
        })
#else
        FOR_ELEMENTS(row, lane, i, {
            const W normal = (hal_fma(W, value_at(x, i), unit, -centre) - gap) * gain;
            const W shift = centred ? hal_widen(S, offset[i - row.start]) : -(W)0;
            y[i] = hal_narrow(T, hal_fma(W, normal, hal_widen(S, scale[i - row.start]), shift));
        })
#endif
    }
}
