"""Expanding a source's own macros, well enough to see the structure of its code.

The result is only read. The compiler gets the author's text, and has the last word on its meaning.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from gpuhal.kernels.user.tokens import Token, Tokens, inside, partner, split, text_at, texts

_MOST_READINGS = 4
_MOST_TOKENS = 1 << 18


class TooIntricateError(Exception):
    """Reading the source would take too long, as with macros that double at each level."""


@dataclass(frozen=True, slots=True)
class Macro:
    parameters: list[str] | None
    """None if it takes no parentheses."""
    body: Tokens


def definition(words: Tokens) -> tuple[str, Macro] | None:
    """Return the macro that a directive defines, if it does. `words` are `inside` it."""
    if text_at(words, 0) != "define" or len(words) < 2:
        return None
    name = words[1]
    if text_at(words, 2) == "(" and words[2].offset == name.offset + len(name.text):
        end = partner(words, 2)
        return name.text, Macro(texts(words[3:end:2]), words[end + 1 :])
    return name.text, Macro(None, words[2:])


def from_defines(defines: Mapping[str, str]) -> dict[str, Macro]:
    return {name: Macro(None, inside(Token(f"# {text}", 0))) for name, text in defines.items()}


def readings(tokens: Tokens, defines: Mapping[str, str]) -> Iterator[list[Token]]:
    """Yield the code with its macros expanded, for some of the ways that its `#if`s may go.

    Reading n takes branch n of each condition that depends on the device. A token that comes from
    a macro has the offset of the macro's use.
    """
    for branch in range(_MOST_READINGS):
        reading = _Reading(from_defines(defines), branch)
        yield reading.read(tokens)
        if not reading.has_others:
            return


@dataclass(slots=True)
class _Condition:
    is_open: bool
    """Whether the code in the present branch is read."""
    is_decided: bool
    passed_over: int = 0


class _Reading:
    def __init__(self, macros: dict[str, Macro], branch: int) -> None:
        self._macros = macros
        self._branch = branch
        self._budget = _MOST_TOKENS
        self._conditions = [_Condition(is_open=True, is_decided=True)]
        self.has_others = False

    def read(self, tokens: Tokens) -> list[Token]:
        done: list[Token] = []
        waiting: list[Token] = []
        for token in tokens:
            if token.is_directive:
                done += self._expand(waiting, frozenset())
                waiting = []
                self._obey(inside(token))
            elif self._conditions[-1].is_open:
                waiting.append(token)
        return done + self._expand(waiting, frozenset())

    def _obey(self, words: Tokens) -> None:
        verb, innermost = text_at(words, 0), self._conditions[-1]
        if verb in ("if", "ifdef", "ifndef"):
            self._conditions.append(_Condition(is_open=False, is_decided=not innermost.is_open))
            self._enter_branch(words)
        elif verb in ("elif", "else"):
            self._enter_branch(words)
        elif verb == "endif" and len(self._conditions) > 1:
            self._conditions.pop()
        elif innermost.is_open and verb == "undef":
            self._macros.pop(text_at(words, 1), None)
        elif innermost.is_open and (defined := definition(words)):
            self._macros[defined[0]] = defined[1]

    def _enter_branch(self, words: Tokens) -> None:
        condition = self._conditions[-1]
        holds = False if condition.is_decided else self._holds(words)
        if holds is None:
            holds = condition.passed_over == self._branch
            condition.passed_over += 1
            self.has_others |= holds
        condition.is_open = holds
        condition.is_decided |= holds

    def _holds(self, words: Tokens) -> bool | None:
        """Evaluate the simplest conditions, and return None for the others."""
        verb, name = words[0].text, text_at(words, 1)
        if verb == "else":
            return True
        if verb in ("ifdef", "ifndef"):
            is_given = name.startswith(("HAL_", "__", "cl_")) and not name.startswith("HAL_ONCE_")
            return None if is_given else (name in self._macros) == (verb == "ifdef")
        value = "".join(texts(self._expand(words[1:], frozenset())))
        return bool(value.strip("0")) if value.isdecimal() else None

    def _expand(self, tokens: Tokens, hidden: frozenset[str]) -> list[Token]:
        done: list[Token] = []
        place = 0
        while place < len(tokens):
            token, start = tokens[place], place
            macro = None if token.text in hidden else self._macros.get(token.text)
            if macro is None or (
                macro.parameters is not None and text_at(tokens, place + 1) != "("
            ):
                done.append(token)
            else:
                arguments = {}
                if macro.parameters is not None:
                    place = partner(tokens, start + 1)
                    given = [self._expand(x, hidden) for x in split(tokens[start + 2 : place], ",")]
                    arguments = dict(zip(macro.parameters, given, strict=False))
                body = self._substituted(macro.body, arguments, token.offset)
                done += self._expand(body, hidden | {token.text})
            place += 1
            self._spend(place - start)
        return done

    def _substituted(
        self, body: Tokens, arguments: Mapping[str, list[Token]], offset: int
    ) -> list[Token]:
        done: list[Token] = []
        for place, token in enumerate(body):
            if token.text == "##":
                continue
            new = arguments.get(token.text, [Token(token.text, offset)])
            if text_at(body, place - 1) == "##" and done and new:
                new = [Token(done.pop().text + new[0].text, offset), *new[1:]]
            self._spend(sum(len(each.text) for each in new) // 8)
            done += new
        return done

    def _spend(self, tokens: int) -> None:
        self._budget -= tokens
        if self._budget < 0:
            raise TooIntricateError
