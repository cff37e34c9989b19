// What CUDA C has and another compiler lacks, or reads otherwise. cuda_functions.py has the names
// that are defined only for a source that uses them.

// NVIDIA's hardware shifts every bit out when a count is too large, and others wrap the count.
#ifdef __CUDACC_RTC__
#define HAL_SHIFT(x, op, count, times, is_right) ((x) op (count))
#define HAL_SHIFT_ONCE HAL_SHIFT
#else
#define HAL_WIDTH(x) (8 * sizeof(+(x)))
#define HAL_SHIFT(x, op, count, times, is_right)                                \
    ((u32)(count) < HAL_WIDTH(x)                  ? ((x) op (count))            \
     : is_right && (__typeof__(+(x)))-1 < 1       ? ((x) op (HAL_WIDTH(x) - 1)) \
                                                  : ((x) times 0))
#define HAL_SHIFT_ONCE(x, op, count, times, is_right) \
    ({ const u32 hal_count = (u32)(count); HAL_SHIFT(x, op, hal_count, times, is_right); })
#endif

#if HAL_OPENCL
#define HAL_OVERLOADED __attribute__((overloadable))
#define signed // a parameter's `char` has a sign here, and `signed char` would be another type
#define __syncthreads() hal_barrier()
#define __threadfence() mem_fence(CLK_GLOBAL_MEM_FENCE | CLK_LOCAL_MEM_FENCE)
#define __threadfence_block() __threadfence()

// C++ converts the arguments of `sqrt(2)` and `max(n, 0u)`, where OpenCL C finds them ambiguous.
#if HAL_HAS_FP64
typedef f64 hal_widest_float;
f64 HAL_OVERLOADED hal_real(f64);
#else
typedef f32 hal_widest_float;
#endif
f32 HAL_OVERLOADED hal_real(f32);
#define HAL_DEFINE_INTEGER_MATH(T, absolute)                                       \
    hal_widest_float HAL_OVERLOADED hal_real(T);                                   \
    HAL_FUNCTION HAL_OVERLOADED T hal_least_of(T a, T b) { return b < a ? b : a; } \
    HAL_FUNCTION HAL_OVERLOADED T hal_most_of(T a, T b) { return a < b ? b : a; }  \
    HAL_FUNCTION HAL_OVERLOADED T hal_cuda_abs(T x) { return absolute; }
#define HAL_DEFINE_FLOAT_MATH(T)                                                \
    HAL_FUNCTION HAL_OVERLOADED T hal_least_of(T a, T b) { return fmin(a, b); } \
    HAL_FUNCTION HAL_OVERLOADED T hal_most_of(T a, T b) { return fmax(a, b); }  \
    HAL_FUNCTION HAL_OVERLOADED T hal_cuda_abs(T x) { return fabs(x); }
HAL_DEFINE_INTEGER_MATH(i32, x < 0 ? -x : x)
HAL_DEFINE_INTEGER_MATH(i64, x < 0 ? -x : x)
HAL_DEFINE_INTEGER_MATH(u32, x)
HAL_DEFINE_INTEGER_MATH(u64, x)
HAL_DEFINE_FLOAT_MATH(f32)
HAL_IF_FP64(HAL_DEFINE_FLOAT_MATH(f64))
#define HAL_REAL(x, like) ((__typeof__(hal_real(like)))(x))
#define HAL_IN_COMMON_TYPE(f, a, b) f((__typeof__((a) + (b)))(a), (__typeof__((a) + (b)))(b))
#define hal_cuda_min(a, b) HAL_IN_COMMON_TYPE(hal_least_of, a, b)
#define hal_cuda_max(a, b) HAL_IN_COMMON_TYPE(hal_most_of, a, b)
#endif
