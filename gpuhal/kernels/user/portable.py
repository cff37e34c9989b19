"""The least rewriting that lets plain C compile, and mean the same, on every platform.

Every edit keeps the lines. Most keep the columns too, by putting blanks or a word of the same
length in place of another.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Set
from dataclasses import dataclass
from itertools import pairwise

from gpuhal.kernels import source
from gpuhal.kernels.signature import C_SPELLINGS
from gpuhal.kernels.user import extras, macros, names, opencl_functions, vectors
from gpuhal.kernels.user.declarations import Declaration, FileScope
from gpuhal.kernels.user.flow import with_dependents
from gpuhal.kernels.user.statements import SHARED_LOOPS
from gpuhal.kernels.user.tokens import Token, Tokens, text_at, texts, with_directives_opened

_Edits = Iterator[tuple[Token, str]]

_SPECIFIERS = {"static", "inline", "__inline", "__inline__", "__forceinline__"}
_MARKS = {"HAL_FUNCTION", "HAL_KERNEL", "__device__", "__global__", "__host__", "__kernel"}
_MARKS |= {"kernel", "template", "extern", "__attribute__"}
_CONSTANT_MARKS = {"const", "constexpr", "constant", "__constant", "__constant__", "__device__"}
_LONG_LITERAL = re.compile(r"(0[xX][0-9a-fA-F]+|\d+)(?:([uU]?)(?:ll|LL)|(?:ll|LL)([uU]))")
_LONG_SPELLINGS = {"long": "i64", "unsigned long": "u64", "long int": "i64"}


@dataclass(frozen=True)
class Portable:
    """A source as every platform can compile it."""

    prologue: str
    """The definitions that must come before `text`."""
    text: str
    renamed_types: Set[str]
    """The source's own types that have a new name in `text`."""
    nesting_helpers: Set[str]
    """The functions that are told whether they were called inside a `HAL_FOR`."""


def rewrite(
    text: str,
    tokens: Tokens,
    scope: FileScope,
    defines: Mapping[str, str],
    parameters: Collection[str],
    as_opencl: bool | None = None,
) -> Portable:
    """Rewrite cleaned source. `parameters` are the names of the kernel's, which must stay.

    `as_opencl` gives it OpenCL's vectors and functions, which by default it gets if it has vectors.
    """
    code = list(with_directives_opened(tokens))
    uses: defaultdict[str, set[str]] = defaultdict(set)
    for name, macro in macros.from_defines(defines).items():
        uses[name].update(texts(macro.body))
    used = {*texts(code)}.union(*uses.values())
    for name, definitions in scope.macros.items():
        uses[name].update(word for each in definitions for word in texts(each.body))
    marks = with_dependents(_MARKS, uses) | (with_dependents(_SPECIFIERS, uses) - _SPECIFIERS)
    constant_macros = with_dependents(_CONSTANT_MARKS, uses) - _CONSTANT_MARKS
    helpers = _helpers_with_loops(scope, uses, defines)

    repeated = [each for each in scope.declarations if _repeats_a_type(each)]
    # A kernel's own name clashes with nothing, since its header is replaced.
    others = (each for each in scope.declarations if "HAL_KERNEL" not in each.outline())
    declared = [each for each in others if not _repeats_a_type(each)]
    own = {name for each in declared for name in each.names()}
    # A constant may also be defined in a function.
    pairs = pairwise(code)
    assigned = {word.text for word, after in pairs if after.text == "="} & names.CONSTANTS.keys()
    renamed = (_clashing(declared, uses) | (assigned - own)) - {*parameters}
    functions = {name for name, _ in scope.functions()}

    edits = dict(_renamings(code, renamed, functions))
    edits |= _long_longs(code)
    edits |= _repeated_specifiers(code)
    edits |= _nesting_arguments(code, scope, helpers)
    for each in declared:
        edits |= _marked_as_helper(each, marks, edits)
        edits |= _marked_as_constant(each, constant_macros)
    edits |= {token: "" for each in repeated for token in each.tokens}

    prologue = [*extras.for_names(used), source.line_directive(1, "names")]
    # Or else a source's `#ifndef M_PI` would take effect on some platforms only.
    own_constants = (scope.unconditional_macros & names.CONSTANTS.keys()) - defines.keys()
    prologue += [f"#undef {name}\n" for name in sorted(own_constants)]
    given = used - own - assigned - uses.keys() - {*parameters}
    if as_opencl is None:
        as_opencl = (
            vectors.are_in_dialect(used - own - uses.keys()) and not own & vectors.TYPES.keys()
        )
    prologue += names.definitions(given - {"abs"} if as_opencl else given)
    if as_opencl:
        rewriting = vectors.Rewriting(tokens, scope, uses, edits)
        prologue += [*extras.for_vectors(), "#if !HAL_OPENCL\n"]
        prologue += [
            *rewriting.definitions(given),
            *opencl_functions.definitions(given),
            "#endif\n",
        ]
        prologue += vectors.constructors(given)
    return Portable("".join(prologue), _edited(text, edits), renamed - functions, helpers)


def _edited(text: str, edits: Mapping[Token, str]) -> str:
    pieces, done = [], 0
    for token in sorted(edits, key=lambda each: each.offset):
        pieces += [text[done : token.offset], edits[token].ljust(len(token.text))]
        done = token.offset + len(token.text)
    return "".join([*pieces, text[done:]])


# A source's own names


