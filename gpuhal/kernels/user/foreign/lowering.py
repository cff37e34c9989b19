"""Writing CUDA C's functions as OpenCL C 1.2 needs them.

There each pointer's type names its address space, and only a kernel's outermost block may declare
local memory. A pointer's space is taken from what it is set to, and a helper is written once for
each mix of spaces that it is called with. A wrong guess cannot compile, since OpenCL C has no
conversion between address spaces.
"""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field

from gpuhal.kernels.user import operands
from gpuhal.kernels.user.declarations import Declaration
from gpuhal.kernels.user.flow import with_dependents
from gpuhal.kernels.user.foreign import common
from gpuhal.kernels.user.foreign.code import (
    Declarator,
    Edit,
    after_type,
    declarators,
    spliced,
    words,
)
from gpuhal.kernels.user.tokens import Token, Tokens, is_member, partner, split, text_at, texts

GLOBAL, LOCAL, CONSTANT, PRIVATE = "HAL_GLOBAL", "HAL_LOCAL_POINTER", "HAL_CONSTANT_POINTER", ""
DYNAMIC = "hal_extern_shared"
"""The kernel's parameter that stands for `extern __shared__`."""
HOISTED_TYPE = "hal_shared_memory"
"""The struct that `with_shared_memory_hoisted` moves shared memory into."""
_HOISTED = "hal_shared"
_SPACE_WORDS = {"HAL_LOCAL", LOCAL, GLOBAL}
_LINKAGE = {"static", "inline", "extern", "__device__", "__host__"}
_LINKAGE |= {"__forceinline__", "__inline__", "__global__"}
_CHAIN_OF_POINTERS = 3  # how often the spaces of pointers with no initialiser are passed on


class RecursiveError(Exception):
    """A helper comes to call itself. The argument is the token of the call."""


@dataclass(frozen=True)
class Variable:
    space: str
    """Where it lies, or for a pointer where that points."""
    rank: int
    """How many subscripts it takes."""


