"""OpenCL's vector types in a user's source: their layouts, and the syntax that C++ lacks.

There are three such forms: a literal, a swizzle of several lanes, and `?:` with a vector for its
test. Each becomes a macro of vectors.h, which on OpenCL gives the author's text back.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Set

from gpuhal.kernels.signature import C_SPELLINGS, Storage
from gpuhal.kernels.user import operands
from gpuhal.kernels.user.declarations import FileScope
from gpuhal.kernels.user.flow import with_dependents
from gpuhal.kernels.user.tokens import Token, Tokens, partner, split, text_at, texts
from gpuhal.runtime.dtypes import DTYPES_BY_NAME

SCALARS = {"char": "i8", "long": "i64"} | {
    name: C_SPELLINGS[name]
    for name in ("uchar", "short", "ushort", "int", "uint", "ulong", "float", "double")
}
LANES = (2, 3, 4, 8, 16)


def _storage(name: str, element: str, lanes: int) -> Storage:
    size = DTYPES_BY_NAME[element].itemsize * (4 if lanes == 3 else lanes)
    return Storage(f"{name}{lanes}", element, lanes, size, min(size, 64))  # as buffers are aligned


TYPES = {f"{name}{n}": _storage(name, lane, n) for name, lane in SCALARS.items() for n in LANES}

_HALVES = {"lo": 0, "hi": 1, "even": 2, "odd": 3}
_SWIZZLE = re.compile(r"[xyzw]{1,4}|[sS](?:[0-9a-fA-F]{1,4}|[0-9a-fA-F]{8}|[0-9a-fA-F]{16})")
_MEMBER = re.compile(r"[xyzw]|s[0-9a-f]")  # the lanes that C++ has names for
_MAKES_VECTOR = re.compile(r"(convert|as)_[a-z]+\d\w*|vload\w*\d")
_SCALAR_WORDS = {word for spelling in C_SPELLINGS for word in spelling.split()} | {"void", "size_t"}
_VENDORS_OWN = re.compile(r"HAL_(CUDA|HIP|OPENCL)|operator|template|make_[a-z]+[13]")


def are_in_dialect(used: Set[str]) -> bool:
    """Say whether a source in the dialect has vectors, and does not mean a vendor's own by them."""
    has_vectors = any(name in TYPES or _MAKES_VECTOR.fullmatch(name) for name in used)
    return has_vectors and not any(map(_VENDORS_OWN.fullmatch, used))


def constructors(used: Set[str]) -> Iterator[str]:
    """Yield the definitions of CUDA's `make_float4` and its like, for those that are `used`."""
    for name, storage in TYPES.items():
        if f"make_{name}" in used and storage.lanes <= 4:
            lanes = "xyzw"[: storage.lanes]
            values = ", ".join(f"({storage.element})({each})" for each in lanes)
            yield f"#define make_{name}({', '.join(lanes)}) (HAL_LITERAL({name})({values}))\n"


