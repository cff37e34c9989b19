"""CUDA C's vector types and built-in functions, for the compilers that lack them."""

from collections.abc import Iterator, Set

from gpuhal.kernels import source
from gpuhal.kernels.signature import Storage
from gpuhal.kernels.user import names, vectors, warps
from gpuhal.kernels.user.foreign.code import Edit, spliced, words
from gpuhal.kernels.user.tokens import Token, Tokens, partner, split, text_at
from gpuhal.runtime.dtypes import DTYPES_BY_NAME


def _vector(name: str, element: str, lanes: int) -> Storage:
    """Unlike OpenCL's, a vector of three has no padding."""
    itemsize = DTYPES_BY_NAME[element].itemsize
    alignment = itemsize if lanes == 3 else min(itemsize * lanes, 16)
    return Storage(f"hal_cuda_{name}{lanes}", element, lanes, itemsize * lanes, alignment)


_LANES = vectors.SCALARS | {"longlong": "i64", "ulonglong": "u64"}
VECTORS = {f"{name}{n}": _vector(name, x, n) for name, x in _LANES.items() for n in (2, 3, 4)}

_SHUFFLES = ("shfl", "shfl_up", "shfl_down", "shfl_xor")
_WARP_CALLS = {
    **{f"__{kind}": f"HAL_WARP_SHUFFLE({kind}," for kind in _SHUFFLES},
    **{f"__{kind}": f"HAL_WARP_{kind.upper()}(" for kind in ("ballot", "any", "all")},
}
WARP_WORDS = frozenset(
    {*_WARP_CALLS, *(f"{x}_sync" for x in _WARP_CALLS), "__syncwarp", "__activemask"}
)

_UNARY = [*names.UNARY, "isnan", "isinf", "isfinite", "signbit"]
# C++'s overloads, which OpenCL C resolves otherwise. A call gets the prefix `hal_cuda_`.
_OVERLOADS = {
    **{name: f"(x) {name}(HAL_REAL(x, x))" for name in _UNARY},
    **{
        name: f"(x, y) {name}(HAL_REAL(x, (x) + (y)), HAL_REAL(y, (x) + (y)))"
        for name in names.BINARY
    },
    "fma": "(x, y, z) fma({})".format(", ".join(f"HAL_REAL({x}, (x) + (y) + (z))" for x in "xyz")),
    "sincos": "(x, sine, cosine) ((void)(*(sine) = sincos(x, cosine)))",
    "nearbyint": "(x) rint(HAL_REAL(x, x))",
    **{f"{n}l{x}": f"(x) ((i64){x}(HAL_REAL(x, x)))" for x in ("rint", "round") for n in ("", "l")},
}
_IN_HEADER = ("min", "max", "abs")

