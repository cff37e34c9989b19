// All the work of gh.checked() on a padded copy of an array. guards.py defines the constants.

// Read as any float type these are tiny, so that an update changes them; NaN would absorb it. They
// differ by place and by argument, so that a copy from one guard into another shows too.
HAL_FUNCTION u8 guard_byte(i64 place, i32 seed) {
    return seed == POISON ? 0xff : (u8)(9 + ((u32)place + (u32)seed) % 31);
}

// A stray byte's distance from the array and its side, such that the nearest has the greatest code.
HAL_FUNCTION u32 stray_code(i64 place, i64 start, i64 stop) {
    const u32 side = place >= stop ? AFTER : place < start ? BEFORE : BETWEEN;
    const i64 distance =
        side == AFTER ? place - stop : side == BEFORE ? start - 1 - place : place - start;
    return ~((u32)hal_min(i64, distance, FARTHEST) * 4 + side);
}

// It visits `count` bytes of the padded copy, in which the array spans from `start` to `stop`. With
// a rank, they are those of the elements from `first`, whose axes are listed fastest first. With
// none, they are all the bytes but the `skipped` ones from `start`.
HAL_KERNEL void guard(HAL_GLOBAL u8 *target, HAL_GLOBAL const u8 *source, i32 step, i32 seed,
                      i64 count, i64 start, i64 stop, i64 skipped, i64 first, i32 rank,
                      i64 shape[MOST_AXES], i64 strides[MOST_AXES]) {
    HAL_FOR(i, count) {
        i64 within = 0, rest = i;
        HAL_OVER_TABLE
        for (i32 axis = 0; axis < MOST_AXES; ++axis) {
            if (axis >= rank) break;
            within += rest % shape[axis] * strides[axis];
            rest /= shape[axis];
        }
        const i64 place = rank ? first + within : i < start ? i : i + skipped;
        if (step == FILL) target[place] = guard_byte(place, seed);
        else if (step == COPY_IN) target[place] = source[within];
        else if (step == COPY_OUT) target[within] = source[place];
        else if (source[place] != guard_byte(place, seed))
            hal_atomic_max(u32, (HAL_GLOBAL u32 *)target, stray_code(place, start, stop));
    }
}
