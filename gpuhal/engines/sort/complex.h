// The high or the low word of a complex number's ordinal, from its two parts of `bits` bits each.
//
// NumPy orders by the real part and then the imaginary one. Then come the numbers with a NaN: those
// with it in the imaginary part, in the real part and in both, each ordered by what part is left.
#define T u64
#include "order.h"
#undef T

HAL_FUNCTION u64 complex_ordinal(u64 re, u64 im, i32 bits, i32 high) {
    const u64 top = (u64)1 << (bits - 1), every = top | (top - 1);
    const u64 infinity = bits == 64 ? (u64)0x7ff00000 << 32 : 0x7f800000, last = top | infinity;
    Order order; // a constant initialiser crashes Oclgrind
    order.sign = order.flip = top, order.limit = infinity;
    const u64 real = ordinal(re, order) & every, imaginary = ordinal(im, order) & every;
    if (high) return real > last ? last + 2 : imaginary > last ? last + 1 : real;
    return real <= last && imaginary > last ? real : imaginary;
}
