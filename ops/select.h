// Structs are chosen a member at a time: hiprtc compiles `?:` on whole ones to use scratch memory.
#if HAL_KIND(T) == HAL_COMPLEX
#define CHOOSE(out, cond, x, y) out.re = cond ? x.re : y.re, out.im = cond ? x.im : y.im;
#elif HAL_BITS(T) == 128
#define CHOOSE(out, cond, x, y) out.low = cond ? x.low : y.low, out.high = cond ? x.high : y.high;
#else
#define CHOOSE(out, cond, x, y) out = cond ? x : y;
#endif
