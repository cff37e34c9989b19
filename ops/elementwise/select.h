// CHOOSE(T)(cond, x, y), for any type that is stored.
#define CHOOSE(T) HAL_JOIN(choose_, T)
#define CHOOSE_NUMBER(V) HAL_FUNCTION V choose_##V(b8 cond, V x, V y) { return cond ? x : y; }
CHOOSE_NUMBER(b8) CHOOSE_NUMBER(f32) HAL_IF_FP64(CHOOSE_NUMBER(f64))
CHOOSE_NUMBER(i8) CHOOSE_NUMBER(i16) CHOOSE_NUMBER(i32) CHOOSE_NUMBER(i64)
CHOOSE_NUMBER(u8) CHOOSE_NUMBER(u16) CHOOSE_NUMBER(u32) CHOOSE_NUMBER(u64)

// Structs are chosen a member at a time: hiprtc compiles `?:` on whole ones to use scratch memory.
#define CHOOSE_PAIR(V, Member, first, second)                      \
    HAL_FUNCTION V choose_##V(b8 cond, V x, V y) {                 \
        V chosen;                                                  \
        chosen.first = choose_##Member(cond, x.first, y.first);    \
        chosen.second = choose_##Member(cond, x.second, y.second); \
        return chosen;                                             \
    }
CHOOSE_PAIR(f16, u16, bits, bits)
CHOOSE_PAIR(bf16, u16, bits, bits)
CHOOSE_PAIR(c64, f32, re, im)
CHOOSE_PAIR(raw128, u64, low, high)
#if HAL_HAS_FP64
CHOOSE_PAIR(c128, f64, re, im)
#endif
