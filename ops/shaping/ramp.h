// y[i] = first + i * step, but y[odd_place] = odd_value. STRIDE 2 fills half of a complex array.
HAL_KERNEL void ramp(HAL_GLOBAL T *y, i64 size, W first, W step, i64 odd_place, W odd_value) {
    HAL_VECTORIZE
    HAL_FOR(i, size) {
        const W value = hal_add(W, first, hal_mul(W, (W)i, step));
        y[i * STRIDE] = hal_narrow(T, i == odd_place ? odd_value : value);
    }
}
