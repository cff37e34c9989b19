"""Which elements the iterations of a parallel loop share: where atomics are needed, and races."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from math import prod
from typing import Literal

from gpuhal.transforms.python_kernels.bounds import Bound, Sizes
from gpuhal.transforms.python_kernels.code import Block
from gpuhal.transforms.python_kernels.source import Line
from gpuhal.transforms.python_kernels.values import Index, Linear, Memory, Subarray

# A private copy pays once it takes this many updates for each of its elements.
_UPDATES_PER_ELEMENT = 2
_MOST_PRIVATE_BYTES = 32 << 20


@dataclass(frozen=True)
class Conditions:
    """What is known of the tests that decide whether a statement runs."""

    guarded: bool = False
    """There is such a test."""
    selective: bool = False
    """One has `==`, `%` or `&`, and so may keep iterations apart, as in a red-black sweep."""
    on_data: bool = False
    """One depends on data."""

    def __or__(self, other: "Conditions") -> "Conditions":
        return Conditions(
            self.guarded | other.guarded,
            self.selective | other.selective,
            self.on_data | other.on_data,
        )


@dataclass(frozen=True, eq=False)
class Access:
    """One use of an element of an array that the kernel is given."""

    kind: Literal["read", "store", "add", "update"]
    """An `add` is an update that a private total could stand in for."""
    element: Subarray
    line: Line
    conditions: Conditions
    counters: frozenset[str] = frozenset()
    """Those that a stored value depends on."""


@dataclass(eq=False)
class Loop:
    """A `gh.parallel` loop, which is one launch."""

    line: Line
    extents: dict[str, Bound]
    """By the name of each counter."""
    accesses: list[Access] = field(default_factory=list)
    start: Block = field(default_factory=list)
    """The statements with which each iteration begins."""
    streams: dict[int, str] = field(default_factory=dict)
    """By the place of each generator that it draws from, the parameter for its streams."""
    code: Block = field(default_factory=list)

    def size(self, sizes: Sizes) -> int | None:
        """Return the number of iterations, unless that depends on data."""
        extents = [sizes.exactly(each) for each in self.extents.values()]
        return None if None in extents else prod(max(each or 0, 0) for each in extents)

    def uses_of(self, memory: Memory) -> list[Access]:
        return [each for each in self.accesses if each.element.memory is memory]

    def owns(self, element: Subarray, sizes: Sizes) -> bool:
        """Say whether no other iteration can write an element."""
        if element.memory.place in sizes.self_overlapping:
            return False
        writes = [each.element for each in self.uses_of(element.memory) if each.kind != "read"]
        return all(
            any(
                all(self._separates(index, each.indices[axis], counter, sizes) for each in writes)
                for axis, index in enumerate(element.indices)
            )
            for counter, extent in self.extents.items()
            if sizes.of(extent)[1] > 1
        )

    def _separates(self, a: Index, b: Index, counter: str, sizes: Sizes) -> bool:
        """Say whether two indices differ whenever their iterations differ in a counter."""
        form, gap = a.value.form or {}, _gap(a, b)
        if gap is None or self._counters_in(form) != [counter]:
            return False
        may_wrap = min(sizes.of(a.value.bound)[0], sizes.of(b.value.bound)[0]) < 0
        return not may_wrap and (gap == 0 or gap % form[counter] != 0)

    def _counters_in(self, form: Linear) -> list[str]:
        return [each for each in self.extents if each in form]

    def keeps_private_totals(self, memory: Memory, sizes: Sizes) -> bool:
        """Say whether each of a CPU's threads should add into its own copy of an array."""
        uses = self.uses_of(memory)
        if memory.place not in sizes.summable or any(each.kind != "add" for each in uses):
            return False
        elements = sizes.threads * prod(sizes.of(each.bound)[0] for each in memory.shape)
        return (
            0 < elements * _UPDATES_PER_ELEMENT <= (self.size(sizes) or 0) * len(uses)
            and elements * memory.dtype.itemsize <= _MOST_PRIVATE_BYTES
            and not all(self.owns(each.element, sizes) for each in uses)
        )

    def races(self, sizes: Sizes) -> Iterator[str]:
        """Describe the uses of arrays whose result plainly depends on the iterations' order."""
        for write in (each for each in self.accesses if each.kind != "read"):
            name, others = write.element.memory.label, self.uses_of(write.element.memory)
            if self._is_contended(write, others, sizes):
                yield write.line.describe(
                    f"several iterations write one element of `{name}`, so the result would depend "
                    "on their order; combine their values with += or with a[j] = max(a[j], v), and "
                    "read the element only in a later loop"
                )
            for other in others:
                both_update = {write.kind, other.kind} <= {"add", "update"}
                if not both_update and self._are_neighbours(write, other, sizes):
                    yield other.line.describe(
                        f"this element of `{name}` is written by another iteration, on line "
                        f"{write.line.number}, and iterations run in no set order; use two arrays"
                    )

    def _is_contended(self, write: Access, others: list[Access], sizes: Sizes) -> bool:
        forms = [each.value.form for each in write.element.indices]
        if None in forms or write.conditions.selective or not self.size(sizes):
            return False
        used = {counter for form in forms for counter in self._counters_in(form or {})}
        free = {c for c, extent in self.extents.items() if sizes.of(extent)[0] > 1} - used
        if not free:
            return False
        reads = (each.element.indices for each in others if each.kind == "read")
        is_read = any({*map(_gap, write.element.indices, each)} <= {0} for each in reads)
        if write.kind != "store":
            return is_read
        differs = bool(free & write.counters)
        return (is_read and differs) if write.conditions.guarded else (is_read or differs)

    def _are_neighbours(self, write: Access, other: Access, sizes: Sizes) -> bool:
        conditions = write.conditions | other.conditions
        if conditions.selective or conditions.on_data or not self.size(sizes):
            return False
        steps: dict[str, int] = {}
        for a, b in zip(write.element.indices, other.element.indices, strict=True):
            form, gap = a.value.form or {}, _gap(a, b)
            (low, high), (least, most) = sizes.of(a.value.bound), sizes.of(b.value.bound)
            counters = self._counters_in(form)
            if gap is None or high < least or most < low or (gap and len(counters) != 1):
                return False
            for counter in counters:
                step, left = divmod(gap, form[counter])
                if left or steps.setdefault(counter, step) != step:
                    return False
        return any(steps.values())


def _gap(a: Index, b: Index) -> int | None:
    """Return how far apart two indices of one iteration are, if that is a constant."""
    first, second = a.value.form, b.value.form
    if first is None or second is None:
        return 0 if a.value.text == b.value.text else None
    return first.get("", 0) - second.get("", 0) if {**first, "": 0} == {**second, "": 0} else None
