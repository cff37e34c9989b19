// The ways to fold values into one, of which FOLD names one. Each gives:
//
//   FIELDS(X)                     X(type, name) for each field of its State
//   nothing()                     the state of no values
//   of_run(run, count, pivot)     the state of the first `count` of RUN values, which are of type V
//   merged(s, t)                  the state of two states' values together, in either order
//   result(s, divisor, root)      the answer
#include "values.h"

#define SUM 1
#define PRODUCT 2
#define EXTREME 3
#define POSITION 4
#define SPREAD 5

#if FOLD == SUM && INEXACT
#define FIELDS(X) X(W, value) X(W, error)
#elif FOLD == PRODUCT && HAL_KIND(W) == HAL_FLOAT
#define FIELDS(X) X(F, value) X(F, exponent)
#elif FOLD == POSITION && HAL_BITS(W) < 32 // Mesa 22 garbles an array of padded structs
#define FIELDS(X) X(i32, value) X(Place, position)
#elif FOLD == POSITION
#define FIELDS(X) X(W, value) X(Place, position)
#elif FOLD == SPREAD
#define FIELDS(X) X(W, mean) X(F, count) X(F, value) X(F, error)
#else
#define FIELDS(X) X(W, value)
#endif
#define DECLARE_FIELD(Type, name) Type name;
typedef struct { FIELDS(DECLARE_FIELD) } State;

// Declare `total`: `term`, for each k below RUN, combined pairwise.
#define PAIRWISE(Type, total, combine, term)                                                \
    Type total##_at[2 * RUN - 1];                                                         \
    HAL_EACH(k, RUN) total##_at[k] = term;                                                    \
    HAL_EACH(k, RUN - 1) total##_at[RUN + k] = combine(total##_at[2 * k], total##_at[2 * k + 1]); \
    const Type total = total##_at[2 * RUN - 2];

#if INEXACT && (FOLD == SUM || FOLD == SPREAD)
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

#if FOLD == SUM
#define plus(a, b) hal_add(V, a, b)

HAL_FUNCTION State sum_of(W value) {
    State s;
    s.value = value;
#if INEXACT
    s.error = number(0);
#endif
    return s;
}
HAL_FUNCTION State nothing(void) { return sum_of(number(0)); }
HAL_FUNCTION State of_run(const V *run, i32 count, V pivot) {
#if COMPLEX
    PAIRWISE(V, total, plus, either(k < count, run[k], number(0)))
#else
    PAIRWISE(V, total, plus, k < count ? run[k] : (V)0)
#endif
    return sum_of(hal_cast(V, W, total));
}
HAL_FUNCTION State merged(State s, State t) {
#if COMPLEX
    add_exactly(&s.value.re, &s.error.re, t.value.re, t.error.re);
    add_exactly(&s.value.im, &s.error.im, t.value.im, t.error.im);
#elif INEXACT
    add_exactly(&s.value, &s.error, t.value, t.error);
#else
    s.value = hal_add(W, s.value, t.value);
#endif
    return s;
}
HAL_FUNCTION R result(State s, F divisor, i32 root) {
#if COMPLEX
    if (divisor != 1) s.value = HAL_JOIN(hal_make_, W)(s.value.re / divisor, s.value.im / divisor);
#elif INEXACT
    if (divisor != 1) s.value /= divisor;
#endif
    return hal_cast(W, R, s.value);
}

#elif FOLD == PRODUCT && HAL_KIND(W) == HAL_FLOAT
#define times(a, b) ((a) * (b))

HAL_FUNCTION State scaled(F value, F exponent) {
    State s;
    s.value = fraction_of(value);
    s.exponent = exponent + (F)exponent_of(value);
    return s;
}
HAL_FUNCTION State nothing(void) { return scaled(1, 0); }
HAL_FUNCTION State of_run(const V *run, i32 count, V pivot) {
    i32 exponent = 0;
    HAL_EACH(k, RUN) exponent += k < count ? exponent_of(run[k]) : 0;
    PAIRWISE(F, total, times, k < count ? fraction_of(run[k]) : 1)
    State s;
    s.value = total;
    s.exponent = (F)exponent;
    return s;
}
HAL_FUNCTION State merged(State s, State t) {
    return scaled(s.value * t.value, s.exponent + t.exponent);
}
HAL_FUNCTION R result(State s, F divisor, i32 root) {
    return hal_cast(F, R, unscaled(s.value, s.exponent));
}

#elif FOLD == PRODUCT
#define times(a, b) hal_mul(W, a, b)

HAL_FUNCTION State nothing(void) {
    State s;
    s.value = number(1);
    return s;
}
HAL_FUNCTION State of_run(const V *run, i32 count, V pivot) {
    PAIRWISE(W, total, times, either(k < count, run[k], number(1)))
    State s;
    s.value = total;
    return s;
}
HAL_FUNCTION State merged(State s, State t) {
    s.value = times(s.value, t.value);
    return s;
}
HAL_FUNCTION R result(State s, F divisor, i32 root) { return hal_cast(W, R, s.value); }

