// Forward transforms of a few values in registers.
//
// A value Z holds one element of each of LANES lines. A CPU computes on them as vectors, and a GPU's
// thread has one lane.
#if LANES > 1
typedef F Lanes __attribute__((vector_size(LANES * sizeof(F))));
#define LANE(lanes, k) (lanes)[k]
#else
typedef F Lanes;
#define LANE(lanes, k) (lanes)
#endif
typedef struct { HAL_MEMBER Lanes re, im; } Z;

HAL_FUNCTION Z plus(Z a, Z b) { a.re += b.re, a.im += b.im; return a; }
HAL_FUNCTION Z minus(Z a, Z b) { a.re -= b.re, a.im -= b.im; return a; }
HAL_FUNCTION Z scaled(Z a, F factor) { a.re *= factor, a.im *= factor; return a; }
HAL_FUNCTION Z plus_i_times(Z a, Z b) { a.re -= b.im, a.im += b.re; return a; }
HAL_FUNCTION Z minus_i_times(Z a, Z b) { a.re += b.im, a.im -= b.re; return a; }
HAL_FUNCTION Z rotated(Z a, C w) { return plus_i_times(scaled(a, w.re), scaled(a, w.im)); }

HAL_FUNCTION Z times(Z a, Z b) {
    Z z;
    z.re = a.re * b.re - a.im * b.im, z.im = a.re * b.im + a.im * b.re;
    return z;
}

// An inverse transform is a forward one with the parts swapped before and after.
HAL_FUNCTION Z swapped(Z a) {
    Z z;
    z.re = a.im, z.im = a.re;
    return z;
}

HAL_FUNCTION void butterfly_2(Z *v) {
    const Z first = v[0];
    v[0] = plus(first, v[1]), v[1] = minus(first, v[1]);
}

HAL_FUNCTION void butterfly_4(Z *v) {
    const Z even_sum = plus(v[0], v[2]), even_gap = minus(v[0], v[2]);
    const Z odd_sum = plus(v[1], v[3]), odd_gap = minus(v[1], v[3]);
    v[0] = plus(even_sum, odd_sum), v[1] = minus_i_times(even_gap, odd_gap);
    v[2] = minus(even_sum, odd_sum), v[3] = plus_i_times(even_gap, odd_gap);
}

// `eighth` is the first eighth root of unity.
HAL_FUNCTION void butterfly_8(Z *v, C eighth) {
    Z even[4], odd[4];
    HAL_EACH(k, 4) even[k] = v[2 * k], odd[k] = v[2 * k + 1];
    butterfly_4(even);
    butterfly_4(odd);
    const Z first = scaled(minus_i_times(odd[1], odd[1]), eighth.re);
    const Z third = scaled(plus_i_times(odd[3], odd[3]), eighth.im);
    v[0] = plus(even[0], odd[0]), v[4] = minus(even[0], odd[0]);
    v[1] = plus(even[1], first), v[5] = minus(even[1], first);
    v[2] = minus_i_times(even[2], odd[2]), v[6] = plus_i_times(even[2], odd[2]);
    v[3] = plus(even[3], third), v[7] = minus(even[3], third);
}

// The radix is 3, 5 or 7, and its roots of unity lie `step` apart. Opposite values share their
// cosines and sines. The loops have constant bounds, so that they unroll before this is inlined.
HAL_FUNCTION void butterfly_odd(Z *v, i32 radix, HAL_GLOBAL const C *roots, i32 step) {
    const Z first = v[0];
    Z sums[3], gaps[3];
    HAL_EACH(j, 3) if (j < radix / 2) {
        sums[j] = plus(v[j + 1], v[radix - 1 - j]), gaps[j] = minus(v[j + 1], v[radix - 1 - j]);
        v[0] = plus(v[0], sums[j]);
    }
    HAL_EACH(k, 3) if (k < radix / 2) {
        C w = roots[(k + 1) * step];
        Z cosines = plus(first, scaled(sums[0], w.re)), sines = scaled(gaps[0], w.im);
        HAL_EACH(j, 3) if (j > 0 && j < radix / 2) {
            w = roots[(j + 1) * (k + 1) % radix * step];
            cosines = plus(cosines, scaled(sums[j], w.re));
            sines = plus(sines, scaled(gaps[j], w.im));
        }
        v[k + 1] = plus_i_times(cosines, sines), v[radix - 1 - k] = minus_i_times(cosines, sines);
    }
}
