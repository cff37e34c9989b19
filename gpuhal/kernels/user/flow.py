"""What a kernel's code does, as far as reading it shows: its calls, and what varies by thread."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Set
from functools import cached_property

from gpuhal.kernels.user import declarations, warps
from gpuhal.kernels.user.statements import SHARED_LOOPS, Statement, flatten, is_dereferenced
from gpuhal.kernels.user.tokens import OPENING, Tokens, is_member, partner, split, text_at, texts

IDS = frozenset(
    "hal_global_id hal_local_id hal_group_id get_global_id get_local_id get_group_id "  # noqa: SIM905
    "hal_warp_lane threadIdx blockIdx".split()
)
GROUP_OPERATIONS = frozenset(
    ["hal_group_sum", "hal_group_min", "hal_group_max", "hal_group_scan", "hal_shuffle_up"]
)
"""These need a group of one axis."""
BARRIERS = warps.OPERATIONS | GROUP_OPERATIONS | {"hal_barrier", "barrier", "__syncthreads"}
"""What every thread of a group must call."""
_ATOMIC = re.compile(r"(hal_(local_)?)?atom(ic)?[_A-Z]\w+")
_MOST_CALLS_FOLLOWED = 8


def with_dependents(seeds: Iterable[str], uses: Mapping[str, Set[str]]) -> set[str]:
    """Return the seeds, and each name that uses one of them, directly or through other names."""
    users = defaultdict(list)
    for name, words in uses.items():
        for word in words:
            users[word].append(name)
    found = set(seeds)
    waiting = list(found)
    while waiting:
        new = set(users.pop(waiting.pop(), ())) - found
        found |= new
        waiting += new
    return found


class Function:
    """A function's statements. Variables go by name, so two of one name count as one."""

    def __init__(self, declaration: declarations.Declaration) -> None:
        self.statements = flatten(declaration.body())
        self.words = frozenset(texts(declaration.body()))
        words = (
            [x.text for x in each if x.is_word] for each in split(declaration.parameters(), ",")
        )
        self.parameters = [each[-1] for each in words if each]

    def computed_from(self, seeds: Iterable[str], statements: Iterable[Statement] = ()) -> set[str]:
        """Return the seeds and the variables that come from them, in `statements` or in all."""
        uses: defaultdict[str, set[str]] = defaultdict(set)
        for statement in statements or self.statements:
            for each in statement.assignments:
                if each.index is None:
                    uses[each.target.text].update(texts(each.value))
        return with_dependents(seeds, uses)


class Flow:
    """A kernel and the helpers that it reaches, in one reading of a source."""

    def __init__(self, code: Tokens, kernel: str) -> None:
        defined = {name: each for name, each in declarations.scan(code).functions() if each.body()}
        self.functions: dict[str, Function] = {}
        waiting = [kernel] if kernel in defined else []
        while waiting:
            if (name := waiting.pop()) not in self.functions:
                self.functions[name] = Function(defined[name])
                waiting += sorted(self.functions[name].words & defined.keys())
        self.kernel = self.functions.get(kernel)

    def reaching(self, words: Iterable[str]) -> set[str]:
        """Return the words, and the functions that come to use one of them."""
        return with_dependents(words, {name: each.words for name, each in self.functions.items()})

    def called(self, chosen: Callable[[Statement], bool]) -> set[str]:
        """Return the functions that the chosen statements call, directly or not."""
        callers: defaultdict[str, set[str]] = defaultdict(set)
        seeds: set[str] = set()
        for name, function in self.functions.items():
            for statement in function.statements:
                for callee in statement.words & self.functions.keys():
                    callers[callee].add(name)
                    seeds.update([callee] if chosen(statement) else [])
        return with_dependents(seeds, callers)

    def outside_loops(self) -> list[Function]:
        """Return the functions that can run outside any `HAL_FOR`, so that theirs are shared."""
        found = [self.kernel] if self.kernel else []
        seen = set(found)
        for function in found:
            free = (each for each in function.statements if not each.shared_loop)
            names = sorted({name for each in free for name in each.words & self.functions.keys()})
            new = [self.functions[name] for name in names if self.functions[name] not in seen]
            seen.update(new)
            found += new
        return found

    @cached_property
    def looping(self) -> set[str]:
        """`HAL_FOR`, and the functions that come to one."""
        return self.reaching(SHARED_LOOPS)

    @cached_property
    def _ids(self) -> set[str]:
        return self.reaching(IDS)

    def from_ids(self, function: Function) -> set[str]:
        """Return the words whose values follow from a thread's place in the launch."""
        return function.computed_from(self._ids)

    def varying(self, function: Function) -> set[str]:
        """Return the words whose values may differ among threads or iterations."""
        seeds = self._ids | self.looping | set(filter(_ATOMIC.fullmatch, function.words))
        seeds |= BARRIERS
        for statement in function.statements:
            if statement.opens and statement.opens.is_shared and not statement.shared_loop:
                seeds.update(statement.opens.counters)
            if statement.shared_loop:
                seeds |= {each.target.text for each in statement.assignments if each.index is None}
                seeds |= {*statement.opens.counters} if statement.opens else set()
            pairs = zip(statement.tokens, statement.tokens[1:], strict=False)
            seeds |= {word.text for before, word in pairs if before.text == "&" and word.is_word}
        return function.computed_from(seeds - {""})

    def needs(self, function: Function, pointer: str, depth: int = 0) -> bool:
        """Say whether a function follows a pointer with no sign that it may be null.

        A sign is any use of the pointer's own value, or a condition that is the same for all
        threads, such as a flag among the arguments.
        """
        varying, is_followed, may_have_left = self.varying(function), False, False
        for statement in function.statements:
            tests = (
                each.head for each in statement.within if each.keyword.text in ("if", "switch")
            )
            parts = (part for head in tests for part in split(head, "&&"))
            is_guarded = any(varying.isdisjoint(texts(part)) for part in parts)
            may_have_left |= is_guarded and bool(statement.words & {"return", "continue"})
            is_guarded |= may_have_left or bool(statement.words & {"?", "&&", "||"})
            for place, token in enumerate(statement.tokens):
                if token.text == pointer and not is_member(statement.tokens, place):
                    if not self._is_followed(statement.tokens, place, depth):
                        return False
                    is_followed |= not is_guarded
        return is_followed

    def _is_followed(self, tokens: Tokens, place: int, depth: int) -> bool:
        before, after = text_at(tokens, place - 1), text_at(tokens, place + 1)
        if after in ("[", "->", "+", "-", "+=", "++") or is_dereferenced(tokens, place):
            return True
        if before not in ("(", ",") or after not in (")", ","):
            return False
        start, commas = place - 1, 0
        while start > 0 and tokens[start].text not in OPENING:
            commas += tokens[start].text == ","
            start = partner(tokens, start) - 1 if tokens[start].text in ")]" else start - 1
        name = text_at(tokens, start - 1)
        if (callee := self.functions.get(name)) and commas < len(callee.parameters):
            deep = depth >= _MOST_CALLS_FOLLOWED
            return not deep and self.needs(callee, callee.parameters[commas], depth + 1)
        return bool(_ATOMIC.fullmatch(name))
