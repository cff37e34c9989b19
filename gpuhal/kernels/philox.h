// Philox4x32-10, and the floats that TensorFlow makes of its words.
typedef struct { u32 at[4]; } hal_words;
typedef struct { u64 key, low, high; } hal_philox_state;

// A CPU's vectors multiply the low halves of 64-bit lanes, so there the words stay in such lanes.
#if HAL_CPU
typedef u64 hal_lane;
#else
typedef u32 hal_lane;
#endif

HAL_FUNCTION hal_words hal_philox(hal_philox_state state, u64 block) {
    const u64 low = state.low + block, high = state.high + (low < block);
    hal_lane a = (hal_lane)low, b = (hal_lane)(low >> 32);
    hal_lane c = (hal_lane)high, d = (hal_lane)(high >> 32);
    HAL_EACH(turn, 10) {
        const u64 first = (u64)0xd2511f53u * (u32)a, second = (u64)0xcd9e8d57u * (u32)c;
        a = (hal_lane)(second >> 32) ^ b ^ ((u32)state.key + turn * 0x9e3779b9u);
        c = (hal_lane)(first >> 32) ^ d ^ ((u32)(state.key >> 32) + turn * 0xbb67ae85u);
        b = (hal_lane)second, d = (hal_lane)first;
    }
    const hal_words w = {{(u32)a, (u32)b, (u32)c, (u32)d}};
    return w;
}

HAL_FUNCTION f32 hal_unit_f32(u32 word) {
    return hal_f32_from_bits(0x3f800000u | (word & 0x7fffffu)) - 1;
}

// Box and Muller's method, in IEEE operations alone, so that every platform gives the same bits.
HAL_FUNCTION void hal_normal_pair_f32(u32 first, u32 second, f32 *z) {
    const f32 logarithm = hal_log_of_normal(hal_max(f32, hal_unit_f32(first), 1e-7f), 0);
    const f32 radius = hal_tame_sqrt_f32(-2 * logarithm), turns = hal_unit_f32(second);
    // The angle is rounded to float32, as TensorFlow's is, and then taken to the nearest quadrant.
    const f32 angle = hal_fma(f32, turns, 6.28318548f, turns * -1.74845553e-7f);
    const i32 quadrant = (i32)(4 * turns + 0.5f);
    const f32 q = (f32)quadrant;
    const f32 r = hal_fma(f32, q, 4.37113883e-8f, hal_fma(f32, q, -1.57079637f, angle)), s = r * r;
    f32 odd = hal_fma(f32, hal_fma(f32, s, 1.0f / 362880, -1.0f / 5040), s, 1.0f / 120);
    odd = hal_fma(f32, hal_fma(f32, odd, s, -1.0f / 6), s * r, r);
    f32 even = hal_fma(f32, hal_fma(f32, s, -1.0f / 3628800, 1.0f / 40320), s, -1.0f / 720);
    even = hal_fma(f32, hal_fma(f32, hal_fma(f32, even, s, 1.0f / 24), s, -0.5f), s, 1.0f);
    z[0] = (quadrant & 2 ? -radius : radius) * (quadrant & 1 ? even : odd);
    z[1] = ((quadrant + 1) & 2 ? -radius : radius) * (quadrant & 1 ? odd : even);
}

#if HAL_HAS_FP64
HAL_FUNCTION f64 hal_unit_f64(u32 first, u32 second) {
    return hal_f64_from_bits((u64)(0x3ff00000u | (first & 0xfffffu)) << 32 | second) - 1;
}

// The radius is made from a unit of at least `least`.
HAL_FUNCTION void hal_normal_pair_f64(hal_words w, f64 least, f64 *z) {
    const f64 radius = sqrt(-2 * log(hal_max(f64, hal_unit_f64(w.at[0], w.at[1]), least)));
    const f64 half_turns = 2 * hal_unit_f64(w.at[2], w.at[3]);
    z[0] = radius * sinpi(half_turns), z[1] = radius * cospi(half_turns); // with no slow path
}
#endif
