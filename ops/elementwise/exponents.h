// Reports a negative exponent, which an integer cannot be raised to.
HAL_KERNEL void check_exponents(HAL_GLOBAL u32 *slot, HAL_GLOBAL const T *exponents, i64 size) {
    T least = 0;
    HAL_FOR(i, size) { least = hal_min(T, least, exponents[i]); }
    if (least != 0) hal_report(slot, 1, least);
}
