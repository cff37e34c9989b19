// A GENERAL kernel is the small one that serves until a tuned one is compiled. If its I is i32, it
// reads int64 indices too, when its argument `wide` says so.
#if GENERAL && HAL_BITS(I) == 32 && HAL_KIND(I) == HAL_SIGNED
#define Key i64
HAL_FUNCTION Key index_at(HAL_GLOBAL const I *indices, i64 i, i32 wide) {
    return wide ? ((HAL_GLOBAL const i64 *)indices)[i] : indices[i];
}
#else
#define Key I
HAL_FUNCTION Key index_at(HAL_GLOBAL const I *indices, i64 i, i32 wide) { return indices[i]; }
#endif

// The place on an axis of `bound` elements that an index names, or -1 if it names none.
HAL_FUNCTION i64 position(Key index, i64 bound) {
    i64 place = (i64)index;
#if HAL_KIND(I) == HAL_SIGNED
    place += index < 0 ? bound : 0; // Mesa 22 gets `place < 0` wrong for a widened 32-bit index
#endif
    return (u64)place < (u64)bound ? place : -1;
}
