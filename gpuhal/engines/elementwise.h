// The kernels behind every elementwise op. elementwise_kernels.py supplies:
//
//   EW_OPERANDS      the parameters `name_data`: pointers, and scalars as tables of one value
//   EW_READ(X)       X(name, slot, Stored, Type, cast) for each array that is read,
//   EW_WRITTEN(X)    ... that is written,
//   EW_FRESH(X)      ... that is written and not read,
//   EW_CONSTANT(X)   and for each input that is the same for all elements
//   EW_SETUP         statements that run once a thread, and see the constants
//   EW_CODE          statements that run for each element
//   EW_PACK          the elements that a thread takes at a time

// An operand is `Stored` in memory and cast to the op's `Type`. The op sees it widened, unless it
// is raw: then a float16 stays a float16, and keeps every bit.
#define EW_KEEP(From, To, x) (x)
#if EW_RAW
#define EW_VALUE(Type) Type
#define EW_ENTER(Stored, Type, cast, x) cast(Stored, Type, x)
#define EW_LEAVE(Stored, Type, cast, x) cast(Type, Stored, x)
#else
#define EW_VALUE(Type) HAL_WIDE(Type)
#define EW_ENTER(Stored, Type, cast, x) hal_widen(Type, cast(Stored, Type, x))
#define EW_LEAVE(Stored, Type, cast, x) cast(Type, Stored, hal_narrow(Type, x))
#endif

