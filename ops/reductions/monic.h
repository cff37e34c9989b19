// The coefficients of the product of (x - zeros[i]), highest power first. One group multiplies by
// each factor in turn, from one array into the other, so that the last product lands in y.
HAL_KERNEL void monic_polynomial(HAL_GLOBAL T *y, HAL_GLOBAL T *spare, HAL_GLOBAL const T *zeros,
                                 i64 count) {
    for (i64 degree = 0; degree <= count; ++degree) {
        HAL_GLOBAL T *to = (count - degree) & 1 ? spare : y;
        HAL_GLOBAL const T *from = (count - degree) & 1 ? y : spare;
        if (hal_local_id(0) == 0) to[0] = hal_cast(i32, T, 1);
        for (i64 k = hal_local_id(0) + 1; k <= degree; k += HAL_GROUP_SIZE) {
            T kept = hal_cast(i32, T, 0);
            if (k < degree) kept = from[k];
            to[k] = hal_sub(T, kept, hal_mul(T, zeros[degree - 1], from[k - 1]));
        }
        hal_barrier();
    }
}
