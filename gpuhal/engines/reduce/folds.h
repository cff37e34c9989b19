// The ways to fold values into one, of which FOLD names one. Each has a State and these functions:
//
//   nothing()                     the state of no values
//   of_run(run, count, pivot)     the state of the first `count` of RUN values
//   merged(s, t)                  the state of two states' values together
//   result(s, divisor, root)      the answer
#include "values.h"

#define SUM 1
#define PRODUCT 2
#define EXTREME 3
#define POSITION 4
#define VARIANCE 5
#define EXTREME_NUMBER 6 // the extreme of the floats that are no NaN, or NaN if all are
#define KEEPS_EXTREME (FOLD == EXTREME || FOLD == EXTREME_NUMBER)
#define COMPARES (KEEPS_EXTREME || FOLD == POSITION)

#if FOLD == VARIANCE
#define Value F
#define Extra F // the value's rounding error
#elif FOLD == POSITION && HAL_BITS(W) < 32
#define Value i32 // Mesa 22 garbles an array of padded structs
#else
#define Value W
#endif
#if FOLD == POSITION
#define Extra Position // where the value was found
#elif FOLD == SUM && IS_INEXACT
#define Extra W // the value's rounding error
#elif FOLD == PRODUCT && IS_INEXACT
#define Extra i64 // the power of two by which the value is scaled
#endif

#define HAS_GAP (FOLD == PRODUCT && IS_INEXACT && HAL_BITS(W) == 32) // spelt out for Mesa 22 too

typedef struct {
#if FOLD == VARIANCE
    W mean;
    F count;
#endif
    Value value;
#if HAS_GAP
    i32 gap;
#endif
#ifdef Extra
    Extra extra;
#endif
} State;

// The folds that compare find only the least value. To find the greatest, they take the values in
// the mirror, which reverses their order and is its own inverse.
HAL_FUNCTION V mirrored(V x, i32 mirror) {
#if COMPARES && IS_INEXACT
    const Bits sign = (Bits)mirror << (HAL_BITS(F) - 1);
#if IS_COMPLEX
    return HAL_JOIN(hal_make_, V)(from_bits(bits_of(x.re) ^ sign), from_bits(bits_of(x.im) ^ sign));
#else
    return from_bits(bits_of(x) ^ sign);
#endif
#elif COMPARES
    return x ^ (V)(HAL_KIND(V) == HAL_BOOL ? mirror : -mirror);
#else
    return x;
#endif
}

// Say whether `a` is less than `b`. A NaN beats any number, and complex numbers are ordered by
// their real parts first.
HAL_FUNCTION i32 beats(V a, V b) {
#if IS_COMPLEX
    const i32 less = (a.re < b.re) | ((a.re == b.re) & (a.im < b.im));
    return (b.re == b.re) & (b.im == b.im) & (less | (a.re != a.re) | (a.im != a.im));
#elif IS_INEXACT
    return !(a >= b) & (b == b);
#else
    return a < b;
#endif
}

// Return the value that `combine` ignores.
HAL_FUNCTION V identity(void) {
#if FOLD == EXTREME_NUMBER
    return hal_cast(f32, V, HAL_NAN);
#elif COMPARES && IS_COMPLEX
    return HAL_JOIN(hal_make_, V)(HAL_INFINITY, HAL_INFINITY);
#else
    return hal_cast(f32, V, COMPARES ? HAL_INFINITY : FOLD == PRODUCT ? 1.0f : 0.0f);
#endif
}

HAL_FUNCTION V combine(V a, V b) {
#if FOLD == EXTREME_NUMBER && IS_COMPLEX
    const i32 is_number = (b.re == b.re) & (b.im == b.im);
    return either(is_number & ((a.re != a.re) | (a.im != a.im) | beats(b, a)), b, a);
#elif FOLD == EXTREME_NUMBER
    return ((b < a) | (a != a)) ? b : a;
#elif COMPARES && IS_COMPLEX
    return either(beats(b, a), b, a);
#elif COMPARES
    return hal_min(V, a, b);
#elif FOLD == PRODUCT
    return hal_mul(V, a, b);
#else
    return hal_add(V, a, b);
#endif
}

