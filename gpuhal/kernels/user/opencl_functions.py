"""OpenCL C's built-in functions, for platforms whose language is C++.

Each is a macro over opencl_functions.h, and a source gets only those that it names. They take
scalars and vectors alike, and follow OpenCL's rules where CUDA has a function of the same name.
"""

import re
from collections.abc import Iterator, Set

from gpuhal.kernels.user import names
from gpuhal.kernels.user.vectors import LANES, SCALARS

_PI = "(T)3.141592653589793"
_BITS = "hal_limits<T>::bits"

# Expressions in x, y and z, which are scalars of the type T.
_OF_EACH_LANE = {
    **{name: f"{name}(x)" for name in names.UNARY},
    **{name: f"{name}(x, y)" for name in names.BINARY},
    **{f"{name}pi": f"{name}(x) / {_PI}" for name in ("acos", "asin", "atan")},
    **{name: f"(bool){name}(x)" for name in ("isfinite", "isinf", "isnan", "signbit")},
    "atan2pi": f"atan2(x, y) / {_PI}",
    "tanpi": "sinpi(x) / cospi(x)",
    "fma": "fma(x, y, z)",
    "mad": "x * y + z",
    "powr": "x < 0 || isnan(y * log2(x)) ? (T)HAL_FLOAT_NAN : pow(fabs(x), y)",
    "maxmag": "fabs(x) > fabs(y) ? x : fabs(y) > fabs(x) ? y : fmax(x, y)",
    "minmag": "fabs(x) < fabs(y) ? x : fabs(y) < fabs(x) ? y : fmin(x, y)",
    "degrees": "x * (T)57.29577951308232",
    "radians": "x * (T)0.017453292519943295",
    "sign": "x > 0 ? (T)1 : x < 0 ? (T)-1 : x == 0 ? x : (T)0",
    "step": "(T)(y < x ? 0 : 1)",
    "mix": "x + (y - x) * z",
    "smoothstep": "(z = fmin(fmax((z - x) / (y - x), (T)0), (T)1), z * z * (3 - 2 * z))",
    "min": "hal_lesser(x, y)",
    "max": "hal_greater(x, y)",
    "clamp": "hal_lesser(hal_greater(x, y), z)",
    "abs": "hal_magnitude(x)",
    "abs_diff": "(hal_unsigned<T>)(x > y ? (u64)x - (u64)y : (u64)y - (u64)x)",
    "add_sat": "hal_saturating_add(x, y)",
    "sub_sat": "hal_saturating_sub(x, y)",
    "mad_sat": "hal_saturating_mad(x, y, z)",
    "hadd": "(T)((x >> 1) + (y >> 1) + (x & y & 1))",
    "rhadd": "(T)((x >> 1) + (y >> 1) + ((x | y) & 1))",
    "clz": f"(T)(__clzll((i64)(u64)hal_bits(x)) - 64 + {_BITS})",
    "popcount": "(T)__popcll(hal_bits(x))",
    "mul_hi": "hal_high_half(x, y)",
    "mad_hi": "(T)((u64)hal_high_half(x, y) + (u64)z)",
    "mul24": "(T)((u32)x * (u32)y)",
    "mad24": "(T)((u32)x * (u32)y + (u32)z)",
    "rotate": "hal_rotated(x, y)",
    "bitselect": (
        "hal_as<T>((hal_unsigned<T>)((hal_bits(x) & ~hal_bits(z)) | (hal_bits(y) & hal_bits(z))))"
    ),
    "isequal": "x == y",
    "isnotequal": "x != y",
    "isgreater": "x > y",
    "isgreaterequal": "x >= y",
    "isless": "x < y",
    "islessequal": "x <= y",
    "islessgreater": "x < y || x > y",
    "isordered": "x == x && y == y",
    "isunordered": "x != x || y != y",
    "isnormal": "isfinite(x) && fabs(x) >= (T)(sizeof(T) == 4 ? 0x1p-126 : 0x1p-1022)",
}
# The fast forms may be as accurate as the others.
_FAST = {"divide": "x / y", "recip": "1 / x"} | {
    name: _OF_EACH_LANE[name]
    for name in names.words("cos exp exp2 exp10 log log2 log10 powr rsqrt sin sqrt tan")
}
_OF_EACH_LANE |= {f"{kind}_{name}": x for kind in ("native", "half") for name, x in _FAST.items()}

