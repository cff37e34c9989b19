// How the reducing kernels take values in, and where they keep and deliver a fold's states.
#include "folds.h"

#if CONJUGATED
HAL_FUNCTION V conjugate(V z) { return HAL_JOIN(hal_make_, V)(z.re, -z.im); }
#endif
#if !PAIRED
#define value_of(of_x, of_w) element_as(V, of_x)
#elif CONJUGATED == 1
#define value_of(of_x, of_w) hal_mul(V, conjugate(of_x), of_w)
#elif CONJUGATED == 2
#define value_of(of_x, of_w) hal_mul(V, of_x, conjugate(of_w))
#elif !HAL_CPU && HAL_BITS(T) == 8 && HAL_KIND(T) != HAL_BOOL
// Exact in float32. hiprtc crashes when it recognises a sum of products of bytes.
#define value_of(of_x, of_w) ((V)hal_fma(f32, (f32)(of_x), (f32)(of_w), 0.0f))
#else
#define value_of(of_x, of_w) hal_mul(V, element_as(V, of_x), element_as(V, of_w))
#endif

// States are kept field by field: in arrays `name_lanes`, and between launches in `partial`.
#define GET_LANE(Type, name) got->name = name##_lanes[from];
#define PUT_LANE(Type, name) name##_lanes[to] = put.name;
#define GET_PARTIAL(Type, name) got->name = ((HAL_GLOBAL const State *)partial)[from].name;
#define PUT_PARTIAL(Type, name) ((HAL_GLOBAL State *)partial)[to].name = put.name;
#define LOAD(how, state, index) { const Index from = index; State *got = &state; FIELDS(how) }
#define STORE(how, index, state) { const Index to = index; const State put = state; FIELDS(how) }

#define DELIVER(output, state)                                         \
    if (parts > 1) STORE(PUT_PARTIAL, (output) * parts + part, state)  \
    else y[output] = result(state, divisor, root);
