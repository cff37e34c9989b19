"""Finding code that counts on a warp: on its lanes keeping step, or on its running alone.

Where there are no warps, a shuffle or a vote is done by the whole group between barriers. That is
right only if every thread of the group comes to it, so anything that may differ among threads
counts as if it did.
"""

import re
from collections.abc import Iterator, Mapping, Sequence, Set

from gpuhal.kernels.user.declarations import Declaration
from gpuhal.kernels.user.flow import Function, with_dependents
from gpuhal.kernels.user.statements import LOOPS, Control, Statement
from gpuhal.kernels.user.tokens import Token, partner, split, text_at, texts

LOCKSTEP = (
    "this reads what another thread has just written to volatile memory, which counts on a warp "
    "running in lockstep; put a barrier between the steps, where every thread reaches it"
)
_BARRIERS = {"barrier", "__syncthreads", "__syncwarp"}
_DIFFERS = re.compile(r"threadIdx|atomic[A-Z]\w+|__(shfl|ballot|any|all|activemask)\w*|clock(64)?")
_DEEPEST = 16


def in_lockstep(found: Sequence[Declaration]) -> Iterator[Token]:
    """Yield where `v[i + k]` is read after `v[i]` is written, with no barrier, for a volatile v."""
    for function in (Function(each) for each in found if "volatile" in texts(each.tokens)):
        written: set[tuple[str, ...]] = set()
        for statement in function.statements:
            if statement.words & _BARRIERS:
                written.clear()
            own = {
                (each.target.text, *texts(each.index[:-1]))
                for each in statement.assignments
                if each.index and each.index[-1].text == "]"
            }
            # A loop with no barrier brings a statement to its own earlier writes.
            loop = next((x for x in reversed(statement.within) if x.keyword.text in LOOPS), None)
            body = [each for each in function.statements if loop in each.within]
            repeats = body and not any(each.words & _BARRIERS for each in body)
            halves = loop and {">>=", "/=", "<<=", "*="} & {*texts(loop.head)}
            words = texts(statement.tokens)
            for start in (written | own if repeats and halves else written) & own:
                places = (n for n in range(len(words)) if tuple(words[n : n + len(start)]) == start)
                if any(
                    text_at(statement.tokens, n + len(start)) in ("+", "-", "^") for n in places
                ):
                    yield statement.tokens[0]
                    return
            written |= own


class Divergence:
    """Which of a kernel's calls only some of a group's threads may come to."""

    def __init__(self, kernel: Declaration, helpers: Mapping[str, Sequence[Declaration]]) -> None:
        self._kernel = Function(kernel)
        self._helpers = {name: [Function(x) for x in found] for name, found in helpers.items()}
        self._uses = {
            name: {word for each in found for word in each.words}
            for name, found in self._helpers.items()
        }
        words = self._kernel.words.union(*self._uses.values())
        self._differing = with_dependents(filter(_DIFFERS.fullmatch, words), self._uses)

    def first(self, calls: Set[str], *, after_return: bool = False) -> Token | None:
        """Return a use of one of `calls` that some threads may miss, or only by returning."""
        found = self._missed(
            self._kernel, set(), with_dependents(calls, self._uses), after_return, 0
        )
        return next(found, None)

    def _missed(
        self, function: Function, given: Set[str], calls: Set[str], after_return: bool, depth: int
    ) -> Iterator[Token]:
        varying, divergent = self._varying(function, given)
        has_left = False
        for statement in function.statements:
            tokens, controls = statement.tokens, {*statement.within, statement.opens}
            for place, token in enumerate(tokens):
                if token.text not in calls:
                    continue
                before = {*texts(tokens[:place])}
                is_optional = bool(before & {"?", "&&", "||"} and before & varying)
                is_inside = is_optional or not divergent.isdisjoint(statement.within)
                is_inside |= any(
                    each.keyword.text in LOOPS and token in each.head for each in divergent
                )
                if has_left or (is_inside and not after_return) or depth > _DEEPEST:
                    yield token
                arguments = split(tokens[place + 2 : partner(tokens, place + 1)], ",")
                for callee in self._helpers.get(token.text, ()):
                    pairs = zip(callee.parameters, arguments, strict=False)
                    passed = {name for name, value in pairs if varying & {*texts(value)}}
                    yield from self._missed(callee, passed, calls, after_return, depth + 1)
            has_left |= bool(statement.words & {"return", "goto"} and divergent & controls)

    def _varying(self, function: Function, given: Set[str]) -> tuple[set[str], set[Control]]:
        """Return the words that may differ among threads, and the controls that they steer."""
        varying, divergent = self._differing | given, set[Control]()
        for statement in function.statements:  # a helper may write to what it has the address of
            for place, token in enumerate(statement.tokens):
                if token.text == "&" and text_at(statement.tokens, place - 1) in ("(", ",", "="):
                    varying.add(text_at(statement.tokens, place + 1))
        size = -1
        while size < (size := len(varying) + len(divergent)):
            for statement in function.statements:
                for control in filter(None, [statement.opens, *statement.within]):
                    if control.keyword.text == "do" or varying & {*texts(control.head)}:
                        divergent.add(control)
                is_steered = bool(divergent & {*statement.within})
                if is_steered:
                    divergent.update(_left_by(statement))
                    varying.update(each.target.text for each in statement.assignments)
                for each in statement.assignments:
                    is_mixed = each.index or statement.words & {"?", "&&", "||"}
                    if varying & (statement.words if is_mixed else {*texts(each.value)}):
                        varying.add(each.target.text)
                if statement.opens in divergent:
                    varying.update(each.target.text for each in statement.assignments)
        return varying, divergent


def _left_by(statement: Statement) -> list[Control]:
    """Return the loops that a jump takes its thread out of."""
    loops = [each for each in statement.within if each.keyword.text in LOOPS]
    if statement.words & {"return", "goto"}:
        return loops
    return loops[-1:] if statement.words & {"break", "continue"} else []
