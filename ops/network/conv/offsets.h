// Walking two operands over AXES axes, by a table like HAL_LOCATE's whose unused rows are zeros.
#define FIRST_STRIDE 3 // its place in a row of the table

typedef struct { i64 first, second; } Offsets;

HAL_FUNCTION i64 least(i64 a, i64 b) { return a < b ? a : b; }

HAL_FUNCTION Offsets offsets_at(const i64 *axes, i64 position) {
    HAL_LOCATE(i64, at, 2, position, AXES, axes)
    const Offsets found = {at[0], at[1]};
    return found;
}

#if HAL_CPU
// List the offsets at `count` positions from `first` on, and repeat the last up to `padded`.
HAL_FUNCTION void list_offsets(i64 *firsts, i64 *seconds, const i64 *axes, i64 first, i32 count,
                               i32 padded) {
    HAL_PLAIN_LOOP for (i32 k = 0; k < padded; ++k) {
        const Offsets at = offsets_at(axes, first + least(k, count - 1));
        firsts[k] = at.first, seconds[k] = at.second;
    }
}
#endif
