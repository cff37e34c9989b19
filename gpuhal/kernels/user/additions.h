// What users' kernels get beyond the dialect. gpuhal's own need none of it, and compile without it.

// `hal_c` stands for the `const` of a constant at file scope, and is as long, so columns stay.
// OpenCL's `long long` has 128 bits, and on Windows CUDA's `long` has 32.
#if HAL_OPENCL
#define hal_c __constant const
#define HAL_CONSTANT_POINTER __constant
#define HAL_LONG_LITERAL(digits) digits##L
#else
#if HAL_CUDA || HAL_HIP
#define hal_c __device__ const
#else
#define hal_c const
#endif
#define HAL_CONSTANT_POINTER
#define HAL_LONG_LITERAL(digits) digits##LL
#endif

// Local memory that the launch sizes is one block, `hal_launch_memory`, which the kernel's
// pointers to local memory share. It is aligned for the widest vector.
#if HAL_OPENCL
#define HAL_LAUNCH_MEMORY_PARAMETER , __local ulong16 *hal_launch_vectors
#define HAL_LAUNCH_MEMORY __local u8 *hal_launch_memory = (__local u8 *)hal_launch_vectors;
#elif HAL_CUDA || HAL_HIP
#define HAL_LAUNCH_MEMORY_PARAMETER
#define HAL_LAUNCH_MEMORY extern __shared__ __attribute__((aligned(128))) u8 hal_launch_memory[];
#endif

// Unlike HAL_INFINITY and HAL_NAN, these are constant expressions, so a table may hold them.
// GCC leaves a division by zero to run time, and NVRTC lacks its built-ins.
#if defined(__GNUC__) && !HAL_OPENCL
#define HAL_FLOAT_INFINITY __builtin_inff()
#define HAL_FLOAT_NAN __builtin_nanf("")
#else
#define HAL_FLOAT_INFINITY (1.0f / 0.0f)
#define HAL_FLOAT_NAN (0.0f / 0.0f)
#endif

// A HAL_FOR inside another is an ordinary loop, as the outer one has shared out the work already.
// Each loop hides this `hal_nested` with one of its own, and a helper that has a loop is given its
// caller's as an argument. The compiler folds them all away.
enum { hal_nested = 0 };
#ifdef __CUDACC_RTC__ // it warns that C++ before 1998 would have kept a loop's variable in scope
#pragma nv_diag_suppress 780
#endif

HAL_FUNCTION i64 hal_clamp_count(i64 n, i64 most) { return n < 0 ? 0 : n < most ? n : most; }
#if HAL_CPU
#define HAL_LOOP_START(Index, n) hal_chunk_start(n, hal_global_id(0))
#define HAL_LOOP_END(n) hal_chunk_start(n, hal_global_id(0) + 1)
#define HAL_LOOP_STEP(Index, left) 1
#else
// A counter of under 64 bits stops at the end, since the ids and the step may not fit it.
#define HAL_LOOP_START(Index, n) \
    (sizeof(Index) < 8 ? hal_clamp_count(hal_global_id(0), n) : hal_global_id(0))
#define HAL_LOOP_END(n) (n)
#define HAL_LOOP_STEP(Index, left) \
    (sizeof(Index) < 8 ? hal_clamp_count(hal_global_size(0), left) : hal_global_size(0))
#endif

#undef HAL_FOR_AS
#define HAL_FOR_AS(Index, i, n)                                                                \
    for (Index hal_inner_##i = (Index)hal_nested,                                              \
               hal_count_##i = (Index)hal_clamp_count(n, HAL_I64_MAX),                         \
               hal_end_##i = hal_inner_##i ? hal_count_##i : (Index)HAL_LOOP_END(hal_count_##i), \
               i = hal_inner_##i ? 0 : (Index)HAL_LOOP_START(Index, hal_count_##i),            \
               hal_nested = 1;                                                                 \
         (void)hal_nested, i < hal_end_##i;                                                    \
         i += hal_inner_##i ? 1 : (Index)HAL_LOOP_STEP(Index, hal_end_##i - i))
