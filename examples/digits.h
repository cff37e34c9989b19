// out[i, j] = sum over k of a[i, k] * b[k, j], with each operand's strides given in elements, so
// that transposed and broadcast views need no copy.
HAL_KERNEL void product(HAL_GLOBAL f32 *out, HAL_GLOBAL HAL_STRIDED const f32 *a,
                        HAL_GLOBAL HAL_STRIDED const f32 *b, i32 rows, i32 inner, i32 columns,
                        i32 strides[4]) {
    HAL_FOR(at, rows * columns) {
        const i64 i = at / columns, j = at % columns;
        f32 sum = 0;
        for (i32 k = 0; k < inner; ++k)
            sum += a[i * strides[0] + k * strides[1]] * b[k * strides[2] + j * strides[3]];
        out[at] = sum;
    }
}

// Each row's cross-entropy, and the gradient of their mean with respect to the logits.
HAL_KERNEL void cross_entropy(HAL_GLOBAL f32 *losses, HAL_GLOBAL f32 *gradient,
                              HAL_GLOBAL const f32 *logits, HAL_GLOBAL const i64 *labels,
                              i32 rows, i32 classes) {
    HAL_FOR(row, rows) {
        HAL_GLOBAL const f32 *own = logits + row * classes;
        f32 most = own[0], sum = 0;
        for (i32 c = 1; c < classes; ++c) most = hal_max(f32, most, own[c]);
        for (i32 c = 0; c < classes; ++c) sum += hal_exp(f32, own[c] - most);
        losses[row] = hal_log(f32, sum) - (own[labels[row]] - most);
        for (i32 c = 0; c < classes; ++c)
            gradient[row * classes + c] =
                (hal_exp(f32, own[c] - most) / sum - (c == labels[row] ? 1 : 0)) / rows;
    }
}
