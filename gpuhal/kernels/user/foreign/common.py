"""What OpenCL C and CUDA C both need: the code that a kernel reaches, and its integers' widths."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field

from gpuhal.hal import Dim3
from gpuhal.kernels.signature import C_SPELLINGS, Storage
from gpuhal.kernels.user import declarations, operands
from gpuhal.kernels.user.declarations import Declaration
from gpuhal.kernels.user.foreign.code import (
    INTEGER_WORDS,
    QUALIFIERS,
    TAGS,
    Code,
    declarators,
    spliced,
    words,
)
from gpuhal.kernels.user.tokens import Token, Tokens, is_member, partner, split, text_at, texts

SCALAR_TYPES = frozenset(
    {name for name in C_SPELLINGS if " " not in name} | {"void", "size_t", "ptrdiff_t"}
)
_LONG_LITERAL = re.compile(r"(0[xX][0-9a-fA-F]+|\d+)([uU]?[lL]|[lL][uU])")
_KEPT_ATTRIBUTES = re.compile(r"_*(aligned|packed|overloadable|reqd_work_group_size)_*")
_GROUP_WORK = re.compile(r"\b(HAL_LOCAL|HAL_WARP|__shared__|__syncthreads|barrier\b)")
_MOST_TYPEDEFS = 16


@dataclass(frozen=True)
class Translation:
    """One kernel of a foreign source, in the dialect."""

    name: str
    text: str
    stored: Mapping[str, Storage]
    """The types of its parameters that are no dtypes."""
    is_opencl: bool
    prologue: str
    """The definitions that its text needs beyond the dialect's."""
    warnings: Sequence[str] = ()
    refusals: Mapping[str, str] = field(default_factory=dict)
    """Why it cannot run on a platform, by that platform's guard."""
    block: Dim3 | None = None
    """The one block that it allows."""
    takes_extern_shared: bool = False
    """Whether its last parameter is not the author's, but stands for `extern __shared__`."""

    @property
    def counts_on_block(self) -> bool:
        """Whether its threads work together, so that only its author can choose their groups."""
        return bool(_GROUP_WORK.search(self.text))


def renamed(tokens: Tokens, names: Mapping[str, str]) -> list[Token]:
    """Replace words by code, or by nothing."""
    return [new for x in tokens for new in (words(names[x.text], x) if x.text in names else [x])]


def without_hints(tokens: Tokens) -> list[Token]:
    """Drop the attributes that change nothing in what code computes."""
    edits = []
    for place, token in enumerate(tokens):
        if token.text in ("__attribute__", "__launch_bounds__", "__declspec"):
            stop = partner(tokens, place + 1) + 1
            if not any(map(_KEPT_ATTRIBUTES.fullmatch, texts(tokens[place:stop]))):
                edits.append((place, stop, ()))
    return spliced(tokens, edits)


def with_fixed_widths(tokens: Tokens) -> list[Token]:
    """Spell each integer type in one way, in which `long` has 64 bits and `char` has a sign."""
    result: list[Token] = []
    run: list[Token] = []
    for token in [*tokens, Token("", 0)]:
        if token.text in INTEGER_WORDS or (run and token.text in ("const", "volatile")):
            run.append(token)
            continue
        if run:
            given = texts(run)
            size = next((x for x in ("char", "short", "long") if x in given), "int")
            sign = "unsigned" if "unsigned" in given else "signed" * (size == "char")
            qualifiers = " ".join(x for x in given if x not in INTEGER_WORDS)
            spelling = f"{sign} {'long long' if size == 'long' else size} {qualifiers}"
            result += run if token.text == "double" else words(spelling, run[0])
            run = []
        if match := _LONG_LITERAL.fullmatch(token.text):
            token = Token(f"{match[1]}{'U' * (len(match[2]) - 1)}LL", token.offset)
        result.append(token)
    return result[:-1]


