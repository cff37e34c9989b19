// Any fold of many rows of LENGTH values, such as the coordinates of points. The rows of each
// operand in CONTIGUOUS lie end to end, and any other operand is a single row.

// This takes the values in the order of kernel.h, for a team of one.
HAL_FUNCTION State fold_row(const V *row) {
    State s = nothing();
    HAL_EACH(span, (LENGTH + RUN - 1) / RUN) {
        // Mesa 22 gives wrong results if `count` comes from a call of `least`.
        const i32 first = span * RUN, count = LENGTH - first < RUN ? LENGTH - first : RUN;
        const Positions at = {first, 1, 1, 1};
        V run[RUN];
        HAL_EACH(k, RUN) run[k] = row[k < count ? first + k : 0];
        s = with_run(s, run, count, row[0], at);
    }
    return s;
}

// A CPU takes ROWS neighbouring rows at a time. A GPU's thread takes ROWS rows, a group apart.
HAL_FUNCTION void fold_short_rows(Results to, Operands x, i64 first_group) {
#if HAL_CPU
    HAL_FOR(stretch, (to.outputs + ROWS - 1) / ROWS) {
        const i64 first = stretch * ROWS;
        HAL_PLAIN_LOOP
        for (i32 k = 0; k < ROWS * LENGTH; k += 64 / ITEMSIZE)
            read_ahead(advanced(x, first * LENGTH + k + 2048 / ITEMSIZE, CONTIGUOUS));
        EACH_LANE(lane, (i32)least(ROWS, to.outputs - first)) {
            const Operands start = advanced(x, (first + lane) * LENGTH, CONTIGUOUS);
            V row[LENGTH];
            HAL_EACH(k, LENGTH) row[k] = element(advanced(start, k, EVERY_OPERAND));
            store_result(to, first + lane, fold_row(row));
        }
    }
#else
    const i64 first = (first_group + hal_group_id(0)) * (ROWS * HAL_GROUP_SIZE) + hal_local_id(0);
    Index steps[OPERANDS];
    HAL_EACH(k, OPERANDS) steps[k] = 1;
    V rows[ROWS][LENGTH];
    HAL_EACH(own, ROWS) { // rows past the end repeat the last, so that no load waits for a branch
        const i64 row = least(first + own * HAL_GROUP_SIZE, to.outputs - 1);
        const Operands start = advanced(x, row * LENGTH, CONTIGUOUS);
        HAL_EACH(k, LENGTH / PACK)
            load_elements(rows[own] + k * PACK, moved(start, k * PACK, steps), steps);
    }
    HAL_EACH(own, ROWS) {
        const i64 row = first + own * HAL_GROUP_SIZE;
        if (row >= to.outputs) break;
        store_result(to, row, fold_row(rows[own]));
    }
#endif
}
