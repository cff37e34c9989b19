// The headers of floats are written once, for a real type R and its complex type Z. Each is read
// after f32.h or f64.h, and a fused kernel may read it after both.
#undef R
#undef Z
#undef R_BITS
#undef REAL
#undef COMPLEX
#undef NUMBER
#undef R_HUGE
#undef R_RESCALE
#undef R_RESCALE_LOG2
#undef R_ROOT_RESCALE
#undef R_SWAMPS_ONE
#undef R_ROUNDER
#undef R_LEAST_NORMAL
#undef R_EXP_LIMIT

#define MATH(T, name) HAL_JOIN(math_##name##_, HAL_WIDE(T))
#define MATH_STORED(T, name) HAL_JOIN(math_##name##_, T) // a narrow float has its own
#define R_INFINITY ((R)HAL_INFINITY)
#define R_NAN ((R)HAL_NAN)
#define R_PI NUMBER(3.141592653589793)
#define R_LN2 NUMBER(0.6931471805599453)
#define R_LOG2_E NUMBER(1.4426950408889634)
#define R_LOG10_E NUMBER(0.4342944819032518)
