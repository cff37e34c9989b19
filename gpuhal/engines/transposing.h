// Copy where y is contiguous along one axis, `across`, and x along another, `down`. A group moves
// one square of SIDE by SIDE through local memory, so that both arrays are accessed in runs.
#include "shuffles.h"

#define LANES (HAL_GROUP_SIZE < SIDE ? HAL_GROUP_SIZE : SIDE)
#define EACH_LINE(i) HAL_UNROLL for (i32 i = 0; i < SIDE; i += HAL_GROUP_SIZE / LANES)
#if HAL_CPU
#define EACH_LANE(j, n) for (i32 j = 0; j < n; ++j)
#define PITCH SIDE
#else
#define EACH_LANE(j, n) \
    HAL_UNROLL for (i32 j = 0; j < SIDE; j += LANES) if (j + lane < n)
#define PITCH (SIDE + 1) // the odd length spreads a column over the banks
#endif

#define IN_REGISTERS (HAL_CPU && HAL_HOST_CLANG && HAL_BITS(T) <= 64)
#if IN_REGISTERS
typedef T Eight __attribute__((vector_size(8 * sizeof(T)), aligned(sizeof(T))));

// Read a whole square of x, eight rows at a time, and store it transposed.
HAL_FUNCTION void load_whole(HAL_LOCAL_POINTER T *square, HAL_GLOBAL const T *x, i64 x_step) {
    for (i32 i = 0; i < SIDE; i += 8) {
        for (i32 k = 8; k < 16; ++k) {
            for (i32 j = 0; j < SIDE; j += 64 / sizeof(T)) hal_prefetch(x + (i + k) * x_step + j);
        }
        for (i32 j = 0; j < SIDE; j += 8) {
            Eight rows[8];
            HAL_EACH(k, 8) rows[k] = *(HAL_GLOBAL const Eight *)(x + (i + k) * x_step + j);
            TRANSPOSE(Eight, rows, 8);
            HAL_EACH(k, 8) *(HAL_LOCAL_POINTER Eight *)(square + (j + k) * PITCH + i) = rows[k];
        }
    }
}
#endif

// The table locates a square in y and in x, and gives its first position across and down.
// With `streams`, a CPU writes past its cache.
HAL_KERNEL void transpose(HAL_GLOBAL T *HAL_RESTRICT y, HAL_GLOBAL const T *HAL_RESTRICT x,
                          i64 across, i64 down, i64 y_step, i64 x_step, i32 streams, i32 rank,
                          i64 axes[TABLE]) {
    HAL_LOCAL T square[SIDE * PITCH];
    HAL_LOCATE(i64, at, 4, hal_group_id(0), rank, axes)
    const i32 width = across - at[2] < SIDE ? (i32)(across - at[2]) : SIDE;
    const i32 height = down - at[3] < SIDE ? (i32)(down - at[3]) : SIDE;
    const i32 line = hal_local_id(0) / LANES, lane = hal_local_id(0) % LANES;
    x += at[1] + line * x_step + lane;
    y += at[0] + line * y_step + lane;

#if IN_REGISTERS
    if (width == SIDE && height == SIDE) load_whole(square, x, x_step);
    else
#endif
    EACH_LINE(i) if (i + line < width) {
        for (i32 j = 0; j < height; j += 64 / sizeof(T)) hal_prefetch(x + (i + 8) * x_step + j);
        EACH_LANE(j, height) square[(j + lane) * PITCH + i + line] = x[i * x_step + j];
    }
#if !HAL_CPU
    hal_barrier();
#endif
    EACH_LINE(i) if (i + line < height) {
#if HAL_CPU
        if (streams && width == SIDE) {
            HAL_PACK(T, SIDE) run;
            EACH_LANE(j, SIDE) run.at[j] = square[i * PITCH + j];
            hal_stream_pack(run, y + i * y_step);
            continue;
        }
#endif
        EACH_LANE(j, width) y[i * y_step + j] = square[(i + line) * PITCH + j + lane];
    }
    if (streams) hal_finish_uncached();
}
