// The modified Bessel function of the first kind and order 0. Up to `split` this sums its power
// series, and beyond that its asymptotic series. All terms are positive, so nothing cancels.
HAL_FUNCTION R REAL(i0)(R x) {
    const i32 rising = HAL_BITS(R) == 32 ? 18 : 36, falling = HAL_BITS(R) == 32 ? 12 : 26;
    const R size = hal_abs(R, x), split = HAL_BITS(R) == 32 ? 9 : 20;
    const R square = (R)0.25f * size * size, inverse = (R)0.125f / size;
    R near = 1, far = 1;
    HAL_EACH(step, rising) {
        const i32 k = rising - step;
        near = hal_fma(R, near, square * (1 / (R)(k * k)), 1);
    }
    HAL_EACH(step, falling) {
        const i32 k = falling - step;
        far = hal_fma(R, far, inverse * ((R)((2 * k - 1) * (2 * k - 1)) / (R)k), 1);
    }
    return size <= split ? near : hal_exp(R, size) * (far / hal_sqrt(R, 2 * R_PI * size));
}
