// A step count that lives on the device can only be checked there.
HAL_KERNEL void check_step(HAL_GLOBAL u32 *report, HAL_GLOBAL const T *step) {
    if (!(hal_widen(T, step[0]) >= 1)) hal_report(report, 1, hal_cast(T, i64, step[0]));
}
