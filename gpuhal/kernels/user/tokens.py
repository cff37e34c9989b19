"""The tokens of cleaned source, and the places that they come from."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

OPENING, CLOSING = frozenset("([{"), frozenset(")]}")

_IN_CODE = r"""
    "(?:\\.|[^"\\\n])*"? | '(?:\\.|[^'\\\n])*'? | \.?\d(?:[eEpP][+-]|[\w.])* | \w+
    | -> | \+\+ | -- | && | \|\| | \#\# | (?:<<|>>)=? | [-+*/%&|^<>=!]= | [^\s\\]"""
_CODE = re.compile(_IN_CODE, re.VERBOSE)
_CODE_OR_DIRECTIVE = re.compile(rf"^[ \t]*\#(?:\\\n|[^\n])* | {_IN_CODE}", re.VERBOSE | re.M)
_LINE = re.compile(r'^#line (\d{1,9}) "(.*)"$', re.MULTILINE)


class Token(NamedTuple):
    """A word, a literal, an operator, or a whole directive."""

    text: str
    offset: int

    @property
    def is_word(self) -> bool:
        return self.text.isidentifier()

    @property
    def is_directive(self) -> bool:
        return self.text.lstrip(" \t").startswith("#")


Tokens = Sequence[Token]


def tokenize(source: str) -> list[Token]:
    """Return the tokens of source that has no comments."""
    return [Token(match[0], match.start()) for match in _CODE_OR_DIRECTIVE.finditer(source)]


def inside(directive: Token) -> list[Token]:
    """Return the tokens that follow a directive's `#`."""
    matches = _CODE.finditer(directive.text, directive.text.index("#") + 1)
    return [Token(match[0], directive.offset + match.start()) for match in matches]


def with_directives_opened(tokens: Tokens) -> Iterator[Token]:
    """Yield the tokens of the code and of its directives alike."""
    for token in tokens:
        yield from inside(token) if token.is_directive else [token]


def texts(tokens: Iterable[Token]) -> list[str]:
    return [token.text for token in tokens]


def text_at(tokens: Tokens, place: int) -> str:
    """Return a token's text, and none for a place beyond either end."""
    return tokens[place].text if 0 <= place < len(tokens) else ""


def is_member(tokens: Tokens, place: int) -> bool:
    """Say whether a `.` or a `->` stands before this place."""
    return text_at(tokens, place - 1) in (".", "->")


def partner(tokens: Tokens, place: int) -> int:
    """Return the place of the bracket that matches this one, or else the end that it runs into."""
    if place >= len(tokens):
        return len(tokens)
    depth, opens = 0, text_at(tokens, place) in OPENING
    for other in range(place, len(tokens)) if opens else range(place, -1, -1):
        depth += (tokens[other].text in OPENING) - (tokens[other].text in CLOSING)
        if not depth:
            return other
    return len(tokens) if opens else 0


def split(tokens: Tokens, separator: str) -> list[list[Token]]:
    """Split at each separator that is outside all brackets."""
    pieces: list[list[Token]] = [[]]
    depth = 0
    for token in tokens:
        depth += (token.text in OPENING) - (token.text in CLOSING)
        if token.text == separator and not depth:
            pieces.append([])
        else:
            pieces[-1].append(token)
    return pieces


def position(source: str, offset: int) -> str:
    """Return the file and line of a place in the source, as a compiler would name them."""
    *_, last = _LINE.finditer(source, 0, offset)
    return f"{last[2]}:{int(last[1]) + source.count(chr(10), last.end(), offset) - 1}"
