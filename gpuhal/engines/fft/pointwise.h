// The steps around a complex transform that make it a real one, or one of another length.
#include "roots.h"

// The elements of a line lie `step` apart in an array of real numbers. `imag` leads from each to
// its imaginary part, and is 0 if the line is real.
typedef struct { i64 start, step, imag; } Line;

HAL_FUNCTION C complex_of(F re, F im) { return HAL_JOIN(hal_make_, C)(re, im); }
HAL_FUNCTION C conjugate_if(i32 wanted, C z) { return complex_of(z.re, wanted ? -z.im : z.im); }

HAL_FUNCTION C get(HAL_GLOBAL const F *x, Line line, i64 k) {
    const i64 at = line.start + k * line.step;
    return complex_of(x[at], line.imag ? x[at + line.imag] : 0);
}

HAL_FUNCTION void put(HAL_GLOBAL F *y, Line line, i64 k, C z) {
    const i64 at = line.start + k * line.step;
    y[at] = z.re;
    if (line.imag) y[at + line.imag] = z.im;
}

// Return element k of a line of n, of which `stored` are in memory. If that is fewer than n, the
// line is Hermitian and n is odd.
HAL_FUNCTION C get_mirrored(HAL_GLOBAL const F *x, Line line, i64 k, i64 n, i64 stored) {
    C z = conjugate_if(k >= stored, get(x, line, k < stored ? k : n - k));
    if (k == 0 && stored < n) z.im = 0;
    return z;
}

// Return exp(-pi i k^2 / n), from the roots of order 2n, which `magic` and `shift` divide by.
HAL_FUNCTION C chirp(HAL_GLOBAL const C *roots, i32 bits, i64 k, i64 n, i64 magic, i32 shift) {
    const i64 near = k < n - k ? k : n - k, square = near * near + (near < k ? n % 2 * n : 0);
    return root_of_unity(roots, bits, square - hal_quotient_i64(square, magic, shift) * 2 * n);
}

// Only a CPU gains from knowing this, because it can then use vectors.
HAL_FUNCTION i32 is_dense(Line line) {
#if HAL_CPU
    return line.step == 2 && line.imag == 1;
#else
    return 0;
#endif
}

HAL_FUNCTION void multiply_densely(HAL_GLOBAL F *y, HAL_GLOBAL const F *x, HAL_GLOBAL const C *table,
                                   i64 start, i64 stop, i32 conjugated) {
    HAL_VECTORIZE for (i64 k = start; k < stop; ++k) {
        const C w = conjugate_if(conjugated, complex_of(table[k].re, table[k].im));
        const C z = hal_mul(C, complex_of(x[2 * k], x[2 * k + 1]), w);
        y[2 * k] = z.re, y[2 * k + 1] = z.im;
    }
}

// A real line of 2n elements is transformed as a complex one of n, whose real parts are its even
// elements. `unpack` turns elements k and n - k of that packed spectrum into those of the real
// line's, and `pack` turns them back. `w` is the kth root of order 2n. With `conjugated`, the real
// line's spectrum is that of the inverse transform.
HAL_FUNCTION void unpack(HAL_GLOBAL F *y, Line to, HAL_GLOBAL const F *x, Line from, i64 k, i64 n,
                         C w, i32 conjugated) {
    const F one_half = 0.5f;
    C a = get(x, from, k), b = get(x, from, n - k);
    a = complex_of(one_half * a.re, one_half * a.im);
    b = complex_of(one_half * b.re, -one_half * b.im);
    const C even = hal_add(C, a, b), odd = hal_mul(C, hal_sub(C, a, b), complex_of(w.im, -w.re));
    put(y, to, k, conjugate_if(conjugated, hal_add(C, even, odd)));
    put(y, to, n - k, conjugate_if(!conjugated, hal_sub(C, even, odd)));
}

HAL_FUNCTION void pack(HAL_GLOBAL F *y, Line to, HAL_GLOBAL const F *x, Line from, i64 k, i64 n,
                       C w, i32 conjugated) {
    const C a = conjugate_if(conjugated, get(x, from, k));
    const C b = conjugate_if(!conjugated, get(x, from, n - k));
    const C even = hal_add(C, a, b), odd = hal_mul(C, hal_sub(C, a, b), complex_of(w.im, w.re));
    put(y, to, k, hal_add(C, even, odd));
    put(y, to, n - k, conjugate_if(1, hal_sub(C, even, odd)));
}

