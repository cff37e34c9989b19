// What CUDA does differently from HIP. The rest follows in ../cupy_prelude.h.
#define HAL_CUDA 1

// A kernel's parameters become variables, which NVRTC calls "set but never used" despite a (void).
#ifdef __CUDACC_RTC__
#pragma nv_diag_suppress 550
#endif

typedef uint2 hal_bytes8;
typedef uint4 hal_bytes16;

// From libdevice, which NVRTC always links; cuda_fp16.h would need a toolkit's headers.
extern "C" __device__ float __nv_half2float(unsigned short);
extern "C" __device__ unsigned short __nv_float2half_rn(float);
#define hal_half_to_f32(bits) __nv_half2float(bits)
#define hal_f32_to_half(x) __nv_float2half_rn(x)

// A device tries this assembly against the C that it replaces, and does without it if they differ.
#if defined(__CUDACC_RTC__) && !defined(HAL_NO_ASSEMBLY)
// The steps of the compiler's own exact division and root, less its branch for extreme operands.
// A branch for each element keeps a thread's loads and arithmetic from overlapping.
#define HAL_HAS_TAME 1
__device__ __forceinline__ float hal_tame_div_f32(float a, float b) {
    float inverse;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(b));
    inverse = fmaf(inverse, fmaf(-b, inverse, 1.0f), inverse);
    const float rough = a * inverse;
    return fmaf(inverse, fmaf(-b, rough, a), rough);
}
__device__ __forceinline__ float hal_tame_sqrt_f32(float x) {
    float inverse;
    asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(x));
    const float rough = x * inverse;
    return fmaf(fmaf(-rough, rough, x), 0.5f * inverse, rough);
}
__device__ __forceinline__ float hal_sqrt_f32(float x) {
    const bool tiny = x < 0x1p-100f;
    const float root = hal_tame_sqrt_f32(tiny ? x * 0x1p100f : x) * (tiny ? 0x1p-50f : 1.0f);
    return x == 0 || x > 0x1.fffffep127f ? x : root; // zeros and infinity are their own roots
}

// The compiler splits a pack into several stores, and does not always merge them again.
template <typename Word> __device__ __forceinline__ void hal_store_whole(Word *p, Word x) {
    *p = x;
}
__device__ __forceinline__ void hal_store_whole(uint2 *p, uint2 x) {
    asm volatile("st.global.v2.u32 [%0], {%1, %2};"
                 :
                 : "l"(__cvta_generic_to_global(p)), "r"(x.x), "r"(x.y)
                 : "memory");
}
__device__ __forceinline__ void hal_store_whole(uint4 *p, uint4 x) {
    asm volatile("st.global.v4.u32 [%0], {%1, %2, %3, %4};"
                 :
                 : "l"(__cvta_generic_to_global(p)), "r"(x.x), "r"(x.y), "r"(x.z), "r"(x.w)
                 : "memory");
}
#define hal_store_uncached(p, x) hal_store_whole(p, x)
#define hal_finish_uncached() ((void)0)

// From the C below, NVRTC makes seven instructions where three will do.
__device__ __forceinline__ unsigned hal_agreeing_lanes(unsigned truth) {
    unsigned lanes;
    asm volatile("{ .reg .pred set; setp.ne.u32 set, %1, 0;"
                 "vote.sync.ballot.b32 %0, set, 0xffffffff; @!set not.b32 %0, %0; }"
                 : "=r"(lanes) : "r"(truth));
    return lanes;
}
#else
// The lanes of a whole warp in which `truth` is as it is in this one: zero, or not zero.
__device__ __forceinline__ unsigned hal_agreeing_lanes(unsigned truth) {
    const unsigned set = __ballot_sync(0xffffffffu, truth);
    return truth ? set : ~set;
}
#endif

// The mask names the lanes that exist, as a group's last warp may be partial.
__device__ __forceinline__ unsigned hal_shuffle_up_u32(unsigned x, unsigned distance) {
    unsigned lanes = blockDim.x - (threadIdx.x & ~31u);
    return __shfl_up_sync(lanes >= 32 ? 0xffffffffu : (1u << lanes) - 1, x, distance);
}
