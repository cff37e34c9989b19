// What NVRTC or hiprtc gives a program without any #include. It includes no system header, as
// those would take longer to compile than the kernel.
#pragma once

#include "abi.h"
#include "gpu.h"

#define __host__
#define __device__
#define __global__
#define __forceinline__ inline
#define __launch_bounds__(...)
// Groups run one at a time, so they can share the module's .bss. `used` keeps every access.
#define __shared__ __attribute__((used)) static

typedef __SIZE_TYPE__ size_t;
struct alignas(8) uint2 { unsigned x, y; };
struct alignas(16) uint4 { unsigned x, y, z, w; };

// The runtime sets these whenever it changes thread, so to any one thread they are constant.
#pragma GCC visibility push(default)
extern "C" const uint3 threadIdx, blockIdx, blockDim, gridDim;
#pragma GCC visibility pop
constexpr int warpSize = sim::gpu::warp_size;

#define SIM_TEXT_(x) #x
#define SIM_TEXT(x) SIM_TEXT_(x)
#define __syncthreads() sim_barrier(__COUNTER__, __FILE__ ":" SIM_TEXT(__LINE__))
inline void __threadfence() {}
inline void __threadfence_block() {}
extern "C" int printf(const char *, ...);

// Bits

inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
inline double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
    return (unsigned __int128)a * b >> 64;
}

#if defined(__aarch64__) && __GNUC__ < 13
#define _Float16 __fp16
#endif
#ifdef SIM_CUDA
extern "C" inline float __nv_half2float(unsigned short bits) {
    return __builtin_bit_cast(_Float16, bits);
}
extern "C" inline unsigned short __nv_float2half_rn(float x) {
    return __builtin_bit_cast(unsigned short, (_Float16)x);
}
#endif

// Math, from the host's library

