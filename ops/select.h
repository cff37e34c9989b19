// A CPU vectorises only `?:`. For structs, hiprtc compiles that to use scratch memory.
#if HAL_CPU
#define CHOOSE(out, cond, x, y) out = cond ? x : y;
#else
#define CHOOSE(out, cond, x, y) if (cond) out = x; else out = y;
#endif
