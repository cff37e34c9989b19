"""Preprocessed code as tokens that can be edited, and still be written on their author's lines."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass

from gpuhal.hal import UnsupportedError
from gpuhal.kernels import source
from gpuhal.kernels.user.operands import end_of_right
from gpuhal.kernels.user.tokens import (
    Token,
    Tokens,
    is_member,
    partner,
    position,
    text_at,
    tokenize,
)

INTEGER_WORDS = frozenset(["signed", "unsigned", "char", "short", "int", "long"])
TAGS = frozenset(["struct", "union", "enum", "class"])
QUALIFIERS = frozenset(
    "const volatile static extern register __shared__ HAL_RESTRICT HAL_GLOBAL "  # noqa: SIM905
    "HAL_LOCAL HAL_LOCAL_POINTER HAL_CONSTANT_POINTER".split()
)
_LINE = re.compile(r'#line (\d+) "(.*)"')

Edit = tuple[int, int, Tokens]
"""The start and the stop of some tokens, and what replaces them."""


def words(text: str, at: Token) -> list[Token]:
    """Return the tokens of new code, which stands where `at` does."""
    return [Token(each.text, at.offset) for each in tokenize(text)]


class Code:
    """Knows where each offset of a preprocessed text comes from."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._starts: list[int] = []
        self._lines: list[tuple[str, int]] = []
        offset, file, line = 0, "kernel", 1
        for each in text.split("\n"):
            self._starts.append(offset)
            self._lines.append((file, line))
            match = _LINE.fullmatch(each)
            file, line = (match[2], int(match[1])) if match else (file, line + 1)
            offset += len(each) + 1

    def tokens(self) -> list[Token]:
        return [token for token in tokenize(self._text) if not token.is_directive]

    def message(self, at: Token, text: str) -> str:
        return f"{position(self._text, at.offset)}: {text}"

    def refusal(self, at: Token, text: str) -> UnsupportedError:
        return UnsupportedError(f"Kernel: {self.message(at, text)}")

    def written(self, tokens: Iterable[Token]) -> str:
        """Return the text of tokens. Each keeps its line, and its column if there is room."""
        pieces, file, line, column, last = [], "", 0, 0, Token("", -1)
        for token in tokens:
            row = bisect_right(self._starts, token.offset) - 1
            its_file, its_line = self._lines[row]
            if its_file != file or not line <= its_line < line + 8:
                pieces.append("\n" + source.line_directive(its_line, its_file))
                column = 0
            elif its_line > line:
                pieces.append("\n" * (its_line - line))
                column = 0
            # Only what was side by side stays so, as `::` and `<<<` must.
            touches = self._text.startswith(last.text + token.text, last.offset)
            touches &= last.offset + len(last.text) == token.offset
            blanks = max(token.offset - self._starts[row] - column, bool(column))
            pieces.append(" " * (0 if touches and column else blanks) + token.text)
            file, line, column, last = its_file, its_line, column + len(pieces[-1]), token
        return "".join([*pieces, "\n"])


@dataclass(frozen=True)
class Declarator:
    """One variable, parameter, member or function of a declaration, by places among tokens."""

    specifiers: slice
    """The type and its qualifiers, which the declaration's other names share."""
    start: int
    """Where its own stars start."""
    name: int
    stop: int
    """The place after it and its initialiser."""
    stars: int
    axes: int
    value: int | None
    """Where its initialiser starts."""


def declarators(tokens: Tokens, types: Set[str]) -> Iterator[Declarator]:
    """Yield what the code declares with one of `types`, or with a type of C's own, in order."""
    hidden: set[str] = set()  # a variable may have the name of a type
    resume = 0
    for start in range(len(tokens)):
        if start < resume or is_member(tokens, start):
            continue
        resume = after_type(tokens, start, types, hidden)
        place = resume
        while resume > start and (found := _declarator(tokens, slice(start, resume), place)):
            if place > resume and after_type(tokens, place, types, hidden) > place:
                break  # the next parameter
            yield found
            hidden.add(tokens[found.name].text)
            if text_at(tokens, found.stop) != ",":
                break
            place = found.stop + 1


def after_type(tokens: Tokens, start: int, types: Set[str], hidden: Set[str] = frozenset()) -> int:
    """Return the place after a type and its qualifiers, or `start` if none is there."""
    place, has_type = start, False
    while True:
        text = text_at(tokens, place)
        if text in TAGS and text_at(tokens, place + 1).isidentifier():
            place, has_type = place + 1, True
        elif text in INTEGER_WORDS or (not has_type and text in types and text not in hidden):
            has_type = True
        elif text == "__attribute__":
            place = partner(tokens, place + 1)
        elif text not in QUALIFIERS:
            return place if has_type else start
        place += 1


def _declarator(tokens: Tokens, specifiers: slice, start: int) -> Declarator | None:
    place, stars = start, 0
    is_bracketed = text_at(tokens, place) == "(" and text_at(tokens, place + 1) == "*"
    place += is_bracketed
    while text_at(tokens, place) in ("*", "&") or text_at(tokens, place) in QUALIFIERS:
        stars += tokens[place].text == "*"
        place += 1
    if not text_at(tokens, place).isidentifier():
        return None
    name, place, axes = place, place + 1 + is_bracketed, 0
    while text_at(tokens, place) == "[":
        place, axes = partner(tokens, place) + 1, axes + 1
    if text_at(tokens, place) != "=":
        return Declarator(specifiers, start, name, place, stars, axes, None)
    return Declarator(specifiers, start, name, end_of_right(tokens, place), stars, axes, place + 1)


def spliced(tokens: Tokens, edits: Iterable[Edit]) -> list[Token]:
    """Return tokens with each range from a start to a stop replaced. The ranges are disjoint."""
    result, done = [], 0
    for start, stop, new in sorted(edits, key=lambda each: each[:2]):
        result += [*tokens[done:start], *new]
        done = max(done, stop)
    return [*result, *tokens[done:]]
