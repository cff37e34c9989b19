// For CPUs: counting and placing a stretch of keys by one digit, in a single thread.
//
// Digits are worked out a block at a time, which vectorises. They are then used eight at a time,
// with all loads before the stores: a processor that may not guess a store's address, as under
// Spectre mitigations, would otherwise stall at each one.
#define BLOCK 256

typedef union { u8 at[BLOCK]; u64 by8[BLOCK / 8]; } Digits;

HAL_FUNCTION i32 find_digits(Digits *digits, HAL_GLOBAL const T *keys, i64 left, Radix radix) {
    const i32 count = left < BLOCK ? (i32)left : BLOCK;
    HAL_VECTORIZE
    for (i32 k = 0; k < count; ++k) digits->at[k] = (u8)digit_of(keys[k], radix);
    return count;
}

HAL_FUNCTION void find_range(Word *least, Word *most, HAL_GLOBAL const T *keys, i64 size,
                             Order order) {
    HAL_VECTORIZE
    for (i64 i = 0; i < size; ++i) extend_range(least, most, ordinal(keys[i], order));
}

// Count into two halves of `counts` in turn, so that a run of one digit is two chains of additions.
HAL_FUNCTION void count_keys(u32 *counts, HAL_GLOBAL const T *keys, i64 size, Radix radix) {
    for (i64 first = 0; first < size; first += BLOCK) {
        Digits digits;
        const i32 count = find_digits(&digits, keys + first, size - first, radix);
        i32 k = 0;
#if !HAL_QUICK
        for (; k + 8 <= count; k += 8) {
            const u64 eight = digits.by8[k / 8];
            HAL_EACH(j, 8) ++counts[j % 2 * DIGITS + (eight >> 8 * j & 255)];
        }
#endif
        for (; k < count; ++k) ++counts[digits.at[k]];
    }
}

// Move keys to the places that `next` has for their digits. Origins move with them if `carries`.
HAL_FUNCTION void place_keys(Buffers io, I *next, i64 size, Radix radix, i32 carries) {
    for (i64 first = 0; first < size; first += BLOCK) {
        Digits digits;
        const i64 stop = first + find_digits(&digits, io.keys + first, size - first, radix);
        i64 i = first;
#if !HAL_QUICK
        for (; i + 8 <= stop; i += 8) {
            const u64 eight = digits.by8[(u64)(i - first) / 8];
            T keys[8];
            I to[8], from[8];
            HAL_EACH(j, 8) to[j] = next[eight >> 8 * j & 255]++;
            if (io.writes_keys) {
                HAL_EACH(j, 8) keys[j] = io.keys[i + j];
                HAL_EACH(j, 8) io.new_keys[to[j]] = keys[j];
            }
            if (carries) {
                HAL_EACH(j, 8) from[j] = io.reads_origins ? io.origins[i + j] : (I)(i + j);
                HAL_EACH(j, 8) put_origin(io.new_origins, io.widens, to[j], from[j]);
            }
        }
#endif
        HAL_PLAIN_LOOP
        for (; i < stop; ++i) {
            const I to = next[digits.at[i - first]]++;
            if (io.writes_keys) io.new_keys[to] = io.keys[i];
            if (carries)
                put_origin(io.new_origins, io.widens, to, io.reads_origins ? io.origins[i] : (I)i);
        }
    }
}

#ifdef CARRIES
// Writing straight into a long row keeps 256 cache lines open, which evict each other when the
// digits' places lie a power of two apart. So each digit's keys wait in a write-combining buffer.
#define BUFFERED 32
typedef struct {
    HAL_PACK(T, BUFFERED) keys[DIGITS];
    HAL_PACK(I, BUFFERED) origins[CARRIES ? DIGITS : 1];
} Waiting;

// Write what waits for the places from `first` to `stop`, which lie within one buffer's stretch.
HAL_FUNCTION void flush(Buffers io, const Waiting *waiting, i32 digit, i64 first, i64 stop) {
    const i32 whole = stop - first == BUFFERED, keeps = (CARRIES == 0) | io.writes_keys;
    if (keeps && whole && (size_t)io.new_keys % 64 == 0) {
        hal_stream_pack(waiting->keys[digit], io.new_keys + first);
    } else if (keeps) {
        for (i64 i = first; i < stop; ++i) io.new_keys[i] = waiting->keys[digit].at[i % BUFFERED];
    }
#if CARRIES
    if (!whole || (size_t)io.new_origins % 64) {
        for (i64 i = first; i < stop; ++i)
            put_origin(io.new_origins, io.widens, i, waiting->origins[digit].at[i % BUFFERED]);
    } else if (io.widens) {
        HAL_PACK(u64, BUFFERED) widened;
        for (i32 k = 0; k < BUFFERED; ++k) widened.at[k] = waiting->origins[digit].at[k];
        hal_stream_pack(widened, io.new_origins + 2 * first);
    } else {
        hal_stream_pack(waiting->origins[digit], io.new_origins + first);
    }
#endif
}

// This does as `place_keys` does, for part of a row that is too long for the cache.
HAL_FUNCTION void place_buffered(Buffers io, I *next, i64 start, i64 stop, Radix radix) {
    Waiting waiting;
    I written[DIGITS];
    for (i32 digit = 0; digit < DIGITS; ++digit) written[digit] = next[digit];
    for (i64 first = start; first < stop; first += BLOCK) {
        Digits digits;
        const i32 count = find_digits(&digits, io.keys + first, stop - first, radix);
        for (i64 k = 0; k < count; ++k) {
            const i32 digit = digits.at[k];
            const I to = next[digit]++;
            waiting.keys[digit].at[to % BUFFERED] = io.keys[first + k];
            if (CARRIES)
                waiting.origins[digit].at[to % BUFFERED] =
                    io.reads_origins ? io.origins[first + k] : (I)(first + k);
            if ((to + 1) % BUFFERED) continue;
            flush(io, &waiting, digit, written[digit], to + 1);
            written[digit] = to + 1;
        }
    }
    for (i32 digit = 0; digit < DIGITS; ++digit)
        flush(io, &waiting, digit, written[digit], next[digit]);
    hal_finish_uncached();
}
#endif