# Expressions in x and the int n, which a float32 may be unable to hold.
_WITH_INT = {
    "ldexp": "ldexp(x, n)",
    "pown": "1.0 * (T)n == n ? pow(x, (T)n) : (T)pow(1.0 * x, 1.0 * n)",
    "rootn": "(T)(n % 2 ? copysign(pow(fabs(1.0 * x), 1.0 / n), 1.0 * x) : pow(1.0 * x, 1.0 / n))",
}

# What these return, and what they store through their second argument.
_OF_TWO_RESULTS = {
    "sincos": ("sin(x)", "cos(x)"),
    "modf": ("copysign(isinf(x) ? (T)0 : x - trunc(x), x)", "trunc(x)"),
    "fract": (
        "x != x ? x : isinf(x) ? copysign((T)0, x) : fmin(x - floor(x), nextafter((T)1, (T)0))",
        "floor(x)",
    ),
    "frexp": (
        "x != 0 && isfinite(x) ? ldexp(x, -ilogb(x) - 1) : x",
        "x != 0 && isfinite(x) ? ilogb(x) + 1 : 0",
    ),
}

_GEOMETRY = {
    "length": "(v) hal_length(v)",
    "distance": "(a, b) hal_length((a) - (b))",
    "normalize": "(v) hal_normalized(v)",
}
_VALUE, _WORD = "(decltype(+*(p)))", "(decltype(+*hal_word(p)))"
_ATOMICS = {
    **{
        name: f"(p, x) ({_VALUE}atomic{name.title()}(hal_word(p), {_WORD}(x)))"
        for name in ("add", "and", "or", "xor")
    },
    **{name: f"(p, x) atomic{name.title()}(hal_plain(p), {_VALUE}(x))" for name in ("min", "max")},
    "sub": f"(p, x) ({_VALUE}atomicAdd(hal_word(p), 0 - {_WORD}(x)))",
    "inc": f"(p) ({_VALUE}atomicAdd(hal_word(p), {_WORD}1))",
    "dec": f"(p) ({_VALUE}atomicAdd(hal_word(p), ~{_WORD}0))",
    "xchg": "(p, x) hal_atomic_exchange(p, x)",
    "cmpxchg": f"(p, old, x) ({_VALUE}atomicCAS(hal_word(p), {_WORD}(old), {_WORD}(x)))",
}
# What follows the name in its `#define`.
_MACROS = {
    **_GEOMETRY,
    **{f"fast_{name}": text for name, text in _GEOMETRY.items()},
    **{f"{kind}_{name}": x for kind in ("atomic", "atom") for name, x in _ATOMICS.items()},
    **dict.fromkeys(["mem_fence", "read_mem_fence", "write_mem_fence"], "(flags) __threadfence()"),
    "dot": "(a, b) hal_dot(a, b)",
    "cross": "(a, b) hal_cross(a, b)",
    "select": "(a, b, test) hal_select(a, b, test)",
    "any": "(v) ((int)(hal_count_negative(v) > 0))",
    "all": "(v) hal_all_negative(v)",
    "shuffle": "(v, order) hal_permuted(v, order)",
    "shuffle2": "(a, b, order) hal_permuted(a, b, order)",
    "upsample": "(high, low) hal_upsample(high, low)",
    "vec_step": "(x) (sizeof(x) / sizeof(hal_shape<__typeof__(x)>::Lane))",
    "get_global_id": "(axis) ((size_t)hal_global_id(axis))",
    "get_global_size": "(axis) ((size_t)hal_global_size(axis))",
    "get_global_offset": "(axis) ((size_t)0)",
    "get_local_id": "(axis) ((size_t)hal_local_id(axis))",
    "get_local_size": "(axis) ((size_t)hal_local_size(axis))",
    "get_group_id": "(axis) ((size_t)hal_group_id(axis))",
    "get_num_groups": "(axis) ((size_t)hal_group_count(axis))",
    "barrier": "(flags) hal_barrier()",
    "async_work_group_copy": "(to, from, count, event) hal_group_copy(to, from, count, event)",
    "wait_group_events": "(count, events) ((void)(events), hal_barrier())",
    "prefetch": "(p, count) ((void)0)",
    "CLK_LOCAL_MEM_FENCE": " 1",
    "CLK_GLOBAL_MEM_FENCE": " 2",
    "cl_mem_fence_flags": " u32",
    "event_t": " i32",
    "half": " f16",
    "ptrdiff_t": " i64",
    "intptr_t": " i64",
    "uintptr_t": " u64",
}
_TYPE = f"({'|'.join(SCALARS)})({'|'.join(map(str, LANES))})?"
_CONVERT = re.compile(f"convert_{_TYPE}(_sat)?(?:_(rt[ezpn]))?")
_REINTERPRET = re.compile(f"as_{_TYPE}")
_LOAD_OR_STORE = re.compile(r"(vload|vstore)(?:(a)?_half|(?=\d))(2|3|4|8|16)?(?:_rte)?")
_FUNCTOR = (
    "struct {} {{ template <class T> HAL_FUNCTION auto operator()({}) const {{ return {}; }} }};\n"
)


