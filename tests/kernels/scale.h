// The second result tells the tests which build ran.
HAL_KERNEL void scale(HAL_GLOBAL i32 *out, HAL_GLOBAL const u8 *ballast, i32 x) {
    out[0] = FACTOR * x;
#if HAL_QUICK
    out[1] = 1;
#elif FACTOR == 13
#error "unlucky"
#else
    out[1] = 0;
#endif
}
