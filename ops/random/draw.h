// Fill `out` from Philox4x32-10. Block b, the four words of counter + b, makes the elements from
// b * PER_BLOCK on, so no value depends on the launch. DISTRIBUTION is one of these:
#define INTEGERS 0 // shift + word % scale, where a scale of 0 stands for the whole range
#define UNIFORM 1  // min(unit * scale + shift, limit)
#define NORMAL 2   // normal * scale + shift, whose radius is from a unit of at least limit
#define TRUNCATED 3 // as NORMAL, but only from normals inside 2
#define EVEN 4 // as INTEGERS, but only from words that favour no remainder
#define OF_FLOATS (DISTRIBUTION != INTEGERS && DISTRIBUTION != EVEN)
#define RETRIES (DISTRIBUTION == TRUNCATED || DISTRIBUTION == EVEN)

#define W HAL_WIDE(T)

// gpuhal/kernels/philox.h comes before this file.
typedef hal_words Words;
typedef hal_philox_state State;

#if OF_FLOATS && HAL_BITS(T) == 64
HAL_FUNCTION f64 unit_at(Words w, i32 k) { return hal_unit_f64(w.at[2 * k], w.at[2 * k + 1]); }
HAL_FUNCTION void normals(Words w, f64 least, f64 *z) { hal_normal_pair_f64(w, least, z); }
#elif OF_FLOATS
HAL_FUNCTION f32 unit_at(Words w, i32 k) {
    return hal_unit_f32(w.at[k] << (23 - FRACTION_BITS));
}

// `least` is not needed: these raise a unit to 1e-7, and the only float32 unit below that is 0.
HAL_FUNCTION void normals(Words w, f32 least, f32 *z) {
    hal_normal_pair_f32(w.at[0], w.at[1], z);
    hal_normal_pair_f32(w.at[2], w.at[3], z + 2);
}
#elif HAL_BITS(T) == 64
#define Word u64
HAL_FUNCTION u64 word_at(Words w, i32 k) { return (u64)w.at[2 * k + 1] << 32 | w.at[2 * k]; }
#else
#define Word u32
HAL_FUNCTION u32 word_at(Words w, i32 k) { return w.at[k]; }
#endif

HAL_FUNCTION void make_block(T *values, State state, u64 block, W shift, W scale, W limit) {
#if RETRIES
    block *= 64 * PER_BLOCK; // each group of elements has 64 blocks an element to itself
#endif
#if DISTRIBUTION == EVEN
    // Each element takes the first of its words that is not in the last, incomplete cycle of
    // remainders. Fewer than half are.
    HAL_EACH(k, PER_BLOCK) values[k] = 0;
    for (u32 waiting = (1u << PER_BLOCK) - 1; waiting; ++block) {
        const Words w = hal_philox(state, block);
        HAL_EACH(k, PER_BLOCK) {
            const Word word = word_at(w, k), remainder = scale ? word % scale : word;
            if (waiting >> k & 1) values[k] = (T)(shift + remainder);
            waiting &= ~((u32)(word - remainder <= (Word)0 - scale) << k);
        }
    }
#elif DISTRIBUTION == TRUNCATED
    HAL_EACH(k, PER_BLOCK) values[k] = hal_narrow(T, 0);
    for (i32 kept = 0; kept < PER_BLOCK; ++block) {
        W z[PER_BLOCK];
        normals(hal_philox(state, block), limit, z);
        HAL_UNROLL
        for (i32 next = 0; next < PER_BLOCK; ++next) {
            const T value = hal_narrow(T, z[next] * scale + shift);
            HAL_EACH(k, PER_BLOCK) if (k == kept) values[k] = value;
            kept += hal_abs(T, z[next]) < 2;
        }
    }
#elif DISTRIBUTION == NORMAL
    W z[PER_BLOCK];
    normals(hal_philox(state, block), limit, z);
    HAL_EACH(k, PER_BLOCK) values[k] = hal_narrow(T, z[k] * scale + shift);
#else
    const Words w = hal_philox(state, block);
    HAL_EACH(k, PER_BLOCK) {
#if DISTRIBUTION == UNIFORM
        const W value = unit_at(w, k) * scale + shift;
        values[k] = hal_narrow(T, value > limit ? limit : value);
#else
        values[k] = (T)(shift + (scale ? word_at(w, k) % scale : word_at(w, k)));
#endif
    }
#endif
}

// Write up to `count` elements of a block.
HAL_FUNCTION void draw_part(HAL_GLOBAL T *out, i64 count, State state, i64 block, W shift, W scale,
                            W limit) {
    T values[PER_BLOCK];
    make_block(values, state, (u64)block, shift, scale, limit);
    HAL_EACH(k, PER_BLOCK) if (k < count) out[block * PER_BLOCK + k] = values[k];
}

// With more than eight blocks at once, the words would not stay in a CPU's registers.
#if HAL_CPU && HAL_HOST_CLANG && !RETRIES
#define EIGHT_BLOCKS_AT_ONCE \
    _Pragma("clang loop vectorize(assume_safety) vectorize_width(8) interleave_count(1)")
#else
#define EIGHT_BLOCKS_AT_ONCE
#endif

// `state` is the key and the counter's halves. With `advanced`, the counter in `advance` is added,
// so that a recorded launch can draw fresh numbers. On a GPU, `out` is aligned for packs.
HAL_KERNEL void draw(HAL_GLOBAL T *HAL_RESTRICT out, HAL_GLOBAL const u64 *advance, i32 advanced,
                     i64 size, u64 state[3], P parameters[3]) {
    State start;
    start.key = state[0], start.low = state[1], start.high = state[2];
    if (advanced) {
        start.low += advance[0];
        start.high += advance[1] + (start.low < state[1]);
    }
    const W shift = parameters[0], scale = parameters[1], limit = parameters[2];
#if HAL_QUICK
    HAL_FOR(block, (size + PER_BLOCK - 1) / PER_BLOCK)
        draw_part(out, size - block * PER_BLOCK, start, block, shift, scale, limit);
#else
    const i64 whole = size / PER_BLOCK;
    EIGHT_BLOCKS_AT_ONCE
    HAL_FOR(block, whole) {
#if HAL_CPU
        draw_part(out, PER_BLOCK, start, block, shift, scale, limit);
#else
        HAL_PACK(T, PER_BLOCK) values;
        make_block(values.at, start, (u64)block, shift, scale, limit);
        hal_store_pack(values, out + block * PER_BLOCK);
#endif
    }
    if (hal_global_id(0) == 0 && size % PER_BLOCK)
        draw_part(out, size % PER_BLOCK, start, whole, shift, scale, limit);
#endif
}
