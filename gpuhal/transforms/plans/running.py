"""Getting a plan's thunks to a driver as cheaply as it allows: as graphs, or with bound arguments.

A graph holds addresses, and CuPy cannot change them, so there is a graph for each placement of the
arguments and results that recurs. A loop soon settles into a few, as the pool reuses its blocks.
For a placement that has none, the stretches of thunks that touch only the plan's fixed memory are
graphs still, and the thunks between them are launched.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

from gpuhal.hal import Driver
from gpuhal.hal.driver import Batch, BatchDriver, Command, GraphDriver
from gpuhal.runtime.block import Block
from gpuhal.runtime.view import View
from gpuhal.transforms.plans.thunks import Buffer, Thunk, issuer

Work = Callable[[Any], None]
"""Queues commands on a driver's stream."""

_Key = tuple[tuple[int, int], ...]

_FIRST_GRAPHS = 4  # placements that get a graph at first sight; later ones must recur
_MOST_GRAPHS = 64
_MISSES_PER_EVICTION = 64  # making a graph costs several replays, so a full cache changes slowly
_LEAST_STRETCH = 4


class _Unbound:
    """The `Batch` of a driver that has none of its own."""

    def __init__(self, driver: Driver, commands: Sequence[Command]) -> None:
        self._calls = [(issuer(driver, command), command) for command in commands]

    def rebind(self, place: int, command: Command) -> None:
        self._calls[place] = self._calls[place][0], command

    def __call__(self, stream: Any, start: int, stop: int) -> None:
        for issue, command in self._calls[start:stop]:
            issue(stream, *command)


class _Stretch(NamedTuple):
    start: int
    stop: int
    graph: Work | None


def _run(batch: Batch, stretches: Sequence[_Stretch], stream: Any) -> None:
    for start, stop, graph in stretches:
        if graph:
            graph(stream)
        else:
            batch(stream, start, stop)


class Runner:
    """Its caller holds the device's lock, from asking for work until that is queued."""

    def __init__(
        self,
        driver: Driver,
        graphs: GraphDriver | None,
        thunks: Sequence[Thunk],
        fixed: dict[Buffer, tuple[Block, int]],
        moving: Sequence[Buffer],
    ) -> None:
        self._driver = driver
        self._graphs = graphs
        self._thunks = thunks
        self._places = dict(fixed)
        self._moving = moving
        self._users: dict[Buffer, set[int]] = {buffer: set() for buffer in moving}
        for place, thunk in enumerate(thunks):
            for each in thunk.slices:
                if each.buffer in self._users:
                    self._users[each.buffer].add(place)
        self._made: dict[_Key, Work] = {}  # the least recently used first
        self._seen: dict[_Key, None] = {}
        self._misses = 0
        self._batch: Batch | None = None
        self._bound: _Key = ()
        self._launches: Work | None = None

    def places(self, views: Sequence[View]) -> dict[Buffer, tuple[Block, int]]:
        """Return where every buffer lies, given a view at the start of each that moves."""
        pairs = zip(self._moving, views, strict=True)
        return self._places | {buffer: (view.block, view.offset) for buffer, view in pairs}

    def work(self, views: Sequence[View]) -> Work:
        """Return what queues all the thunks. It keeps no device memory alive."""
        key = tuple([(view.block.serial, view.offset) for view in views])
        if self._graphs:
            graph = self._made.pop(key, None) or self._new_graph(self._graphs, key, views)
            if graph:
                self._made[key] = graph
                return graph
        if self._batch is None or self._launches is None:
            commands = self._commands(views)
            binds = self._driver.batch if isinstance(self._driver, BatchDriver) else None
            self._batch = binds(commands) if binds else _Unbound(self._driver, commands)
            self._launches = partial(_run, self._batch, self._stretches(commands))
        elif key != self._bound:
            self._rebind(self._batch, key, views)
        self._bound = key
        return self._launches

    def _commands(self, views: Sequence[View]) -> list[Command]:
        places = self.places(views)
        return [thunk.command(places) for thunk in self._thunks]

    def _rebind(self, batch: Batch, key: _Key, views: Sequence[View]) -> None:
        bound, self._bound = self._bound, ()  # if this fails midway, nothing counts as bound
        stale: set[int] = set()
        for place, buffer in enumerate(self._moving):
            if not bound or bound[place] != key[place]:
                stale |= self._users[buffer]
        places = self.places(views)
        for place in stale:
            batch.rebind(place, self._thunks[place].command(places))

    def _new_graph(self, driver: GraphDriver, key: _Key, views: Sequence[View]) -> Work | None:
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
        return driver.graph(self._commands(views))

    def _stretches(self, commands: Sequence[Command]) -> list[_Stretch]:
        if not self._graphs:
            return [_Stretch(0, len(commands), None)]
        moves = set().union(*self._users.values())
        stretches = []
        for moving, group in groupby(range(len(commands)), moves.__contains__):
            places = list(group)
            start, stop = places[0], places[-1] + 1
            worthwhile = not moving and len(places) >= _LEAST_STRETCH
            graph = self._graphs.graph(commands[start:stop]) if worthwhile else None
            stretches.append(_Stretch(start, stop, graph))
        return stretches
