// Makes the next header define its functions for float64 and complex128. See f32.h.
#include "precision.h"
#define R f64
#define Z c128
#define R_BITS u64
#define REAL(name) math_##name##_f64
#define COMPLEX(name) math_##name##_c128
#define NUMBER(x) x
#define R_HUGE 1.0e150
#define R_RESCALE 4.149515568880993e180 // 2^600
#define R_RESCALE_LOG2 600
#define R_ROOT_RESCALE 2.037035976334486e90 // 2^300
#define R_SWAMPS_ONE 268435456.0
#define R_ROUNDER 6755399441055744.0
#define R_LEAST_NORMAL 2.2250738585072014e-308
#define R_EXP_LIMIT 709.0