_ROUNDINGS = {"rn": "rint", "rz": "trunc", "ru": "ceil", "rd": "floor"}
_FLOATS = {"float": "f32", "double": "f64"}
_INTEGERS = {"int": "i32", "uint": "u32", "ll": "i64", "ull": "u64"}
_ARITHMETIC = {"add": "+", "sub": "-", "mul": "*", "div": "/"}
# For every compiler but NVIDIA's. The fast forms are as accurate as the others.
_INTRINSICS = {
    **{
        f"__{x}f": f"(x) {x}((f32)(x))" for x in names.words("exp exp10 log log2 log10 sin cos tan")
    },
    **{
        f"__{real}2{whole}_{mode}": f"(x) hal_cast({F}, {T}, {function}(({F})(x)))"
        for real, F in _FLOATS.items()
        for whole, T in _INTEGERS.items()
        for mode, function in _ROUNDINGS.items()
    },
    **{
        f"__{given}2{real}_rn": f"(x) (({F})({T})(x))"
        for real, F in _FLOATS.items()
        for given, T in (_INTEGERS | {"double": "f64"}).items()
    },
    **{
        f"__{real[0]}{name}_rn": f"(x, y) (({F})(x) {operator} ({F})(y))"
        for real, F in _FLOATS.items()
        for name, operator in _ARITHMETIC.items()
    },
    **{f"__{x[0]}sqrt_rn": f"(x) hal_sqrt({F}, x)" for x, F in _FLOATS.items()},
    **{f"__{x[0]}rcp_rn": f"(x) (1 / ({F})(x))" for x, F in _FLOATS.items()},
    **dict.fromkeys(["__fdividef", "fdividef"], "(x, y) ((f32)(x) / (f32)(y))"),
    "__powf": "(x, y) pow((f32)(x), (f32)(y))",
    "__fmaf_rn": "(x, y, z) hal_fma(f32, x, y, z)",
    "__fma_rn": "(x, y, z) hal_fma(f64, x, y, z)",
    "__frsqrt_rn": "(x) rsqrt((f32)(x))",
    "__saturatef": "(x) fmin(fmax((f32)(x), 0.0f), 1.0f)",
    "__sincosf": "(x, sine, cosine) ((void)(*(cosine) = cos((f32)(x)), *(sine) = sin((f32)(x))))",
    "__float_as_int": "(x) ((i32)hal_f32_bits(x))",
    "__int_as_float": "(x) hal_f32_from_bits((u32)(x))",
    "__ldg": "(p) (*(p))",
    "__mul24": "(x, y) ((i32)((i64)((i32)((u32)(x) << 8) >> 8) * ((i32)((u32)(y) << 8) >> 8)))",
    "__umul24": "(x, y) (((u32)(x) & 0xffffff) * ((u32)(y) & 0xffffff))",
    "__mulhi": "(x, y) ((i32)((i64)(i32)(x) * (i32)(y) >> 32))",
    "assert": "(truth) ((void)0)",
}
_ON_OPENCL = {
    "__float_as_uint": "(x) hal_f32_bits(x)",
    "__uint_as_float": "(x) hal_f32_from_bits(x)",
    "__double_as_longlong": "(x) ((i64)hal_f64_bits(x))",
    "__longlong_as_double": "(x) hal_f64_from_bits(x)",
    "__umulhi": "(x, y) hal_mul_high_u32(x, y)",
    "__umul64hi": "(x, y) hal_mul_high_u64(x, y)",
    "__popc": "(x) ((i32)popcount((u32)(x)))",
    "__popcll": "(x) ((i32)popcount((u64)(x)))",
    "__clz": "(x) ((i32)clz((u32)(x)))",
    "__clzll": "(x) ((i32)clz((u64)(x)))",
    "__ffs": "(x) ({ const u32 hal_x = (u32)(x); 32 - (i32)clz(hal_x & -hal_x); })",
    "__ffsll": "(x) ({ const u64 hal_x = (u64)(x); 64 - (i32)clz(hal_x & -hal_x); })",
    "__brev": (
        "(x) ({ u32 hal_x = (u32)(x), hal_r = 0; "
        "for (i32 hal_k = 0; hal_k < 32; ++hal_k) hal_r |= (hal_x >> hal_k & 1) << (31 - hal_k); "
        "hal_r; })"
    ),
    **dict.fromkeys(["labs", "llabs"], "(x) hal_cuda_abs((i64)(x))"),
    "umin": "(x, y) hal_least_of((u32)(x), (u32)(y))",
    "umax": "(x, y) hal_most_of((u32)(x), (u32)(y))",
}
_CONSTANTS = {
    "CUDART_INF_F": "HAL_FLOAT_INFINITY",
    "CUDART_NAN_F": "HAL_FLOAT_NAN",
    "CUDART_INF": "((f64)HAL_FLOAT_INFINITY)",
    "CUDART_NAN": "((f64)HAL_FLOAT_NAN)",
    "CUDART_PI_F": names.CONSTANTS["M_PI_F"],
    "CUDART_PI": names.CONSTANTS["M_PI"],
}


