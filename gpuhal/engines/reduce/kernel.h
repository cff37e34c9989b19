// Every reduction, in an order that the layout alone fixes (see splits.py for the terms).
//
// `kept` walks the tiles, and gives a tile's offset in each operand, its offset in y and its first
// column. `reduced` walks the spans, and gives a span's offset in each operand, its position among
// the reduced elements and its first row.
#include "access.h"
#include "lanes.h"

typedef struct {
    i32 mode, along_rows, by_members, contiguous, log_team, tile_width, span_rows, lookahead;
    i32 kept_rank, reduced_rank;
    Index tiles, spans, per_part, columns, rows;
    const Index *column_steps, *row_steps, *kept, *reduced;
} Split;

#if BY_LINES
#include "lines.h"
#endif
#define IN_ORDER (MATRIX_PRODUCT && IS_INEXACT && GENERAL)
#if IN_ORDER
#include "../matmul/in_order.h"
#endif
#if LENGTH
#include "short_rows.h"
#elif HAL_CPU
#include "cpu.h"
#else
#include "gpu.h"
#endif

// `mode` is a Mode of variants.py. The GENERAL variant has every mode, and a tuned one has fewer.
HAL_KERNEL void reduce(HAL_GLOBAL Y *y, HAL_GLOBAL u64 *partial,
                       $each(inputs) HAL_GLOBAL const $type *$name, $end
                       $each(scalars) $type $name[1], $end
                       Index first_group, Index outputs, Index parts, Index tiles, Index spans,
                       Index per_part, Index columns, Index rows, F divisor, i32 root, i32 mirror,
                       i32 mode, i32 along_rows, i32 by_members, i32 contiguous, i32 log_team,
                       i32 tile_width, i32 span_rows, i32 lookahead, i32 kept_rank, i32 reduced_rank,
                       Index column_steps[STEPS], Index row_steps[STEPS], Index kept[TABLE],
                       Index reduced[TABLE]) {
    const Results to = {y, partial, outputs, parts, divisor, root, mirror};
    const Operands x = {$each(inputs) $name, $end $each(scalars) $name[0], $end mirror};
#if LENGTH && HAL_CPU
    fold_short_rows(to, x, tiles, columns, kept_rank, kept);
#elif LENGTH
    fold_short_rows(to, x, first_group);
#elif STREAMS > 1
    fold_lines(to, x, rows, row_steps, kept_rank, kept);
#else
    LANES_MEMORY Lanes lanes;
    const Split split = {mode, along_rows, by_members, contiguous, log_team, tile_width, span_rows,
                         lookahead, kept_rank, reduced_rank, tiles, spans, per_part, columns, rows,
                         column_steps, row_steps, kept, reduced};
#if BY_LINES
    if (mode == FOLD_LINES) fold_lines(to, x, rows, row_steps, kept_rank, kept);
    else
#endif
#if IN_ORDER
    if (mode == MULTIPLY_IN_ORDER) multiply_in_order(to, x, split);
    else
#endif
    fold_tiles(to, x, split, &lanes, first_group);
#endif
}
