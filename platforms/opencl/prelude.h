// The dialect's primitives in OpenCL C 1.2.
#define HAL_OPENCL 1
#pragma OPENCL FP_CONTRACT OFF

typedef char i8;
typedef short i16;
typedef int i32;
typedef long i64;
typedef uchar u8;
typedef ushort u16;
typedef uint u32;
typedef ulong u64;
typedef float f32;
#if HAL_HAS_FP64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double f64;
#endif
typedef uint2 hal_bytes8;
typedef uint4 hal_bytes16;

#define HAL_KERNEL __kernel
#if HAL_QUICK // each copy of a function would have to be compiled
#define HAL_FUNCTION static inline
#else
#define HAL_FUNCTION static inline __attribute__((always_inline))
#endif
#define HAL_GLOBAL __global
#define HAL_LOCAL __local
#define HAL_LOCAL_POINTER __local
#define HAL_RESTRICT restrict
#define HAL_ALIGNED(n) __attribute__((aligned(n)))

// Whether Clang is compiling straight for the host, as in PoCL.
#if defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
#define HAL_HOST_CLANG 1
#define HAL_UNROLL // unrolling keeps a GPU's arrays in registers; here it only slows the compiler
#define HAL_PLAIN_LOOP _Pragma("clang loop unroll(disable) vectorize(disable)")
#else
#define HAL_UNROLL _Pragma("unroll")
#endif

// PoCL inlines a kernel into two launchers, and so compiles it three times. Each cure below makes
// LLVM refuse to inline it. They also keep PoCL from vectorising across a group's threads, so a
// user's kernel goes without, except in the GPU shape.
// The first takes a label's address, and is kept to the versions of LLVM that it was tried with.
#if HAL_HOST_CLANG && HAL_SERIAL_GROUPS && __clang_major__ <= 15
#define HAL_ON_ENTRY hal_entry: __asm__ volatile("" : : "r"(&&hal_entry));
#elif HAL_HOST_CLANG && !HAL_CPU // this survives barriers, but LLVM then allocates registers badly
static __attribute__((returns_twice, noinline)) void hal_forbid_inlining(void) {
    __asm__ volatile("");
}
#define HAL_ON_ENTRY hal_forbid_inlining();
#endif

#define hal_local_id(axis) ((i32)get_local_id(axis))
#define hal_local_size(axis) ((i32)get_local_size(axis))
#define hal_group_id(axis) ((i64)get_group_id(axis))
#define hal_group_count(axis) ((i64)get_num_groups(axis))
#define hal_barrier() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)

#define hal_f32_bits(x) as_uint((f32)(x))
#define hal_f32_from_bits(x) as_float((u32)(x))
#define hal_f64_bits(x) as_ulong((f64)(x))
#define hal_f64_from_bits(x) as_double((u64)(x))

#if HAL_CPU && HAL_HOST_CLANG
// The loop vectoriser sees through these built-ins, but not through OpenCL's library functions.
#pragma clang diagnostic ignored "-Wpass-failed"
#if HAL_QUICK
#define HAL_VECTORIZE
#else
#define HAL_VECTORIZE \
    _Pragma("clang loop vectorize(assume_safety) unroll(disable) interleave_count(4)")
#endif
#if defined(__AVX512F__) && HAL_SERIAL_GROUPS && !HAL_QUICK
// Clang uses only half of a register, unless both the function and the loop ask for more.
#undef HAL_KERNEL
#define HAL_KERNEL __kernel __attribute__((min_vector_width(512)))
#define HAL_PRAGMA(text) _Pragma(#text)
#define HAL_VECTORIZE_FOR(bytes)                                                       \
    HAL_PRAGMA(clang loop vectorize(assume_safety) unroll(disable) interleave_count(2) \
                   vectorize_width(64 / (bytes)))
