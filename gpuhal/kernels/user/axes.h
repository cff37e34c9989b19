// HAL_FOR over two and three axes, of which the last varies fastest. It needs additions.h.
//
// The iterations are shared as HAL_FOR would share them in a row. A thread takes its own in runs
// along the last axis: on a CPU these are long, so the inner loop vectorises, and on a GPU each is
// one iteration.
typedef struct {
    i64 plane, row, start, stop; // the run
    i64 next, end, step;         // the thread's iterations that are left
    i64 rows, columns;
} hal_runs;

HAL_FUNCTION hal_runs hal_runs_of(i64 planes, i64 rows, i64 columns, i32 is_nested) {
    const i64 count = planes > 0 && rows > 0 && columns > 0 ? planes * rows * columns : 0;
    hal_runs runs = {0, 0, 0, 0, 0, count, 1, rows, columns};
    if (!is_nested) {
        runs.next = HAL_LOOP_START(i64, count), runs.end = HAL_LOOP_END(count);
        runs.step = HAL_LOOP_STEP(i64, count);
    }
    return runs;
}

// A GPU divides 32 bits several times as fast as 64.
HAL_FUNCTION i64 hal_axis_quotient(i64 a, i64 b) {
    return (a | b) >> 32 ? a / b : (i64)((u32)a / (u32)b);
}

HAL_FUNCTION b8 hal_next_run(hal_runs *runs, i32 has_planes) {
    if (runs->next >= runs->end) return 0;
    const i64 line = hal_axis_quotient(runs->next, runs->columns);
    runs->plane = has_planes ? hal_axis_quotient(line, runs->rows) : 0;
    runs->row = line - runs->plane * runs->rows;
    runs->start = runs->next - line * runs->columns;
    const i64 left = hal_min(i64, runs->columns - runs->start, runs->end - runs->next);
    runs->stop = runs->start + (runs->step == 1 ? left : 1);
    runs->next += runs->step == 1 ? left : runs->step;
    return 1;
}

#define HAL_FOR_2D(i, j, rows, columns)                                                     \
    for (hal_runs hal_runs_##j = hal_runs_of(1, rows, columns, (i32)hal_nested);            \
         hal_next_run(&hal_runs_##j, 0);)                                                   \
        for (i64 i = hal_runs_##j.row, j = hal_runs_##j.start, hal_nested = 1;              \
             (void)hal_nested, (void)i, j < hal_runs_##j.stop; ++j)

#define HAL_FOR_3D(i, j, k, planes, rows, columns)                                          \
    for (hal_runs hal_runs_##k = hal_runs_of(planes, rows, columns, (i32)hal_nested);       \
         hal_next_run(&hal_runs_##k, 1);)                                                   \
        for (i64 i = hal_runs_##k.plane, j = hal_runs_##k.row, k = hal_runs_##k.start,      \
                 hal_nested = 1;                                                            \
             (void)hal_nested, (void)i, (void)j, k < hal_runs_##k.stop; ++k)
