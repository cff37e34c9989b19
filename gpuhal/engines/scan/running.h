// The arithmetic of running sums or, with PRODUCT, running products. An element is stored as a T.
// It `enter`s as a W, which `combine`s with later ones, and a result `leave`s as a Y.
#include "../reduce/values.h"

#define SCALED (PRODUCT && HAL_KIND(E) == HAL_FLOAT)
#if SCALED
// W is complex, and holds the fraction and the exponent.
HAL_FUNCTION W scaled(F x, F exponent) {
    return HAL_JOIN(hal_make_, W)(fraction_of(x), exponent + (F)exponent_of(x));
}
HAL_FUNCTION F factor_of(T x) { return hal_cast(E, F, hal_cast(T, E, x)); }
HAL_FUNCTION W enter(T x) { return scaled(factor_of(x), 0); }
HAL_FUNCTION W combine(W a, W b) { return scaled(a.re * b.re, a.im + b.im); }
HAL_FUNCTION Y leave(W x) { return hal_cast(F, Y, unscaled(x.re, x.im)); }
#else
HAL_FUNCTION W enter(T x) { return hal_cast(E, W, hal_cast(T, E, x)); }
HAL_FUNCTION Y leave(W x) { return hal_cast(W, Y, x); }
#if PRODUCT
HAL_FUNCTION W combine(W a, W b) { return hal_mul(W, a, b); }
#else
HAL_FUNCTION W combine(W a, W b) { return hal_add(W, a, b); }
#endif
#endif

// A sum starts from -0.0, since 0.0 would change a -0.0.
HAL_FUNCTION W neutral(void) {
#if PRODUCT
    return number(1);
#elif IS_COMPLEX
    return HAL_JOIN(hal_make_, W)(-(F)0, -(F)0);
#else
    return (W)-(W)0;
#endif
}
