// A scan of long lines that reads each element once, for GPUs where a group may wait for another.
//
// This is decoupled look-back. A group scans one *tile* of a line, and publishes the tile's total
// as its *status*. Tiles come in *windows* of one for each thread, and the last in a window
// publishes the total of the whole line so far instead. What precedes a tile is then always the
// same few totals, added in the same order, so results repeat. Groups draw their tiles as tickets,
// so one waits only for groups that are already running.
//
// A thread has PACKS packs of PACK neighbours. A subgroup's k-th packs lie side by side, as a
// *stripe*, and its stripes follow one another. The lines are the sheets of kernel.h.
#define SUBGROUP HAL_SUBGROUP_SIZE
#define SUBGROUPS (HAL_GROUP_SIZE / SUBGROUP)
#define STRIPE (SUBGROUP * PACK)
#define TILE (SUBGROUPS * PACKS * STRIPE)
#define WORDS ((i32)sizeof(State) / 4)

typedef union { State value; u32 words[WORDS]; } Words;
typedef struct {
    State stripes[SUBGROUPS][PACKS], totals[SUBGROUPS], earlier[SUBGROUPS];
    u32 ticket;
} LookBack;

// Each word of a total is published with a flag above it, so that no access has to precede another.
HAL_FUNCTION void publish(HAL_GLOBAL volatile u64 *status, State total) {
    Words parts;
    parts.value = total;
    HAL_EACH(k, WORDS) status[k] = (u64)1 << 32 | parts.words[k];
}

HAL_FUNCTION State wait_for(HAL_GLOBAL volatile u64 *status) {
    Words parts;
    for (u32 attempt = 0;; ++attempt) {
        u64 ready = (u64)1 << 32;
        HAL_EACH(k, WORDS) {
            const u64 word = status[k];
            parts.words[k] = (u32)word;
            ready &= word;
        }
        if (ready) return parts.value;
        if (hal_has_waited_too_long(attempt)) return neutral(); // a wrong total fails the trial
        HAL_BACK_OFF(attempt);
    }
}

// Return what the subgroup's lanes hold, up to and including this one.
HAL_FUNCTION State scan_subgroup(State own, i32 lane) {
    HAL_UNROLL
    for (i32 distance = 1; distance < SUBGROUP; distance *= 2) {
        const State lower = hal_shuffle_up(own, distance);
        own = choose(lane >= distance, combine(lower, own), own);
    }
    return own;
}

// The memory of `totals` holds the next ticket, and then each tile's status. All start as zeros.
HAL_FUNCTION void clear_status(Arrays all, i64 tiles) {
    HAL_FOR(word, 1 + tiles * WORDS) ((HAL_GLOBAL u64 *)all.totals)[word] = 0;
}

HAL_FUNCTION void scan_line(Arrays all, i64 length, u32 tiles, i32 packed, i64 first_group,
                            HAL_LOCAL_POINTER LookBack *shared) {
    const Index *x_steps = all.x_steps, *y_steps = all.y_steps;
    const i32 id = hal_local_id(0), lane = (u32)id % SUBGROUP, subgroup = (u32)id / SUBGROUP;
    if (id == 0) {
        shared->ticket = tiles > 1 ? hal_atomic_add(u32, (HAL_GLOBAL u32 *)all.totals, 1)
                                   : (u32)(first_group + hal_group_id(0));
    }
    hal_barrier();
    const u32 ticket = shared->ticket, line = ticket / tiles, tile = ticket - line * tiles;
    const i32 own_start = subgroup * PACKS * STRIPE + lane * PACK;
    const i32 filled = (i32)least(length - (i64)tile * TILE, TILE), left = filled - own_start;
    const i32 whole = packed && filled == TILE;
    const i64 first = (i64)tile * TILE + own_start;

    HAL_PACK(T, PACK) given[PACKS];
    HAL_GLOBAL const T *from = all.x + (line * x_steps[0] + first * x_steps[1]);
    if (whole) {
        HAL_EACH(k, PACKS) hal_load_pack(given[k], from + k * STRIPE);
    } else { // what lies past the end is never stored, nor added to anything that is
        HAL_EACH(k, PACKS) HAL_EACH(j, PACK) {
            given[k].at[j] = hal_cast(i64, T, 0);
            if (k * STRIPE + j < left) given[k].at[j] = from[(k * STRIPE + j) * x_steps[1]];
        }
    }

    State values[PACKS][PACK], so_far = neutral();
    HAL_EACH(k, PACKS) {
        HAL_EACH(j, PACK) values[k][j] = enter(given[k].at[j]);
        HAL_EACH(j, PACK - 1) values[k][j + 1] = combine(values[k][j], values[k][j + 1]);
        const State through = scan_subgroup(values[k][PACK - 1], lane);
        const State before = choose(lane > 0, hal_shuffle_up(through, 1), neutral());
        HAL_EACH(j, PACK) values[k][j] = combine(before, values[k][j]);
        if (lane == SUBGROUP - 1) shared->stripes[subgroup][k] = so_far;
        so_far = combine(so_far, through);
    }
    if (lane == SUBGROUP - 1) shared->totals[subgroup] = so_far;
    hal_barrier();
    State before = neutral(), total = shared->totals[0];
    HAL_EACH(k, SUBGROUPS - 1) {
        before = choose(k + 1 == subgroup, total, before);
        total = combine(total, shared->totals[k + 1]);
    }

    // Thread 0 fetches what closed the last window, and the others this window's totals.
    HAL_GLOBAL u64 *status = (HAL_GLOBAL u64 *)all.totals + 1 + (i64)ticket * WORDS;
    const i32 place = tile % HAL_GROUP_SIZE, closes = place == HAL_GROUP_SIZE - 1;
    if (id == 0 && !closes && tile + 1 < tiles) publish(status, total);
    State carry = neutral();
    if (id <= place && (id > 0 || tile >= HAL_GROUP_SIZE))
        carry = wait_for(status + (id - place - 1) * WORDS);
    carry = scan_subgroup(carry, lane);
    if (lane == SUBGROUP - 1) shared->earlier[subgroup] = carry;
    hal_barrier();
    carry = shared->earlier[0];
    HAL_EACH(k, SUBGROUPS - 1) carry = combine(carry, shared->earlier[k + 1]);
    if (id == 0 && closes) publish(status, combine(carry, total));

    HAL_GLOBAL Y *to = all.y + (line * y_steps[0] + first * y_steps[1]);
    HAL_EACH(k, PACKS) {
        const State start = combine(carry, combine(before, shared->stripes[subgroup][k]));
        HAL_PACK(Y, PACK) results;
        HAL_EACH(j, PACK) results.at[j] = leave(combine(start, values[k][j]));
        if (whole) {
            hal_store_pack(results, to + k * STRIPE);
        } else {
            HAL_EACH(j, PACK) {
                if (k * STRIPE + j < left) to[(k * STRIPE + j) * y_steps[1]] = results.at[j];
            }
        }
    }
}
