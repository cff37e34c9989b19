// Where the reducing kernels get their elements, and where they put their results. The emitter
// (gpuhal.expressions.emitter) fills in the marks that start with a dollar sign.
#include "folds.h"

// A table of steps has one for each operand. Its last is in the result or, along a reduced axis,
// in the position among the reduced elements.
#define OPERANDS (STEPS - 1)
#define EVERY_OPERAND (-1)
#undef HAL_MAX_AXES
#define HAL_MAX_AXES AXES // fewer for many operands, so that the tables fit a kernel's arguments

// One element of each operand.
typedef struct {
    $each(inputs) HAL_GLOBAL const $type *$name; $end
    $each(scalars) $type $name; $end
    i32 mirror;
} Operands;

HAL_FUNCTION Operands moved(Operands x, Index count, const Index *steps) {
    $each(inputs) x.$name += count * steps[$place]; $end
    return x;
}

// Move `count` neighbours on, in the operands whose bit is set in `which`.
HAL_FUNCTION Operands advanced(Operands x, Index count, i32 which) {
    $each(inputs) x.$name += which >> $place & 1 ? count : 0; $end
    return x;
}

// Move `count` places along the axis of `steps`, which only the STRIDED operands need.
HAL_FUNCTION Operands along(Operands x, Index count, const Index *steps) {
    $each(inputs) x.$name += STRIDED >> $place & 1 ? count * steps[$place] : 0; $end
    return advanced(x, count, CONTIGUOUS);
}

HAL_FUNCTION V element(Operands x) {
    $each(scalars) const $type *$name = &x.$name; $end
    $constants
    E value;
    $compute(*x.$name -> value)
    return mirrored(hal_cast(E, V, value), x.mirror);
}

#if HAL_CPU
HAL_FUNCTION void read_ahead(Operands x) { $each(inputs) hal_prefetch(x.$name); $end }
#else
// Compute PACK elements. Each operand whose bit is set in CONTIGUOUS is read by one wide load.
HAL_FUNCTION void load_elements(V *values, Operands x, const Index *steps) {
    $each(scalars) const $type *$name = &x.$name; $end
    $constants
    $each(inputs)
    HAL_PACK($type, PACK) $name;
    if (CONTIGUOUS >> $place & 1) { hal_load_pack($name, x.$name); }
    else { HAL_EACH(k, PACK) $name.at[k] = x.$name[k * steps[$place]]; }
    $end
    HAL_EACH(k, PACK) {
        E value;
        $compute($name.at[k] -> value)
        values[k] = mirrored(hal_cast(E, V, value), x.mirror);
    }
}
#endif

// If there are several parts, `partial` takes the state of each part of each of the `outputs`.
typedef struct {
    HAL_GLOBAL Y *y;
    HAL_GLOBAL u64 *partial; // Mesa 22 misreads a pointer to states that is cast to one to sums
    Index outputs, parts;
    F divisor;
    i32 root, mirror;
} Results;

// One variant may merge what another has folded, so a stored state must not depend on Position.
#if FOLD == POSITION
typedef struct { Value value; i64 extra; } StoredState;
#else
typedef State StoredState;
#endif
typedef u8 a_state_fits_its_room[sizeof(StoredState) <= STATE_BYTES ? 1 : -1];

HAL_FUNCTION void store_result(Results to, Index output, State s) {
#if KEEPS_EXTREME
    s.value = mirrored(s.value, to.mirror);
#endif
    to.y[output] = result(s, to.divisor, to.root);
}

// This goes field by field, since a copy of the whole would store uninitialised padding.
HAL_FUNCTION void store_state(Results to, Index output, Index part, State s) {
    HAL_GLOBAL StoredState *place =
        (HAL_GLOBAL StoredState *)to.partial + (part * to.outputs + output);
#if FOLD == VARIANCE
    const W mean = s.mean;
    place->mean = mean, place->count = s.count;
#endif
    const Value value = s.value;
    place->value = value;
#ifdef Extra
    place->extra = s.extra;
#endif
}

HAL_FUNCTION void store_part(Results to, Index output, Index part, State s) {
    if (to.parts > 1) store_state(to, output, part, s);
    else store_result(to, output, s);
}

// With `plain`, the parts are the sums that a matrix product has left, and not whole states.
HAL_FUNCTION State load_part(Results from, Index output, Index part, i32 plain) {
    const Index at = part * from.outputs + output;
#if MATRIX_PRODUCT
    if (plain) return state_of(((HAL_GLOBAL const W *)from.partial)[at]);
#endif
    HAL_GLOBAL const StoredState *place = (HAL_GLOBAL const StoredState *)from.partial + at;
#if FOLD == POSITION
    const State s = {place->value, (Position)place->extra};
    return s;
#else
    return *place;
#endif
}