def with_shifts(tokens: Tokens, rewrite: Callable[[Tokens, Token, Tokens], Tokens]) -> list[Token]:
    """Rewrite each shift whose count may be as large as its operand's width."""
    done, place = list(tokens), 0
    has_templates = "template" in texts(tokens)
    inner = operands.BELOW_SHIFT | {"<<", ">>"}
    while (place := place + 1) < len(done):
        if (operator := done[place]).text not in ("<<", ">>", "<<=", ">>="):
            continue
        start = operands.start_of_left(done, place, operands.BELOW_SHIFT)
        stop = operands.end_of_right(done, place, set() if "=" in operator.text else inner)
        count = "".join(texts(done[place + 1 : stop])).strip("()").rstrip("uU")
        is_bracket = has_templates and operator.text == ">>" and text_at(done, start - 1) == "<"
        is_small = count.isdecimal() and len(count) < 3 and int(count) < 32
        if not (is_bracket or is_small or done[place - 1].text == "operator"):
            right = with_shifts(done[place + 1 : stop], rewrite)
            done[start:stop] = new = rewrite(done[start:place], operator, right)
            place = start + len(new) - 1
    return done


# Declarations


def scanned(tokens: Tokens) -> list[Declaration]:
    return declarations.scan(tokens).declarations


def name_of(function: Declaration) -> Token | None:
    place = function.function_name()
    return None if place is None else function.tokens[place]


def kernels(found: Sequence[Declaration]) -> dict[str, Declaration]:
    """Return the definitions of kernels, by name."""
    marked = (each for each in found if {"kernel", "__global__"} & {*each.outline()})
    return {name.text: each for each in marked if each.body() and (name := name_of(each))}


def tag_of(declaration: Declaration) -> str | None:
    """Return the tag of the struct, union or enum that it defines."""
    outline = declaration.outline()
    if "{" not in outline or name_of(declaration):
        return None
    head = outline[: outline.index(":" if ":" in outline[: outline.index("{")] else "{")]
    is_named = head and head[-1].isidentifier() and head[-1] not in TAGS
    return head[-1] if is_named and TAGS & {*head} else None


def type_names(found: Sequence[Declaration]) -> set[str]:
    """Return the names of the types that declarations define."""
    names = {tag for each in found if (tag := tag_of(each))}
    return names | {each.outline()[-2] for each in found if "typedef" in each.outline()[:-2]}


def reached(
    kernel: Declaration, found: Sequence[Declaration], types: Set[str]
) -> list[Declaration]:
    """Return the declarations that a kernel needs, in order. The rest need not be portable."""
    by_name = defaultdict(list)
    for each in found:
        outline = each.outline()
        is_operator = "operator" in outline
        names = types & {*texts(each.tokens)} - SCALAR_TYPES if is_operator else each.names()
        for name in {*names, tag_of(each), _template_behind(outline)}:
            by_name[name].append(each)
    needed, waiting = {id(kernel)}, [kernel]
    while waiting:
        each = waiting.pop()
        for name in _free_words(each.tokens, types):
            if each is not kernel or not (own := name_of(kernel)) or name != own.text:
                waiting += [other for other in by_name[name] if id(other) not in needed]
                needed.update(map(id, by_name[name]))
    return [each for each in found if id(each) in needed and each is not kernel]


def _template_behind(outline: Sequence[str]) -> str | None:
    """Return the name of the template that a declaration specialises, if it does."""
    if outline[0] != "template" or "{" not in outline:
        return None
    head, depth = outline[: outline.index("{")], 0
    head = head[: min((head.index(x) for x in ("(", ":") if x in head), default=len(head))]
    for place in reversed(range(1, len(head))):
        depth += {">": 1, ">>": 2, "<": -1}.get(head[place], 0)
        if not depth:
            return head[place - 1] if head[place] == "<" and place > 1 else None
    return None


