// Reductions and scans across a one-dimensional group of any size, for 32- and 64-bit types.
//
// Every thread of the group must make the call. The scratch, declared at the top of the kernel, is
// free for the next call on return. The order of additions is fixed for a device and group size.
#define hal_group_sum(T, x, scratch) HAL_JOIN(hal_group_sum_, T)(x, scratch)
#define hal_group_min(T, x, scratch) HAL_JOIN(hal_group_min_, T)(x, scratch)
#define hal_group_max(T, x, scratch) HAL_JOIN(hal_group_max_, T)(x, scratch)
// Returns the sum over the threads before this one, and sets *total to the sum over all.
#define hal_group_scan(T, x, total, scratch) HAL_JOIN(hal_group_scan_, T)(x, total, scratch)

#if HAL_SERIAL_GROUPS // a lone thread waits for nobody, and barriers are slow for PoCL to compile
#undef hal_barrier
#define hal_barrier() ((void)0)
#endif

#if HAL_SUBGROUP_SIZE > 1
// Each subgroup scans by shuffles, and leaves its total in the scratch.
#define HAL_TEAM HAL_SUBGROUP_SIZE
#define HAL_GROUP_SCRATCH(T, name) HAL_LOCAL T name[HAL_MAX_GROUP_SIZE / HAL_TEAM]
#define HAL_SCAN_TEAM(T, combine)                                  \
    HAL_UNROLL                                                     \
    for (i32 distance = 1; distance < HAL_TEAM; distance *= 2) {   \
        T lower = hal_shuffle_up(x, distance);                     \
        if (lane >= distance) x = combine(lower, x);               \
    }                                                              \
    T before = hal_shuffle_up(x, 1);                               \
    if (lane == HAL_TEAM - 1 || id == size - 1) scratch[team] = x; \
    hal_barrier();
#else
// With no shuffles, one thread scans for each team of 16, in a row of the scratch. Rows are 17
// long, which spreads those threads over the memory banks.
#define HAL_TEAM 16
#define HAL_TEAMS ((HAL_MAX_GROUP_SIZE + HAL_TEAM - 1) / HAL_TEAM)
#define HAL_GROUP_SCRATCH(T, name) HAL_LOCAL T name[HAL_TEAMS * (HAL_TEAM + 2)]
#define HAL_SCAN_TEAM(T, combine)                                                       \
    scratch[HAL_TEAMS + id + team] = x;                                                 \
    hal_barrier();                                                                      \
    if (id * HAL_TEAM < size) {                                                         \
        HAL_LOCAL_POINTER T *row = scratch + HAL_TEAMS + id * (HAL_TEAM + 1);           \
        T running = row[0];                                                             \
        HAL_PLAIN_LOOP                                                                  \
        for (i32 k = 1; k < HAL_TEAM && id * HAL_TEAM + k < size; ++k)                  \
            row[k] = running = combine(running, row[k]);                                \
        scratch[id] = running;                                                          \
    }                                                                                   \
    hal_barrier();                                                                      \
    T before = scratch[HAL_TEAMS + id + team - (lane > 0)];
#endif

// Defines `T name(x, &total, scratch)`. Thread 0 has nothing before it, and gets any value.
#define HAL_DEFINE_SCAN(name, T, combine)                                         \
    HAL_FUNCTION T name(T x, T *total, HAL_LOCAL_POINTER T *scratch) {            \
        const i32 id = hal_local_id(0), size = hal_local_size(0);                 \
        const i32 team = id / HAL_TEAM, lane = id % HAL_TEAM;                     \
        HAL_SCAN_TEAM(T, combine)                                                 \
        T all = scratch[0];                                                       \
        HAL_PLAIN_LOOP                                                            \
        for (i32 k = 1; k * HAL_TEAM < size; ++k) {                               \
            if (k == team) before = lane > 0 ? combine(all, before) : all;        \
            all = combine(all, scratch[k]);                                       \
        }                                                                         \
        hal_barrier();                                                            \
        *total = all;                                                             \
        return before;                                                            \
    }

#define HAL_DEFINE_REDUCTION(name, T, combine)                         \
    HAL_DEFINE_SCAN(name##_scan, T, combine)                           \
    HAL_FUNCTION T name(T x, HAL_LOCAL_POINTER T *scratch) {           \
        T total;                                                       \
        name##_scan(x, &total, scratch);                               \
        return total;                                                  \
    }

#define HAL_DEFINE_GROUP_OPERATIONS(T)                                                \
    HAL_DEFINE_REDUCTION(hal_group_sum_##T, T, hal_add_##T)                           \
    HAL_DEFINE_REDUCTION(hal_group_min_##T, T, hal_min_##T)                           \
    HAL_DEFINE_REDUCTION(hal_group_max_##T, T, hal_max_##T)                           \
    HAL_FUNCTION T hal_group_scan_##T(T x, T *total, HAL_LOCAL_POINTER T *scratch) {  \
        T before = hal_group_sum_##T##_scan(x, total, scratch);                       \
        return hal_local_id(0) == 0 ? 0 : before;                                     \
    }

HAL_DEFINE_GROUP_OPERATIONS(i32)
HAL_DEFINE_GROUP_OPERATIONS(u32)
HAL_DEFINE_GROUP_OPERATIONS(i64)
HAL_DEFINE_GROUP_OPERATIONS(u64)
HAL_DEFINE_GROUP_OPERATIONS(f32)
HAL_IF_FP64(HAL_DEFINE_GROUP_OPERATIONS(f64))
