// y[i] is the sum of x[i + start + j] * taps[j], over those j for which both exist. Nothing is
// padded, so a NaN or an infinity reaches only the sums that it is a term of.
//
// A thread makes WIDTH neighbouring sums. Each adds its terms in order, in stretches that are then
// added together. That limits the rounding error, and gives the same bits for any WIDTH.
#define STRETCH 256
typedef HAL_WIDE(T) Sum;

HAL_FUNCTION Sum add_product(Sum sum, T value, Sum tap) {
#if HAL_KIND(T) == HAL_FLOAT
    return hal_fma(T, hal_widen(T, value), tap, sum);
#else
    return hal_add(T, sum, hal_mul(T, hal_widen(T, value), tap));
#endif
}

HAL_KERNEL void sliding_products(HAL_GLOBAL T *HAL_RESTRICT y, HAL_GLOBAL const T *x,
                                 HAL_GLOBAL const T *taps, i64 count, i64 length, i64 tap_count,
                                 i64 start) {
    const Sum zero = hal_widen(T, hal_cast(i32, T, 0));
    HAL_FOR(block, (count + WIDTH - 1) / WIDTH) {
        const i64 first = block * WIDTH, origin = first + start;
        const i64 end = hal_min(i64, tap_count, length - origin);
        Sum totals[WIDTH], sums[WIDTH];
        HAL_EACH(k, WIDTH) totals[k] = zero;
        for (i64 j = hal_max(i64, 0, 1 - WIDTH - origin); j < end;) {
            const i64 stop = hal_min(i64, end, (j / STRETCH + 1) * STRETCH);
            if (origin + j >= 0 && origin + stop - 1 + WIDTH <= length) {
                HAL_EACH(k, WIDTH) sums[k] = zero;
                for (i64 tap = j; tap < stop; ++tap) {
                    const Sum factor = hal_widen(T, taps[tap]);
                    HAL_EACH(k, WIDTH) sums[k] = add_product(sums[k], x[origin + tap + k], factor);
                }
            } else { // some of the sums run off an end of x
                Sum partial[WIDTH];
                HAL_PLAIN_LOOP
                for (i32 k = 0; k < WIDTH; ++k) {
                    const i64 own_stop = hal_min(i64, stop, length - origin - k);
                    Sum sum = zero;
                    for (i64 tap = hal_max(i64, j, -origin - k); tap < own_stop; ++tap)
                        sum = add_product(sum, x[origin + tap + k], hal_widen(T, taps[tap]));
                    partial[k] = sum;
                }
                HAL_EACH(k, WIDTH) sums[k] = partial[k];
            }
            HAL_EACH(k, WIDTH) totals[k] = hal_add(T, totals[k], sums[k]);
            j = stop;
        }
        if (first + WIDTH <= count) {
            HAL_EACH(k, WIDTH) y[first + k] = hal_narrow(T, totals[k]);
        } else {
            HAL_EACH(k, WIDTH) if (first + k < count) y[first + k] = hal_narrow(T, totals[k]);
        }
    }
}