// Combine the first `count` of RUN values in a balanced tree. RUN is a power of two, and the bits
// of the answer do not depend on which.
HAL_FUNCTION V pairwise(const V *run, i32 count) {
    V nodes[2 * RUN - 1];
    i32 filled[2 * RUN - 1];
    HAL_EACH(k, RUN) nodes[k] = run[k], filled[k] = k < count;
    HAL_EACH(k, RUN - 1) {
        const V left = nodes[2 * k];
        nodes[RUN + k] = either(filled[2 * k + 1], combine(left, nodes[2 * k + 1]), left);
        filled[RUN + k] = filled[2 * k];
    }
    return either(count > 0, nodes[2 * RUN - 2], identity());
}

#if IS_INEXACT && (FOLD == SUM || FOLD == VARIANCE)
// Add two sums that each carry their rounding error (Knuth's two-sum), so that the error does not
// grow with the number of terms. Beside an infinite sum the error is NaN, and is dropped.
HAL_FUNCTION void add_exactly(F *value, F *error, F other, F other_error) {
    const F sum = *value + other, taken = sum - *value;
    F lost = ((*value - (sum - taken)) + (other - taken)) + (*error + other_error);
    lost = hal_abs(F, lost) < HAL_INFINITY ? lost : 0;
    *value = sum + lost;
    *error = lost - (*value - sum);
}
#endif

#if FOLD == PRODUCT && IS_INEXACT
#include "scaling.h"
HAL_FUNCTION State state_of(W fraction, i64 exponent) {
    State s = {fraction};
    s.extra = exponent;
    return s;
}
HAL_FUNCTION State scaled(W value, i64 exponent) {
    return state_of(fraction_of(value), exponent + exponent_of(value));
}
HAL_FUNCTION State nothing(void) { return scaled(number(1), 0); }
// Each value is scaled twice, or a run of subnormal ones would underflow.
HAL_FUNCTION State of_run(const V *run, i32 count, V pivot) {
    W fractions[RUN];
    i32 exponent = 0;
    HAL_EACH(k, RUN) {
        const W rough = fraction_of(run[k]);
        fractions[k] = fraction_of(rough);
        exponent += k < count ? exponent_of(run[k]) + exponent_of(rough) : 0;
    }
    return state_of(pairwise(fractions, count), exponent);
}
HAL_FUNCTION State merged(State s, State t) {
    return scaled(hal_mul(W, s.value, t.value), s.extra + t.extra);
}
HAL_FUNCTION Y result(State s, F divisor, i32 root) {
    return hal_cast(W, Y, unscaled(s.value, s.extra));
}

#elif FOLD == POSITION
#define NOWHERE ((Position)1 << (HAL_BITS(Position) - 2))
HAL_FUNCTION State nothing(void) {
    const State s = {identity(), NOWHERE};
    return s;
}
// This finds a position within the run, which `with_run` turns into one within the array.
HAL_FUNCTION State of_run(const V *run, i32 count, V pivot) {
    V best = either(count > 0, run[0], identity());
    i32 winner = 0;
    HAL_EACH(k, RUN - 1) {
        const i32 wins = (k + 1 < count) & beats(run[k + 1], best);
        best = either(wins, run[k + 1], best);
        winner = wins ? k + 1 : winner;
    }
    const State s = {best, winner};
    return s;
}
HAL_FUNCTION State merged(State s, State t) {
    const i32 earlier = t.extra < s.extra;
    const i32 wins = beats(t.value, s.value) | (earlier & (beats(s.value, t.value) ^ 1));
    s.value = either(wins, t.value, s.value);
    s.extra = wins ? t.extra : s.extra;
    return s;
}
HAL_FUNCTION Y result(State s, F divisor, i32 root) { return s.extra; }