def _free_words(tokens: Tokens, types: Set[str]) -> set[str]:
    own = [each for each in declarators(tokens, types) if text_at(tokens, each.name + 1) != "("]
    used = {x.text for n, x in enumerate(tokens) if not is_member(tokens, n)}
    used -= {tokens[each.name].text for each in own}
    called = {x.text for n, x in enumerate(tokens) if text_at(tokens, n + 1) == "("}
    return used.union(called, *(texts(tokens[each.specifiers]) for each in own))


def refuse_words(code: Code, tokens: Tokens, reasons: Mapping[str, str]) -> None:
    """Raise for the first word that matches one of the patterns."""
    for pattern, reason in reasons.items():
        matches = re.compile(pattern).fullmatch
        if token := next((each for each in tokens if matches(each.text)), None):
            raise code.refusal(token, f"`{token.text}`: {reason}")


# Signatures


class Parameters:
    """Writes a kernel's parameters as the dialect does, and notes the types that are no dtypes."""

    def __init__(self, found: Sequence[Declaration], vectors: Mapping[str, Storage]) -> None:
        self._aliases: dict[str, Tokens] = {}
        self.stored = {
            **vectors,
            "bool": Storage("bool", "b8"),
            "size_t": Storage("size_t", "u64"),
            "ptrdiff_t": Storage("i64", "i64"),
            "void": Storage("void", ""),
        }
        for each in found:
            outline, tag = each.outline(), tag_of(each)
            is_typedef = outline[0] == "typedef"
            if is_typedef and not {"{", "[", "(", ","} & {*outline}:
                if outline[-2] not in outline[:-2]:
                    self._aliases[outline[-2]] = each.tokens[1:-2]
            elif "{" in outline and (kind := outline[is_typedef]) in ("enum", "union"):
                spellings = [f"{kind} {tag}", tag] if tag else []
                for name in spellings + outline[-2:-1] * is_typedef:
                    self.stored[name] = Storage(name, "i32" * (kind == "enum"))

    def of(self, kernel: Declaration) -> Iterator[list[Token]]:
        """Yield each parameter with its typedefs resolved, and as a pointer if it is an array."""
        for tokens in split(kernel.parameters(), ","):
            tokens = split(tokens, "=")[0]
            if texts(tokens) in ([], ["void"]):
                continue
            if tokens[-1].text == "]":
                name = partner(tokens, len(tokens) - 1) - 1
                tokens = [*tokens[:name], *words("*", tokens[name]), tokens[name]]
            for _ in range(_MOST_TYPEDEFS):
                tokens = [*self._resolved(tokens[:-1]), tokens[-1]]
            yield tokens

    def _resolved(self, tokens: Tokens) -> list[Token]:
        result: list[Token] = []
        for place, token in enumerate(tokens):
            meaning = None if text_at(tokens, place - 1) in TAGS else self._aliases.get(token.text)
            if meaning and "*" in texts(meaning):  # a `const` before it is about the pointer
                result = [each for each in result if each.text not in QUALIFIERS]
            result += [Token(each.text, token.offset) for each in meaning or [token]]
        return result


def kernel_tokens(kernel: Declaration, parameters: Sequence[Tokens]) -> list[Token]:
    """Return a kernel in the dialect's form, with these parameters."""
    name, body = kernel.tokens[kernel.function_name() or 0], kernel.body()
    listed = [token for each in parameters for token in (*each, *words(",", each[-1]))][:-1]
    return [*words(f"HAL_KERNEL void {name.text} (", name), *listed, *words(")", body[0]), *body]


def as_helper(function: Declaration, dropped: Set[str], marks: str = "") -> list[Token]:
    """Return a function with `HAL_FUNCTION` in place of the words that say how it is linked."""
    name, tokens = function.function_name() or 0, function.tokens
    start = renamed(tokens[:name], dict.fromkeys(dropped, ""))
    return [*words(f"HAL_FUNCTION {marks}", tokens[0]), *start, *tokens[name:]]
