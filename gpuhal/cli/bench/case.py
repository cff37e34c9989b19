"""One row of the benchmark, and how a library takes part in it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

import gpuhal as gh

Work = Callable[[], Any]
Operands = Mapping[str, Any]

Idiom = Callable[..., Any]
"""Takes the operands by name. Returns the result, or None if that is in the written operands."""

Tag = Literal[
    "streaming",
    "ordered",
    "unordered",
    "rows",
    "all-equal",
    "random",
    "aside",
    "libraries",
    "tenfold",
]
"""What the harness and the targets need to know of a case.

streaming: it reads and writes contiguous arrays once, with a fixed sum of work an element.
ordered, unordered: a scatter that must repeat its bits, or need not. rows, all-equal: its kind.
random: results are compared by mean and deviation. aside: shown, but counted in no mean.
libraries: the vendors' libraries are on, and it has a target of its own.
tenfold: it is timed beside itself at ten times the size, and not beside the peers.
"""


@dataclass(frozen=True)
class Staged:
    """An idiom whose set-up is not timed: `prepare` takes the operands and returns the work."""

    prepare: Callable[..., Work]

    def __call__(self, **operands: Any) -> Any:
        return self.prepare(**operands)()


def bound(idiom: Idiom, operands: Operands) -> Work:
    """Return the call that is timed."""
    return idiom.prepare(**operands) if isinstance(idiom, Staged) else partial(idiom, **operands)


def unfused(idiom: Idiom) -> Idiom:
    """Return one of our idioms with fusion off."""

    def run(*arguments: Any, **operands: Any) -> Any:
        with gh.fusion("off"):
            return idiom(*arguments, **operands)

    return run


def on_own_kernels(idiom: Idiom) -> Idiom:
    """Return one of our idioms with the vendors' libraries off."""

    def run(*arguments: Any, **operands: Any) -> Any:
        with gh.libraries("off"):
            return idiom(*arguments, **operands)

    return run


def launched(work: Work) -> Any:
    """Do some of our work and launch its result. Left pending and dropped, it would never run."""
    result = work()
    if type(result) is gh.Array:
        result._view.settle()
    return result


@dataclass(frozen=True)
class Case:
    """An op on one kind of operands."""

    name: str
    op: str
    """The key under which each peer lists its idioms."""
    inputs: Callable[[int], Operands]
    """Gives the `Input`s and constants for a size. With no `out`, every library allocates."""
    ours: Idiom
    tags: tuple[Tag, ...] = ()
    updates: tuple[str, ...] = ()
    """The operands that it changes in place."""
    tolerance: float = 0
    """Results may differ by this much, relative to one plus their magnitude."""
    seldom_touched: tuple[str, ...] = ()
    """The operands of which it uses so little that they count as no traffic."""
    baselines: Mapping[str, Idiom] = field(default_factory=dict)
    """Our own other ways to the result, which are timed beside it but are not peers."""

    def written(self, operands: Operands) -> tuple[str, ...]:
        """Return the names of the operands that it writes."""
        return ("out",) if "out" in operands else self.updates


@dataclass(frozen=True)
class Contender:
    """A library, on the device that is measured."""

    name: str
    version: str
    idioms: Callable[[Case, Operands], Mapping[str, Idiom]]
    """Gives its ways to do a case, by label. Each is timed, and the fastest counts."""
    take: Callable[[gh.Array], Any]
    """Copies one of our arrays into its own memory."""
    finish: Callable[[], object] = lambda: None
    """Waits for all its work."""
    pair: Callable[[gh.Array, Any], tuple[Any, Any]] | None = None
    """Brings our result and its own into one library, where `take` is not the way."""
    compiles: bool = True
    """Its first call may compile, and so says nothing of its speed."""
    donates: bool = False
    """It has no views and no `out=`: idioms get whole arrays, and give up those they write."""
