// A mode of the reduce kernel that gives the bits of tiles.h, one output at a time. It serves for
// small products, and for others until their own kernel has been compiled.
//
// A part is `per_part` of the `rows` along the contracted axis, and is summed `span_rows` at a
// time.
#include "multiply_add.h"

HAL_FUNCTION void multiply_in_order(Results to, Operands x, Split split) {
    HAL_FOR(task, to.outputs * to.parts) {
        const Index part = task / to.outputs, tile = task - part * to.outputs;
        HAL_LOCATE(Index, at, STEPS + 1, tile, split.kept_rank, split.kept)
        const Index end = least((part + 1) * split.per_part, split.rows);
        const Index a_step = split.row_steps[0], b_step = split.row_steps[1];
        HAL_GLOBAL const Y *a = x.in0 + at[0], *b = x.in1 + at[1];
        W total = number(0);
        for (Index row = part * split.per_part; row < end;) {
            W sum = number(0);
            HAL_PLAIN_LOOP
            for (const Index last = least(row + split.span_rows, end); row < last; ++row)
                sum =
                    multiply_add(hal_widen(Y, a[row * a_step]), hal_widen(Y, b[row * b_step]), sum);
            total = hal_add(W, total, sum);
        }
        if (to.parts > 1) ((HAL_GLOBAL W *)to.partial)[part * to.outputs + at[OPERANDS]] = total;
        else to.y[at[OPERANDS]] = finished(total);
    }
}
