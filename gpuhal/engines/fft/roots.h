// Roots of unity of any order, from two short tables. C is the complex type, and F its parts' type.

// Return exp(-2 pi i power / order). The table has 2^bits fine steps, each less one so that it keeps
// its precision, and then the coarse steps.
HAL_FUNCTION C root_of_unity(HAL_GLOBAL const C *table, i32 bits, i64 power) {
    const i64 count = (i64)1 << bits;
    const C fine = table[power & (count - 1)], coarse = table[count + (power >> bits)];
    return hal_add(C, coarse, hal_mul(C, coarse, fine));
}