#define SIM_UNARY(name)              \
    extern "C" float name##f(float); \
    extern "C" double name(double);  \
    inline float name(float x) { return name##f(x); } \
    template <typename Integer> double name(Integer x) { return name(double(x)); }
#define SIM_BINARY(name)                    \
    extern "C" float name##f(float, float); \
    extern "C" double name(double, double); \
    inline float name(float x, float y) { return name##f(x, y); }
SIM_UNARY(sqrt) SIM_UNARY(cbrt) SIM_UNARY(fabs) SIM_UNARY(erf) SIM_UNARY(erfc)
SIM_UNARY(floor) SIM_UNARY(ceil) SIM_UNARY(trunc) SIM_UNARY(rint) SIM_UNARY(round)
SIM_UNARY(exp) SIM_UNARY(exp2) SIM_UNARY(expm1)
SIM_UNARY(log) SIM_UNARY(log2) SIM_UNARY(log10) SIM_UNARY(log1p)
SIM_UNARY(sin) SIM_UNARY(cos) SIM_UNARY(tan) SIM_UNARY(asin) SIM_UNARY(acos) SIM_UNARY(atan)
SIM_UNARY(sinh) SIM_UNARY(cosh) SIM_UNARY(tanh) SIM_UNARY(asinh) SIM_UNARY(acosh) SIM_UNARY(atanh)
SIM_UNARY(exp10) SIM_UNARY(lgamma) SIM_UNARY(tgamma) SIM_UNARY(logb) SIM_BINARY(fdim)
SIM_BINARY(pow) SIM_BINARY(atan2) SIM_BINARY(hypot) SIM_BINARY(fmod) SIM_BINARY(remainder)
SIM_BINARY(fmin) SIM_BINARY(fmax) SIM_BINARY(copysign) SIM_BINARY(nextafter)
extern "C" float fmaf(float, float, float);
extern "C" double fma(double, double, double);
// C++ computes in double unless all arguments are floats.
#define SIM_MIXED(name) \
    template <typename A, typename B> double name(A x, B y) { return name(double(x), double(y)); }
SIM_MIXED(pow) SIM_MIXED(fmin) SIM_MIXED(fmax) SIM_MIXED(fmod) SIM_MIXED(atan2)
inline float fma(float a, float b, float c) { return fmaf(a, b, c); }
extern "C" float ldexpf(float, int);
extern "C" double ldexp(double, int);
inline float ldexp(float x, int n) { return ldexpf(x, n); }
extern "C" int ilogb(double);

// What a GPU's library has and C's lacks. sinpi and cospi reduce x exactly, to at most a half.
#define SIM_DERIVED(name, value)                              \
    inline double name(double x) { return value; }            \
    inline float name##f(float x) { return name(double(x)); } \
    inline float name(float x) { return name##f(x); }
SIM_DERIVED(rsqrt, 1 / sqrt(x))
SIM_DERIVED(sinpi, (fmod(rint(x), 2.0) ? -1 : 1) * sin(3.141592653589793 * (x - rint(x))))
SIM_DERIVED(cospi, sinpi(0.5 - fabs(remainder(x, 2.0))))

template <typename T> bool isnan(T x) { return __builtin_isnan(x); }
template <typename T> bool isinf(T x) { return __builtin_isinf(x); }
template <typename T> bool isfinite(T x) { return __builtin_isfinite(x); }
template <typename T> bool signbit(T x) { return __builtin_signbit(x); }
template <typename T> auto abs(T x) { return __builtin_signbit(double(x)) ? -x : +x; }
template <typename A, typename B> auto min(A a, B b) { return b < a || a != a ? b : a; }
template <typename A, typename B> auto max(A a, B b) { return b > a || a != a ? b : a; }

// Atomics. No other thread runs between the load and the store.

#define SIM_ATOMIC(T, signature, next)                             \
    __attribute__((no_sanitize("thread"))) inline T signature {    \
        sim_check_atomic(p, sizeof(T));                            \
        T old = *p;                                                \
        *p = next;                                                 \
        return old;                                                \
    }
#define SIM_ATOMIC_BOUNDS(T)                               \
    SIM_ATOMIC(T, atomicMin(T *p, T x), x < old ? x : old) \
    SIM_ATOMIC(T, atomicMax(T *p, T x), x > old ? x : old)
#define SIM_INTEGER_ATOMICS(T)                                                 \
    SIM_ATOMIC_BOUNDS(T)                                                       \
    SIM_ATOMIC(T, atomicAdd(T *p, T x), (T)((unsigned long long)old + x))      \
    SIM_ATOMIC(T, atomicAnd(T *p, T x), old & x)                               \
    SIM_ATOMIC(T, atomicOr(T *p, T x), old | x)                                \
    SIM_ATOMIC(T, atomicXor(T *p, T x), old ^ x)                               \
    SIM_ATOMIC(T, atomicSub(T *p, T x), (T)((unsigned long long)old - x))      \
    SIM_ATOMIC(T, atomicExch(T *p, T x), x)                                    \
    SIM_ATOMIC(T, atomicCAS(T *p, T expected, T x), old == expected ? x : old)

namespace sim {
inline float flush(float x) { return fabsf(x) < __FLT_MIN__ ? copysignf(0, x) : x; }
}
SIM_INTEGER_ATOMICS(int)
SIM_INTEGER_ATOMICS(unsigned)
SIM_INTEGER_ATOMICS(unsigned long long)
SIM_ATOMIC_BOUNDS(long long)
SIM_ATOMIC(unsigned, atomicInc(unsigned *p, unsigned x), old >= x ? 0 : old + 1)
SIM_ATOMIC(double, atomicAdd(double *p, double x), old + x)
// The hardware's float32 add flushes subnormals, whatever the compiler is told.
SIM_ATOMIC(float, atomicAdd(float *p, float x), sim::flush(sim::flush(old) + sim::flush(x)))

// Shuffles. A lane whose source is outside its segment of `width` lanes gets its own value.

namespace sim {
inline unsigned lane() {
    return ((threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x) % warpSize;
}
template <typename T> T shuffle(unsigned mask, T x, unsigned source) {
    union { unsigned long long bits; T value; } word{};
    static_assert(sizeof word == 8, "a shuffle moves at most 8 bytes");
    word.value = x;
    word.bits = sim_shuffle(mask, word.bits, source < warpSize ? source : lane());
    return word.value;
}
}  // namespace sim

#ifdef SIM_CUDA
#define SIM_SHUFFLE(name, source)                                                               \
    template <typename T> T name##_sync(unsigned mask, T x, unsigned n, int width = warpSize) { \
        const unsigned lane = sim::lane(), first = lane & -width, last = first + width - 1;     \
        return sim::shuffle(mask, x, (void(first), void(last), source));                        \
    }
#else
#define SIM_SHUFFLE(name, source)                                                           \
    template <typename T> T name(T x, unsigned n, int width = warpSize) {                   \
        const unsigned lane = sim::lane(), first = lane & -width, last = first + width - 1; \
        return sim::shuffle(0, x, (void(first), void(last), source));                       \
    }
#endif
SIM_SHUFFLE(__shfl, first + n % width)
SIM_SHUFFLE(__shfl_up, n <= lane - first ? lane - n : lane)
SIM_SHUFFLE(__shfl_down, n <= last - lane ? lane + n : lane)
SIM_SHUFFLE(__shfl_xor, (lane ^ n) <= last ? lane ^ n : lane)

// Votes, among the lanes that make the call

#ifdef SIM_CUDA
inline unsigned __ballot_sync(unsigned mask, int truth) {
    return sim_shuffle(mask, truth != 0, sim::every_lane);
}
inline int __any_sync(unsigned mask, int truth) { return __ballot_sync(mask, truth) != 0; }
inline int __all_sync(unsigned mask, int truth) { return __ballot_sync(mask, !truth) == 0; }
#else
inline unsigned long long __ballot(int truth) { return sim_shuffle(0, truth != 0, sim::every_lane); }
inline int __any(int truth) { return __ballot(truth) != 0; }
inline int __all(int truth) { return __ballot(!truth) == 0; }
#endif

#include "export.h"
