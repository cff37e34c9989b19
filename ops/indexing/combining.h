// How scatter combines an update, of the type T, with an element of ref, of the type R.
//
// COMBINE is one of the dialect's hal_add and its kin, or undefined if updates replace. Updates to
// one element are combined in a Sum. With ROUNDS, that is cast to T and on to R after each of them,
// as NumPy's ufunc.at does.
#ifdef COMBINE
#define Sum HAL_WIDE(T)
HAL_FUNCTION Sum sum_from(R element) { return hal_cast(R, Sum, element); }
HAL_FUNCTION R element_from(Sum sum) { return hal_cast(Sum, R, sum); }
HAL_FUNCTION Sum combined(Sum sum, T update) {
    sum = COMBINE(T, sum, hal_widen(T, update));
#if ROUNDS
    const T result = hal_narrow(T, sum);
    sum = sum_from(hal_cast(T, R, result));
#endif
    return sum;
}
#endif
