// The arithmetic of running sums or, with PRODUCT, running products. An element is stored as a T.
// It `enter`s as a State, which `combine`s with later ones, and a result `leave`s as a Y.
#include "../reduce/values.h"

HAL_FUNCTION W widened(T x) { return hal_cast(E, W, hal_cast(T, E, x)); }

#define SCALED (PRODUCT && IS_INEXACT)
#if SCALED
#include "../reduce/scaling.h"

// A state is copied whole, so it must have no padding, which would be uninitialised. For that, a
// float32 fraction has an imaginary part too.
#define TWO_PARTS (IS_COMPLEX || HAL_BITS(F) == 32)
typedef struct {
    F re;
#if TWO_PARTS
    F im;
#endif
    i64 exponent;
} State;

HAL_FUNCTION State state_of(W fraction, i64 exponent) {
    State s;
#if IS_COMPLEX
    s.re = fraction.re, s.im = fraction.im;
#elif TWO_PARTS
    s.re = fraction, s.im = 0;
#else
    s.re = fraction;
#endif
    s.exponent = exponent;
    return s;
}
HAL_FUNCTION W fraction_in(State s) {
#if IS_COMPLEX
    return HAL_JOIN(hal_make_, W)(s.re, s.im);
#else
    return s.re;
#endif
}
HAL_FUNCTION State scaled(W x, i64 exponent) {
    return state_of(fraction_of(x), exponent + exponent_of(x));
}
HAL_FUNCTION State neutral(void) { return state_of(number(1), 0); }
HAL_FUNCTION State enter(T x) { return scaled(widened(x), 0); }
HAL_FUNCTION State combine(State a, State b) {
    return scaled(hal_mul(W, fraction_in(a), fraction_in(b)), a.exponent + b.exponent);
}
HAL_FUNCTION Y leave(State x) { return hal_cast(W, Y, unscaled(fraction_in(x), x.exponent)); }
HAL_FUNCTION State choose(i32 first, State a, State b) {
    const W fraction = either(first, fraction_in(a), fraction_in(b));
    return state_of(fraction, first ? a.exponent : b.exponent);
}

#else
typedef W State;

// A sum starts from -0.0, since 0.0 would change a -0.0.
HAL_FUNCTION State neutral(void) {
#if PRODUCT
    return number(1);
#elif IS_COMPLEX
    return HAL_JOIN(hal_make_, W)(-(F)0, -(F)0);
#else
    return (W)-(W)0;
#endif
}
HAL_FUNCTION State enter(T x) { return widened(x); }
HAL_FUNCTION State combine(State a, State b) {
#if PRODUCT
    return hal_mul(W, a, b);
#else
    return hal_add(W, a, b);
#endif
}
HAL_FUNCTION Y leave(State x) { return hal_cast(W, Y, x); }
HAL_FUNCTION State choose(i32 first, State a, State b) { return either(first, a, b); }
#endif
typedef u8 a_state_fills_its_room[sizeof(State) == STATE_BYTES ? 1 : -1];
