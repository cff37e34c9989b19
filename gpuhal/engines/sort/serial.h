// For CPUs: counting and dealing a stretch of keys by one digit, in a single thread.
//
// Digits are worked out a block at a time, which vectorises. They are then used eight at a time,
// with all loads before the stores: a processor that may not guess a store's address, as under
// Spectre mitigations, would otherwise stall at each one.
#define BLOCK 256
#define EIGHT(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7)

typedef union { u8 at[BLOCK]; u64 by8[BLOCK / 8]; } Digits;

HAL_FUNCTION i32 find_digits(Digits *digits, HAL_GLOBAL const T *keys, i64 left, Order order,
                             Word base, i32 pass) {
    const i32 count = left < BLOCK ? (i32)left : BLOCK;
    HAL_VECTORIZE
    for (i32 k = 0; k < count; ++k) digits->at[k] = (u8)digit_of(keys[k], order, base, pass);
    return count;
}

HAL_FUNCTION void find_range(Word *least, Word *most, HAL_GLOBAL const T *keys, i64 size,
                             Order order) {
    Word low = *least, high = *most;
    HAL_VECTORIZE
    for (i64 i = 0; i < size; ++i) {
        const Word own = ordinal(keys[i], order);
        low = own < low ? own : low;
        high = own > high ? own : high;
    }
    *least = low, *most = high;
}

// Count into two halves of `counts` in turn, so that a run of one digit is two chains of additions.
HAL_FUNCTION void tally(u32 *counts, HAL_GLOBAL const T *keys, i64 size, Order order, Word base,
                        i32 pass) {
    for (i64 first = 0; first < size; first += BLOCK) {
        Digits digits;
        const i32 count = find_digits(&digits, keys + first, size - first, order, base, pass);
        i32 k = 0;
        for (; k + 8 <= count; k += 8) {
            const u64 eight = digits.by8[k / 8];
#define TALLY(j) ++counts[j % 2 * DIGITS + (eight >> 8 * j & 255)];
            EIGHT(TALLY)
        }
        for (; k < count; ++k) ++counts[digits.at[k]];
    }
}

// Move the keys from `start` to `stop` to the places that `next` has for their digits. Origins move
// with them if `carries`; in pass 0 those are the keys' places, and are not read.
HAL_FUNCTION void deal(HAL_GLOBAL T *new_keys, HAL_GLOBAL I *new_origins, HAL_GLOBAL const T *keys,
                       HAL_GLOBAL const I *origins, I *next, i64 start, i64 stop, Order order,
                       Word base, i32 pass, i32 keeps, i32 carries, i32 wide) {
    for (i64 first = start; first < stop; first += BLOCK) {
        Digits digits;
        const i32 count = find_digits(&digits, keys + first, stop - first, order, base, pass);
        i32 k = 0;
        for (; k + 8 <= count; k += 8) {
            const u64 eight = digits.by8[k / 8];
            const i64 i = first + k;
#define CLAIM(j) const I to##j = next[eight >> 8 * j & 255]++;
#define GET_KEY(j) const T key##j = keys[i + j];
#define PUT_KEY(j) new_keys[to##j] = key##j;
#define GET_FROM(j) const I from##j = pass ? origins[i + j] : (I)(i + j);
#define PUT_FROM(j) PUT_ORIGIN(new_origins, wide, to##j, from##j)
            EIGHT(CLAIM)
            if (keeps) { EIGHT(GET_KEY) EIGHT(PUT_KEY) }
            if (carries) { EIGHT(GET_FROM) EIGHT(PUT_FROM) }
        }
        for (; k < count; ++k) {
            const i64 i = first + k;
            const I to0 = next[digits.at[k]]++;
            if (keeps) { GET_KEY(0) PUT_KEY(0) }
            if (carries) { GET_FROM(0) PUT_FROM(0) }
        }
    }
}

// Dealing straight into a long row keeps 256 cache lines open, which evict each other when the
// digits' places lie a power of two apart. So each digit's keys wait until they fill whole lines.
#define STAGED 32
typedef struct {
    HAL_PACK(T, STAGED) keys[DIGITS];
#if CARRIES
    HAL_PACK(I, STAGED) origins[DIGITS];
#endif
} Stage;

// Write what waits for the places from `first` to `stop`, which lie within one STAGED stretch.
HAL_FUNCTION void unstage(HAL_GLOBAL T *new_keys, HAL_GLOBAL I *new_origins, const Stage *stage,
                          i32 digit, i64 first, i64 stop, i32 keeps, i32 wide) {
    const i32 whole = stop - first == STAGED;
    if (keeps && whole && (size_t)new_keys % 64 == 0) {
        hal_stream_pack(stage->keys[digit], new_keys + first);
    } else {
        for (i64 i = first; keeps && i < stop; ++i) new_keys[i] = stage->keys[digit].at[i % STAGED];
    }
#if CARRIES
    if (!whole || (size_t)new_origins % 64) {
        for (i64 i = first; i < stop; ++i) {
            PUT_ORIGIN(new_origins, wide, i, stage->origins[digit].at[i % STAGED])
        }
    } else if (wide) {
        HAL_PACK(u64, STAGED) widened;
        for (i32 k = 0; k < STAGED; ++k) widened.at[k] = stage->origins[digit].at[k];
        hal_stream_pack(widened, new_origins + 2 * first);
    } else {
        hal_stream_pack(stage->origins[digit], new_origins + first);
    }
#endif
}

// As `deal`, for rows that are too long for the cache. Origins move if CARRIES; unless it `reads`
// them, they are the keys' places.
HAL_FUNCTION void deal_staged(HAL_GLOBAL T *new_keys, HAL_GLOBAL I *new_origins,
                              HAL_GLOBAL const T *keys, HAL_GLOBAL const I *origins, I *next,
                              i64 start, i64 stop, Order order, Word base, i32 pass, i32 keeps,
                              i32 reads, i32 wide) {
    Stage stage;
    I written[DIGITS];
    for (i32 digit = 0; digit < DIGITS; ++digit) written[digit] = next[digit];
    for (i64 first = start; first < stop; first += BLOCK) {
        Digits digits;
        const i32 count = find_digits(&digits, keys + first, stop - first, order, base, pass);
        for (i64 k = 0; k < count; ++k) {
            const i32 digit = digits.at[k];
            const I to = next[digit]++;
            stage.keys[digit].at[to % STAGED] = keys[first + k];
#if CARRIES
            stage.origins[digit].at[to % STAGED] = reads ? origins[first + k] : (I)(first + k);
#endif
            if ((to + 1) % STAGED) continue;
            unstage(new_keys, new_origins, &stage, digit, written[digit], to + 1, keeps, wide);
            written[digit] = to + 1;
        }
    }
    for (i32 digit = 0; digit < DIGITS; ++digit)
        unstage(new_keys, new_origins, &stage, digit, written[digit], next[digit], keeps, wide);
    hal_finish_uncached();
}
