// What pooling's kernels share. Operands have the type T, and arithmetic is in W. They are dense,
// with the axes (outer, depth, height, width, inner); `inner` is 1 unless the channels are last.
typedef struct { i64 extent, positions, taps, stride, padding; } Slide;

// The stretch of an axis that a window covers, and how many of its taps count towards a mean.
typedef struct { i64 low, high, count; } Span;

#include "least.h"

HAL_FUNCTION Slide slide_of(const i64 *table, i32 axis) {
    const Slide slide = {table[5 * axis], table[5 * axis + 1], table[5 * axis + 2],
                         table[5 * axis + 3], table[5 * axis + 4]};
    return slide;
}

HAL_FUNCTION Span span_at(Slide slide, i64 position) {
    const i64 start = position * slide.stride - slide.padding;
    const Span span = {start < 0 ? 0 : start, least(start + slide.taps, slide.extent),
                       least(slide.taps, slide.extent + slide.padding - start)};
    return span;
}

// The first of the greatest values wins, or the last NaN.
HAL_FUNCTION i32 beats(W value, W best) { return (value > best) | (value != value); }
