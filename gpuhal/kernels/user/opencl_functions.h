// What OpenCL C's built-in functions are made of in C++. opencl_functions.py has their table.
#if !HAL_OPENCL
template <class T> struct hal_limits {
    static constexpr int bits = 8 * sizeof(T);
    static constexpr bool is_float = (T)0.5 != 0, is_signed = (T)-1 < (T)1;
    static constexpr u64 most = ~(u64)0 >> (64 - bits + is_signed);
    static constexpr i64 least = is_signed ? -(i64)(most & ~(u64)0 >> 1) - 1 : 0;
};

// Functions of each lane

template <class T> HAL_FUNCTION T hal_lane(T x, int) { return x; }
template <class T, int N> HAL_FUNCTION T hal_lane(hal_vector<T, N> v, int k) { return v.at[k]; }

// The type that a call computes in: that of its first vector, or else what C would convert to.
template <class A> HAL_FUNCTION A hal_common(A a) { return a; }
template <class A, class B, class... Rest> HAL_FUNCTION auto hal_common(A a, B b, Rest... rest) {
    if constexpr (hal_shape<A>::lanes > 1 || hal_same<A, B>::value) return hal_common(a, rest...);
    else if constexpr (hal_shape<B>::lanes > 1) return hal_common(b, rest...);
    else return hal_common(a + b, rest...);
}

// Apply a function of scalars. A truth becomes 1 for scalars, and -1 in a vector.
template <class F, class... A> HAL_FUNCTION auto hal_map(F f, A... a) {
    typedef hal_shape<decltype(hal_common(a...))> Shape;
    typedef typename Shape::Lane T;
    typedef decltype(f((T)hal_lane(a, 0)...)) R;
    constexpr int N = Shape::lanes;
    if constexpr (N == 1 && hal_same<R, bool>::value) {
        return (int)f((T)a...);
    } else if constexpr (N == 1) {
        return f((T)a...);
    } else if constexpr (hal_same<R, bool>::value) {
        typedef hal_vector<hal_signed<T>, N> Mask;
        HAL_LANEWISE(Mask, f((T)hal_lane(a, k)...) ? -1 : 0)
    } else {
        typedef hal_vector<R, N> Result;
        HAL_LANEWISE(Result, f((T)hal_lane(a, k)...))
    }
}

// For a function whose second argument stays an int.
template <class F, class X, class I> HAL_FUNCTION auto hal_map_with_int(F f, X x, I n) {
    constexpr int N = hal_shape<X>::lanes;
    if constexpr (N == 1) {
        return f(x, (int)n);
    } else {
        HAL_LANEWISE(X, f(hal_lane(x, k), (int)hal_lane(n, k)))
    }
}

// For a function that returns one result and stores another.
template <class F, class G, class X, class P> HAL_FUNCTION X hal_map_two(F f, G g, X x, P *stored) {
    *stored = hal_map(g, x);
    return hal_map(f, x);
}

// Bits and integers

template <class To, class From> HAL_FUNCTION To hal_as(From x) {
    static_assert(sizeof(To) == sizeof(From), "as_type needs two types of one size");
    union Both { From from; To to; HAL_FUNCTION Both(From x) : from(x) {} } both(x);
    return both.to;
}
template <class T> HAL_FUNCTION hal_unsigned<T> hal_bits(T x) { return hal_as<hal_unsigned<T>>(x); }

