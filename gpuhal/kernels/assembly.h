// Store what each function gives that a prelude may write in inline assembly. There is a thread for
// each of the n columns of x, whose rows are dividends, divisors and numbers of any size.
HAL_KERNEL void use_assembly(HAL_GLOBAL u32 *fours, HAL_GLOBAL u32 *pairs, HAL_GLOBAL const f32 *x,
                             i64 n) {
    const i64 i = hal_global_id(0);
    HAL_PACK(u32, 4) four;
    four.at[0] = hal_f32_bits(hal_tame_div(f32, x[i], x[n + i]));
    four.at[1] = hal_f32_bits(hal_tame_sqrt_f32(hal_abs(f32, x[i])));
    four.at[2] = hal_f32_bits(hal_sqrt(f32, x[2 * n + i]));
    four.at[3] = (u32)i;
    hal_stream_pack(four, fours + 4 * i);

    HAL_PACK(u32, 2) pair;
    pair.at[0] = pair.at[1] = ~(u32)i;
#if HAL_SUBGROUP_SIZE > 1 && (HAL_CUDA || HAL_HIP)
    pair.at[0] = (u32)hal_agreeing_lanes(hal_f32_bits(x[i]) & 0x100);
#endif
    hal_stream_pack(pair, pairs + 2 * i);
    hal_finish_uncached();
}
