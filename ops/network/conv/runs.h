// A CPU's thread takes consecutive steps of a walk of OPERANDS operands, so it seldom divides.
#if HAL_CPU
// Move `at` on to `position`. `left` starts at 0, and counts the fastest axis's other steps.
HAL_FUNCTION void advance(i64 *at, i64 *left, i64 position, i32 rank, const i64 *axes) {
    if (*left > 0) {
        --*left;
        HAL_EACH(k, OPERANDS) at[k] += axes[3 + k];
        return;
    }
    HAL_LOCATE(i64, found, OPERANDS, position, rank, axes)
    HAL_EACH(k, OPERANDS) at[k] = found[k];
    if (rank) *left = (hal_quotient_i64(position, axes[1], axes[2]) + 1) * axes[0] - position - 1;
}
#endif