def _repeats_a_type(declaration: Declaration) -> bool:
    """Say whether it is a typedef such as `uint` or `u64`, with the meaning that ours has."""
    if declaration.tokens[0].text != "typedef" or declaration.has_directives:
        return False
    words = texts(declaration.tokens)
    meaning = " ".join(words[1:-2])
    ours = C_SPELLINGS.get(words[-2]) if len(words) > 3 else None
    return ours is not None and ours == (C_SPELLINGS | _LONG_SPELLINGS).get(meaning)


def _clashing(declarations: Collection[Declaration], macros: Collection[str]) -> set[str]:
    """Return the names that the source defines, and that a platform or the dialect does too.

    A definition under an `#if` is left alone, as it is there to fill a gap of some platform. So is
    an overload that calls the platform's function of its name.
    """
    found, left_alone = set(), set(macros)
    for each in declarations:
        for name in each.names():
            if names.is_taken(name) or C_SPELLINGS.get(name) == name:
                found.add(name)
                calls_itself = f" {name} (" in " ".join(texts(each.body()))
                left_alone.update([name] if each.is_conditional or calls_itself else [])
    return found - left_alone


def _renamings(code: Tokens, renamed: Set[str], functions: Set[str]) -> _Edits:
    for place, token in enumerate(code):
        is_other = token.text in functions and text_at(code, place + 1) != "("
        is_alias = text_at(code, place - 2) == "define"
        if token.text in renamed and (is_alias or not is_other):
            yield token, f"hal_own_{token.text}"


# Spellings that some platform refuses or reads otherwise


def _long_longs(code: Tokens) -> _Edits:
    for place, token in enumerate(code):
        if token.text == "long" == text_at(code, place + 1):
            sign, after = text_at(code, place - 1), text_at(code, place + 2)
            start = place - (sign in ("signed", "unsigned"))
            stop = place + 2 + (after in ("int", "unsigned"))
            yield from ((each, "") for each in code[start:stop])
            yield token, "u64" if "unsigned" in (sign, after) else "i64"
        elif token.text[0].isdigit() and (match := _LONG_LITERAL.fullmatch(token.text)):
            yield token, f"HAL_LONG_LITERAL({match[1]}{match[2] or match[3] or ''})"


def _repeated_specifiers(code: Tokens) -> _Edits:
    """`HAL_FUNCTION` already says `inline`, and C++ refuses it twice."""
    for place in (place for place, token in enumerate(code) if token.text == "HAL_FUNCTION"):
        for step in -1, 1:
            other = place + step
            while text_at(code, other) in _SPECIFIERS and text_at(code, other - 1) != "define":
                yield code[other], ""
                other += step


def _marked_as_helper(
    declaration: Declaration, marks: Set[str], edits: Mapping[Token, str]
) -> list[tuple[Token, str]]:
    """CUDA and HIP would take a function with no mark for the host's."""
    name = declaration.function_name()
    before = declaration.tokens[:name] if name else []
    if not before or not marks.isdisjoint(texts(before)):
        return []
    kept = "" if before[0].text in _SPECIFIERS else edits.get(before[0], before[0].text)
    blanks = [(each, "") for each in before if each.text in _SPECIFIERS]
    return [*blanks, (before[0], f"HAL_FUNCTION {kept}")]


def _marked_as_constant(declaration: Declaration, own_marks: Set[str]) -> _Edits:
    """Put a constant at file scope where each platform's kernels can read it."""
    outline = declaration.outline()
    before = [declaration.tokens[place] for place in declaration.outermost]
    before = before[: outline.index("=")] if "=" in outline else []
    marks = [each for each in before if each.text in _CONSTANT_MARKS]
    words = {*texts(marks)}
    is_guarded = declaration.is_conditional or declaration.has_directives
    is_placed = (is_guarded and words != {"const"}) or not own_marks.isdisjoint(texts(before))
    if words - {"__device__"} and not is_placed and "*" not in texts(before):
        yield from ((each, "") for each in marks[1:])
        yield marks[0], "hal_c"


# Loops in helpers


def _helpers_with_loops(
    scope: FileScope, macro_uses: Mapping[str, Set[str]], defines: Mapping[str, str]
) -> set[str]:
    """Return the functions that come to a `HAL_FOR`, and whose every call can be seen."""
    uses = defaultdict(set, {name: {*words} for name, words in macro_uses.items()})
    helpers = set()
    for name, each in scope.functions():
        uses[name].update(texts(each.body()))
        helpers.update([] if "HAL_KERNEL" in each.outline() else [name])
    # A name with no parenthesis after it may be called through a macro.
    unseen = {word for text in defines.values() for word in re.findall(r"\w+", text)}
    bodies = [each.body for definitions in scope.macros.values() for each in definitions]
    for tokens in (*bodies, *(each.tokens for each in scope.declarations)):
        unseen |= {x.text for n, x in enumerate(tokens) if text_at(tokens, n + 1) != "("}
    return (with_dependents(SHARED_LOOPS, uses) & helpers) - unseen - macro_uses.keys()


def _nesting_arguments(code: Tokens, scope: FileScope, helpers: Set[str]) -> _Edits:
    """Give each of the helpers `hal_nested` as its first parameter. See additions.h."""
    declaring = {each.tokens[each.outermost[-3]] for _, each in scope.functions()}
    for place, token in enumerate(code):
        if token.text in helpers and text_at(code, place + 1) == "(":
            is_void = texts(code[place + 2 : place + 4]) == ["void", ")"]
            comma = "" if is_void or text_at(code, place + 2) == ")" else ", "
            yield code[place + 1], f"({'i32 ' * (token in declaring)}hal_nested{comma}"
            if is_void:
                yield code[place + 2], ""
