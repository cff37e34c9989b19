// Vectors of W that fill a cache line, for a CPU. Left to itself, Clang uses at most half of an
// AVX-512 register. On a narrower processor it splits each vector, and the bits are the same.
#include "shuffles.h"

#if HAL_CPU
#if HAL_BITS(W) == 32
#define VECTOR_LANES 16
typedef i32 Indices __attribute__((ext_vector_type(VECTOR_LANES)));
#else
#define VECTOR_LANES 8
typedef i64 Indices __attribute__((ext_vector_type(VECTOR_LANES)));
#endif
typedef W Vector __attribute__((ext_vector_type(VECTOR_LANES)));
typedef Vector UnalignedVector HAL_ALIGNED(sizeof(W));

// Whether there are 32 registers that each hold a vector.
#if HAL_HOST_CLANG && defined(__AVX512F__)
#define WIDE_REGISTERS 1
#else
#define WIDE_REGISTERS 0
#endif

HAL_FUNCTION Vector vector_at(HAL_GLOBAL const W *x) {
    return *(HAL_GLOBAL const UnalignedVector *)x;
}

HAL_FUNCTION Vector fma_lanes(Vector a, Vector b, Vector c) {
#if HAL_HOST_CLANG && (defined(__FMA__) || defined(__aarch64__))
#pragma clang fp contract(on) // Clang 14 has no built-in fma for vectors
    return a * b + c;
#else
    HAL_EACH(j, VECTOR_LANES) c[j] = hal_fma(W, a[j], b[j], c[j]);
    return c;
#endif
}

#if WIDE_REGISTERS
// This is one instruction here, and it uses only an index's low bits.
#if HAL_BITS(W) == 32
#define permuted(x, from) __builtin_ia32_permvarsf512(x, from)
#else
#define permuted(x, from) __builtin_ia32_permvardf512(x, from)
#endif

// Transpose VECTOR_LANES vectors in place.
HAL_FUNCTION void transpose(Vector *square) { TRANSPOSE(Vector, square, VECTOR_LANES); }
#endif
#endif
