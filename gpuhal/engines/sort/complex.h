// Follows order.h. The two words of a complex number's ordinal, from the bits of its parts.
//
// NumPy orders by the real part and then the imaginary one. Then come the numbers with a NaN: those
// with it in the imaginary part, in the real part and in both, each ordered by what part is left.
HAL_FUNCTION void complex_ordinals(T *high, T *low, T re, T im) {
    const T top = ~(~(T)0 >> 1);
    const T infinity = (T)(HAL_BITS(T) == 64 ? 0x7ff00000 : 0x7f800000) << (HAL_BITS(T) - 32);
    Order order; // a constant initialiser crashes Oclgrind
    order.sign = order.flip = top, order.limit = infinity;
    const T last = top | infinity, real = ordinal(re, order), imaginary = ordinal(im, order);
    *high = real > last ? last + 2 : imaginary > last ? last + 1 : real;
    *low = real <= last && imaginary > last ? real : imaginary;
}
