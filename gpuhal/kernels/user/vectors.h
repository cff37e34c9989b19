// OpenCL's vector types in C++, with its rules: a vector is aligned to its size, one of three lanes
// is as large as one of four, a comparison gives -1 for true, and a shift's count wraps.
// vectors.py writes what C++ has no syntax for as HAL_LITERAL, HAL_READ, HAL_WRITE and HAL_CHOOSE.
#if HAL_OPENCL
#define HAL_LITERAL(V) (V)
#define HAL_READ(v, lanes) (v).lanes
#define HAL_WRITE(v, lanes) (v).lanes
#define HAL_CHOOSE(test, a, b) ((test) ? (a) : (b))
#else
#define HAL_LITERAL(V) hal_make<V>
#define HAL_READ(v, lanes) hal_read_##lanes(v)
#define HAL_WRITE(v, lanes) hal_write_##lanes(v)
#define HAL_CHOOSE(test, a, b) hal_choose(test, [&] { return a; }, [&] { return b; })

template <bool> struct hal_only_if {};
template <> struct hal_only_if<true> { typedef int type; };
template <class A, class B> struct hal_same { static constexpr bool value = false; };
template <class A> struct hal_same<A, A> { static constexpr bool value = true; };
template <int Bytes> struct hal_integers;
template <> struct hal_integers<1> { typedef i8 Signed; typedef u8 Unsigned; };
template <> struct hal_integers<2> { typedef i16 Signed; typedef u16 Unsigned; };
template <> struct hal_integers<4> { typedef i32 Signed; typedef u32 Unsigned; };
template <> struct hal_integers<8> { typedef i64 Signed; typedef u64 Unsigned; };
template <class T> using hal_signed = typename hal_integers<sizeof(T)>::Signed;
template <class T> using hal_unsigned = typename hal_integers<sizeof(T)>::Unsigned;

template <class T, int N> struct hal_vector;
template <class T> struct hal_shape { static constexpr int lanes = 1; typedef T Lane; };
template <class T, int N> struct hal_shape<hal_vector<T, N>> {
    static constexpr int lanes = N;
    typedef T Lane;
};
#define HAL_EACH_LANE(k, count) HAL_UNROLL for (int k = 0; k < (count); ++k)

// The names of single lanes. Commas in a macro's argument are why this takes any number.
template <class T, int N> struct hal_named_lanes;
#define HAL_DEFINE_LANES(N, room, ...)                                               \
    template <class T> struct alignas(room * sizeof(T)) hal_named_lanes<T, N> {      \
        union { T at[room]; __VA_ARGS__ };                                           \
    };
HAL_DEFINE_LANES(2, 2, struct { T x, y; }; struct { T s0, s1; };)
HAL_DEFINE_LANES(3, 4, struct { T x, y, z; }; struct { T s0, s1, s2; };)
HAL_DEFINE_LANES(4, 4, struct { T x, y, z, w; }; struct { T s0, s1, s2, s3; };)
HAL_DEFINE_LANES(8, 8, struct { T x, y, z, w; }; struct { T s0, s1, s2, s3, s4, s5, s6, s7; };)
HAL_DEFINE_LANES(16, 16, struct { T x, y, z, w; };
                 struct { T s0, s1, s2, s3, s4, s5, s6, s7, s8, s9, sa, sb, sc, sd, se, sf; };)

#define HAL_LANEWISE(Result, value) { Result r(0); HAL_EACH_LANE(k, N) r.at[k] = value; return r; }
#define HAL_DEFINE_OPERATOR(op, right)                                                     \
    friend HAL_FUNCTION constexpr hal_vector operator op(hal_vector a, hal_vector b)       \
        HAL_LANEWISE(hal_vector, (T)(a.at[k] op right))                                    \
    HAL_FUNCTION hal_vector &operator op##=(hal_vector b) { return *this = *this op b; }   \
    HAL_FUNCTION void operator op##=(hal_vector b) volatile { *this = hal_vector(*this) op b; }
#define HAL_DEFINE_COMPARISON(op)                                                          \
    friend HAL_FUNCTION Mask operator op(hal_vector a, hal_vector b)                       \
        HAL_LANEWISE(Mask, a.at[k] op b.at[k] ? -1 : 0)

