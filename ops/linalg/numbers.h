// Arithmetic that reads the same for a real or a complex T, whose parts have the type F.
#pragma once

#if HAL_KIND(T) == HAL_COMPLEX
HAL_FUNCTION T number(F re, F im) { return HAL_JOIN(hal_make_, T)(re, im); }
HAL_FUNCTION F real_part(T x) { return x.re; }
HAL_FUNCTION F imaginary_part(T x) { return x.im; }
HAL_FUNCTION F magnitude(T x) { return hal_abs(F, x.re) + hal_abs(F, x.im); } // as LAPACK's pivots
#else
HAL_FUNCTION T number(F re, F im) { return re; }
HAL_FUNCTION F real_part(T x) { return x; }
HAL_FUNCTION F imaginary_part(T x) { return 0; }
HAL_FUNCTION F magnitude(T x) { return hal_abs(F, x); }
#endif

HAL_FUNCTION T conjugate(T x) { return number(real_part(x), -imaginary_part(x)); }
HAL_FUNCTION T times_real(T x, F y) { return number(real_part(x) * y, imaginary_part(x) * y); }
HAL_FUNCTION T over_real(T x, F y) { return number(real_part(x) / y, imaginary_part(x) / y); }

// Not fused: a rounded product cancels exactly in singular matrices such as [[3, 6], [1, 2]].
HAL_FUNCTION T minus_product(T x, T a, T b) { return hal_sub(T, x, hal_mul(T, a, b)); }
