// The arithmetic of running sums or, with PRODUCT, running products. An element `enter`s as a W,
// which `combine`s with later ones, and a result `leave`s as an R.
#include "../reduce/values.h"

#define SCALED (PRODUCT & (HAL_KIND(E) == HAL_FLOAT))
#if SCALED
// W is complex, and holds the fraction and the exponent.
HAL_FUNCTION W scaled(F x, F exponent) {
    return HAL_JOIN(hal_make_, W)(fraction_of(x), exponent + (F)exponent_of(x));
}
HAL_FUNCTION W combine(W a, W b) { return scaled(a.re * b.re, a.im + b.im); }
HAL_FUNCTION R leave(W x) { return hal_cast(F, R, unscaled(x.re, x.im)); }
#define enter(x) scaled(element_as(F, x), 0)
#define neutral() number(1)
#elif PRODUCT
#define enter(x) element_as(W, x)
#define combine(a, b) hal_mul(W, a, b)
#define leave(x) hal_cast(W, R, x)
#define neutral() number(1)
#else
#define enter(x) element_as(W, x)
#define combine(a, b) hal_add(W, a, b)
#define leave(x) hal_cast(W, R, x)
#if COMPLEX
#define neutral() HAL_JOIN(hal_make_, W)(-(F)0, -(F)0)
#else
#define neutral() ((W)-(W)0) // 0.0 would change a -0.0
#endif
#endif