#elif FOLD == EXTREME || FOLD == POSITION
#define NOWHERE ((Place)1 << (HAL_BITS(Place) - 2))
#if GREATEST
#define BEYOND >
#define FARTHEST (-HAL_INFINITY)
#else
#define BEYOND <
#define FARTHEST HAL_INFINITY
#endif

// A NaN beats any number, and complex numbers are ordered by their real parts first.
#if COMPLEX
HAL_FUNCTION i32 is_number(W a) { return (a.re == a.re) & (a.im == a.im); }
HAL_FUNCTION i32 beats(W a, W b) {
    const i32 beyond = (a.re BEYOND b.re) | ((a.re == b.re) & (a.im BEYOND b.im));
    return is_number(b) & (beyond | (is_number(a) ^ 1));
}
#define worst() HAL_JOIN(hal_make_, W)(FARTHEST, FARTHEST)
#define better(a, b) either(beats(b, a), b, a)
#else
#if INEXACT
HAL_FUNCTION i32 beats(W a, W b) { return !((b BEYOND a) | (a == b)) & (b == b); }
#else
HAL_FUNCTION i32 beats(W a, W b) { return a BEYOND b; }
#endif
#define worst() (HAL_KIND(W) == HAL_BOOL ? (W)!GREATEST : hal_cast(f32, W, FARTHEST))
#define better(a, b) (GREATEST ? hal_max(W, a, b) : hal_min(W, a, b))
#endif

HAL_FUNCTION State nothing(void) {
    State s;
    s.value = worst();
#if FOLD == POSITION
    s.position = NOWHERE;
#endif
    return s;
}

#if FOLD == EXTREME
HAL_FUNCTION State of_run(const V *run, i32 count, V pivot) {
    PAIRWISE(W, best, better, either(k < count, run[k], worst()))
    State s;
    s.value = best;
    return s;
}
HAL_FUNCTION State merged(State s, State t) {
    s.value = better(s.value, t.value);
    return s;
}
HAL_FUNCTION R result(State s, F divisor, i32 root) { return hal_cast(W, R, s.value); }
#else
// The position is one within the run, which the kernel turns into one within the array.
HAL_FUNCTION State of_run(const V *run, i32 count, V pivot) {
    State s;
    i32 winner = 0;
    s.value = either(count > 0, run[0], worst());
    HAL_EACH(k, RUN - 1) {
        const i32 wins = (k + 1 < count) & beats(run[k + 1], s.value);
        s.value = either(wins, run[k + 1], s.value);
        winner = wins ? k + 1 : winner;
    }
    s.position = winner;
    return s;
}
HAL_FUNCTION State merged(State s, State t) {
    const i32 earlier = t.position < s.position;
    const i32 wins = beats(t.value, s.value) | (earlier & (beats(s.value, t.value) ^ 1));
    s.value = either(wins, t.value, s.value);
    s.position = wins ? t.position : s.position;
    return s;
}
HAL_FUNCTION R result(State s, F divisor, i32 root) { return s.position; }
#endif

#elif FOLD == SPREAD
// The value is the sum of squared distances from the mean, merged by the rule of Chan, Golub and
// LeVeque. All is measured from the pivot, one of the values, so that a large mean loses no digits.
#define plus(a, b) hal_add(W, a, b)
#define plus_real(a, b) ((a) + (b))
#if COMPLEX
HAL_FUNCTION W stretched(W a, F by) { return HAL_JOIN(hal_make_, W)(a.re * by, a.im * by); }
HAL_FUNCTION F inner(W a, W b) { return a.re * b.re + a.im * b.im; }
#else
HAL_FUNCTION W stretched(W a, F by) { return a * by; }
HAL_FUNCTION F inner(W a, W b) { return a * b; }
#endif

HAL_FUNCTION State nothing(void) {
    State s;
    s.mean = number(0);
    s.count = s.value = s.error = 0;
    return s;
}
HAL_FUNCTION State of_run(const V *run, i32 count, V pivot) {
    W away[RUN];
    HAL_EACH(k, RUN) away[k] = either(k < count, hal_sub(W, run[k], pivot), number(0));
    PAIRWISE(W, total, plus, away[k])
    State s;
    s.mean = stretched(total, 1 / (F)(count > 0 ? count : 1));
    HAL_EACH(k, RUN) away[k] = either(k < count, hal_sub(W, away[k], s.mean), number(0));
    PAIRWISE(F, squares, plus_real, inner(away[k], away[k]))
    s.count = (F)count;
    s.value = squares;
    s.error = 0;
    return s;
}
HAL_FUNCTION State merged(State s, State t) {
    const F count = s.count + t.count;
    const W gap = hal_sub(W, t.mean, s.mean);
    const W move = stretched(gap, t.count / (count > 0 ? count : 1));
    add_exactly(&s.value, &s.error, t.value + inner(stretched(move, s.count), gap), t.error);
    s.mean = plus(s.mean, move);
    s.count = count;
    return s;
}
HAL_FUNCTION R result(State s, F divisor, i32 root) {
    const F variance = s.value / divisor;
    return hal_cast(F, R, root ? hal_sqrt(F, variance) : variance);
}
#endif