@dataclass
class Lowering:
    """Writes one kernel, with the helpers that it calls before it."""

    helpers: Mapping[str, Sequence[Declaration]]
    types: Set[str]
    tables: Mapping[str, Variable]
    """The constants at file scope."""
    pointer_members: Set[str]
    _written: list[Token] = field(default_factory=list)
    _begun: dict[tuple[int, tuple[str, ...]], bool] = field(default_factory=dict)
    """Each helper's forms, and whether they are finished."""

    def kernel(self, tokens: Tokens) -> list[Token]:
        last = self._function(tokens, {})
        return [*self._written, *last]

    def _function(self, tokens: Tokens, given: Mapping[str, str]) -> list[Token]:
        """`given` has the spaces of the parameters that do not name theirs."""
        found = {each.name: each for each in declarators(tokens, self.types)}
        learnt: dict[int, str] = {}
        for _ in range(_CHAIN_OF_POINTERS):
            for place, variables, last in self._walk(tokens, found, given, learnt):
                is_set = text_at(tokens, place + 1) == "=" and place not in found
                if is_set and (name := last.get(tokens[place].text)) is not None:
                    value = tokens[place + 2 : operands.end_of_right(tokens, place + 1)]
                    if (space := self._space(value, variables)) is not None:
                        learnt.setdefault(name, space)

        edits: list[Edit] = []
        returned = PRIVATE
        for place, variables, _last in self._walk(tokens, found, given, learnt):
            token = tokens[place]
            if place in found and text_at(tokens, place + 1) != "(":
                edits += self._declared(tokens, found[place], variables[token.text].space)
            elif token.text == "(":
                edits += self._cast(tokens, place, variables)
            elif token.text == "return":
                value = tokens[place + 1 : operands.end_of_right(tokens, place)]
                returned = returned or self._space(value, variables) or PRIVATE
            elif text_at(tokens, place + 1) == "(" and place not in found:
                self._call(tokens, place, variables)
        if (own := next(iter(found.values()), None)) and own.stars and tokens[own.stop].text == "(":
            edits.append((own.specifiers.start, own.specifiers.start, words(returned, tokens[0])))
        return spliced(tokens, edits)

    def _walk(
        self,
        tokens: Tokens,
        found: Mapping[int, Declarator],
        given: Mapping[str, str],
        learnt: Mapping[int, str],
    ) -> Iterator[tuple[int, dict[str, Variable], dict[str, int]]]:
        """Yield each place, with the variables in scope and the places that declare them."""
        scopes = [(dict(self.tables), dict[str, int]())]
        body = texts(tokens).index("{")
        for place, token in enumerate(tokens):
            variables, last = scopes[-1]
            if token.text == "{":
                scopes.append((dict(variables), dict(last)))
            elif token.text == "}":
                scopes.pop()
            elif (each := found.get(place)) and text_at(tokens, place + 1) != "(":
                specifiers = {*texts(tokens[each.specifiers])}
                space: str | None = PRIVATE
                if specifiers & _SPACE_WORDS:
                    space = GLOBAL if GLOBAL in specifiers else LOCAL
                elif place < body:
                    space = given.get(token.text)
                elif each.stars:
                    space = self._space(tokens[each.value or each.stop : each.stop], variables)
                    space = learnt.get(place) if space is None else space
                variables[token.text] = Variable(space or PRIVATE, each.stars + each.axes)
                last[token.text] = place
                if space is None and each.stars:
                    variables[token.text] = Variable(PRIVATE, 0)  # it tells nothing of others
            yield place, variables, last

    def _space(self, value: Tokens, variables: Mapping[str, Variable]) -> str | None:
        """Return where an expression points, which its first pointer or address tells."""
        place = texts(value).index("?") if "?" in texts(value) else 0
        while place < len(value):
            start, variable = place, variables.get(value[place].text)
            place = partner(value, place) + 1 if value[place].text == "[" else place + 1
            if variable is None or is_member(value, start):
                continue
            subscripts, member = 0, ""
            while (text := text_at(value, place)) in ("[", ".", "->"):
                subscripts += text == "["
                member = member if text == "[" else text_at(value, place + 1)
                place = partner(value, place) + 1 if text == "[" else place + 2
            before = start - 1
            while text_at(value, before) == "(":
                before -= 1
            if member in self.pointer_members:
                return GLOBAL
            if (
                text_at(value, before) == "&"
                or subscripts < variable.rank
                or (member and variable.rank)
            ):
                return variable.space
        return None

    def _declared(self, tokens: Tokens, each: Declarator, space: str) -> Iterator[Edit]:
        specifiers, at = tokens[each.specifiers], tokens[each.start]
        is_pointer = each.stars or (each.axes and each.name < texts(tokens).index("{"))
        if _SPACE_WORDS & {*texts(specifiers)}:
            return
        mark = space if is_pointer else ""
        if each.start == each.specifiers.stop:
            yield each.specifiers.start, each.specifiers.start, words(mark, specifiers[0])
        elif text_at(tokens, each.specifiers.start - 1) != "(":  # but not in the head of a `for`
            again = words(" ".join(texts(specifiers)), at)
            yield each.start - 1, each.start, [*words(";", at), *words(mark, at), *again]

    def _cast(
        self, tokens: Tokens, place: int, variables: Mapping[str, Variable]
    ) -> Iterator[Edit]:
        after, stop = after_type(tokens, place + 1, self.types), partner(tokens, place)
        rest = texts(tokens[after:stop])
        is_pointer = rest[:2] == ["(", "*"] or (
            "*" in rest and {*rest} <= {"*", "const", "HAL_RESTRICT"}
        )
        if after > place + 1 and is_pointer and tokens[place + 1].text not in variables:
            value = tokens[stop + 1 : operands.end_of_right(tokens, stop, {"?"})]
            yield place + 1, place + 1, words(self._space(value, variables) or "", tokens[place])

    def _call(self, tokens: Tokens, place: int, variables: Mapping[str, Variable]) -> None:
        arguments = split(tokens[place + 2 : partner(tokens, place + 1)], ",")
        overloads = self.helpers.get(tokens[place].text, ())
        for helper in overloads:
            parameters = split(helper.parameters(), ",")
            if len(parameters) != len(arguments):
                continue
            given = {
                parameter[each.name].text: self._space(argument, variables) or PRIVATE
                for parameter, argument in zip(parameters, arguments, strict=True)
                for each in declarators(parameter, self.types)
                if each.stars or each.axes
            }
            key = id(helper), tuple(given.values())
            if key not in self._begun:
                self._begun[key] = False
                form = self._function(common.as_helper(helper, _LINKAGE, "HAL_OVERLOADED"), given)
                self._written += form
                self._begun[key] = True
            elif (
                not self._begun[key]
                and len(overloads) == 1
                and not tokens[place].text.startswith("atomic")
            ):
                raise RecursiveError(tokens[place])


def with_boolean_tests(tokens: Tokens) -> list[Token]:
    """OpenCL C refuses a float as the test of a `?:`."""
    edits: list[Edit] = []
    for place in (n for n, token in enumerate(tokens) if token.text == "?"):
        start = operands.start_of_left(tokens, place, operands.BELOW_CONDITION)
        edits.append((start, start, words("!!(", tokens[start])))
        edits.append((place, place, words(")", tokens[place])))
    return spliced(tokens, edits)


# Shared memory


