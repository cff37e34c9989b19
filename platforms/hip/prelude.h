// What HIP does differently from CUDA. The rest follows in ../cupy_prelude.h.
#define HAL_HIP 1

#ifdef __AMDGCN__
// HIP's uint4 is a struct, and the compiler moves its members separately where branches meet.
typedef unsigned hal_bytes8 __attribute__((ext_vector_type(2)));
typedef unsigned hal_bytes16 __attribute__((ext_vector_type(4)));
// Scalar loads can index the arguments. Unrolled, a whole table is kept in registers, and spills.
#define HAL_OVER_TABLE _Pragma("nounroll")
#else
typedef uint2 hal_bytes8;
typedef uint4 hal_bytes16;
#endif

#ifdef __gfx908__
// AMD's own rocPRIM does not spin on early revisions of this chip, but sleeps longer each time.
#define HAL_BACK_OFF(attempt) \
    for (unsigned hal_k = 0; hal_k <= (attempt) && hal_k < 32; ++hal_k) __builtin_amdgcn_s_sleep(1)
#endif

// hiprtc has no <hip/hip_fp16.h> to include, but the compiler knows the type.
__device__ __forceinline__ float hal_half_to_f32(unsigned short bits) {
    return (float)__builtin_bit_cast(_Float16, bits);
}
__device__ __forceinline__ unsigned short hal_f32_to_half(float x) {
#ifdef __AMDGCN__
    // Even with contraction off, a product would merge with this conversion into v_fma_mixlo_f16,
    // whose addend of +0 turns -0 into +0.
    asm("" : "+v"(x));
#endif
    return __builtin_bit_cast(unsigned short, (_Float16)x);
}

// Waves run in lockstep, and the `_sync` forms are missing before ROCm 7.
__device__ __forceinline__ unsigned hal_shuffle_up_u32(unsigned x, unsigned distance) {
    return __shfl_up(x, distance);
}

// The lanes of a whole wave in which `truth` is as it is in this one: zero, or not zero.
__device__ __forceinline__ unsigned long long hal_agreeing_lanes(unsigned truth) {
    const unsigned long long set = __ballot(truth);
    return truth ? set : ~set;
}
