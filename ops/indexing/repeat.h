// owners[i] is the first run that ends after i. `ends` does not decrease, and its last is `size`.
HAL_KERNEL void find_owners(HAL_GLOBAL i64 *HAL_RESTRICT owners,
                            HAL_GLOBAL const i64 *HAL_RESTRICT ends, i64 size, i64 runs) {
    i64 run = 0;
    HAL_FOR(i, size) {
        // A thread's places increase, so its search gallops on from the last answer.
        i64 reach = 1;
        for (; run + reach < runs && ends[run + reach - 1] <= i; reach *= 2) run += reach;
        for (reach /= 2; reach; reach /= 2)
            if (run + reach < runs && ends[run + reach - 1] <= i) run += reach;
        owners[i] = run;
    }
}
