"""A function's body as a flat list of statements, each with the loops and conditions around it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from gpuhal.kernels.user.macros import TooIntricateError
from gpuhal.kernels.user.operands import ASSIGNMENTS
from gpuhal.kernels.user.tokens import (
    OPENING,
    Token,
    Tokens,
    is_member,
    partner,
    split,
    text_at,
    texts,
)

SHARED_LOOPS = ("HAL_FOR", "HAL_FOR_AS", "HAL_FOR_2D", "HAL_FOR_3D")
LOOPS = (*SHARED_LOOPS, "HAL_EACH", "for", "while", "do")

_HINTS = ("HAL_UNROLL", "HAL_VECTORIZE", "HAL_MOSTLY_ONCE", "HAL_PLAIN_LOOP", "HAL_OVER_TABLE")
_WRITES = ASSIGNMENTS | {"++", "--"}
_LONGEST_STATEMENT = 2000
_DEEPEST = 64


@dataclass(frozen=True, eq=False)
class Control:
    """A loop, an `if` with its `else`, or a `switch`."""

    keyword: Token
    head: Tokens
    """What is between its parentheses."""

    @property
    def is_shared(self) -> bool:
        return self.keyword.text in SHARED_LOOPS

    @property
    def _rank(self) -> int:
        return {"HAL_FOR_2D": 2, "HAL_FOR_3D": 3}.get(self.keyword.text, 1)

    @property
    def counters(self) -> list[str]:
        """The variables of a `HAL_FOR`, one for each axis."""
        parts = split(self.head, ",")[-2 * self._rank : -self._rank]
        return ["".join(texts(each)) for each in parts]

    @property
    def counter(self) -> str:
        """That of the last axis."""
        return ["", *self.counters][-1]

    @property
    def count(self) -> Tokens:
        """The lengths of a `HAL_FOR`."""
        return [token for each in split(self.head, ",")[-self._rank :] for token in each]


@dataclass(frozen=True)
class Assignment:
    """A write to a variable, or to the memory that it points to."""

    target: Token
    index: Tokens | None
    """The subscripts and members after the target. It is None if the variable itself changes."""
    value: Tokens
    is_update: bool
    """Whether it reads the old value too, as `+=` does."""


@dataclass(frozen=True, eq=False)
class Statement:
    """An expression, a declaration, a jump, a label with its colon, or the head of a control."""

    tokens: Tokens
    within: tuple[Control, ...]
    """Outermost first."""
    opens: Control | None = None

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(texts(self.tokens))

    @cached_property
    def shared_loop(self) -> Control | None:
        """The outermost `HAL_FOR` around it, which is the one that the threads share."""
        return next((each for each in self.within if each.is_shared), None)

    @cached_property
    def assignments(self) -> list[Assignment]:
        if len(self.tokens) > _LONGEST_STATEMENT:  # a table's initialiser
            return []
        operators = (n for n, x in enumerate(self.tokens) if x.text in _WRITES)
        return [each for place in operators for each in _assignments(self.tokens, place)]

    def calls(self) -> Iterator[Token]:
        pairs = zip(self.tokens, self.tokens[1:], strict=False)
        return (name for name, after in pairs if after.text == "(" and name.is_word)


def is_dereferenced(tokens: Tokens, place: int) -> bool:
    """Say whether a unary `*` stands before this place."""
    before = text_at(tokens, place - 2)
    is_operand = before[:1].isalnum() or before[:1] in ("_", ")", "]")
    return text_at(tokens, place - 1) == "*" and (not is_operand or before == "return")


def _assignments(tokens: Tokens, operator: int) -> Iterator[Assignment]:
    text, before = tokens[operator].text, text_at(tokens, operator - 1)
    is_step = text in ("++", "--")
    if is_step and not (before.isidentifier() or before in ("]", ")")):
        stop = operator + 2
        while text_at(tokens, stop) in ("[", ".", "->"):
            stop = partner(tokens, stop) + 1 if tokens[stop].text == "[" else stop + 2
        operand = tokens[operator + 1 : stop]
        if operand and operand[0].is_word:
            yield Assignment(operand[0], operand[1:] or None, (), is_update=True)
        return
    if text_at(tokens, operator - 1) in ("++", "--"):  # as in `*next++ = x`
        start = operator - 2
    else:
        start = operator - 1
        while text_at(tokens, start) == "]" or is_member(tokens, start):
            start = partner(tokens, start) - 1 if tokens[start].text == "]" else start - 2
    if start < 0 or not tokens[start].is_word:
        return
    index = tokens[start + 1 : operator]
    through_pointer = not is_step and is_dereferenced(tokens, start)
    value = () if is_step else split(tokens[operator + 1 :], ",")[0]
    yield Assignment(tokens[start], index if index or through_pointer else None, value, text != "=")


def flatten(body: Tokens) -> list[Statement]:
    """Return the statements of a block in order. Code that is not C raises no error."""
    found: list[Statement] = []

    def read(place: int, within: tuple[Control, ...], depth: int) -> int:
        """Read the statement at `place`, and return where the next one starts."""
        if depth > _DEEPEST:
            raise TooIntricateError
        first = text_at(body, place)
        if first in ("", "}"):
            return place
        if first == "{":
            place += 1
            while text_at(body, place) not in ("", "}"):
                place = read(place, within, depth + 1)
            return place + 1
        if first in _HINTS:
            return read(place + 1, within, depth + 1)
        has_head = text_at(body, place + 1) == "("
        if first == "_Pragma" and has_head:
            return read(partner(body, place + 1) + 1, within, depth + 1)
        if first == "do":  # its `while (...);` then reads as a loop of its own, which does no harm
            return read(place + 1, (*within, Control(body[place], ())), depth + 1)
        if first in (*LOOPS, "if", "switch") and has_head:
            return read_control(place, within, depth)
        is_label = first == "case" or text_at(body, place + 1) == ":"
        stop = place
        while text_at(body, stop) not in ("", "}", ":" if is_label else ";"):
            stop = partner(body, stop) + 1 if body[stop].text in OPENING else stop + 1
        found.append(Statement(body[place : stop + is_label], within))
        return stop + (text_at(body, stop) != "}")

    def read_control(place: int, within: tuple[Control, ...], depth: int) -> int:
        while True:
            stop = partner(body, place + 1)
            control = Control(body[place], body[place + 2 : stop])
            for number, part in enumerate(split(control.head, ";")):
                found.append(Statement(part, within, None if number else control))
            within = (*within, control)
            place = read(stop + 1, within, depth + 1)
            if control.keyword.text != "if" or text_at(body, place) != "else":
                return place
            place += 1
            if texts(body[place : place + 2]) != ["if", "("] or len(within) > 8 * _DEEPEST:
                return read(place, within, depth + 1)

    read(0, (), 0)
    return found
