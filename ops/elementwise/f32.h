// Makes the next header define its functions for float32 and complex64.
#include "precision.h"
#define R f32
#define Z c64
#define R_BITS u32
#define REAL(name) math_##name##_f32
#define COMPLEX(name) math_##name##_c64
#define NUMBER(x) x##f
#define R_HUGE 1.0e15f // between its inverse and this, squares are far from subnormal or infinite
#define R_RESCALE 3.0948500982134507e26f // 2^88, which brings any other number between them
#define R_RESCALE_LOG2 88
#define R_ROOT_RESCALE 17592186044416.0f // 2^44
#define R_SWAMPS_ONE 8192.0f // its square is too large for 1 to be added
#define R_ROUNDER 12582912.0f // adding 1.5 * 2^23 rounds to whole
#define R_LEAST_NORMAL 1.17549435e-38f
#define R_EXP_LIMIT 88.0f