class Rewriting:
    """The edits that a source's vectors need, on top of the `edits` that it is given."""

    def __init__(
        self,
        tokens: Tokens,
        scope: FileScope,
        macro_uses: Mapping[str, Set[str]],
        edits: dict[Token, str],
    ) -> None:
        self._edits = edits
        self._swizzles: set[str] = set()
        code = [token for token in tokens if not token.is_directive]
        bodies = [each.body for definitions in scope.macros.values() for each in definitions]
        meanings = defaultdict(set, {k: {*v} for k, v in macro_uses.items() if len(v) == 1})
        for place in (n for n, token in enumerate(code) if token.text == "typedef"):
            words = texts(code[place + 1 : operands.end_of_right(code, place)])
            if words and all(map(str.isidentifier, words)):
                meanings[words[-1]].update(words[:-1])
        self._types = with_dependents(TYPES, meanings)
        self._macro_parameters = {
            name for found in scope.macros.values() for x in found for name in x.parameters or ()
        }
        self._vectors = {name for each in (code, *bodies) for name in self._declared(each)}
        for each in code, *bodies:
            self._rewrite(each)

    def definitions(self, used: Set[str]) -> Iterator[str]:
        """Yield the C++ for the vector types among `used`, and for the source's swizzles."""
        for name in sorted({each.removeprefix("make_") for each in used} & TYPES.keys()):
            storage = TYPES[name]
            yield f"typedef hal_vector<{storage.element}, {storage.lanes}> hal_{name};\n"
            yield f"#define {name} hal_{name}\n"
        for name in sorted(self._swizzles):
            digits = name[1:] if name[0] in "sS" else name.translate(str.maketrans("xyzw", "0123"))
            lanes = (
                f"0, {_HALVES[name]}" if name in _HALVES else f"{len(digits)}, 0x{digits[::-1]}ull"
            )
            yield f"HAL_DEFINE_SWIZZLE({name}, {lanes})\n"

    def _declared(self, tokens: Tokens) -> Iterator[str]:
        """Yield the variables, members and functions that have a vector type."""
        for place in (n for n, token in enumerate(tokens) if token.text in self._types):
            while text_at(tokens, place) not in ("", ";", ")", "}"):
                stop = operands.end_of_right(tokens, place, {"{"})
                words = texts(tokens[place + 1 : stop])
                names = (x for x in words if x not in ("*", "const", "volatile", "HAL_RESTRICT"))
                if not (name := next(names, "")).isidentifier():
                    break
                yield name
                if text_at(tokens, place := stop) != ",":
                    break

    def _rewrite(self, tokens: Tokens) -> None:
        casts = dict(self._literals(tokens))
        for start in casts.values():
            self._prefix(tokens[start], "HAL_LITERAL")
        self._rewrite_swizzles(tokens, casts)
        for place in reversed([n for n, token in enumerate(tokens) if token.text == "?"]):
            start = operands.start_of_left(tokens, place, operands.BELOW_CONDITION)
            colon = operands.end_of_right(tokens, place)
            if text_at(tokens, colon) == ":" and self._may_be_vector(tokens[start:place]):
                last = tokens[operands.end_of_right(tokens, colon) - 1]
                self._prefix(tokens[start], "HAL_CHOOSE(")
                self._edits[tokens[place]] = self._edits[tokens[colon]] = ","
                self._edits[last] = self._edits.get(last, last.text) + ")"

    def _prefix(self, token: Token, text: str) -> None:
        self._edits[token] = f" {text}{self._edits.get(token, token.text)}"

    def _literals(self, tokens: Tokens) -> Iterator[tuple[int, int]]:
        """Yield where each literal's values start, and where its type does."""
        for place in range(2, len(tokens) - 2):
            if tokens[place].text != ")" or tokens[place + 1].text != "(":
                continue
            start, name = (
                place - 2 - (text_at(tokens, place - 2) == "const"),
                tokens[place - 1].text,
            )
            if text_at(tokens, start) != "(" or operands.is_name(text_at(tokens, start - 1)):
                continue
            values = tokens[place + 2 : partner(tokens, place + 1)]
            is_cast = all(x in _SCALAR_WORDS or x in self._types for x in texts(values))
            # In C++ the commas of a literal that is missed would be operators.
            is_generic = name in self._macro_parameters and len(split(values, ",")) > 1
            if is_generic or (name in self._types and not is_cast):
                yield place + 1, start

    def _rewrite_swizzles(self, tokens: Tokens, casts: Mapping[int, int]) -> None:
        wrapped = set()
        for place in (n for n, token in enumerate(tokens) if n and token.text in (".", "->")):
            if not _is_swizzle(name := text_at(tokens, place + 1)):
                continue
            after = place + 2
            while text_at(tokens, after) == ".":
                after += 2
            is_written = text_at(tokens, after) in operands.ASSIGNMENTS
            is_plain = _MEMBER.fullmatch(name) and not (is_written and place - 2 in wrapped)
            if is_plain or text_at(tokens, place - 1) in ("{", ","):  # a designated initialiser
                continue
            start = operands.start_of_postfix(tokens, place - 1)
            macro = "HAL_WRITE(" if is_written else "HAL_READ("
            self._prefix(
                tokens[casts.get(start, start)], macro + "*" * (tokens[place].text == "->")
            )
            self._edits[tokens[place]], self._edits[tokens[place + 1]] = ",", f"{name})"
            self._swizzles.add(name)
            wrapped.add(place)

    def _may_be_vector(self, test: Tokens) -> bool:
        """A wrong yes does no harm, and after a wrong no C++ refuses the `?:`."""
        for place, token in enumerate(test):
            if token.text in self._types or _MAKES_VECTOR.fullmatch(token.text):
                return True
            after = place + 1
            while text_at(test, after) == "[":
                after = partner(test, after) + 1
            is_lane = text_at(test, after) == "." and _MEMBER.fullmatch(text_at(test, after + 1))
            if token.text in self._vectors and not is_lane:
                return True
        return False


def _is_swizzle(name: str) -> bool:
    return name in _HALVES or bool(_SWIZZLE.fullmatch(name))