#endif
#define hal_mul_high_u32(a, b) ((u32)((u64)(u32)(a) * (u32)(b) >> 32))
#define hal_mul_high_u64(a, b) ((u64)((unsigned __int128)(u64)(a) * (u64)(b) >> 64))
#define hal_fma_f32(a, b, c) __builtin_fmaf(a, b, c)
#define hal_fma_f64(a, b, c) __builtin_fma(a, b, c)
#define hal_sqrt_f32(x) __builtin_sqrtf(x)
#define hal_sqrt_f64(x) __builtin_sqrt(x)
#define hal_prefetch(p) __builtin_prefetch((const void *)(size_t)(p))
#ifdef __x86_64__
#define hal_store_uncached(p, x) __builtin_nontemporal_store(x, p)
#define hal_finish_uncached() __builtin_ia32_sfence()
#endif
#else
#define HAL_VECTORIZE
// For integers. Mesa 22 crashes on a choice between an 8-bit value and a constant.
#define hal_least(a, b) min(a, b)
#define hal_most(a, b) max(a, b)
#define hal_mul_high_u32(a, b) mul_hi((u32)(a), (u32)(b))
#define hal_mul_high_u64(a, b) mul_hi((u64)(a), (u64)(b))
#define hal_fma_f32(a, b, c) fma((f32)(a), (f32)(b), (f32)(c))
#define hal_fma_f64(a, b, c) fma((f64)(a), (f64)(b), (f64)(c))
#define hal_sqrt_f32(x) sqrt((f32)(x))
#define hal_sqrt_f64(x) sqrt((f64)(x))
#endif

#if HAL_HOST_CLANG && defined(__F16C__)
// These become the processor's own conversions, eight at a time. The mask clears no bit that is
// set, but stops LLVM from narrowing a sum or product to half precision, which it cannot vectorise.
HAL_FUNCTION f32 hal_half_to_f32(u16 bits) {
    return as_float(as_uint(__builtin_load_halff((const half *)&bits)) & 0xffffe000u);
}
HAL_FUNCTION u16 hal_f32_to_half(f32 x) {
    u16 bits;
    __builtin_store_halff(x, (half *)&bits);
    return bits;
}
#elif HAL_CPU || HAL_HOST_CLANG // beside a barrier, PoCL 3.0 loses a private vstore_half
// Bit arithmetic with no branch, which vectorises where vload_half and vstore_half do not. Like
// NumPy's, it keeps a NaN's payload.
HAL_FUNCTION f32 hal_half_to_f32(u16 bits) {
    u32 shifted = (u32)(bits & 0x7fff) << 13;
    u32 subnormal = as_uint(as_float(shifted + 0x38800000) - 0x1p-14f);
    u32 rebiased = shifted + (shifted >= 0x0f800000 ? 0x70000000 : 0x38000000);
    return as_float((shifted < 0x00800000 ? subnormal : rebiased) | (u32)(bits & 0x8000) << 16);
}
HAL_FUNCTION u16 hal_f32_to_half(f32 x) {
    u32 size = as_uint(x) & 0x7fffffff, payload = size >> 13 & 0x3ff;
    u32 normal = (size - 0x38000000 + 0xfff + (payload & 1)) >> 13;
    u32 subnormal = as_uint(as_float(size) + 0.5f) - 0x3f000000; // the addition rounds
    u32 special = 0x7c00 | (size > 0x7f800000 ? payload | (payload == 0) : 0);
    u32 half_size = size >= 0x47800000 ? special : size < 0x38800000 ? subnormal : normal;
    return (u16)(half_size | (as_uint(x) >> 16 & 0x8000));
}
#else
HAL_FUNCTION f32 hal_half_to_f32(u16 bits) { return vload_half(0, (const half *)&bits); }
HAL_FUNCTION u16 hal_f32_to_half(f32 x) {
    u16 bits;
    vstore_half_rte(x, 0, (half *)&bits);
    return bits;
}
#endif

#define hal_atomic_cas_u32(p, expected, x) atomic_cmpxchg(p, (u32)(expected), (u32)(x))
#define hal_atomic_add_u32(p, x) atomic_add(p, (u32)(x))
#define hal_atomic_min_i32(p, x) atomic_min(p, (i32)(x))
#define hal_atomic_min_u32(p, x) atomic_min(p, (u32)(x))
#define hal_atomic_max_i32(p, x) atomic_max(p, (i32)(x))
#define hal_atomic_max_u32(p, x) atomic_max(p, (u32)(x))
#define hal_local_atomic_add_u32(p, x) atomic_add(p, (u32)(x))
#if HAL_HAS_ATOMIC64
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
#define hal_atomic_cas_u64(p, expected, x) atom_cmpxchg(p, (u64)(expected), (u64)(x))
#define hal_atomic_add_u64(p, x) atom_add(p, (u64)(x))
#define hal_atomic_min_i64(p, x) atom_min(p, (i64)(x))
#define hal_atomic_min_u64(p, x) atom_min(p, (u64)(x))
#define hal_atomic_max_i64(p, x) atom_max(p, (i64)(x))
#define hal_atomic_max_u64(p, x) atom_max(p, (u64)(x))
#endif
