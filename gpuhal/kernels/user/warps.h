// Shuffles and votes. A warp is 32 consecutive threads of a group on every device, so a wave of 64
// holds two, and a device with no subgroups imitates them in local memory.
//
// Every thread of the group must make the call. The scratch is free for the next call on return.
#define HAL_WARP_SIZE 32
#if HAL_GROUP_SIZE < HAL_WARP_SIZE && HAL_MAX_GROUP_SIZE >= HAL_WARP_SIZE
#undef HAL_GROUP_SIZE // `size=` launches whole warps, even on a CPU
#define HAL_GROUP_SIZE HAL_WARP_SIZE
#endif

HAL_FUNCTION i32 hal_flat_local_id(void) {
    return (hal_local_id(2) * hal_local_size(1) + hal_local_id(1)) * hal_local_size(0) +
           hal_local_id(0);
}
HAL_FUNCTION i32 hal_warp_lane(void) { return hal_flat_local_id() % HAL_WARP_SIZE; }

// How many threads this warp has. A group's last one may be short.
HAL_FUNCTION i32 hal_warp_lanes(void) {
    const i32 threads = hal_local_size(0) * hal_local_size(1) * hal_local_size(2);
    const i32 left = threads - (hal_flat_local_id() - hal_warp_lane());
    return left < HAL_WARP_SIZE ? left : HAL_WARP_SIZE;
}
HAL_FUNCTION u32 hal_warp_mask(void) { return 0xffffffffu >> (HAL_WARP_SIZE - hal_warp_lanes()); }

// The two primitives: the word of a lane that exists, and a bit for each lane where `truth` holds.
#if (HAL_CUDA || HAL_HIP) && HAL_SUBGROUP_SIZE >= HAL_WARP_SIZE
#define HAL_WARP_SCRATCH(name) u32 *const name = 0
#if HAL_CUDA
HAL_FUNCTION u32 hal_warp_read(u32 word, i32 lane, u32 *) {
    return __shfl_sync(hal_warp_mask(), word, lane);
}
HAL_FUNCTION u32 hal_warp_poll(b8 truth, u32 *) { return __ballot_sync(hal_warp_mask(), truth); }
#else
HAL_FUNCTION i32 hal_warp_start(void) {
    return hal_flat_local_id() % HAL_SUBGROUP_SIZE - hal_warp_lane();
}
HAL_FUNCTION u32 hal_warp_read(u32 word, i32 lane, u32 *) {
    return __shfl(word, hal_warp_start() + lane);
}
HAL_FUNCTION u32 hal_warp_poll(b8 truth, u32 *) {
    return (u32)(__ballot(truth) >> hal_warp_start());
}
#endif
#else
#define HAL_WARP_SCRATCH(name) HAL_LOCAL u32 name[HAL_MAX_GROUP_SIZE]
HAL_FUNCTION u32 hal_warp_read(u32 word, i32 lane, HAL_LOCAL_POINTER u32 *scratch) {
    scratch[hal_flat_local_id()] = word;
    hal_barrier();
    word = scratch[hal_flat_local_id() - hal_warp_lane() + lane];
    hal_barrier();
    return word;
}
HAL_FUNCTION u32 hal_warp_poll(b8 truth, HAL_LOCAL_POINTER u32 *scratch) {
    scratch[hal_flat_local_id()] = (u32)truth << hal_warp_lane();
    hal_barrier();
    const i32 start = hal_flat_local_id() - hal_warp_lane(), end = start + hal_warp_lanes();
    u32 votes = 0;
    HAL_PLAIN_LOOP
    for (i32 thread = start; thread < end; ++thread) votes |= scratch[thread];
    hal_barrier();
    return votes;
}
#endif

#define hal_warp_ballot(truth, scratch) hal_warp_poll((truth) ? 1 : 0, scratch)
#define hal_warp_any(truth, scratch) (hal_warp_ballot(truth, scratch) != 0)
#define hal_warp_all(truth, scratch) (hal_warp_ballot(!(truth), scratch) == 0)

// The lane that each shuffle reads. A width, which is a power of two, splits the warp into
// segments. As on CUDA, a thread whose source is past its segment reads itself, and only `xor` can
// reach an earlier segment.
HAL_FUNCTION i32 hal_lane_at(i32 lane, i32 width) {
    return (hal_warp_lane() & -width) | (lane & (width - 1));
}
HAL_FUNCTION i32 hal_lane_up(u32 distance, i32 width) {
    const i32 lane = hal_warp_lane();
    return distance <= (u32)(lane & (width - 1)) ? lane - (i32)distance : lane;
}
HAL_FUNCTION i32 hal_lane_down(u32 distance, i32 width) {
    const i32 lane = hal_warp_lane();
    return distance <= (u32)(~lane & (width - 1)) ? lane + (i32)distance : lane;
}
HAL_FUNCTION i32 hal_lane_xor(u32 bits, i32 width) {
    const u32 lane = (u32)hal_warp_lane();
    return (i32)((lane ^ bits) <= (lane | (u32)(width - 1)) ? lane ^ bits : lane);
}

#define hal_warp_shuffle(T, x, lane, width, scratch) \
    HAL_JOIN(hal_warp_read_, T)(x, hal_lane_at(lane, width), scratch)
#define hal_warp_shuffle_up(T, x, distance, width, scratch) \
    HAL_JOIN(hal_warp_read_, T)(x, hal_lane_up(distance, width), scratch)
#define hal_warp_shuffle_down(T, x, distance, width, scratch) \
    HAL_JOIN(hal_warp_read_, T)(x, hal_lane_down(distance, width), scratch)
#define hal_warp_shuffle_xor(T, x, bits, width, scratch) \
    HAL_JOIN(hal_warp_read_, T)(x, hal_lane_xor(bits, width), scratch)

// Defines the read of a type, a word at a time. A thread whose source does not exist reads itself.
// The words are spelt out, since PoCL is slow to compile a barrier in a loop.
#define HAL_DEFINE_WARP_READ(T)                                                      \
    HAL_FUNCTION T hal_warp_read_##T(T x, i32 lane, HAL_LOCAL_POINTER u32 *scratch) { \
        union { T value; u32 words[4]; } parts;                                      \
        parts.words[0] = 0;                                                          \
        parts.value = x;                                                             \
        if ((u32)lane >= (u32)hal_warp_lanes()) lane = hal_warp_lane();              \
        parts.words[0] = hal_warp_read(parts.words[0], lane, scratch);               \
        if (sizeof(T) > 4) parts.words[1] = hal_warp_read(parts.words[1], lane, scratch); \
        if (sizeof(T) > 8) parts.words[2] = hal_warp_read(parts.words[2], lane, scratch); \
        if (sizeof(T) > 8) parts.words[3] = hal_warp_read(parts.words[3], lane, scratch); \
        return parts.value;                                                          \
    }
