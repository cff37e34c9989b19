"""Finding code whose result depends on how a device deals out a `HAL_FOR`'s iterations.

A CPU gives each of a few threads a long run of them, and a GPU often gives a thread just one. Such
code can therefore pass its tests on one, and be wrong on the other. Each check is meant to be quiet
on sound code, at the price of missing some faults.
"""

from collections.abc import Iterator, Set
from typing import NamedTuple

from gpuhal.kernels.user import warps
from gpuhal.kernels.user.flow import BARRIERS, Flow, Function
from gpuhal.kernels.user.statements import LOOPS, Assignment, Control, Statement
from gpuhal.kernels.user.tokens import Token, Tokens, split, text_at, texts


class KernelWarning(UserWarning):
    """A `gh.Kernel` has code whose result depends on the device. The message names its line.

    >>> import warnings
    >>> source = "HAL_KERNEL void f(HAL_GLOBAL i32 *x) { HAL_FOR(i, 9) if (x[i]) return; }"
    >>> with warnings.catch_warnings(record=True, action="always") as caught:
    ...     kernel = gh.Kernel(source)
    >>> caught[0].category is gh.KernelWarning
    True
    """


class Hazard(NamedTuple):
    at: Token
    message: str


def in_any_launch(flow: Flow, outputs: Set[str]) -> Iterator[Hazard]:
    """Yield the hazards of a kernel whose written pointers are `outputs`."""
    barriers = flow.reaching(BARRIERS)
    for function in flow.outside_loops():
        yield from _warp_operations_of_some_threads(flow, function)
        loops: dict[Control, list[Statement]] = {}
        for statement in function.statements:
            if statement.shared_loop:
                loops.setdefault(statement.shared_loop, []).append(statement)
        if not loops:
            continue
        memory = {*outputs} if function is flow.kernel else set()
        memory |= _declared(function, "HAL_GLOBAL")
        local = _declared(function, "HAL_LOCAL")
        assigned = (each for statement in function.statements for each in statement.assignments)
        first_set = {each.target.text: each.target.offset for each in reversed([*assigned])}
        for loop, body in loops.items():
            yield from _jumps(loop, body)
            yield from _barriers(body, barriers)
            yield from _writes_by_counter(loop, body, memory, local)
            earlier = {name for name, offset in first_set.items() if offset < loop.keyword.offset}
            yield from _carried_variables(function, body, earlier, memory)
        yield from _loops_of_some_threads(function, flow.from_ids(function))
    if flow.kernel and flow.kernel.words & flow.looping:
        yield from _writes_to_one_place(flow, flow.kernel, outputs)


def in_several_groups(flow: Flow) -> Iterator[Hazard]:
    """Yield the barriers that are meant to hold one `HAL_FOR` until another has ended."""
    if not flow.kernel or len(flow.reaching(["HAL_LOCAL", "HAL_GROUP_SCRATCH"])) > 2:
        return  # the barriers are there for the group's own memory
    outer = [each for each in flow.kernel.statements if not each.shared_loop]
    loops = [
        place
        for place, each in enumerate(outer)
        if each.words & flow.looping or (each.opens and each.opens.is_shared)
    ]
    repeated = {x for place in loops for x in outer[place].within if x.keyword.text in LOOPS}
    for place, statement in enumerate(outer):
        is_between = loops and (loops[0] < place < loops[-1] or repeated & {*statement.within})
        if is_between and "hal_barrier" in statement.words:
            yield Hazard(
                statement.tokens[0],
                "`hal_barrier` waits for one group only, and HAL_FOR is shared among all groups; "
                "launch a kernel for each loop, or give grid=1",
            )


def in_larger_groups(flow: Flow) -> Iterator[Hazard]:
    """Yield the group memory that is sized for groups of `HAL_GROUP_SIZE`."""
    for statement in flow.kernel.statements if flow.kernel else ():
        if {"HAL_LOCAL", "HAL_GROUP_SIZE"} <= statement.words:
            yield Hazard(
                statement.tokens[0],
                "this memory is sized by HAL_GROUP_SIZE, and block= is larger than that on this "
                "device; size it by the block, or by HAL_MAX_GROUP_SIZE",
            )


