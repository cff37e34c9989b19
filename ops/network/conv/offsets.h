// Walking two operands over AXES axes, by a table like HAL_LOCATE's whose unused rows are zeros.
#define FIRST_STRIDE 3 // its place in a row of the table

typedef struct { i64 first, second; } Offsets;

#include "least.h"

HAL_FUNCTION Offsets offsets_at(const i64 *axes, i64 position) {
    HAL_LOCATE(i64, at, 2, position, AXES, axes)
    const Offsets found = {at[0], at[1]};
    return found;
}

#if HAL_CPU
// List the offsets at `count` positions from `first` on, and repeat the last up to `padded`.
HAL_FUNCTION void list_offsets(i64 *firsts, i64 *seconds, const i64 *axes, i64 first, i32 count,
                               i32 padded) {
    const i64 extent = axes[0] ? axes[0] : 1;
    i32 k = 0;
    HAL_PLAIN_LOOP for (i64 left = extent - first % extent; k < count; left = extent) {
        Offsets at = offsets_at(axes, first + k);
        HAL_PLAIN_LOOP for (const i64 end = least(k + left, count); k < end; ++k) {
            firsts[k] = at.first, seconds[k] = at.second;
            at.first += axes[FIRST_STRIDE], at.second += axes[FIRST_STRIDE + 1];
        }
    }
    HAL_PLAIN_LOOP for (; k < padded; ++k) firsts[k] = firsts[k - 1], seconds[k] = seconds[k - 1];
}
#endif
