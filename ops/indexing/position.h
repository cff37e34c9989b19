// The place on an axis of `bound` elements that an index of type I names, or -1 if it names none.
HAL_FUNCTION i64 position(I index, i64 bound) {
    i64 place = (i64)index;
#if HAL_KIND(I) == HAL_SIGNED
    place += index < 0 ? bound : 0; // Mesa 22 gets `place < 0` wrong for a widened 32-bit index
#endif
    return (u64)place < (u64)bound ? place : -1;
}