def has(name: str) -> bool:
    """Say whether CUDA has a math function, so that an author's own must be an overload of it."""
    return name in _OVERLOADS or name in _IN_HEADER or name in names.FLOAT_FUNCTIONS


def with_overloads(tokens: Tokens, own: Set[str]) -> list[Token]:
    """Make calls of math functions convert their arguments as C++ does."""
    return [
        Token(f"hal_cuda_{token.text}", token.offset)
        if (token.text in _OVERLOADS or token.text in _IN_HEADER)
        and token.text not in own
        and text_at(tokens, place + 1) == "("
        else token
        for place, token in enumerate(tokens)
    ]


def with_warp_calls(tokens: Tokens) -> list[Token]:
    """Write each shuffle and vote as a macro of cuda_warps.h, with no argument left out."""
    edits: list[Edit] = []
    for place, token in enumerate(tokens):
        if token.text not in WARP_WORDS or text_at(tokens, place + 1) != "(":
            continue
        name, stop = token.text.removesuffix("_sync"), partner(tokens, place + 1)
        if name == "__activemask":
            edits.append((place, stop + 1, words("HAL_ACTIVE_LANES", token)))
        elif name == "__syncwarp":
            edits.append(
                (place, place + 2, words("HAL_WARP_SYNC(" + "~0u" * (stop == place + 2), token))
            )
        else:
            has_mask = name != token.text
            start = _WARP_CALLS[name] + ("" if has_mask else "HAL_ACTIVE_LANES,")
            edits.append((place, place + 2, words(start, token)))
            if "shfl" in name and len(split(tokens[place + 2 : stop], ",")) == 2 + has_mask:
                edits.append((stop, stop, words(f", {warps.SIZE}", tokens[stop])))
    return spliced(tokens, edits)


def prologue(used: Set[str]) -> str:
    """Return the definitions of those of the names that are CUDA's."""
    pieces = [source.beside(__file__, "cuda.h")]
    if any(name.startswith("atomic") for name in used):
        pieces.append(source.beside(__file__, "cuda_atomics.h"))
    if used & WARP_WORDS:
        pieces.append(source.beside(__file__, "cuda_warps.h"))
    pieces.append(source.line_directive(1, "CUDA's names"))
    for name, storage in VECTORS.items():
        if {storage.spelling, f"make_{name}"} & used:
            pieces += _vector_type(name, storage)
    renamed = {f"hal_cuda_{name}": text for name, text in _OVERLOADS.items()}
    constants = {name: f" {value}" for name, value in _CONSTANTS.items()}
    for test, table in (
        ("if 1", constants),
        ("ifndef __CUDACC_RTC__", _INTRINSICS),
        ("if HAL_OPENCL", _ON_OPENCL | renamed),
    ):
        defined = [f"#undef {x}\n#define {x}{table[x]}\n" for x in sorted(used & table.keys())]
        pieces += [f"#{test}\n", *defined, "#endif\n"]
    return "".join(pieces)


def _vector_type(name: str, storage: Storage) -> Iterator[str]:
    own, lanes = storage.spelling, "xyzw"[: storage.lanes]
    native = name if "longlong" in name else name.replace("long", "longlong")
    members = f"{storage.element} {', '.join(lanes)};"
    parameters = ", ".join(f"{storage.element} {each}" for each in lanes)
    yield f"#ifdef __CUDACC_RTC__\ntypedef {native} {own};\n#else\n"
    yield f"typedef struct HAL_ALIGNED({storage.alignment}) {{ {members} }} {own};\n#endif\n"
    yield f"HAL_FUNCTION {own} hal_make_{name}({parameters}) {{\n"
    yield f"    const {own} v = {{{', '.join(lanes)}}};\n    return v;\n}}\n"
    yield f"#define make_{name} hal_make_{name}\n"