// Do the same for k = 0, whose pair is two real numbers.
HAL_FUNCTION void repack_ends(HAL_GLOBAL F *y, Line to, HAL_GLOBAL const F *x, Line from, i64 n,
                              i32 packs) {
    const C a = get(x, from, 0);
    if (packs) {
        const F last = get(x, from, n).re;
        put(y, to, 0, complex_of(a.re + last, a.re - last));
    } else {
        put(y, to, 0, complex_of(a.re + a.im, 0));
        put(y, to, n, complex_of(a.re - a.im, 0));
    }
}

#if HAL_CPU
// The roots from `first` on. Neighbouring lines of a thread need the same ones.
typedef struct { F re[RUN], im[RUN]; i64 first; } Roots;

HAL_FUNCTION void repack_densely(HAL_GLOBAL F *y, HAL_GLOBAL const F *x, Roots *roots,
                                 HAL_GLOBAL const C *table, i32 bits, i64 first, i64 stop, i64 n,
                                 i32 packs, i32 inverse) {
    HAL_PLAIN_LOOP for (i64 k = first; roots->first != first && k < stop; ++k) {
        const C w = root_of_unity(table, bits, k);
        roots->re[k - first] = w.re, roots->im[k - first] = w.im;
    }
    roots->first = first;
    const Line dense = {0, 2, 1};
    const F *re = roots->re, *im = roots->im;
    if (packs) {
        HAL_VECTORIZE for (i64 k = first; k < stop; ++k)
            pack(y, dense, x, dense, k, n, complex_of(re[k - first], im[k - first]), !inverse);
    } else {
        HAL_VECTORIZE for (i64 k = first; k < stop; ++k)
            unpack(y, dense, x, dense, k, n, complex_of(re[k - first], im[k - first]), inverse);
    }
}
#endif

// Store `count` elements of each line, or pairs of them. `axes` walks runs of up to `run` of those,
// giving the line's start in y and in x, and the run's first element. gpuhal.engines.fft.pointwise
// describes the modes.
HAL_KERNEL void fft_pointwise(HAL_GLOBAL F *y, HAL_GLOBAL const F *x, HAL_GLOBAL const C *table,
                              i64 runs, i64 count, i64 n, i64 stored, i64 magic, i64 x_step,
                              i64 x_imag, i64 y_step, i64 y_imag, i32 run, i32 shift, i32 bits,
                              i32 mode, i32 inverse, i32 rank, i64 axes[TABLE]) {
#if HAL_CPU
    Roots roots;
    roots.first = -1;
#endif
    HAL_MOSTLY_ONCE HAL_FOR(task, runs) {
        HAL_LOCATE(i64, at, 3, task, rank, axes)
        const Line to = {at[0], y_step, y_imag}, from = {at[1], x_step, x_imag};
        const i64 stop = at[2] + run < count ? at[2] + run : count;
#if HAL_CPU
        if ((mode == PACK || mode == UNPACK) && is_dense(to) && is_dense(from) && run > 1) {
            if (at[2] == 0) repack_ends(y, to, x, from, n, mode == PACK);
            repack_densely(y + to.start, x + from.start, &roots, table, bits, at[2] ? at[2] : 1,
                           stop, n, mode == PACK, inverse);
            continue;
        }
#endif
        if (mode == UNPACK) { // one loop for both modes would spill an AMD GPU's scalar registers
            HAL_PLAIN_LOOP for (i64 k = at[2]; k < stop; ++k) {
                if (k == 0) repack_ends(y, to, x, from, n, 0);
                else unpack(y, to, x, from, k, n, root_of_unity(table, bits, k), inverse);
            }
        } else if (mode == PACK) {
            HAL_PLAIN_LOOP for (i64 k = at[2]; k < stop; ++k) {
                if (k == 0) repack_ends(y, to, x, from, n, 1);
                else pack(y, to, x, from, k, n, root_of_unity(table, bits, k), !inverse);
            }
        } else {
            const i64 filled = hal_max(i64, at[2], hal_min(i64, stop, n));
            if (mode == MULTIPLY && stored >= n && is_dense(to) && is_dense(from)) {
                multiply_densely(y + to.start, x + from.start, table, at[2], filled, inverse);
            } else {
                HAL_PLAIN_LOOP for (i64 k = at[2]; k < filled; ++k) {
                    C z = get_mirrored(x, from, k, n, stored);
                    if (mode != COPY) {
                        const C w =
                            mode == CHIRP ? chirp(table, bits, k, n, magic, shift) : table[k];
                        z = hal_mul(C, z, conjugate_if(inverse, w));
                    }
                    put(y, to, k, z);
                }
            }
            HAL_PLAIN_LOOP for (i64 k = filled; k < stop; ++k) put(y, to, k, complex_of(0, 0));
        }
    }
}