template <class T, int N> struct hal_vector : hal_named_lanes<T, N> {
    typedef hal_vector<hal_signed<T>, N> Mask;

    hal_vector() = default;
    HAL_FUNCTION constexpr hal_vector(T all) : hal_named_lanes<T, N>{} {
        HAL_EACH_LANE(k, N) this->at[k] = all;
    }
    template <class... Parts, typename hal_only_if<(sizeof...(Parts) > 1)>::type = 0>
    HAL_FUNCTION constexpr hal_vector(Parts... parts) : hal_named_lanes<T, N>{} {
        static_assert((hal_shape<Parts>::lanes + ...) == N, "a literal must fill its vector");
        int next = 0;
        (hal_put(next, parts), ...);
    }
    // These are templates so that the plain copy and assignment stay trivial.
    template <int = 0> HAL_FUNCTION hal_vector(const volatile hal_vector &other) {
        HAL_EACH_LANE(k, N) this->at[k] = other.at[k];
    }
    template <int = 0> HAL_FUNCTION void operator=(const hal_vector &other) volatile {
        HAL_EACH_LANE(k, N) this->at[k] = other.at[k];
    }
    template <int = 0> HAL_FUNCTION hal_vector &operator=(const volatile hal_vector &other) {
        return *this = hal_vector(other);
    }
    template <int = 0> HAL_FUNCTION void operator=(const volatile hal_vector &other) volatile {
        *this = hal_vector(other);
    }
    HAL_FUNCTION T &operator[](int k) { return this->at[k]; }
    HAL_FUNCTION T operator[](int k) const { return this->at[k]; }

    HAL_DEFINE_OPERATOR(+, b.at[k]) HAL_DEFINE_OPERATOR(-, b.at[k]) HAL_DEFINE_OPERATOR(*, b.at[k])
    HAL_DEFINE_OPERATOR(/, b.at[k]) HAL_DEFINE_OPERATOR(%, b.at[k]) HAL_DEFINE_OPERATOR(&, b.at[k])
    HAL_DEFINE_OPERATOR(|, b.at[k]) HAL_DEFINE_OPERATOR(^, b.at[k])
    HAL_DEFINE_OPERATOR(<<, (b.at[k] & (8 * sizeof(T) - 1)))
    HAL_DEFINE_OPERATOR(>>, (b.at[k] & (8 * sizeof(T) - 1)))
    HAL_DEFINE_COMPARISON(==) HAL_DEFINE_COMPARISON(!=) HAL_DEFINE_COMPARISON(<)
    HAL_DEFINE_COMPARISON(>) HAL_DEFINE_COMPARISON(<=) HAL_DEFINE_COMPARISON(>=)
    HAL_DEFINE_COMPARISON(&&) HAL_DEFINE_COMPARISON(||)
    friend HAL_FUNCTION constexpr hal_vector operator+(hal_vector a) { return a; }
    friend HAL_FUNCTION constexpr hal_vector operator-(hal_vector a)
        HAL_LANEWISE(hal_vector, (T)-a.at[k])
    friend HAL_FUNCTION hal_vector operator~(hal_vector a) HAL_LANEWISE(hal_vector, (T)~a.at[k])
    friend HAL_FUNCTION Mask operator!(hal_vector a) HAL_LANEWISE(Mask, a.at[k] ? 0 : -1)
    HAL_FUNCTION hal_vector &operator++() { return *this += 1; }
    HAL_FUNCTION hal_vector &operator--() { return *this -= 1; }
    HAL_FUNCTION hal_vector operator++(int) { const hal_vector old = *this; ++*this; return old; }
    HAL_FUNCTION hal_vector operator--(int) { const hal_vector old = *this; --*this; return old; }

    HAL_FUNCTION constexpr void hal_put(int &next, T lane) { this->at[next++] = lane; }
    template <int M> HAL_FUNCTION constexpr void hal_put(int &next, hal_vector<T, M> part) {
        HAL_EACH_LANE(k, M) this->at[next++] = part.at[k];
    }
};

// The two operands of a shift may have lanes of different types.
#define HAL_DEFINE_MIXED_SHIFT(op)                                                          \
    template <class T, class U, int N, typename hal_only_if<!hal_same<T, U>::value>::type = 0> \
    HAL_FUNCTION hal_vector<T, N> operator op(hal_vector<T, N> a, hal_vector<U, N> b) {     \
        HAL_EACH_LANE(k, N) a.at[k] op##= b.at[k] & (8 * sizeof(T) - 1);                    \
        return a;                                                                           \
    }
HAL_DEFINE_MIXED_SHIFT(<<)
HAL_DEFINE_MIXED_SHIFT(>>)

// A function, since C++ could take `(float4(a))` for a type.
template <class V, class... Parts> HAL_FUNCTION constexpr V hal_make(Parts... parts) {
    return V(parts...);
}