def _declared(function: Function, qualifier: str) -> set[str]:
    """Return the variables that are declared with an address space."""
    declaring = (each for each in function.statements if qualifier in texts(each.tokens[:2]))
    declarators = (part for each in declaring for part in split(each.tokens, ","))
    before_value = (texts(split(part, "=")[0]) for part in declarators)
    return {x[(x.index("[") if "[" in x else len(x)) - 1] for x in before_value if x}


def _jumps(loop: Control, body: list[Statement]) -> Iterator[Hazard]:
    labels = {each.tokens[0].text for each in body if text_at(each.tokens, 1) == ":"}
    for statement in body:
        verb = text_at(statement.tokens, 0)
        left = [each for each in statement.within if each.keyword.text != "if"][-1]
        if (
            verb == "return"
            or (verb == "break" and left is loop)
            or (verb == "goto" and text_at(statement.tokens, 1) not in labels)
        ):
            yield Hazard(
                statement.tokens[0],
                f"`{verb}` leaves HAL_FOR, and so skips all the iterations that this thread has "
                "yet to do, which differ by device; to end one iteration, write `continue`",
            )


def _barriers(body: list[Statement], barriers: Set[str]) -> Iterator[Hazard]:
    for call in (call for statement in body for call in statement.calls()):
        if call.text in barriers:
            yield Hazard(
                call,
                f"`{call.text}` needs every thread of the group, and inside HAL_FOR some have "
                "fewer iterations than others; call it after the loop",
            )


def _writes_by_counter(
    loop: Control, body: list[Statement], memory: Set[str], local: Set[str]
) -> Iterator[Hazard]:
    counter, own_element = loop.counter, ["[", loop.counter, "]"]
    is_shadowed = False
    for statement in body:
        # A test such as `i % 2` may keep the elements that are written apart from those read.
        is_selective = any({"%", "&", "=="} & {*texts(each.head)} for each in statement.within)
        for write in statement.assignments:
            name = write.target.text
            if name in loop.counters and write.index is None:
                is_shadowed |= _is_declared(statement.tokens, write.target)
                if not is_shadowed:
                    yield Hazard(
                        write.target,
                        f"`{name}` is changed inside HAL_FOR, whose next iteration in this "
                        "thread differs by device; change a copy",
                    )
            elif texts(write.index or ()) != own_element:
                continue
            elif name in local:
                yield Hazard(
                    write.target,
                    f"HAL_FOR is shared among all groups, so each sets only a part of its "
                    f"`{name}`; loop from hal_local_id(0) in steps of hal_local_size(0)",
                )
            elif name in memory and not is_selective and _reads_neighbour(body, name, counter):
                yield Hazard(
                    write.target,
                    f"`{name}[{counter}]` is written, and another iteration reads it, in an order "
                    "that differs by device; read from a second array",
                )


def _is_declared(tokens: Tokens, name: Token) -> bool:
    """Say whether a type stands before this use of a name."""
    return text_at(tokens, tokens.index(name) - 1).isidentifier()


def _reads_neighbour(body: list[Statement], array: str, counter: str) -> bool:
    for statement in (each for each in body if array in each.words):
        words = texts(statement.tokens)
        for place in (place for place, word in enumerate(words) if word == array):
            match words[place + 1 : place + 6]:
                case ["[", index, "+" | "-", "1" | "2" | "3" | "4", "]"] if index == counter:
                    return True
    return False


def _carried_variables(
    function: Function, body: list[Statement], earlier: Set[str], memory: Set[str]
) -> Iterator[Hazard]:
    """Find a variable that one iteration leaves to the next, and that reaches memory in the loop.

    A total that is only used after the loop is sound.
    """
    changed = {x.target.text for each in body for x in each.assignments if x.index is None}
    for name in sorted(changed & earlier):
        first = next(each for each in body if name in each.words)
        if not _reads_old_value(first, name):
            continue
        carried = function.computed_from([name], body)
        for write in (write for statement in body for write in statement.assignments):
            used = texts([write.target, *(write.index or ()), *write.value])
            if _is_store(write, memory) and not carried.isdisjoint(used):
                yield Hazard(
                    write.target,
                    f"`{name}` carries a value from one iteration of HAL_FOR to the next, and a "
                    "thread's iterations differ by device; set it inside the loop",
                )
                break


