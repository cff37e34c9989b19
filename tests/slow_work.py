"""A kernel that takes a while, so that a missing wait shows on real devices too."""

import gpuhal as gh

_FILL = gh.Kernel("""
HAL_KERNEL void slow_fill(HAL_GLOBAL volatile i32 *x, i32 value, i64 size, i64 delay) {
    if (hal_global_id(0) > 0) return;
    for (i64 k = 0; k < delay; ++k) x[0] = -1;
    for (i64 i = 0; i < size; ++i) x[i] = value;
}""")


def slow_fill(x, value):
    """Fill a contiguous int32 array, with some milliseconds of garbage first."""
    can = x.device.capabilities
    interpreted = can.kind == "cpu" and not any(
        name in x.device.driver for name in ("PoCL", "Intel")
    )
    delay = 2000 if interpreted else 10**7 if can.kind == "cpu" else 10**6
    _FILL(x, value, x.size, delay, grid=1, block=1)