#define EW_GET_CONSTANT(name, slot, Stored, Type, cast) \
    const EW_VALUE(Type) name = EW_ENTER(Stored, Type, cast, name##_data[0]);
#define EW_DECLARE(name, slot, Stored, Type, cast) EW_VALUE(Type) name;

// One element, at `ew_i` in memory or at `ew_lane` of the packs numbered `ew_u`.
#define EW_GET_DIRECT(name, slot, Stored, Type, cast) \
    EW_VALUE(Type) name = EW_ENTER(Stored, Type, cast, name##_data[ew_i]);
#define EW_PUT_DIRECT(name, slot, Stored, Type, cast) \
    name##_data[ew_i] = EW_LEAVE(Stored, Type, cast, name);
#define EW_GET_PACKED(name, slot, Stored, Type, cast) \
    EW_VALUE(Type) name = EW_ENTER(Stored, Type, cast, name##_pack[ew_u].at[ew_lane]);
#define EW_PUT_PACKED(name, slot, Stored, Type, cast) \
    name##_pack[ew_u].at[ew_lane] = EW_LEAVE(Stored, Type, cast, name);
#define EW_ELEMENT(get, put) { EW_READ(get) EW_FRESH(EW_DECLARE) EW_CODE EW_WRITTEN(put) }

#define EW_DECLARE_PACKS(name, slot, Stored, Type, cast) \
    HAL_PACK(Stored, EW_PACK) name##_pack[EW_IN_FLIGHT];
#define EW_LOAD(name, slot, Stored, Type, cast) \
    hal_load_pack(name##_pack[ew_u], name##_data + ew_at);
#define EW_STORE(name, slot, Stored, Type, cast) \
    hal_stream_pack(name##_pack[ew_u], name##_data + ew_at);
#define EW_PREFETCH_AT(p, count, Stored)                                 \
    for (i32 ew_k = 0; ew_k < (count); ew_k += 64 / (i32)sizeof(Stored)) \
        hal_prefetch((p) + ew_k + 1024 / sizeof(Stored));
#define EW_PREFETCH(name, slot, Stored, Type, cast) \
    EW_PREFETCH_AT(name##_data + ew_at, EW_PACK, Stored)

// Operands that are all contiguous. The first `ew_rounds` * EW_IN_FLIGHT packs move as wholes, and
// the rest one element at a time. A GPU packs all that is aligned. A CPU's compiler vectorises the
// second loop, and the first serves large arrays: it prefetches, and with `ew_streams` it writes
// past the cache.
HAL_KERNEL void EW_NAME_contiguous(EW_OPERANDS, i32 ew_rounds, i64 ew_size, i32 ew_streams) {
    EW_CONSTANT(EW_GET_CONSTANT)
    EW_SETUP
    HAL_MOSTLY_ONCE
    HAL_FOR_AS(i32, ew_round, ew_rounds) {
        EW_READ(EW_DECLARE_PACKS)
        EW_FRESH(EW_DECLARE_PACKS)
#if HAL_CPU
        const i32 ew_u = 0;
        const i64 ew_at = (i64)ew_round * EW_PACK;
        EW_READ(EW_PREFETCH)
        if (!ew_streams) {
            HAL_VECTORIZE
            for (i64 ew_i = ew_at; ew_i < ew_at + EW_PACK; ++ew_i)
                EW_ELEMENT(EW_GET_DIRECT, EW_PUT_DIRECT)
            continue;
        }
        HAL_VECTORIZE
        for (i32 ew_lane = 0; ew_lane < EW_PACK; ++ew_lane) {
            const i64 ew_i = ew_at + ew_lane;
            EW_ELEMENT(EW_GET_DIRECT, EW_PUT_PACKED)
        }
        EW_WRITTEN(EW_STORE)
#else
        HAL_UNROLL
        for (i32 ew_u = 0; ew_u < EW_IN_FLIGHT; ++ew_u) {
            const i64 ew_at = (i64)(ew_round + ew_u * ew_rounds) * EW_PACK;
            EW_READ(EW_LOAD)
            (void)ew_at;
        }
        HAL_UNROLL
        for (i32 ew_u = 0; ew_u < EW_IN_FLIGHT; ++ew_u) {
            const i64 ew_at = (i64)(ew_round + ew_u * ew_rounds) * EW_PACK;
            HAL_UNROLL
            for (i32 ew_lane = 0; ew_lane < EW_PACK; ++ew_lane)
                EW_ELEMENT(EW_GET_PACKED, EW_PUT_PACKED)
            EW_WRITTEN(EW_STORE)
        }
#endif
    }
    if (ew_streams) hal_finish_uncached();

    const i64 ew_done = (i64)ew_rounds * EW_IN_FLIGHT * EW_PACK;
    HAL_VECTORIZE
    HAL_FOR(ew_rest, ew_size - ew_done) {
        const i64 ew_i = ew_done + ew_rest;
        EW_ELEMENT(EW_GET_DIRECT, EW_PUT_DIRECT)
    }
}

#if HAL_CPU
// Separate loops for the common strides, so that each vectorises.
#define EW_LANES HAL_VECTORIZE for (i32 ew_lane = 0; ew_lane < ew_count; ++ew_lane)
#define EW_GATHER(name, slot, Stored, Type, cast)                                              \
    {                                                                                          \
        HAL_GLOBAL const Stored *ew_from = name##_data + ew_at[slot];                          \
        const EW_INDEX ew_step = ew_steps[slot];                                               \
        if (ew_step == 1) { EW_LANES name##_pack[0].at[ew_lane] = ew_from[ew_lane]; }          \
        else if (ew_step == 0) { EW_LANES name##_pack[0].at[ew_lane] = ew_from[0]; }           \
        else for (i32 ew_lane = 0; ew_lane < ew_count; ++ew_lane)                              \
            name##_pack[0].at[ew_lane] = ew_from[ew_lane * ew_step];                           \
    }
#define EW_SPREAD(name, slot, Stored, Type, cast)                                              \
    {                                                                                          \
        HAL_GLOBAL Stored *ew_to = name##_data + ew_at[slot];                                  \
        const EW_INDEX ew_step = ew_steps[slot];                                               \
        if (ew_step == 1) { EW_LANES ew_to[ew_lane] = name##_pack[0].at[ew_lane]; }            \
        else for (i32 ew_lane = 0; ew_lane < ew_count; ++ew_lane)                              \
            ew_to[ew_lane * ew_step] = name##_pack[0].at[ew_lane];                             \
    }
#else
// Every lane is computed, so that the packs stay in registers. Spare lanes repeat the first.
#define EW_LANES HAL_UNROLL for (i32 ew_lane = 0; ew_lane < EW_PACK; ++ew_lane)
#define EW_WHOLE(slot) ((ew_packed >> slot & 1) && ew_count == EW_PACK)
#define EW_GATHER(name, slot, Stored, Type, cast)                                              \
    if (EW_WHOLE(slot)) { hal_load_pack(name##_pack[0], name##_data + ew_at[slot]); }          \
    else {                                                                                     \
        EW_LANES name##_pack[0].at[ew_lane] =                                                  \
            name##_data[ew_at[slot] + (ew_lane < ew_count ? ew_lane : 0) * ew_steps[slot]];    \
    }
#define EW_SPREAD(name, slot, Stored, Type, cast)                                              \
    if (EW_WHOLE(slot)) { hal_store_pack(name##_pack[0], name##_data + ew_at[slot]); }         \
    else {                                                                                     \
        EW_LANES if (ew_lane < ew_count)                                                       \
            name##_data[ew_at[slot] + ew_lane * ew_steps[slot]] = name##_pack[0].at[ew_lane];  \
    }
#endif

// Any strides, a tile at a time (gpuhal.engines.walk.Tiling).
HAL_KERNEL void EW_NAME_strided(EW_OPERANDS, u64 ew_packed, EW_INDEX ew_tiles, EW_INDEX ew_width,
                                i32 ew_rank, EW_INDEX ew_steps[EW_ARRAYS],
                                EW_INDEX ew_axes[EW_TABLE]) {
    EW_CONSTANT(EW_GET_CONSTANT)
    EW_SETUP
    HAL_MOSTLY_ONCE
    HAL_FOR_AS(EW_INDEX, ew_tile, ew_tiles) {
        HAL_LOCATE(EW_INDEX, ew_at, EW_ARRAYS + 1, ew_tile, ew_rank, ew_axes)
        const EW_INDEX ew_left = ew_width - ew_at[EW_ARRAYS];
        const i32 ew_u = 0, ew_count = ew_left < EW_PACK ? (i32)ew_left : EW_PACK;
        EW_READ(EW_DECLARE_PACKS)
        EW_FRESH(EW_DECLARE_PACKS)
        EW_READ(EW_GATHER)
        EW_LANES EW_ELEMENT(EW_GET_PACKED, EW_PUT_PACKED)
        EW_WRITTEN(EW_SPREAD)
    }
}

// For a CPU, when each operand has a small stride along a tile, EW_STEP(slot). Knowing it, the
// compiler vectorises with no copies. Each place in a tile may hold EW_GROUP elements, which lie
// EW_INNER(slot) apart. Tiles are EW_TILE long, and `ew_packed` says to write their whole packs
// past the cache.
#define EW_PLACES (EW_PACK / EW_GROUP)
#define EW_IN_ROW(name, slot) name##_data[ew_at[slot] + ew_i * EW_STEP(slot) + ew_j * EW_INNER(slot)]
#define EW_GET_ROW(name, slot, Stored, Type, cast) \
    EW_VALUE(Type) name = EW_ENTER(Stored, Type, cast, EW_IN_ROW(name, slot));
#define EW_PUT_ROW(name, slot, Stored, Type, cast) \
    EW_IN_ROW(name, slot) = EW_LEAVE(Stored, Type, cast, name);
#define EW_STORE_ROW(name, slot, Stored, Type, cast) \
    hal_stream_pack(name##_pack[0], name##_data + ew_at[slot] + ew_done * EW_GROUP);
#define EW_PREFETCH_ROW(name, slot, Stored, Type, cast) \
    EW_PREFETCH_AT(name##_data + ew_at[slot] + ew_done * EW_STEP(slot), \
                   EW_PLACES * EW_STEP(slot), Stored)

HAL_KERNEL void EW_NAME_rows(EW_OPERANDS, u64 ew_packed, i64 ew_tiles, i64 ew_width, i32 ew_rank,
                             i64 ew_steps[EW_ARRAYS], i64 ew_axes[EW_TABLE]) {
    EW_CONSTANT(EW_GET_CONSTANT)
    EW_SETUP
    i64 ew_at[EW_ARRAYS + 1], ew_more = 0;
    HAL_FOR(ew_tile, ew_tiles) {
        // A thread's tiles are consecutive, so most are a step on the first axis.
        if (ew_more-- > 0) {
            for (i32 ew_k = 0; ew_k <= EW_ARRAYS; ++ew_k) ew_at[ew_k] += ew_axes[3 + ew_k];
        } else {
            HAL_LOCATE(i64, ew_found, EW_ARRAYS + 1, ew_tile, ew_rank, ew_axes)
            for (i32 ew_k = 0; ew_k <= EW_ARRAYS; ++ew_k) ew_at[ew_k] = ew_found[ew_k];
            ew_more = ew_rank ? ew_axes[0] - 1 - ew_tile % ew_axes[0] : 0;
        }
        const i64 ew_left = ew_width - ew_at[EW_ARRAYS];
        const i64 ew_count = ew_left < EW_TILE ? ew_left : EW_TILE;
        i64 ew_done = 0;
#if !EW_IN_PLACE
        for (; ew_packed && ew_done + EW_PLACES <= ew_count; ew_done += EW_PLACES) {
            const i32 ew_u = 0;
            EW_FRESH(EW_DECLARE_PACKS)
            EW_READ(EW_PREFETCH_ROW)
            HAL_VECTORIZE
            for (i32 ew_place = 0; ew_place < EW_PLACES; ++ew_place) {
                const i64 ew_i = ew_done + ew_place;
                _Pragma("unroll")
                for (i32 ew_j = 0; ew_j < EW_GROUP; ++ew_j) {
                    const i32 ew_lane = ew_place * EW_GROUP + ew_j;
                    EW_ELEMENT(EW_GET_ROW, EW_PUT_PACKED)
                }
            }
            EW_WRITTEN(EW_STORE_ROW)
        }
#endif
        HAL_VECTORIZE
        for (i64 ew_i = ew_done; ew_i < ew_count; ++ew_i) {
            _Pragma("unroll") // only an innermost loop is vectorised
            for (i32 ew_j = 0; ew_j < EW_GROUP; ++ew_j) EW_ELEMENT(EW_GET_ROW, EW_PUT_ROW)
        }
    }
    if (ew_packed) hal_finish_uncached();
}
