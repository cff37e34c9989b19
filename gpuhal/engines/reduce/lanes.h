// The states of many lanes, kept field by field. That lets a CPU's loops over them vectorise, and
// spreads a GPU's threads over the banks of local memory.
#if HAL_CPU
#define ALL_LANES (LANES + 16) // padded, or the fields would share a set of the cache
#define LANES_MEMORY
#define LANES_POINTER
#else
#define ALL_LANES (LANES * HAL_GROUP_SIZE)
#define LANES_MEMORY HAL_LOCAL
#define LANES_POINTER HAL_LOCAL_POINTER
#endif

typedef struct {
#if FOLD == VARIANCE
    W mean[ALL_LANES];
    F count[ALL_LANES];
#endif
    Value value[ALL_LANES];
#ifdef Extra
    Extra extra[ALL_LANES];
#endif
} Lanes;

HAL_FUNCTION State get_lane(LANES_POINTER const Lanes *lanes, i32 lane) {
    State s;
#if FOLD == VARIANCE
    s.mean = lanes->mean[lane], s.count = lanes->count[lane];
#endif
    s.value = lanes->value[lane];
#if HAS_GAP
    s.gap = 0;
#endif
#ifdef Extra
    s.extra = lanes->extra[lane];
#endif
    return s;
}

// Oclgrind takes a complex field for uninitialised if it is copied straight from the parameter.
HAL_FUNCTION void set_lane(LANES_POINTER Lanes *lanes, i32 lane, State s) {
#if FOLD == VARIANCE
    const W mean = s.mean;
    lanes->mean[lane] = mean, lanes->count[lane] = s.count;
#endif
    const Value value = s.value;
    lanes->value[lane] = value;
#ifdef Extra
    lanes->extra[lane] = s.extra;
#endif
}