def _reads_old_value(statement: Statement, name: str) -> bool:
    tokens, place = statement.tokens, texts(statement.tokens).index(name)
    for write in statement.assignments:
        if write.target is tokens[place] and write.index is None:
            return write.is_update or name in texts(write.value)
    is_output = text_at(tokens, place - 1) in ("&", ".", "->") or text_at(tokens, place + 1) == "."
    is_declaration = len(tokens) > 1 and tokens[0].is_word and tokens[1].is_word
    return not (is_output or (is_declaration and "=" not in texts(tokens[:place])))


def _is_store(write: Assignment, memory: Set[str]) -> bool:
    return write.index is not None and write.target.text in memory


def _loops_of_some_threads(function: Function, from_ids: Set[str]) -> Iterator[Hazard]:
    exits: list[Control] = []
    for statement in function.statements:
        if statement.shared_loop:
            continue
        controls = [each for each in statement.within if not from_ids.isdisjoint(texts(each.head))]
        if text_at(statement.tokens, 0) == "return":
            exits += controls
        if (loop := statement.opens) and loop.is_shared:
            count = {*texts(loop.count)}
            # The threads that a test against the loop's own length leaves out have no iterations.
            tests = [each for each in (*exits, *controls) if not count <= {*texts(each.head)}]
            if tests or count & from_ids:
                yield Hazard(
                    loop.keyword,
                    "HAL_FOR shares its range among all threads, so all must reach it with the "
                    "same length; for a thread's own loop, write `for`",
                )


def _warp_operations_of_some_threads(flow: Flow, function: Function) -> Iterator[Hazard]:
    """Find a shuffle or a vote that an `if` on a thread's id keeps some of its group from."""
    operations = flow.reaching(warps.OPERATIONS)
    if operations.isdisjoint(function.words):
        return
    own = function.computed_from(flow.reaching(["hal_global_id", "hal_local_id", "hal_warp_lane"]))
    some_have_left = False
    for statement in (each for each in function.statements if not each.shared_loop):
        tests = (x for x in statement.within if x.keyword.text == "if" and x is not statement.opens)
        is_selective = any(not own.isdisjoint(texts(each.head)) for each in tests)
        for call in statement.calls():
            if call.text in operations and (is_selective or some_have_left):
                yield Hazard(
                    call,
                    f"`{call.text}` needs every thread of the group where warps are imitated, and "
                    "only some reach it; let all call it, and put the `if` around its use",
                )
        some_have_left |= is_selective and text_at(statement.tokens, 0) == "return"


def _writes_to_one_place(flow: Flow, kernel: Function, outputs: Set[str]) -> Iterator[Hazard]:
    """Find an element that all threads update, or set to values of their own."""
    varying, from_ids = flow.varying(kernel), flow.from_ids(kernel)
    may_have_left = False
    for statement in kernel.statements:
        tests = [texts(each.head) for each in statement.within if not each.is_shared]
        loop = statement.shared_loop
        picks_one = any(not from_ids.isdisjoint(test) for test in tests) or (
            loop is not None and any(_picks_one(test, x) for test in tests for x in loop.counters)
        )
        may_have_left |= picks_one and bool(statement.words & {"return", "continue"})
        if picks_one or may_have_left:
            continue
        is_selective = any(not varying.isdisjoint(test) for test in tests)
        for write in statement.assignments:
            address = texts([write.target, *(write.index or ())])
            if not (_is_store(write, outputs) and varying.isdisjoint(address)):
                continue
            differs = not is_selective and not varying.isdisjoint(texts(write.value))
            if write.is_update or differs or write.target.text in texts(write.value):
                yield Hazard(
                    write.target,
                    f"all threads write `{''.join(address)[:80]}`, so they overwrite each other; "
                    "use hal_atomic_add or another atomic, or let one thread write it",
                )


def _picks_one(test: list[str], counter: str) -> bool:
    """Say whether a condition compares the counter itself, and not an element that it indexes."""
    pairs = zip(["", *test], test, strict=False)
    is_bare = any(word == counter and before != "[" for before, word in pairs)
    return is_bare and "%" not in test
