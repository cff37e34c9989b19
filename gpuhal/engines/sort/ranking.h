// For GPUs: ranking a tile of digits stably, within a group.
//
// A thread has ITEMS of the tile, at the places PLACE(k). It also looks after OWN digits, from
// `id * OWN` on. Loops around barriers are `do` loops: PoCL takes many times longer to compile one
// that might be skipped.
#define TILE (ITEMS * HAL_GROUP_SIZE)
#define OWN (DIGITS / HAL_GROUP_SIZE)
#define PLACE(k) (FIRST_PLACE + (k) * STEP)
#define IS_BELOW(k, limit) ((k) * STEP < (limit) - FIRST_PLACE) // takes no register for each place
#define EACH_ITEM(k) HAL_UNROLL for (i32 k = 0; k < ITEMS; ++k)
#define EACH_OWN(k) HAL_UNROLL for (i32 k = 0; k < OWN; ++k)

// Turn each of a thread's digits into its slot in the sorted tile. If COUNTED, give for its own
// digits how many the tile has and the slot of the first. `work` may be used again after a barrier.
HAL_FUNCTION void rank_tile(u32 *slots, u32 *counts, u32 *firsts, HAL_LOCAL_POINTER u32 *work,
                            HAL_LOCAL_POINTER u32 *scratch, HAL_LOCAL_POINTER u64 *wide_scratch);

HAL_FUNCTION void scan_digits(const u32 *counts, u32 *firsts, HAL_LOCAL_POINTER u32 *scratch) {
    u32 total, sum = 0;
    EACH_OWN(k) sum += counts[k];
    sum = hal_group_scan(u32, sum, &total, scratch);
    EACH_OWN(k) {
        firsts[k] = sum;
        sum += counts[k];
    }
}

#if HAL_SUBGROUP_SIZE > 1 && (HAL_CUDA || HAL_HIP)
// Each subgroup takes a stretch of the tile, and keeps a histogram of it. Lanes learn by votes
// which of them have the same digit, and the last of those counts for all.
#define LANES HAL_SUBGROUP_SIZE
#define SUBGROUPS (HAL_GROUP_SIZE / LANES)
#define WORK (SUBGROUPS * DIGITS)
#define FIRST_PLACE ((i32)((u32)id / LANES * (LANES * ITEMS) + (u32)id % LANES))
#define STEP LANES

#if HAL_CUDA
#define vote(truth) __ballot_sync(0xffffffffu, truth)
#define from_lane(x, lane) __shfl_sync(0xffffffffu, x, lane)
#else
#define vote(truth) __ballot(truth)
#define from_lane(x, lane) __shfl(x, lane)
#endif
#if LANES == 32
#define Lanes u32
#define count_lanes(lanes) (u32)__popc(lanes)
#define last_lane(lanes) (31 - (u32)__clz((i32)(lanes)))
#else
#define Lanes u64
#define count_lanes(lanes) (u32)__popcll(lanes)
#define last_lane(lanes) (63 - (u32)__clzll((i64)(lanes)))
#endif

// The lanes whose digits agree with this one's in a bit.
HAL_FUNCTION Lanes agreeing(u32 digit, u32 bit) {
#ifdef __CUDACC_RTC__ // from the C below, NVRTC makes seven instructions where three will do
    u32 lanes;
    asm volatile("{ .reg .pred set; setp.ne.u32 set, %1, 0;"
                 "vote.sync.ballot.b32 %0, set, 0xffffffff; @!set not.b32 %0, %0; }"
                 : "=r"(lanes) : "r"(digit & bit));
    return lanes;
#else
    const Lanes set = (Lanes)vote(digit & bit);
    return digit & bit ? set : ~set;
#endif
}

HAL_FUNCTION void rank_tile(u32 *slots, u32 *counts, u32 *firsts, HAL_LOCAL_POINTER u32 *work,
                            HAL_LOCAL_POINTER u32 *scratch, HAL_LOCAL_POINTER u64 *wide_scratch) {
    const u32 id = hal_local_id(0), lane = id % LANES;
    HAL_LOCAL_POINTER u32 *histogram = work + id / LANES * DIGITS;
    HAL_UNROLL
    for (u32 digit = 0; digit < DIGITS; digit += LANES) histogram[digit + lane] = 0;
    hal_barrier();
    EACH_ITEM(k) {
        const u32 digit = slots[k];
        Lanes alike = ~(Lanes)0;
        HAL_UNROLL
        for (u32 bit = 1; bit < DIGITS; bit *= 2) alike &= agreeing(digit, bit);
        const u32 below = count_lanes(alike & (((Lanes)1 << lane) - 1)), last = last_lane(alike);
        u32 before = 0;
        if (lane == last) before = hal_local_atomic_add(u32, histogram + digit, below + 1);
        slots[k] = (digit << 16) + from_lane(before, last) + below;
    }
    hal_barrier();
    EACH_OWN(k) {
        counts[k] = 0;
        HAL_UNROLL
        for (u32 other = 0; other < WORK; other += DIGITS) counts[k] += work[other + id * OWN + k];
    }
    scan_digits(counts, firsts, scratch);
    EACH_OWN(k) {
        u32 first = firsts[k];
        HAL_UNROLL
        for (u32 other = 0; other < WORK; other += DIGITS) {
            const u32 count = work[other + id * OWN + k];
            work[other + id * OWN + k] = first;
            first += count;
        }
    }
    hal_barrier();
    EACH_ITEM(k) slots[k] = histogram[slots[k] >> 16] + (slots[k] & 0xffff);
}

#else
// With no votes, items of a digit above its place are sorted two bits a round: one scan of four
// 16-bit counters in a word ranks them all. ITEMS is odd, to spread threads over the memory banks.
#define WORK (TILE + DIGITS)
#define FIRST_PLACE id
#define STEP HAL_GROUP_SIZE

HAL_FUNCTION void rank_tile(u32 *slots, u32 *counts, u32 *firsts, HAL_LOCAL_POINTER u32 *work,
                            HAL_LOCAL_POINTER u32 *scratch, HAL_LOCAL_POINTER u64 *wide_scratch) {
    const i32 id = hal_local_id(0);
    HAL_LOCAL_POINTER u32 *histogram = work + TILE;
    if (COUNTED) EACH_OWN(k) histogram[id * OWN + k] = 0;
    EACH_ITEM(k) work[PLACE(k)] = slots[k] << 16 | (u32)PLACE(k);
    hal_barrier();
    if (COUNTED) EACH_ITEM(k) hal_local_atomic_add(u32, histogram + slots[k], 1);
    i32 bit = 16;
    do {
        u64 counters = 0, total;
        EACH_ITEM(k) {
            slots[k] = work[id * ITEMS + k];
            counters += (u64)1 << 16 * (slots[k] >> bit & 3);
        }
        counters = hal_group_scan(u64, counters, &total, wide_scratch);
        counters += (total << 16) + (total << 32) + (total << 48);
        EACH_ITEM(k) {
            const u32 field = 16 * (slots[k] >> bit & 3), slot = (u32)(counters >> field) & 0xffff;
            counters += (u64)1 << field;
            // The last round tells each place its slot instead.
            if (bit < 22) work[slot] = slots[k];
            else work[slots[k] & 0xffff] = slot;
        }
        hal_barrier();
    } while ((bit += 2) < 24);
    EACH_ITEM(k) slots[k] = work[PLACE(k)];
#if COUNTED
    EACH_OWN(k) counts[k] = histogram[id * OWN + k];
    scan_digits(counts, firsts, scratch);
#endif
}
#endif