template <class Test, class A, class B> HAL_FUNCTION auto hal_choose(Test test, A a, B b) {
    if constexpr (constexpr int N = hal_shape<Test>::lanes; N == 1) {
        return test ? a() : b();
    } else {
        typedef decltype(a() + b()) Sum;
        hal_vector<typename hal_shape<Sum>::Lane, N> chosen = a(), other = b();
        HAL_EACH_LANE(k, N) if ((hal_signed<decltype(test.x)>)test.at[k] >= 0)
            chosen.at[k] = other.at[k];
        return chosen;
    }
}

// Swizzles. `Lanes` has a hexadecimal digit for each of `Count` lanes. With a count of 0 it is
// 0 for `lo`, 1 for `hi`, 2 for `even` and 3 for `odd`.
template <int Count, u64 Lanes, int N> struct hal_swizzle {
    static constexpr int count = Count ? Count : (N + 1) / 2;
    static HAL_FUNCTION constexpr int lane(int k) {
        return Count ? (int)(Lanes >> 4 * k & 15) : Lanes < 2 ? k + (int)Lanes * count
                                                              : 2 * k + (int)Lanes - 2;
    }
    static HAL_FUNCTION constexpr bool fits(int k = 0) {
        return k == Count || (lane(k) < N && fits(k + 1));
    }
};

// Some lanes of a vector, as the target of an assignment.
#define HAL_DEFINE_UPDATE(op) \
    HAL_FUNCTION Value operator op##=(Value b) const { return *this = Value(*this) op b; }
template <class T, int N> struct hal_places {
    typedef hal_vector<decltype(T()), N> Value;
    T *at[N];
    HAL_FUNCTION operator Value() const HAL_LANEWISE(Value, *at[k])
    HAL_FUNCTION Value operator=(Value v) const { HAL_EACH_LANE(k, N) *at[k] = v.at[k]; return v; }
    HAL_DEFINE_UPDATE(+) HAL_DEFINE_UPDATE(-) HAL_DEFINE_UPDATE(*) HAL_DEFINE_UPDATE(/)
    HAL_DEFINE_UPDATE(%) HAL_DEFINE_UPDATE(&) HAL_DEFINE_UPDATE(|) HAL_DEFINE_UPDATE(^)
    HAL_DEFINE_UPDATE(<<) HAL_DEFINE_UPDATE(>>)
};

template <class Swizzle, class T, int N> HAL_FUNCTION auto hal_read_lanes(hal_vector<T, N> v) {
    static_assert(Swizzle::fits(), "the vector has no such lane");
    if constexpr (Swizzle::count == 1) {
        return v.at[Swizzle::lane(0)];
    } else {
        hal_vector<T, Swizzle::count> part(0);
        HAL_EACH_LANE(k, Swizzle::count) part.at[k] = v.at[Swizzle::lane(k)];
        return part;
    }
}
template <class Swizzle, class T, class Place>
HAL_FUNCTION decltype(auto) hal_write_lanes(Place place) {
    static_assert(Swizzle::fits(), "the vector has no such lane");
    if constexpr (Swizzle::count == 1) {
        return *place(Swizzle::lane(0));
    } else {
        hal_places<T, Swizzle::count> part;
        HAL_EACH_LANE(k, Swizzle::count) part.at[k] = place(Swizzle::lane(k));
        return hal_places<T, Swizzle::count>(part);
    }
}

// A struct's member may have the name of a swizzle, and the first two forms are for that. What is
// read is const, so that an assignment which vectors.py took for a read cannot compile.
#define HAL_DEFINE_SWIZZLE(name, Count, Lanes)                                                    \
    template <class S> HAL_FUNCTION auto hal_read_##name(S &&s) -> decltype((s.name)) {           \
        return s.name;                                                                            \
    }                                                                                             \
    template <class S> HAL_FUNCTION auto hal_write_##name(S &&s) -> decltype((s.name)) {          \
        return s.name;                                                                            \
    }                                                                                             \
    template <class T, int N> HAL_FUNCTION const auto hal_read_##name(hal_vector<T, N> v) {       \
        return hal_read_lanes<hal_swizzle<Count, Lanes, N>>(v);                                   \
    }                                                                                             \
    template <class T, int N> HAL_FUNCTION decltype(auto) hal_write_##name(hal_vector<T, N> &v) { \
        return hal_write_lanes<hal_swizzle<Count, Lanes, N>, T>([&](int k) { return v.at + k; }); \
    }                                                                                             \
    template <class T, int N> HAL_FUNCTION decltype(auto) hal_write_##name(hal_places<T, N> v) {  \
        return hal_write_lanes<hal_swizzle<Count, Lanes, N>, T>([&](int k) { return v.at[k]; });  \
    }
#endif