template <class T> HAL_FUNCTION T hal_lesser(T a, T b) {
    if constexpr (hal_limits<T>::is_float) return fmin(a, b);
    else return b < a ? b : a;
}
template <class T> HAL_FUNCTION T hal_greater(T a, T b) {
    if constexpr (hal_limits<T>::is_float) return fmax(a, b);
    else return a < b ? b : a;
}
template <class T> HAL_FUNCTION auto hal_magnitude(T x) {
    if constexpr (hal_limits<T>::is_float) return fabs(x);
    else return (hal_unsigned<T>)(x > 0 ? (u64)x : 0 - (u64)x);
}
template <class T> HAL_FUNCTION T hal_high_half(T a, T b) {
    if constexpr (sizeof(T) < 8) return (T)((u64)a * (u64)b >> hal_limits<T>::bits);
    else if constexpr (!hal_limits<T>::is_signed) return hal_mul_high_u64((u64)a, (u64)b);
    else return (T)(hal_mul_high_u64((u64)a, (u64)b) - (a < 0 ? b : 0) - (b < 0 ? a : 0));
}
template <class T> HAL_FUNCTION T hal_saturating_add(T a, T b) {
    constexpr T least = (T)hal_limits<T>::least, most = (T)hal_limits<T>::most;
    return b > 0 ? (a > most - b ? most : a + b) : (a < least - b ? least : a + b);
}
template <class T> HAL_FUNCTION T hal_saturating_sub(T a, T b) {
    constexpr T least = (T)hal_limits<T>::least, most = (T)hal_limits<T>::most;
    return b > 0 ? (a < least + b ? least : a - b) : (a > most + b ? most : a - b);
}
template <class T> HAL_FUNCTION T hal_saturating_mad(T a, T b, T c) {
    typedef hal_limits<T> Limits;
    const hal_unsigned<T> product = (hal_unsigned<T>)((u64)a * (u64)b), low = product + hal_bits(c);
    const T high = (T)(hal_high_half(a, b) + (low < product) - (c < 1 && c != 0));
    const bool is_negative = (T)low < 1 && low != 0;
    if (high == (T)-(T)is_negative) return (T)low;
    return high < 1 && high != 0 ? (T)Limits::least : (T)Limits::most;
}
template <class T> HAL_FUNCTION T hal_rotated(T x, T count) {
    constexpr int bits = hal_limits<T>::bits;
    const u64 word = hal_bits(x);
    return (T)(word << (count & (bits - 1)) | word >> ((0 - (u64)count) & (bits - 1)));
}
template <class T> struct hal_joining { // NVRTC 12 would take a generic lambda for the host's
    template <class A, class B> HAL_FUNCTION auto operator()(A high, B low) const {
        typedef hal_integers<2 * sizeof(T)> Wide;
        const u64 both = (u64)(T)high << 8 * sizeof(T) | hal_bits((T)low);
        if constexpr (hal_limits<T>::is_signed) return (typename Wide::Signed)both;
        else return (typename Wide::Unsigned)both;
    }
};
template <class High, class Low> HAL_FUNCTION auto hal_upsample(High high, Low low) {
    // The lane's type is named, since hal_map would promote two scalars to int.
    return hal_map(hal_joining<typename hal_shape<High>::Lane>(), high, low);
}

// Conversions

enum hal_rounding { hal_default_rounding, hal_rte, hal_rtz, hal_rtp, hal_rtn };

// Return the sign of `rounded - exact`.
template <class F, class T> HAL_FUNCTION int hal_rounding_error(F rounded, T exact) {
    if constexpr (!hal_limits<T>::is_float)
        if (rounded >= 2 * (F)(hal_limits<T>::most / 2 + 1)) return 1;
    return ((T)rounded > exact) - ((T)rounded < exact);
}

template <class To, bool saturates, hal_rounding mode> struct hal_convert {
    template <class T> HAL_FUNCTION To operator()(T x) const {
        typedef hal_limits<To> Limits;
        if constexpr (Limits::is_float && (mode == hal_default_rounding || mode == hal_rte)) {
            return (To)x;
        } else if constexpr (Limits::is_float) {
            const To nearest = (To)x;
            const int error = hal_rounding_error(nearest, x);
            const bool up = mode == hal_rtp || (mode == hal_rtz && nearest < 0);
            const To toward = up ? HAL_FLOAT_INFINITY : -HAL_FLOAT_INFINITY;
            return (up ? error < 0 : error > 0) ? nextafter(nearest, toward) : nearest;
        } else if constexpr (hal_limits<T>::is_float) {
            x = mode == hal_rte ? rint(x) : mode == hal_rtp ? ceil(x) : mode == hal_rtn ? floor(x) : x;
            if (saturates && x >= (T)Limits::most) return (To)Limits::most;
            if (saturates && !(x > (T)Limits::least)) return x == x ? (To)Limits::least : 0;
            return (To)x;
        } else {
            if (saturates && x > 0 && (u64)x > Limits::most) return (To)Limits::most;
            if (saturates && x < 1 && (i64)x < Limits::least) return (To)Limits::least;
            return (To)x;
        }
    }
};

// Functions of whole vectors

