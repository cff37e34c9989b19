"""Getting a schedule's steps to a driver cheaply: as graphs, or as a batch with bound arguments.

A graph holds addresses, and CuPy cannot change them, so there is a graph for each placement of the
arguments and results that recurs. A loop soon settles into a few, as the pool reuses its blocks.
For a placement that has none, the stretches of steps that touch only fixed memory are
graphs still, and the steps between them are launched. A library's call is never in a graph or a
batch, so it too ends a stretch.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, groupby
from typing import Any, NamedTuple

from gpuhal.hal import BatchDriver, Command, Driver, GraphDriver
from gpuhal.runtime.block import Block
from gpuhal.runtime.queue import Work
from gpuhal.runtime.steps import Buffer, LibraryCommand, Places, Step, issue

_Graph = Callable[[Any], None]
_Key = tuple[tuple[int, int], ...]

_FIRST_GRAPHS = 4  # placements that get a graph at first sight; later ones must recur
_MOST_GRAPHS = 64
_MISSES_PER_EVICTION = 64  # making a graph costs several replays, so a full cache changes slowly
_LEAST_STRETCH = 4


class _Batch:
    """Commands that are bound in the driver's own `Batch`, if it has one and takes them."""

    def __init__(self, driver: Driver, commands: Sequence[Any]) -> None:
        self._driver = driver
        binds = isinstance(driver, BatchDriver)
        self._unbound = {
            place: command
            for place, command in enumerate(commands)
            if not binds or isinstance(command, LibraryCommand)
        }
        bound = [command for place, command in enumerate(commands) if place not in self._unbound]
        self._bound: Any = driver.batch(bound) if isinstance(driver, BatchDriver) else None
        counts = (place not in self._unbound for place in range(len(commands)))
        self._places = [0, *accumulate(counts)]  # of each command among the bound ones

    def rebind(self, place: int, command: Any) -> None:
        if place in self._unbound:
            self._unbound[place] = command
        else:
            self._bound.rebind(self._places[place], command)

    def __call__(self, stream: Any, start: int, stop: int) -> None:
        """Queue some commands, which are all bound or all not."""
        if start in self._unbound:
            for place in range(start, stop):
                issue(self._driver, stream, self._unbound[place])
        else:
            self._bound(stream, self._places[start], self._places[stop])


class _Stretch(NamedTuple):
    start: int
    stop: int
    graph: _Graph | None


def _run(batch: _Batch, stretches: Sequence[_Stretch], stream: Any, _: object) -> None:
    for start, stop, graph in stretches:
        if graph:
            graph(stream)
        else:
            batch(stream, start, stop)


def _run_graph(graph: _Graph, stream: Any, _: object) -> None:
    graph(stream)


class Batcher:
    """Its caller holds the device's lock, from asking for work until that is queued."""

    def __init__(
        self,
        driver: Driver,
        graphs: GraphDriver | None,
        steps: Sequence[Step],
        fixed: Places,
        moving: Sequence[Buffer],
    ) -> None:
        self._driver = driver
        self.graphs = graphs
        self._steps = steps
        self._calls = {place for place, step in enumerate(steps) if step.routine}
        self._fixed = fixed
        self._moving = moving
        self._users: dict[Buffer, set[int]] = {buffer: set() for buffer in moving}
        for place, step in enumerate(steps):
            for each in step.slices:
                if each.buffer in self._users:
                    self._users[each.buffer].add(place)
        self._made: dict[_Key, Work] = {}  # the least recently used first
        self._seen: dict[_Key, None] = {}
        self._misses = 0
        self._batch: _Batch | None = None
        self._bound: _Key = ()
        self._launches: Work | None = None

    def work(self, moving: Sequence[tuple[Block, int]]) -> Work:
        """Return what queues all the steps, given where each moving buffer lies."""
        key = tuple([(block.serial, offset) for block, offset in moving])
        if self.graphs and not self._calls:
            graph = self._made.pop(key, None) or self._new_graph(self.graphs, key, moving)
            if graph:
                self._made[key] = graph
                return graph
        if self._batch is None or self._launches is None:
            commands = self._commands(moving)
            self._batch = _Batch(self._driver, commands)
            self._launches = partial(_run, self._batch, self._stretches(commands))
        elif key != self._bound:
            self._rebind(self._batch, key, moving)
        self._bound = key
        return self._launches

    def _places(self, moving: Sequence[tuple[Block, int]]) -> Places:
        return {**self._fixed, **dict(zip(self._moving, moving, strict=True))}

    def _commands(self, moving: Sequence[tuple[Block, int]]) -> list[Any]:
        places = self._places(moving)
        return [step.command(places) for step in self._steps]

    def _rebind(self, batch: _Batch, key: _Key, moving: Sequence[tuple[Block, int]]) -> None:
        bound, self._bound = self._bound, ()  # if this fails midway, nothing counts as bound
        stale: set[int] = set()
        for place, buffer in enumerate(self._moving):
            if not bound or bound[place] != key[place]:
                stale |= self._users[buffer]
        places = self._places(moving)
        for place in stale:
            batch.rebind(place, self._steps[place].command(places))

    def _new_graph(
        self, driver: GraphDriver, key: _Key, moving: Sequence[tuple[Block, int]]
    ) -> Work | None:
        self._misses += 1
        if self._misses > _FIRST_GRAPHS and key not in self._seen:
            self._seen[key] = None
            if len(self._seen) > _MOST_GRAPHS:
                del self._seen[next(iter(self._seen))]
            return None
        if len(self._made) >= _MOST_GRAPHS:
            if self._misses % _MISSES_PER_EVICTION:
                return None
            del self._made[next(iter(self._made))]
        self._seen.pop(key, None)
        graph = driver.graph(self._commands(moving))
        return partial(_run_graph, graph) if graph else None

    def _stretches(self, commands: Sequence[Command]) -> list[_Stretch]:
        moves = set().union(*self._users.values()) if self.graphs else set()

        def kind_at(place: int) -> str:
            return "call" if place in self._calls else "moving" if place in moves else "fixed"

        stretches = []
        for kind, group in groupby(range(len(commands)), kind_at):
            places = list(group)
            start, stop = places[0], places[-1] + 1
            worthwhile = kind == "fixed" and len(places) >= _LEAST_STRETCH
            graph = self.graphs.graph(commands[start:stop]) if self.graphs and worthwhile else None
            stretches.append(_Stretch(start, stop, graph))
        return stretches
