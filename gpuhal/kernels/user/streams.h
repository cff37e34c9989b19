// Random draws inside a kernel, from the streams that Generator.streams sets aside. It needs
// philox.h. Draws of one kind give the numbers that a Generator would from the stream's counter.
typedef struct {
    hal_philox_state first;
    u64 blocks;     // how many it has made
    hal_words left; // the unused words of the last one, the next first
    u32 count;
    u32 spare_bits; // the width of the second normal of a pair, if that is unused, and else 0
    u64 spare;
} hal_random;

// `streams` is the key, a number to add to the counter, and the counter's halves.
HAL_FUNCTION hal_random hal_random_stream(HAL_GLOBAL const u64 *streams, i64 number) {
    const u64 ahead = streams[1] + 256 * (u64)number, low = streams[2] + ahead;
    const hal_random stream = {{streams[0], low, streams[3] + (low < ahead)}, 0, {{0}}, 0, 0, 0};
    return stream;
}

// After its own 256 counts a stream goes on 2^64 further, where no generator ever comes.
HAL_FUNCTION u32 hal_random_bits_u32(hal_random *stream) {
    if (stream->count == 0) {
        hal_philox_state lap = stream->first;
        lap.high += stream->blocks >> 8;
        stream->left = hal_philox(lap, stream->blocks++ & 255);
        stream->count = 4;
    }
    const u32 word = stream->left.at[0];
    HAL_EACH(k, 3) stream->left.at[k] = stream->left.at[k + 1];
    --stream->count;
    return word;
}

HAL_FUNCTION u64 hal_random_bits_u64(hal_random *stream) {
    const u64 low = hal_random_bits_u32(stream);
    return (u64)hal_random_bits_u32(stream) << 32 | low;
}

HAL_FUNCTION f32 hal_random_uniform_f32(hal_random *stream) {
    return hal_unit_f32(hal_random_bits_u32(stream));
}

HAL_FUNCTION f32 hal_random_normal_f32(hal_random *stream) {
    if (stream->spare_bits == 32) {
        stream->spare_bits = 0;
        return hal_f32_from_bits((u32)stream->spare);
    }
    const u64 words = hal_random_bits_u64(stream);
    f32 pair[2];
    hal_normal_pair_f32((u32)words, (u32)(words >> 32), pair);
    stream->spare = hal_f32_bits(pair[1]), stream->spare_bits = 32;
    return pair[0];
}

#if HAL_HAS_FP64
HAL_FUNCTION f64 hal_random_uniform_f64(hal_random *stream) {
    const u64 words = hal_random_bits_u64(stream);
    return hal_unit_f64((u32)words, (u32)(words >> 32));
}

HAL_FUNCTION f64 hal_random_normal_f64(hal_random *stream) {
    if (stream->spare_bits == 64) {
        stream->spare_bits = 0;
        return hal_f64_from_bits(stream->spare);
    }
    hal_words words;
    HAL_EACH(k, 4) words.at[k] = hal_random_bits_u32(stream);
    f64 pair[2];
    hal_normal_pair_f64(words, 1e-7, pair);
    stream->spare = hal_f64_bits(pair[1]), stream->spare_bits = 64;
    return pair[0];
}
#endif

#define hal_random_bits(T, stream) HAL_JOIN(hal_random_bits_, T)(stream)
#define hal_random_uniform(T, stream) HAL_JOIN(hal_random_uniform_, T)(stream)
#define hal_random_normal(T, stream) HAL_JOIN(hal_random_normal_, T)(stream)
