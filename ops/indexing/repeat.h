// owners[i] is the first run that ends after i. `ends` does not decrease, and its last is `size`.
HAL_KERNEL void find_owners(HAL_GLOBAL i64 *HAL_RESTRICT owners,
                            HAL_GLOBAL const i64 *HAL_RESTRICT ends, i64 size, i64 runs) {
    i64 run = 0;
    HAL_FOR(i, size) {
        // A thread's places increase, so its search gallops on from the last answer.
        i64 jump = 1;
        for (; run + jump < runs && ends[run + jump - 1] <= i; jump *= 2) run += jump;
        for (jump /= 2; jump; jump /= 2)
            if (run + jump < runs && ends[run + jump - 1] <= i) run += jump;
        owners[i] = run;
    }
}
