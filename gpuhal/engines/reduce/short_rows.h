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

#if HAL_CPU
// A tile is ROWS neighbouring rows. `kept` walks the tiles, and may have further axes of any steps.
HAL_FUNCTION void fold_short_rows(Results to, Operands whole, i64 tiles, i64 columns, i32 rank,
                                  const i64 *kept) {
    HAL_FOR(tile, tiles) {
        HAL_LOCATE(i64, at, STEPS + 1, tile, rank, kept)
        const Operands x = moved(whole, 1, at);
        const i64 first = at[OPERANDS];
        HAL_PLAIN_LOOP
        for (i32 k = 0; k < ROWS * LENGTH; k += 64 / ITEMSIZE)
            read_ahead(advanced(x, k + 2048 / ITEMSIZE, CONTIGUOUS));
        EACH_LANE(lane, (i32)least(ROWS, columns - at[STEPS])) {
            const Operands start = advanced(x, lane * LENGTH, CONTIGUOUS);
            V row[LENGTH];
            HAL_EACH(k, LENGTH) row[k] = element(advanced(start, k, EVERY_OPERAND));
            store_result(to, first + lane, fold_row(row));
        }
    }
}
#else
// A thread takes ROWS rows, a group apart.
HAL_FUNCTION void fold_short_rows(Results to, Operands x, i64 first_group) {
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
}
#endif
