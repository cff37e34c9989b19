// For GPUs: ranking a tile of digits stably, within a group.
//
// A thread has ITEMS of the tile's keys, which lie STEP apart. It also looks after OWN digits, from
// `id * OWN` on. Loops around barriers are `do` loops: PoCL takes many times longer to compile one
// that might be skipped.
#define TILE (ITEMS * HAL_GROUP_SIZE)
#define OWN (DIGITS / HAL_GROUP_SIZE)
#if HAL_SUBGROUP_SIZE > 1 && (HAL_CUDA || HAL_HIP)
#define VOTES 1
#define STEP HAL_SUBGROUP_SIZE
#else
#define STEP HAL_GROUP_SIZE
#endif

HAL_FUNCTION i32 place_of(i32 item) {
    const u32 id = hal_local_id(0);
    return (i32)(id / STEP * (STEP * ITEMS) + id % STEP) + item * STEP;
}

// This is `place_of(item) < limit`, in a form that needs no register for each item.
HAL_FUNCTION i32 is_below(i32 item, i32 limit) { return item * STEP < limit - place_of(0); }

// Turn each of a thread's digits into its slot in the sorted tile. If COUNTED, give for its own
// digits how many the tile has and the slot of the first. `work` may be used again after a barrier.
HAL_FUNCTION void rank_tile(u32 *slots, u32 *counts, u32 *firsts, HAL_LOCAL_POINTER u32 *work,
                            HAL_LOCAL_POINTER u32 *scratch, HAL_LOCAL_POINTER u64 *wide_scratch);

HAL_FUNCTION void scan_digits(const u32 *counts, u32 *firsts, HAL_LOCAL_POINTER u32 *scratch) {
    u32 total, sum = 0;
    HAL_EACH(k, OWN) sum += counts[k];
    sum = hal_group_scan(u32, sum, &total, scratch);
    HAL_EACH(k, OWN) firsts[k] = sum, sum += counts[k];
}

#if VOTES
// Each subgroup takes a stretch of the tile, and keeps a histogram of it. Lanes learn by votes
// which of them have the same digit, and the last of those counts for all.
#define LANES HAL_SUBGROUP_SIZE
#define WORK (HAL_GROUP_SIZE / LANES * DIGITS)

#if HAL_CUDA
#define from_lane(x, lane) __shfl_sync(0xffffffffu, x, lane)
#else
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

HAL_FUNCTION void rank_tile(u32 *slots, u32 *counts, u32 *firsts, HAL_LOCAL_POINTER u32 *work,
                            HAL_LOCAL_POINTER u32 *scratch, HAL_LOCAL_POINTER u64 *wide_scratch) {
    const u32 id = hal_local_id(0), lane = id % LANES;
    HAL_LOCAL_POINTER u32 *histogram = work + id / LANES * DIGITS;
    HAL_EACH(k, DIGITS / LANES) histogram[k * LANES + lane] = 0;
    hal_barrier();
    HAL_EACH(k, ITEMS) {
        const u32 digit = slots[k];
        Lanes alike = ~(Lanes)0;
        HAL_EACH(bit, 8) alike &= (Lanes)hal_agreeing_lanes(digit & 1u << bit);
        const u32 below = count_lanes(alike & (((Lanes)1 << lane) - 1)), last = last_lane(alike);
        u32 before = 0;
        if (lane == last) before = hal_local_atomic_add(u32, histogram + digit, below + 1);
        slots[k] = (digit << 16) + from_lane(before, last) + below;
    }
    hal_barrier();
    HAL_EACH(k, OWN) {
        counts[k] = 0;
        HAL_EACH(other, WORK / DIGITS) counts[k] += work[other * DIGITS + id * OWN + k];
    }
    scan_digits(counts, firsts, scratch);
    HAL_EACH(k, OWN) {
        u32 first = firsts[k];
        HAL_EACH(other, WORK / DIGITS) {
            const u32 count = work[other * DIGITS + id * OWN + k];
            work[other * DIGITS + id * OWN + k] = first;
            first += count;
        }
    }
    hal_barrier();
    HAL_EACH(k, ITEMS) slots[k] = histogram[slots[k] >> 16] + (slots[k] & 0xffff);
}

#else
// With no votes, each digit is packed with its place and sorted two bits a round, by one scan of
// four 16-bit counters in a word. ITEMS is odd, to spread the threads over the memory banks.
#define WORK (TILE + DIGITS)

HAL_FUNCTION void rank_tile(u32 *slots, u32 *counts, u32 *firsts, HAL_LOCAL_POINTER u32 *work,
                            HAL_LOCAL_POINTER u32 *scratch, HAL_LOCAL_POINTER u64 *wide_scratch) {
    const i32 id = hal_local_id(0);
    HAL_LOCAL_POINTER u32 *histogram = work + TILE;
    if (COUNTED) HAL_EACH(k, OWN) histogram[id * OWN + k] = 0;
    HAL_EACH(k, ITEMS) work[place_of(k)] = slots[k] << 16 | (u32)place_of(k);
    hal_barrier();
    if (COUNTED) HAL_EACH(k, ITEMS) hal_local_atomic_add(u32, histogram + slots[k], 1);
    i32 bit = 16;
    do {
        u64 counters = 0, total;
        HAL_EACH(k, ITEMS) {
            slots[k] = work[id * ITEMS + k];
            counters += (u64)1 << 16 * (slots[k] >> bit & 3);
        }
        counters = hal_group_scan(u64, counters, &total, wide_scratch);
        counters += (total << 16) + (total << 32) + (total << 48);
        HAL_EACH(k, ITEMS) {
            const u32 field = 16 * (slots[k] >> bit & 3), slot = (u32)(counters >> field) & 0xffff;
            counters += (u64)1 << field;
            // The last round tells each place its slot instead.
            if (bit < 22) work[slot] = slots[k];
            else work[slots[k] & 0xffff] = slot;
        }
        hal_barrier();
    } while ((bit += 2) < 24);
    HAL_EACH(k, ITEMS) slots[k] = work[place_of(k)];
#if COUNTED
    HAL_EACH(k, OWN) counts[k] = histogram[id * OWN + k];
    scan_digits(counts, firsts, scratch);
#endif
}
#endif
