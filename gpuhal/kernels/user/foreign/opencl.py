"""Putting a kernel in OpenCL C 1.2 into the dialect."""

from collections.abc import Iterator, Sequence, Set

from gpuhal.hal import Dim3
from gpuhal.kernels import signature
from gpuhal.kernels.signature import Storage
from gpuhal.kernels.user import names, operands, vectors
from gpuhal.kernels.user.declarations import Declaration
from gpuhal.kernels.user.foreign import common, divergence
from gpuhal.kernels.user.foreign.code import Code, Edit, declarators, spliced, words
from gpuhal.kernels.user.foreign.common import Translation
from gpuhal.kernels.user.tokens import Token, Tokens, is_member, partner, split, text_at, texts

_EXTENSIONS = names.words(
    "byte_addressable_store global_int32_base_atomics global_int32_extended_atomics "
    "local_int32_base_atomics local_int32_extended_atomics int64_base_atomics "
    "int64_extended_atomics"
)
PREDEFINED = {
    "__OPENCL_VERSION__": "120",
    "__OPENCL_C_VERSION__": "120",
    "__ENDIAN_LITTLE__": "1",
    **{f"CL_VERSION_1_{minor}": f"1{minor}0" for minor in range(3)},
    **{f"cl_khr_{name}": "1" for name in _EXTENSIONS},
}

_CPP_WORDS = names.words(
    "and and_eq bitand bitor catch class compl concept decltype delete explicit export friend "
    "mutable namespace new not not_eq operator or or_eq protected public requires template this "
    "throw try typeid typename using virtual xor xor_eq threadIdx blockIdx blockDim gridDim"
)
_SPELLINGS = {
    **{name: f"{name}_" for name in _CPP_WORDS},
    **{f"__{name}": name for name in ("kernel", "local", "constant")},
    **dict.fromkeys(["global", "__global"], "HAL_GLOBAL"),
    **dict.fromkeys(["private", "__private", "register"], ""),
    **dict.fromkeys(["restrict", "__restrict", "__restrict__"], "HAL_RESTRICT"),
    "_Bool": "bool",
    "CHAR_MIN": "SCHAR_MIN",
    "CHAR_MAX": "SCHAR_MAX",
}
_LINKAGE = {"static", "inline", "__inline", "__inline__", "extern", "kernel"}
_REFUSED = {
    r"image[123]d\w*_t|sampler_t|(read|write)_image(f|i|ui|h)": (
        "images are not supported; pass an array, and index and interpolate it in the kernel"
    ),
    r"get_work_dim": "every launch has three axes here; pass the number as an argument",
    r"(sub_group|work_group)_(all|any|barrier|broadcast|reduce_\w+|scan_\w+)|get_sub_group_\w+": (
        "it is not in OpenCL C 1.2; the dialect has group operations (docs/kernels.md)"
    ),
}
_NOT_IN_CPP = {
    "async_work_group_strided_copy": "copy in a loop, and then call barrier",
    "remquo": "call remainder, and compute the quotient",
    "lgamma_r": "call lgamma, and compute the sign",
}
_PROLOGUE = """
#if HAL_OPENCL
#define HAL_SHIFT_COUNT(x, count) (count)
#define HAL_OVERLOADED __attribute__((overloadable))
#define hal_without_const(p) (p)
#define signed // `char` has a sign here, and the built-ins would take a `signed char` for an int
#ifdef __clang__
#pragma clang diagnostic ignored "-Wincompatible-pointer-types-discards-qualifiers"
#endif
#else
#define HAL_SHIFT_COUNT(x, count) ((count) & (int)(8 * sizeof(+(x)) - 1))
#define HAL_OVERLOADED
template <class T> HAL_FUNCTION T *hal_without_const(const T *p) { return (T *)p; }
#ifdef __clang__ // C converts in an initialiser as it does anywhere
#pragma clang diagnostic ignored "-Wc++11-narrowing"
#endif
#endif
"""


def scanned(code: Code) -> list[Declaration]:
    """Return the source's declarations, with one spelling for each keyword."""
    tokens = common.with_fixed_widths(common.without_hints(code.tokens()))
    return common.scanned(common.renamed(tokens, _SPELLINGS))


def translate(code: Code, found: Sequence[Declaration], name: str | None) -> Translation:
    """Return the kernel called `name`, or the only one."""
    kernels = common.kernels(found)
    kernel = kernels[name := signature.choose([*kernels], name)]
    types = common.SCALAR_TYPES | vectors.TYPES.keys() | common.type_names(found) | {"half"}
    needed = common.reached(kernel, found, types)
    everything = [token for each in (kernel, *needed) for token in each.tokens]
    common.refuse_words(code, everything, _REFUSED)

    # A buffer in constant memory may hold as little as 64 KiB, and an array may be a view of a
    # larger one. So a pointer stays there only if it may also have to point to a table.
    inner = [kernel.body(), *(each.tokens for each in needed)]
    kinds = {
        _is_pointer(x, n) for x in inner for n, word in enumerate(x) if word.text == "constant"
    }
    space = "HAL_CONSTANT_POINTER" if len(kinds) == 2 else "HAL_GLOBAL"

    parameters = common.Parameters(needed, {**vectors.TYPES, "half": Storage("half", "f16")})
    pieces = [
        *(_helper(each) if common.name_of(each) else each.tokens for each in needed),
        common.kernel_tokens(kernel, [*parameters.of(kernel)]),
    ]
    pieces = [_with_address_spaces(each, space) for each in pieces]
    tokens = [token for each in _with_const_discarded(pieces, types) for token in each]
    lacking = [
        code.message(each, f"`{each.text}` is only on OpenCL; {_NOT_IN_CPP[each.text]}")
        for each in everything
        if each.text in _NOT_IN_CPP
    ]
    return Translation(
        name,
        code.written(common.with_shifts(tokens, _wrapping_shift)),
        parameters.stored,
        is_opencl=True,
        prologue=_PROLOGUE,
        warnings=[
            code.message(at, divergence.LOCKSTEP)
            for at in divergence.in_lockstep([kernel, *needed])
        ],
        refusals=dict.fromkeys(["HAL_CUDA", "HAL_HIP"], lacking[0]) if lacking else {},
        block=_required_block(code, kernel),
    )