def with_shared_memory_hoisted(
    functions: Sequence[Tokens], types: Set[str], warp_words: Set[str]
) -> tuple[list[Token], list[list[Token]]]:
    """Move the shared memory that OpenCL would refuse into one struct, which the kernel declares.

    The kernel is the last function. Return the struct's definition, and the functions, of which
    those that need that memory or the launch's are now passed it.
    """
    members: list[Token] = []
    moved = [_hoisted(each, types, members, is_kernel=each is functions[-1]) for each in functions]
    start = moved[-1][0]
    if any(warp_words & {*texts(each)} for each in moved):
        members += words("u32 lanes[HAL_MAX_GROUP_SIZE];", start)
    names = [each[texts(each).index("(") - 1].text for each in moved]
    uses: dict[str, set[str]] = {}
    for name, each in zip(names[:-1], moved, strict=False):
        uses.setdefault(name, set()).update(texts(each))
    for variable, kind, seeds in (_HOISTED, HOISTED_TYPE, warp_words), (DYNAMIC, "u8", ()):
        takers = with_dependents([variable, *seeds], uses) & uses.keys()
        moved = [_passing(each, takers, variable, kind) for each in moved]
    if not members:
        return [], moved
    body = texts(moved[-1]).index("{") + 1
    own = f"HAL_LOCAL {HOISTED_TYPE} {_HOISTED}[1];"
    moved[-1][body:body] = words(own, moved[-1][body - 1])
    return [
        *words("typedef struct {", start),
        *members,
        *words(f"}} {HOISTED_TYPE};", start),
    ], moved


def _hoisted(
    tokens: Tokens, types: Set[str], members: list[Token], *, is_kernel: bool
) -> list[Token]:
    edits: list[Edit] = []
    constants: dict[str, str] = {}
    for each in declarators(tokens, types):
        specifiers, name = tokens[each.specifiers], tokens[each.name]
        if "const" in texts(specifiers) and each.value:
            value = common.renamed(tokens[each.value : each.stop], constants)
            constants[name.text] = f"({' '.join(texts(value))})"
        if "__shared__" not in texts(specifiers):
            continue
        kind = " ".join(x for x in texts(specifiers) if x not in ("__shared__", "static", "extern"))
        first = each.specifiers.start if each.start == each.specifiers.stop else each.start
        before = texts(tokens[:first])
        if "extern" in texts(specifiers):
            axes = " ".join(texts(tokens[each.name + 3 : each.stop]))
            pointer = f"{kind} (*{name.text}){axes} = ({kind} (*){axes}){DYNAMIC};"
            edits.append((first, each.stop + 1, words(pointer, name)))
        elif is_kernel and before.count("{") - before.count("}") == 1:
            own = " ".join(texts(tokens[each.start : each.stop]))
            edits.append((first, each.stop + 1, words(f"HAL_LOCAL {kind} {own};", name)))
        else:
            member = f"{name.text}_{len(members)}"
            own = " ".join(
                texts(
                    common.renamed(tokens[each.start : each.stop], constants | {name.text: member})
                )
            )
            members += words(f"{kind} {own};", name)
            edits.append((first, each.stop + 1, ()))
            edits += [
                (n, n + 1, words(f"{_HOISTED}->{member}", tokens[n]))
                for n in _uses(tokens, each, types)
            ]
    return spliced(tokens, edits)


def _uses(tokens: Tokens, declared: Declarator, types: Set[str]) -> Iterator[int]:
    """Yield the places in a variable's scope that name it."""
    name, depth, hidden_at = tokens[declared.name].text, 0, None
    others = {each.name for each in declarators(tokens, types)}
    for place in range(declared.stop, len(tokens)):
        depth += (tokens[place].text == "{") - (tokens[place].text == "}")
        if depth < 0:
            return
        if hidden_at is not None:
            hidden_at = hidden_at if depth >= hidden_at else None
        elif tokens[place].text == name and place in others:
            hidden_at = depth
        elif tokens[place].text == name and not is_member(tokens, place):
            yield place


def _passing(tokens: Tokens, takers: Set[str], variable: str, kind: str) -> list[Token]:
    """Make a pointer to local memory the first parameter of some functions."""
    edits: list[Edit] = []
    body = texts(tokens).index("{")
    for place, token in enumerate(tokens):
        if token.text in takers and text_at(tokens, place + 1) == "(":
            is_void = texts(tokens[place + 2 : place + 4]) == ["void", ")"]
            comma = "" if is_void or text_at(tokens, place + 2) == ")" else ","
            new = f"{LOCAL} {kind} *{variable}" if place < body else variable
            edits.append((place + 2, place + 2 + is_void, words(new + comma, token)))
    return spliced(tokens, edits)