#elif FOLD == VARIANCE
// The value is the sum of squared distances from the mean, merged by the rule of Chan, Golub and
// LeVeque. All is measured from the pivot, one of the values, so that a large mean loses no digits.
#if IS_COMPLEX
HAL_FUNCTION F inner(W a, W b) { return a.re * b.re + a.im * b.im; }
#else
HAL_FUNCTION F inner(W a, W b) { return a * b; }
#endif

HAL_FUNCTION State nothing(void) {
    const State s = {number(0), 0, 0, 0};
    return s;
}
HAL_FUNCTION State of_run(const V *run, i32 count, V pivot) {
    W terms[RUN];
    HAL_EACH(k, RUN) terms[k] = hal_sub(W, run[k], pivot);
    const W mean = stretched(pairwise(terms, count), 1 / (F)(count > 0 ? count : 1));
    HAL_EACH(k, RUN) {
        const W distance = hal_sub(W, terms[k], mean);
        terms[k] = hal_cast(F, W, inner(distance, distance));
    }
    const State s = {mean, (F)count, hal_cast(W, F, pairwise(terms, count)), 0};
    return s;
}
HAL_FUNCTION State merged(State s, State t) {
    const F count = s.count + t.count;
    const W gap = hal_sub(W, t.mean, s.mean);
    const W move = stretched(gap, t.count / (count > 0 ? count : 1));
    add_exactly(&s.value, &s.extra, t.value + inner(stretched(move, s.count), gap), t.extra);
    s.mean = hal_add(W, s.mean, move);
    s.count = count;
    return s;
}
HAL_FUNCTION Y result(State s, F divisor, i32 root) {
    const F variance = s.value / divisor;
    return hal_cast(F, Y, root ? hal_sqrt(F, variance) : variance);
}

#else // sums, extremes, and products of integers
HAL_FUNCTION State state_of(W value) {
    State s;
    s.value = value;
#ifdef Extra
    s.extra = number(0);
#endif
    return s;
}
HAL_FUNCTION State nothing(void) { return state_of(hal_cast(V, W, identity())); }
HAL_FUNCTION State of_run(const V *run, i32 count, V pivot) {
    return state_of(hal_cast(V, W, pairwise(run, count)));
}
HAL_FUNCTION State merged(State s, State t) {
#if FOLD != SUM
    s.value = combine(s.value, t.value);
#elif IS_COMPLEX
    add_exactly(&s.value.re, &s.extra.re, t.value.re, t.extra.re);
    add_exactly(&s.value.im, &s.extra.im, t.value.im, t.extra.im);
#elif IS_INEXACT
    add_exactly(&s.value, &s.extra, t.value, t.extra);
#else
    s.value = hal_add(W, s.value, t.value);
#endif
    return s;
}
#if FOLD == SUM && IS_INEXACT
// The choice is between numbers. Clang 15 makes one between states a choice between two-float
// vectors, and then cannot vectorise the loop around it.
HAL_FUNCTION F divided(F x, F divisor) { return divisor != 1 ? x / divisor : x; }
#endif
HAL_FUNCTION Y result(State s, F divisor, i32 root) {
#if FOLD == SUM && IS_COMPLEX
    const F re = divided(s.value.re, divisor), im = divided(s.value.im, divisor);
    return hal_cast(W, Y, HAL_JOIN(hal_make_, W)(re, im));
#elif FOLD == SUM && IS_INEXACT
    return hal_cast(W, Y, divided(s.value, divisor));
#else
    return hal_cast(W, Y, s.value);
#endif
}
#endif

// Where the values of a run lie among the reduced elements. They come in packs of `pack`.
typedef struct { Position first, pack_step, step; i32 pack; } Positions;

HAL_FUNCTION State with_run(State s, const V *run, i32 count, V pivot, Positions at) {
    State fresh = of_run(run, count, pivot);
#if FOLD == POSITION
    const Position packs = fresh.extra / at.pack, rest = fresh.extra % at.pack;
    fresh.extra = count > 0 ? at.first + packs * at.pack_step + rest * at.step : NOWHERE;
#endif
    return merged(s, fresh);
}
