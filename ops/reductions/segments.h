// Folds segments of rows in order, by any elementwise function. gpuhal.expressions.emitter fills in
// that function. See segments.py for the terms.
HAL_FUNCTION Total combine(Total out0, Element in1) {
    $compute($name -> $name)
    return out0;
}

// x, `chosen` and `running` are `sheets` of `rows` by `columns`, and `totals` has a row for each
// segment. A task takes `width` neighbouring columns down one segment, and on a GPU just one.
HAL_KERNEL void fold_segments(HAL_GLOBAL Total *totals, HAL_GLOBAL Total *running,
                              HAL_GLOBAL const Element *x, HAL_GLOBAL const b8 *chosen,
                              HAL_GLOBAL const i64 *starts, HAL_GLOBAL const i64 *stops,
                              i64 tasks, i64 segments, i64 rows, i64 columns, i64 width,
                              i64 length, i64 skip, i64 first, i32 runs, i32 masked) {
    const i64 tiles = (columns + width - 1) / width;
    const i32 plain = !runs && !masked; // such loops are written apart, so that they vectorise
    HAL_FOR(task, tasks) {
        const i64 line = tiles > 1 ? task / tiles : task, column = (task - line * tiles) * width;
        const i64 sheet = line < segments ? 0 : line / segments, segment = line - sheet * segments;
        const i64 start = length ? hal_max(i64, segment * length + skip, first) : starts[segment];
        const i64 stop = length ? hal_min(i64, (segment + 1) * length, rows) : stops[segment];
        const i64 base = sheet * rows * columns + column, own = line * columns + column;
        if (width == 1) {
            Total total = totals[own];
            if (plain && columns == 1) {
                for (i64 row = start; row < stop; ++row) total = combine(total, x[base + row]);
            } else {
                for (i64 row = start; row < stop; ++row) {
                    const i64 at = base + row * columns;
                    if (!masked || chosen[at]) total = combine(total, x[at]);
                    if (runs) running[at] = total;
                }
            }
            totals[own] = total;
            continue;
        }
#if HAL_CPU
        const i64 count = hal_min(i64, width, columns - column);
        HAL_GLOBAL Total *tile = totals + own;
        for (i64 row = start; row < stop; ++row) {
            const i64 at = base + row * columns;
            if (plain) {
                HAL_VECTORIZE
                for (i64 k = 0; k < count; ++k) tile[k] = combine(tile[k], x[at + k]);
                continue;
            }
            for (i64 k = 0; k < count; ++k) {
                if (!masked || chosen[at + k]) tile[k] = combine(tile[k], x[at + k]);
                if (runs) running[at + k] = tile[k];
            }
        }
#endif
    }
}
