// Ids, loop shapes, wide loads and stores, and walking a strided layout.
#define hal_global_id(axis) (hal_group_id(axis) * hal_local_size(axis) + hal_local_id(axis))
#define hal_global_size(axis) (hal_group_count(axis) * hal_local_size(axis))

// Share the range [0, n) among the launch's threads, each value once. HAL_FOR_AS names the
// counter's type: a 32-bit one is cheaper on a GPU, and right while n is below 2^30.
#define HAL_FOR(i, n) HAL_FOR_AS(i64, i, n)
#if HAL_CPU
HAL_FUNCTION i64 hal_chunk_start(i64 n, i64 thread) {
    i64 threads = hal_global_size(0), extra = n % threads;
    return n <= 0 ? 0 : thread * (n / threads) + (thread < extra ? thread : extra);
}
#define HAL_FOR_AS(Index, i, n)                                              \
    for (Index i = (Index)hal_chunk_start(n, hal_global_id(0)),              \
               hal_end_##i = (Index)hal_chunk_start(n, hal_global_id(0) + 1); \
         i < hal_end_##i; ++i)
#else
#define HAL_FOR_AS(Index, i, n)                                                 \
    for (Index i = (Index)hal_global_id(0), hal_end_##i = (Index)(n); i < hal_end_##i; \
         i += (Index)hal_global_size(0))
#endif

// A loop of k over [0, n), for a constant n, that is unrolled on every device. That keeps a GPU's
// arrays in registers, and lets a CPU's compiler vectorise the loop around it.
#define HAL_EACH(k, n) _Pragma("unroll") for (i32 k = 0; k < (n); ++k)

// Goes before a loop over a table parameter, which most compilers copy to memory unless unrolled.
#ifndef HAL_OVER_TABLE
#define HAL_OVER_TABLE HAL_UNROLL
#endif
// Goes before a HAL_FOR that a GPU's thread seldom repeats. Unrolled, it would begin by dividing.
#if HAL_CPU
#define HAL_MOSTLY_ONCE
#else
#define HAL_MOSTLY_ONCE _Pragma("unroll 1")
#endif
// Goes before a loop that a CPU's compiler would spend long on copying, for no gain.
#ifndef HAL_PLAIN_LOOP
#define HAL_PLAIN_LOOP
#endif
// Like HAL_VECTORIZE, for a loop whose widest values have so many bytes. It fills the registers.
#ifndef HAL_VECTORIZE_FOR
#define HAL_VECTORIZE_FOR(bytes) HAL_VECTORIZE
#endif
// Starts the body of every kernel.
#ifndef HAL_ON_ENTRY
#define HAL_ON_ENTRY
#endif
#ifndef hal_prefetch
#define hal_prefetch(p) ((void)0)
#endif
#ifndef hal_store_uncached
#define hal_store_uncached(p, x) (*(p) = (x))
#define hal_finish_uncached() ((void)0)
#endif

// A pack is n neighbouring elements, `pack.at[k]`, moved by as few accesses as can be. n is a power
// of two, and the address is aligned to the pack's size or to 16 bytes, whichever is less.
#define HAL_PACK(T, n)                                \
    union {                                           \
        T at[n];                                      \
        hal_bytes16 by16[((n) * sizeof(T) + 15) / 16]; \
        hal_bytes8 by8;                               \
        u32 by4;                                      \
        u16 by2;                                      \
        u8 by1;                                       \
    }
#define HAL_MOVE_PACK(move, pack, p)                                    \
    do {                                                                \
        if (sizeof((pack).at) == 1) move((pack).by1, u8, p, 0);         \
        else if (sizeof((pack).at) == 2) move((pack).by2, u16, p, 0);   \
        else if (sizeof((pack).at) == 4) move((pack).by4, u32, p, 0);   \
        else if (sizeof((pack).at) == 8) move((pack).by8, hal_bytes8, p, 0); \
        else {                                                          \
            HAL_UNROLL                                                  \
            for (i32 hal_k = 0; hal_k < (i32)(sizeof((pack).by16) / 16); ++hal_k) \
                move((pack).by16[hal_k], hal_bytes16, p, hal_k);        \
        }                                                               \
    } while (0)
#define HAL_LOAD_WORD(word, Word, p, k) word = ((HAL_GLOBAL const Word *)(p))[k]
#define HAL_STORE_WORD(word, Word, p, k) ((HAL_GLOBAL Word *)(p))[k] = word
#define HAL_STREAM_WORD(word, Word, p, k) hal_store_uncached((HAL_GLOBAL Word *)(p) + k, word)
#define hal_load_pack(pack, p) HAL_MOVE_PACK(HAL_LOAD_WORD, pack, p)
#define hal_store_pack(pack, p) HAL_MOVE_PACK(HAL_STORE_WORD, pack, p)
// Set a pack of up to 16 bytes to zeros.
#define hal_zero_pack(pack) \
    ((pack).by16[0].x = (pack).by16[0].y = (pack).by16[0].z = (pack).by16[0].w = 0)
// Store past a CPU's caches, which saves reading the old contents. End with hal_finish_uncached().
#define hal_stream_pack(pack, p) HAL_MOVE_PACK(HAL_STREAM_WORD, pack, p)

// Division by a constant that the host prepared (gpuhal.engines.walk), for n >= 0.
HAL_FUNCTION i32 hal_quotient_i32(i32 n, i32 magic, i32 shift) {
    return (i32)((hal_mul_high_u32((u32)n, (u32)magic) + (u32)n) >> shift);
}
HAL_FUNCTION i64 hal_quotient_i64(i64 n, i64 magic, i64 shift) {
    return (i64)((hal_mul_high_u64((u64)n, (u64)magic) + (u64)n) >> shift);
}

// Declare `at[count]`: each operand's offset at a flat position. `axes` has a row for each of
// `rank` axes, fastest first: its extent, magic and shift, then a stride for each operand.
#define HAL_MAX_AXES 8
#define HAL_LOCATE(Index, at, count, position, rank, axes)                                     \
    Index at[count];                                                                           \
    {                                                                                          \
        Index hal_rest = (position);                                                           \
        HAL_UNROLL                                                                             \
        for (i32 hal_k = 0; hal_k < (count); ++hal_k) at[hal_k] = 0;                           \
        HAL_OVER_TABLE                                                                         \
        for (i32 hal_axis = 0; hal_axis < HAL_MAX_AXES; ++hal_axis) {                          \
            if (hal_axis >= (rank)) break;                                                     \
            const i32 hal_row = hal_axis * (3 + (count));                                      \
            Index hal_next = HAL_JOIN(hal_quotient_, Index)(hal_rest, axes[hal_row + 1],       \
                                                            axes[hal_row + 2]);                \
            Index hal_place = hal_rest - hal_next * axes[hal_row];                             \
            hal_rest = hal_next;                                                               \
            HAL_UNROLL                                                                         \
            for (i32 hal_k = 0; hal_k < (count); ++hal_k)                                      \
                at[hal_k] += hal_place * axes[hal_row + 3 + hal_k];                            \
        }                                                                                      \
    }