template <class A, class B, class C> HAL_FUNCTION auto hal_select(A a, B b, C test) {
    return hal_choose(test, [&] { return b; }, [&] { return a; });
}
template <class V> HAL_FUNCTION int hal_count_negative(V v) {
    int count = 0;
    HAL_EACH_LANE(k, hal_shape<V>::lanes) count += hal_lane(v, k) < 0;
    return count;
}
template <class V> HAL_FUNCTION int hal_all_negative(V v) {
    return hal_count_negative(v) == hal_shape<V>::lanes;
}
// A chain of choices, since an index that varies would put the vector in memory.
template <class T, int M> HAL_FUNCTION T hal_lane_at(hal_vector<T, M> v, u32 index) {
    T found = v.at[0];
    HAL_EACH_LANE(k, M) found = index % M == (u32)k ? v.at[k] : found;
    return found;
}
template <class T, int M, class U, int N>
HAL_FUNCTION auto hal_permuted(hal_vector<T, M> v, hal_vector<U, N> order) {
    typedef hal_vector<T, N> Result;
    HAL_LANEWISE(Result, hal_lane_at(v, (u32)order.at[k]))
}
template <class T, int M, class U, int N>
HAL_FUNCTION auto hal_permuted(hal_vector<T, M> a, hal_vector<T, M> b, hal_vector<U, N> order) {
    typedef hal_vector<T, N> Result;
    HAL_LANEWISE(Result, hal_lane_at(order.at[k] & M ? b : a, (u32)order.at[k]))
}

template <class A, class B> HAL_FUNCTION auto hal_dot(A a, B b) {
    const auto products = a * b;
    auto sum = hal_lane(products, 0);
    HAL_EACH_LANE(k, hal_shape<decltype(a * b)>::lanes - 1) sum += hal_lane(products, k + 1);
    return sum;
}
template <class T, int N> HAL_FUNCTION auto hal_cross(hal_vector<T, N> a, hal_vector<T, N> b) {
    hal_vector<T, N> product(0);
    HAL_EACH_LANE(k, 3)
        product.at[k] = a.at[(k + 1) % 3] * b.at[(k + 2) % 3] - a.at[(k + 2) % 3] * b.at[(k + 1) % 3];
    return product;
}
template <class V> HAL_FUNCTION auto hal_length(V v) {
    auto length = hal_dot(v, v);
    if (length > 0x1p-100f && length < 0x1p100f) return sqrt(length);
    length = 0; // the squares may have overflowed or vanished
    HAL_EACH_LANE(k, hal_shape<V>::lanes) length = hypot(length, hal_lane(v, k));
    return length;
}
template <class V> HAL_FUNCTION V hal_normalized(V v) {
    const auto length = hal_length(v);
    return length == 0 ? v : v / length;
}

// Memory

template <class T> HAL_FUNCTION T hal_loaded(T x) { return x; }
HAL_FUNCTION f32 hal_loaded(f16 x) { return hal_widen_f16(x); }
template <class T, class X> HAL_FUNCTION void hal_store(T *p, X x) { *p = x; }
HAL_FUNCTION void hal_store(f16 *p, f32 x) { *p = hal_f16_from_f32(x); }
HAL_FUNCTION void hal_store(f16 *p, f64 x) { *p = hal_f16_from_f64(x); }

template <int N, int Step, class T> HAL_FUNCTION auto hal_vload(size_t offset, T *p) {
    if constexpr (N == 1) {
        return hal_loaded(p[offset]);
    } else {
        typedef hal_vector<decltype(hal_loaded(*p)), N> Result;
        HAL_LANEWISE(Result, hal_loaded(p[offset * Step + k]))
    }
}
template <int N, int Step, class V, class T> HAL_FUNCTION void hal_vstore(V v, size_t offset, T *p) {
    static_assert(hal_shape<V>::lanes == N, "the value has another number of lanes");
    HAL_EACH_LANE(k, N) hal_store(p + offset * Step + k, hal_lane(v, k));
}

// The group copies at once, and `wait_group_events` is a barrier.
template <class T> HAL_FUNCTION int hal_group_copy(T *to, const T *from, size_t count, int) {
    const size_t threads = blockDim.x * blockDim.y * blockDim.z;
    size_t k = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    for (; k < count; k += threads) to[k] = from[k];
    return 0;
}

// Atomics are done on the types that CUDA has them for.
template <class T> HAL_FUNCTION T *hal_plain(volatile T *p) { return (T *)p; }
template <class T> HAL_FUNCTION hal_unsigned<T> *hal_word(volatile T *p) {
    static_assert(!hal_limits<T>::is_float, "OpenCL has this atomic for integers only");
    return (hal_unsigned<T> *)p;
}
template <class T> HAL_FUNCTION T hal_atomic_exchange(volatile T *p, decltype(T()) x) {
    return hal_as<T>(atomicExch((hal_unsigned<T> *)p, hal_bits(x)));
}
#endif
