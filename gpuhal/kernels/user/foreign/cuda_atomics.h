// CUDA's atomics in OpenCL C, for global and for local memory.
#if HAL_OPENCL
#define HAL_DEFINE_CUDA_ATOMIC(name, Space, T, call) \
    HAL_FUNCTION HAL_OVERLOADED T name(volatile Space T *p, T x) { return call(p, x); }
// `next` is the new value, given `old` and `x`. The first guess is no load, which would race.
#define HAL_DEFINE_CUDA_LOOP(name, Space, T, Word, exchange, next)                  \
    HAL_FUNCTION HAL_OVERLOADED T name(volatile Space T *p, T x) {                  \
        union { T value; Word bits; } seen, wanted;                                 \
        Word expected;                                                              \
        seen.bits = 0;                                                              \
        do {                                                                        \
            const T old = seen.value;                                               \
            (void)old;                                                              \
            expected = seen.bits;                                                   \
            wanted.value = next;                                                    \
            seen.bits = exchange((volatile Space Word *)p, expected, wanted.bits);  \
        } while (seen.bits != expected);                                            \
        return seen.value;                                                          \
    }
#define HAL_DEFINE_CUDA_INTEGER_ATOMICS(Space, T, prefix)                           \
    HAL_DEFINE_CUDA_ATOMIC(atomicAdd, Space, T, prefix##_add)                       \
    HAL_DEFINE_CUDA_ATOMIC(atomicSub, Space, T, prefix##_sub)                       \
    HAL_DEFINE_CUDA_ATOMIC(atomicExch, Space, T, prefix##_xchg)                     \
    HAL_DEFINE_CUDA_ATOMIC(atomicMin, Space, T, prefix##_min)                       \
    HAL_DEFINE_CUDA_ATOMIC(atomicMax, Space, T, prefix##_max)                       \
    HAL_DEFINE_CUDA_ATOMIC(atomicAnd, Space, T, prefix##_and)                       \
    HAL_DEFINE_CUDA_ATOMIC(atomicOr, Space, T, prefix##_or)                         \
    HAL_DEFINE_CUDA_ATOMIC(atomicXor, Space, T, prefix##_xor)                       \
    HAL_FUNCTION HAL_OVERLOADED T atomicCAS(volatile Space T *p, T expected, T x) { \
        return prefix##_cmpxchg(p, expected, x);                                    \
    }
#define HAL_DEFINE_CUDA_ATOMICS_32(Space)                                                    \
    HAL_DEFINE_CUDA_INTEGER_ATOMICS(Space, i32, atomic)                                      \
    HAL_DEFINE_CUDA_INTEGER_ATOMICS(Space, u32, atomic)                                      \
    HAL_DEFINE_CUDA_LOOP(atomicExch, Space, f32, u32, atomic_cmpxchg, x)                     \
    HAL_DEFINE_CUDA_LOOP(atomicAdd, Space, f32, u32, atomic_cmpxchg, old + x)                \
    HAL_DEFINE_CUDA_LOOP(atomicInc, Space, u32, u32, atomic_cmpxchg, old >= x ? 0 : old + 1) \
    HAL_DEFINE_CUDA_LOOP(atomicDec, Space, u32, u32, atomic_cmpxchg, !old || old > x ? x : old - 1)
HAL_DEFINE_CUDA_ATOMICS_32(__global)
HAL_DEFINE_CUDA_ATOMICS_32(__local)
#if HAL_HAS_ATOMIC64
HAL_DEFINE_CUDA_INTEGER_ATOMICS(__global, i64, atom)
HAL_DEFINE_CUDA_INTEGER_ATOMICS(__global, u64, atom)
HAL_DEFINE_CUDA_INTEGER_ATOMICS(__local, i64, atom)
HAL_DEFINE_CUDA_INTEGER_ATOMICS(__local, u64, atom)
#if HAL_HAS_FP64
HAL_DEFINE_CUDA_LOOP(atomicAdd, __global, f64, u64, atom_cmpxchg, old + x)
HAL_DEFINE_CUDA_LOOP(atomicAdd, __local, f64, u64, atom_cmpxchg, old + x)
#endif
#endif
#endif