def _helper(function: Declaration) -> list[Token]:
    tokens = common.as_helper(function, _LINKAGE)
    return spliced(tokens, _function_attributes(tokens))


def _function_attributes(tokens: Tokens) -> Iterator[Edit]:
    for place, token in enumerate(tokens):
        if token.text in ("overloadable", "reqd_work_group_size") and place >= 3:
            new = words("HAL_OVERLOADED" * (token.text == "overloadable"), token)
            yield place - 3, partner(tokens, place - 2) + 1, new


def _is_pointer(tokens: Tokens, space: int) -> bool:
    """Say whether an address space is that of what a pointer points to, and not a variable's."""
    after = space + 1
    while text_at(tokens, after).isidentifier():
        after += 1
    is_parameter = text_at(tokens, operands.start_of_left(tokens, space, {";"}) - 1) == "("
    return text_at(tokens, after) in ("*", "(") or is_parameter


def _with_address_spaces(tokens: Tokens, constant_pointer: str) -> list[Token]:
    edits: list[Edit] = []
    for place, token in enumerate(tokens):
        if token.text == "local":
            new = "HAL_LOCAL_POINTER" if _is_pointer(tokens, place) else "HAL_LOCAL"
        elif token.text == "constant":
            is_in_function = tokens[0].text in ("HAL_KERNEL", "HAL_FUNCTION")
            table = "HAL_CONSTANT_POINTER const" if is_in_function else "hal_c"
            new = f"{constant_pointer} const" if _is_pointer(tokens, place) else table
            for step in -1, 1:  # C++ refuses a second `const`
                other = place + step
                while text_at(tokens, other).isidentifier():
                    edits += [(other, other + 1, [])] if tokens[other].text == "const" else []
                    other += step
        else:
            continue
        edits.append((place, place + 1, words(new, token)))
    return spliced(tokens, edits)


def _with_const_discarded(pieces: Sequence[Tokens], types: Set[str]) -> Iterator[Tokens]:
    """C only warns when a plain pointer is given a pointer to const, and C++ refuses."""
    takes_plain: dict[str, list[bool]] = {}
    for tokens in pieces:
        if tokens[0].text not in ("HAL_KERNEL", "HAL_FUNCTION"):
            yield tokens
            continue
        pointers = [each for each in declarators(tokens, types) if each.stars + each.axes == 1]
        is_const = {x.name: "const" in texts(tokens[x.specifiers]) for x in pointers}
        to_const = {tokens[place].text for place in is_const if is_const[place]}
        plain = {tokens[x.name].text for x in pointers if x.stars} - to_const
        values = []
        for place, token in enumerate(tokens):
            following = text_at(tokens, place + 1)
            is_target = place in is_const or text_at(tokens, place - 1) != "*"
            is_set = following == "=" and is_target and not is_member(tokens, place)
            if is_set and token.text in plain:
                values.append((place + 2, operands.end_of_right(tokens, place + 1)))
            elif following == "(" and place not in is_const and token.text in takes_plain:
                listed = zip(_listed(tokens, place + 1), takes_plain[token.text], strict=False)
                values += [bounds for bounds, is_plain in listed if is_plain]
        bracket = texts(tokens).index("(")
        if "HAL_OVERLOADED" not in texts(tokens) and tokens[-1].text == "}":
            takes_plain[tokens[bracket - 1].text] = [
                any(is_const.get(place) is False for place in range(*bounds))
                for bounds in _listed(tokens, bracket)
            ]
        edits: list[Edit] = []
        for start, stop in values:
            if to_const & {*texts(tokens[start:stop])}:
                edits.append((start, start, words("hal_without_const(", tokens[start])))
                edits.append((stop, stop, words(")", tokens[stop - 1])))
        yield spliced(tokens, edits)


def _listed(tokens: Tokens, bracket: int) -> Iterator[tuple[int, int]]:
    """Yield the start and the stop of each argument or parameter in some brackets."""
    start = bracket + 1
    for each in split(tokens[start : partner(tokens, bracket)], ","):
        yield start, start + len(each)
        start += len(each) + 1


def _wrapping_shift(left: Tokens, operator: Token, count: Tokens) -> Sequence[Token]:
    """OpenCL takes a count modulo the width, and CUDA's hardware does not."""
    again = [Token(each.text, operator.offset) for each in left]
    start, comma = words("HAL_SHIFT_COUNT(", operator), words(",", operator)
    return [*left, operator, *start, *again, *comma, *count, *words(")", [operator, *count][-1])]


def _required_block(code: Code, kernel: Declaration) -> Dim3 | None:
    head = kernel.tokens[: kernel.function_name()]
    if "reqd_work_group_size" not in texts(head):
        return None
    start = texts(head).index("reqd_work_group_size") + 1
    sizes = ["".join(texts(each)) for each in split(head[start + 1 : partner(head, start)], ",")]
    try:
        x, y, z = (int(each.strip("()").rstrip("uU")) for each in sizes)
    except ValueError:
        raise code.refusal(head[start], "write reqd_work_group_size with three numbers") from None
    return x, y, z
