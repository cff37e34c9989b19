// CUDA's shuffles and votes. Elsewhere they are the dialect's, whose warps have 32 lanes on every
// device. With no subgroups those need the whole group, and divergence.py has seen that it comes.
#if HAL_CUDA
#define HAL_WARP_SHUFFLE(kind, mask, x, n, width) __##kind##_sync(mask, +(x), n, width)
#define HAL_WARP_BALLOT(mask, truth) __ballot_sync(mask, truth)
#define HAL_WARP_SYNC(mask) __syncwarp(mask)
#define HAL_ACTIVE_LANES __activemask()
#else
#if HAL_HIP
#define HAL_OVERLOADED
#define HAL_LANES 0
#define HAL_WARP_SYNC(mask) (__threadfence_block(), __builtin_amdgcn_wave_barrier())
#else
#define HAL_LANES hal_shared->lanes
#define HAL_WARP_SYNC(mask) hal_barrier()
#endif

#define HAL_DEFINE_EXCHANGE(T)                                                                  \
    HAL_FUNCTION HAL_OVERLOADED T hal_exchange(T x, i32 lane, HAL_LOCAL_POINTER u32 *scratch) { \
        return hal_warp_read_##T(x, lane, scratch);                                             \
    }
HAL_DEFINE_EXCHANGE(i32)
HAL_DEFINE_EXCHANGE(u32)
HAL_DEFINE_EXCHANGE(i64)
HAL_DEFINE_EXCHANGE(u64)
HAL_DEFINE_EXCHANGE(f32)
HAL_IF_FP64(HAL_DEFINE_EXCHANGE(f64))

#define hal_source_shfl hal_lane_at
#define hal_source_shfl_up hal_lane_up
#define hal_source_shfl_down hal_lane_down
#define hal_source_shfl_xor hal_lane_xor
#define HAL_WARP_SHUFFLE(kind, mask, x, n, width) \
    hal_exchange(x, hal_source_##kind(n, width), HAL_LANES)
#define HAL_WARP_BALLOT(mask, truth) (hal_warp_ballot(truth, HAL_LANES) & (mask))
#define HAL_ACTIVE_LANES HAL_WARP_BALLOT(~0u, 1)
#endif
#define HAL_WARP_ANY(mask, truth) ((int)(HAL_WARP_BALLOT(mask, truth) != 0))
#define HAL_WARP_ALL(mask, truth) ((int)(HAL_WARP_BALLOT(mask, !(truth)) == 0))
