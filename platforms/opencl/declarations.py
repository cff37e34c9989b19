"""Declarations of the OpenCL built-ins that a source names, to stand in for Clang's `opencl-c.h`.

PoCL takes longer to parse that header than to compile a small kernel. A function is declared here
with all of its overloads or not at all, so a call means what it would mean with the header.
"""

import re
from collections.abc import Iterator

SKIP_HEADER = "-D_OPENCL_H_"
"""The option that defines the header's include guard."""

_WIDTHS = ("", "2", "3", "4", "8", "16")
_INTEGERS = ("char", "uchar", "short", "ushort", "int", "uint", "long", "ulong")
_FLOATS = ("float", "double")
_PURE = "__attribute__((overloadable, const))"
_IMPURE = "__attribute__((overloadable))"


def _over_vectors(types: tuple[str, ...], *parameters: str) -> Iterator[str]:
    """In `parameters`, V is the scalar or vector type, and S its elements' type."""
    for scalar in types:
        for vector in (scalar + width for width in _WIDTHS):
            for each in parameters:
                yield f"{vector} {_PURE} NAME({each.replace('V', vector).replace('S', scalar)});"


def _atomics(types: tuple[str, ...], operands: int) -> Iterator[str]:
    for each in types:
        for space in "__global", "__local":
            yield f"{each} {_IMPURE} NAME(volatile {space} {each} *{f', {each}' * operands});"


def _table() -> Iterator[tuple[str, Iterator[str] | list[str]]]:
    """Yield names, with the overloads that each of them has."""
    yield (
        "acos acosh asin asinh atan atanh cbrt ceil cos cosh cospi erf erfc exp exp2 expm1 fabs "
        "floor log log10 log1p log2 rint round rsqrt sin sinh sinpi sqrt tan tanh trunc",
        _over_vectors(_FLOATS, "V"),
    )
    yield "atan2 copysign fmod hypot nextafter pow remainder", _over_vectors(_FLOATS, "V, V")
    yield "fma", _over_vectors(_FLOATS, "V, V, V")
    yield "fmax fmin", _over_vectors(_FLOATS, "V, V", "V, S")
    yield "max min", _over_vectors(_INTEGERS + _FLOATS, "V, V", "V, S")
    yield "clz popcount", _over_vectors(_INTEGERS, "V")
    yield "mul_hi", _over_vectors(_INTEGERS, "V, V")
    yield (
        "get_global_id get_global_size get_group_id get_local_id get_local_size get_num_groups",
        [f"size_t {_PURE} NAME(uint);"],
    )
    yield "barrier", ["void __attribute__((overloadable, convergent)) NAME(cl_mem_fence_flags);"]
    for prefix, types in ("atomic", ("int", "uint")), ("atom", ("int", "uint", "long", "ulong")):
        yield f"{prefix}_add {prefix}_max {prefix}_min", _atomics(types, 1)
        yield f"{prefix}_cmpxchg", _atomics(types, 2)
    spaces = "__global", "__local", "__private"
    yield (
        "vload_half",
        [f"float {_IMPURE} NAME(size_t, const {each} half *);" for each in (*spaces, "__constant")],
    )
    yield (
        "vstore_half_rte",
        [f"void {_IMPURE} NAME({x}, size_t, {each} half *);" for each in spaces for x in _FLOATS],
    )


# The rest of OpenCL C 1.2's functions, and the ways in which a source can reach more of them.
_NEEDS_HEADER = re.compile(
    r"""\bcl_khr_fp16\b | \#\s*include | \b(?:
        (?:async_work_group|atom|atomic|convert|fast|half|native|sub_group)_\w+
        | get_(?:global|image|max_sub|num_sub|sub_group|work)_\w+
        | (?:read|write)_(?:image\w+|mem_fence) | v(?:load|store)\w+
        | (?:acos|asin|atan|atan2|tan)pi
        | is(?:finite|inf|nan|normal|(?:not)?equal|(?:un)?ordered|(?:less|greater)\w*)
        | abs | abs_diff | add_sat | all | any | bitselect | clamp | cross | degrees | distance
        | dot | exp10 | fdim | fract | frexp | r?hadd | i?logb | ldexp | length | lgamma(?:_r)?
        | mad(?:24|_hi|_sat)? | m(?:ax|in)mag | mem_fence | mix | modf | mul24 | nan | normalize
        | pow[nr] | prefetch | printf | radians | remquo | rootn | rotate | select | shuffle2?
        | sign | signbit | sincos | (?:smooth)?step | sub_sat | tgamma | upsample
        | wait_group_events
    )(?=\s*\()""",
    re.VERBOSE,
)


def for_source(source: str) -> str | None:
    """Return the declarations to put before a source, or None if it needs the whole header."""
    words = set(re.findall(r"\w+", source))
    declared, lines = set(), ["#pragma OPENCL EXTENSION cl_khr_fp64 : enable"]
    for names, overloads in _table():
        if named := sorted(words.intersection(names.split())):
            declared.update(named)
            text = " ".join(overloads)
            lines += [text.replace("NAME", name) for name in named]
    if not declared.issuperset(_NEEDS_HEADER.findall(source)):
        return None
    return "\n".join([*lines, "#line 1\n"])
