// A product of pivots whose partial products neither overflow nor underflow.
#pragma once
#include "numbers.h"

#define RADIX ((F)1073741824) // 2^30
#if HAL_BITS(F) == 64
#define LOG_OF_RADIX 20.79441541679836
#else
#define LOG_OF_RADIX 20.794415f
#endif
#define MOST_EXPONENT 80 // beyond this, any determinant is 0 or infinite

typedef struct {
    T mantissa;
    i32 exponent; // of RADIX
} Scaled;

HAL_FUNCTION Scaled scaled(T mantissa, i32 exponent) {
    for (;;) {
        F size = hal_max(F, hal_abs(F, real_part(mantissa)), hal_abs(F, imaginary_part(mantissa)));
        i32 step = (size > RADIX && size < HAL_INFINITY) - (size < 1 / RADIX && size > 0);
        if (step == 0) break;
        mantissa = times_real(mantissa, step > 0 ? 1 / RADIX : RADIX);
        exponent += step;
    }
    Scaled x;
    x.mantissa = mantissa, x.exponent = exponent;
    return x;
}

HAL_FUNCTION Scaled times_pivot(Scaled product, T pivot, i32 swapped) {
    Scaled factor = scaled(times_real(pivot, swapped ? -1 : 1), product.exponent);
    return scaled(hal_mul(T, product.mantissa, factor.mantissa), factor.exponent);
}

// Store the determinant in `y`, or if `as_logarithm`, its sign there and its logarithm beside it.
HAL_FUNCTION void store_determinant(HAL_GLOBAL T *y, HAL_GLOBAL F *logarithm, i64 place,
                                    Scaled product, i32 as_logarithm) {
    T x = magnitude(product.mantissa) == 0 ? number(0, 0) : product.mantissa;
    if (as_logarithm) {
        F re = real_part(x), im = imaginary_part(x);
        F size = im == 0 ? hal_abs(F, re) : hal_sqrt(F, re * re + im * im);
        logarithm[place] = hal_log(F, size) + (F)product.exponent * LOG_OF_RADIX;
        if (size > 0) x = im == 0 ? number(re < 0 ? -1 : 1, 0) : over_real(x, size);
    } else {
        i32 steps = product.exponent < 0 ? -product.exponent : product.exponent;
        HAL_PLAIN_LOOP
        for (i32 k = 0; k < steps && k < MOST_EXPONENT; ++k)
            x = times_real(x, product.exponent < 0 ? 1 / RADIX : RADIX);
    }
    y[place] = x;
}
