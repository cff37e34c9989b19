"""C's everyday names, which each platform has only some of. A source gets those that it uses."""

import math
import re
from collections.abc import Iterator, Set

from gpuhal.kernels.signature import INTEGER_ALIASES


def words(text: str) -> list[str]:
    return text.split()


_MATH_CONSTANTS = {
    "M_E": math.e,
    "M_LOG2E": 1.4426950408889634,
    "M_LOG10E": 0.4342944819032518,
    "M_LN2": 0.6931471805599453,
    "M_LN10": 2.302585092994046,
    "M_PI": math.pi,
    "M_PI_2": math.pi / 2,
    "M_PI_4": math.pi / 4,
    "M_1_PI": 0.3183098861837907,
    "M_2_PI": 0.6366197723675814,
    "M_2_SQRTPI": 1.1283791670955126,
    "M_SQRT2": math.sqrt(2),
    "M_SQRT1_2": math.sqrt(0.5),
}
CONSTANTS = {
    **{name: repr(value) for name, value in _MATH_CONSTANTS.items()},
    **{f"{name}_F": f"{value!r}f" for name, value in _MATH_CONSTANTS.items()},
    **dict.fromkeys(["INFINITY", "HUGE_VALF", "HUGE_VAL"], "HAL_FLOAT_INFINITY"),
    "NAN": "HAL_FLOAT_NAN",
    "NULL": "0",
    **dict.fromkeys(["FLT_MAX", "MAXFLOAT"], "0x1.fffffep127f"),
    "FLT_MIN": "0x1p-126f",
    "FLT_EPSILON": "0x1p-23f",
    "DBL_MAX": "0x1.fffffffffffffp1023",
    "DBL_MIN": "0x1p-1022",
    "DBL_EPSILON": "0x1p-52",
    "CHAR_BIT": "8",
    **dict.fromkeys(["SCHAR_MIN", "INT8_MIN"], "(-128)"),
    **dict.fromkeys(["SCHAR_MAX", "INT8_MAX"], "127"),
    **dict.fromkeys(["UCHAR_MAX", "UINT8_MAX"], "255"),
    **dict.fromkeys(["SHRT_MIN", "INT16_MIN"], "(-32768)"),
    **dict.fromkeys(["SHRT_MAX", "INT16_MAX"], "32767"),
    **dict.fromkeys(["USHRT_MAX", "UINT16_MAX"], "65535"),
    **dict.fromkeys(["INT_MIN", "INT32_MIN"], "(-2147483647 - 1)"),
    **dict.fromkeys(["INT_MAX", "INT32_MAX"], "2147483647"),
    **dict.fromkeys(["UINT_MAX", "UINT32_MAX"], "4294967295u"),
    **dict.fromkeys(["LONG_MIN", "LLONG_MIN", "INT64_MIN"], "(-9223372036854775807 - 1)"),
    **dict.fromkeys(["LONG_MAX", "LLONG_MAX", "INT64_MAX"], "9223372036854775807"),
    **dict.fromkeys(["ULONG_MAX", "ULLONG_MAX", "UINT64_MAX"], "18446744073709551615u"),
}

# OpenCL overloads C's functions, and lacks the names that end in f.
UNARY = words(
    "acos acosh asin asinh atan atanh cbrt ceil cos cosh cospi erf erfc exp exp10 exp2 expm1 fabs "
    "floor ilogb lgamma log log10 log1p log2 logb rint round rsqrt sin sinh sinpi sqrt tan tanh "
    "tgamma trunc"
)
BINARY = words("atan2 copysign fdim fmax fmin fmod hypot nextafter pow remainder")
FLOAT_FUNCTIONS = {
    **{f"{name}f": f"(x) {name}((f32)(x))" for name in UNARY},
    **{f"{name}f": f"(x, y) {name}((f32)(x), (f32)(y))" for name in BINARY},
    **{f"{name}f": f"(x, y) {name}((f32)(x), y)" for name in ("frexp", "ldexp", "modf")},
    **{
        f"{n}l{name}f": f"(x) ((i64){name}((f32)(x)))"
        for name in ("rint", "round")
        for n in ("", "l")
    },
    "fmaf": "(x, y, z) fma((f32)(x), (f32)(y), (f32)(z))",
    "nearbyintf": "(x) rint((f32)(x))",
    "scalbnf": "(x, y) ldexp((f32)(x), y)",
    "sincosf": "(x, sine, cosine) ((void)(*(sine) = sincos((f32)(x), cosine)))",
}

# OpenCL's own `abs` returns an unsigned type, so that `abs(a) - b` is never negative.
_SIGNED_ABS = """
#if HAL_OPENCL && defined(__clang__)
#define HAL_DEFINE_ABS(T, value) HAL_FUNCTION __attribute__((overloadable)) T hal_c_abs(T x) { \\
    return value; }
HAL_DEFINE_ABS(i32, x < 0 ? -x : x) HAL_DEFINE_ABS(i64, x < 0 ? -x : x)
HAL_DEFINE_ABS(u32, x) HAL_DEFINE_ABS(u64, x)
HAL_DEFINE_ABS(f32, hal_abs(f32, x)) HAL_IF_FP64(HAL_DEFINE_ABS(f64, hal_abs(f64, x)))
#undef abs
#define abs hal_c_abs
#endif
"""
_VECTOR_TYPE = re.compile(r"(u?(char|short|int|long)|float|double|half)(2|3|4|8|16)(?!\d|_t\b)")

_OTHER_BUILT_INS = words(
    "abs abs_diff acospi add_sat all any asinpi atan2pi atanpi barrier bitselect clamp clz cross "
    "degrees dim3 distance dot erfcinv erfcx erfinv fma fract frexp hadd half isequal isfinite "
    "isgreater isinf isless isnan isnormal j0 j1 jn labs ldexp length llabs llmax llmin llrint "
    "llround lrint lround mad mad24 mad_hi max maxmag min minmag mix modf mul24 mul_hi nan "
    "nearbyint norm norm3d normalize normcdf normcdfinv popcount pown powr prefetch radians rcbrt "
    "remquo rhypot rootn rotate saturate scalbn select shuffle sign signbit sincos sincospi "
    "smoothstep step sub_sat tanpi umax umin upsample y0 y1 yn"
)
_BUILT_INS = {*UNARY, *BINARY, *_OTHER_BUILT_INS}
_TAKEN = {*CONSTANTS, *INTEGER_ALIASES, *_BUILT_INS, *(f"{name}f" for name in _BUILT_INS)}


def is_taken(name: str) -> bool:
    """Say whether some platform defines a name, so that a source's own definition would clash."""
    return name in _TAKEN or bool(_VECTOR_TYPE.fullmatch(name.removeprefix("make_")))


def definitions(used: Set[str]) -> Iterator[str]:
    """Yield the C that defines those of the names that a platform may lack."""
    for name in sorted(used):
        if name == "NAN":  # PoCL's own is not a constant expression
            yield f"#undef NAN\n#define NAN {CONSTANTS[name]}\n"
        elif name in CONSTANTS:
            yield f"#ifndef {name}\n#define {name} {CONSTANTS[name]}\n#endif\n"
        elif name in INTEGER_ALIASES:  # a macro, since a typedef could clash with the platform's
            yield f"#define {name} {INTEGER_ALIASES[name]}\n"
        elif name in FLOAT_FUNCTIONS:
            yield f"#if HAL_OPENCL\n#undef {name}\n#define {name}{FLOAT_FUNCTIONS[name]}\n#endif\n"
        elif name == "abs" and not any(map(_VECTOR_TYPE.search, used)):
            yield _SIGNED_ABS