def definitions(used: Set[str]) -> Iterator[str]:
    """Yield the C++ that defines those of the names that are OpenCL's."""
    macros = {name: text for name in sorted(used) if (text := _macro(name))}
    for name in macros:
        if name in _OF_EACH_LANE:
            yield _functor(f"hal_opencl_{name}", _OF_EACH_LANE[name])
        if name in _WITH_INT:
            yield _FUNCTOR.format(f"hal_opencl_{name}", "T x, int n", _WITH_INT[name])
        for place, expression in enumerate(_OF_TWO_RESULTS.get(name, ())):
            yield _functor(f"hal_opencl_{name}{place}", expression)
    # These come last, so that the expressions above call the platform's own functions.
    for name, text in macros.items():
        yield f"#undef {name}\n#define {name}{text}\n"


def _functor(name: str, expression: str) -> str:
    parameters = [f"T {each}" for each in "xyz" if re.search(rf"\b{each}\b", expression)]
    return _FUNCTOR.format(name, ", ".join(parameters), expression)


def _macro(name: str) -> str | None:
    if name in _OF_EACH_LANE:
        return f"(...) hal_map(hal_opencl_{name}(), __VA_ARGS__)"
    if name in _WITH_INT:
        return f"(...) hal_map_with_int(hal_opencl_{name}(), __VA_ARGS__)"
    if name in _OF_TWO_RESULTS:
        return f"(...) hal_map_two(hal_opencl_{name}0(), hal_opencl_{name}1(), __VA_ARGS__)"
    if match := _CONVERT.fullmatch(name):
        options = (
            f"{SCALARS[match[1]]}, {int(bool(match[3]))}, hal_{match[4] or 'default_rounding'}"
        )
        return f"(x) hal_map(hal_convert<{options}>(), x)"
    if match := _REINTERPRET.fullmatch(name):
        lane = SCALARS[match[1]]
        return f"(x) (hal_as<{f'hal_vector<{lane}, {match[2]}>' if match[2] else lane}>(x))"
    if match := _LOAD_OR_STORE.fullmatch(name):
        lanes = int(match[3] or 1)
        step = 4 if match[2] and lanes == 3 else lanes
        return f"(...) (hal_{match[1]}<{lanes}, {step}>(__VA_ARGS__))"
    return _MACROS.get(name)
