"""Checking that a replay's arguments are like those of the recording."""

import inspect
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from gpuhal.arrays.array import Array
from gpuhal.dispatch import operands
from gpuhal.engines import elementwise
from gpuhal.runtime.block import Block
from gpuhal.runtime.dtypes import UINT8
from gpuhal.runtime.steps import Buffer
from gpuhal.runtime.text import printable
from gpuhal.runtime.view import FORM_ALIGNMENT, View, allocate
from gpuhal.transforms import trees


def parameter_names(function: Callable[..., object], count: int) -> list[str]:
    """Return what to call a function's first arguments."""
    names = [f"argument {place}" for place in range(count)]
    with suppress(TypeError, ValueError):  # some callables have no signature
        for place, each in enumerate([*inspect.signature(function).parameters.values()][:count]):
            if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD):
                names[place] = each.name
    return names


class Arguments:
    """The structure, layouts and overlaps of the recorded arguments, without the arrays."""

    def __init__(
        self,
        plan: str,
        nodes: dict[str, trees.Node | None],
        views: Sequence[View],
        buffers: Sequence[Buffer],
        captured: dict[Block, tuple[Buffer, list[View]]],
    ) -> None:
        self._plan = plan
        self._nodes = nodes
        self._flat = not any(nodes.values())
        self._buffers = buffers
        self._captured = captured
        self._forms = [view.find_form() for view in views]
        self._places = [(view.block.serial, view.offset) for view in views]
        self._distances = {
            (a, b): views[b].offset - views[a].offset for a, b in operands.overlapping(views)
        }
        self._overlapped = {place for pair in self._distances for place in pair}
        self._last_checked = self._places

    def match(self, given: Sequence[Any]) -> tuple[Sequence[Array], list[View], list[int]]:
        """Return a replay's arrays, their views, and the places of those that are misaligned."""
        if len(given) != len(self._nodes):
            wanted = f"{len(self._nodes)} arguments ({', '.join(self._nodes)})"
            raise TypeError(printable(f"{self._plan}: expected {wanted}, got {len(given)}"))
        arrays = given if self._flat else self._leaves(given)
        views: list[View] = []
        blocks, misaligned = set(), []
        for place, array in enumerate(arrays):
            if not isinstance(array, Array):
                raise TypeError(
                    f"{self._name(place)} must be a gh.Array, got {type(array).__name__}"
                )
            view = array._view
            if (view.form or view.find_form()) is not self._forms[place]:
                self._check(place, view)
                if view.size and (view.offset - self._places[place][1]) % FORM_ALIGNMENT:
                    misaligned.append(place)
            views.append(view)
            blocks.add(view.block)
        if len(blocks) < len(views) or not blocks.isdisjoint(self._captured):
            self._check_overlaps(views)
        return arrays, views, misaligned

    def _leaves(self, given: Sequence[Any]) -> list[Any]:
        leaves: list[Any] = []
        for (name, node), value in zip(self._nodes.items(), given, strict=True):
            if node is None:
                leaves.append(value)
            else:
                trees.collect(node, value, lambda: printable(f"{self._plan}: {name}"), leaves)  # noqa: B023
        return leaves

    def _name(self, place: int) -> str:
        return printable(f"{self._plan}: {self._buffers[place].name}")

    def _check(self, place: int, view: View) -> None:
        form = self._forms[place]
        if view.context is not form.context:
            specs = f"{form.context.device.spec}, got an array on {view.context.device.spec}"
            raise ValueError(f"{self._name(place)} must be on {specs}")
        if view.dtype is not form.dtype:
            raise TypeError(f"{self._name(place)} must be {form.dtype}, got {view.dtype}")
        if view.shape != form.shape:
            raise ValueError(f"{self._name(place)} must have shape {form.shape}, got {view.shape}")
        axes = zip(view.shape, view.strides, form.strides, strict=True)
        if view.size and any(n > 1 and own != wanted for n, own, wanted in axes):
            strides = f"{form.strides}, got {view.strides}"
            raise ValueError(f"{self._name(place)} must have strides {strides}")
        if self._buffers[place].written and not view.writable:
            raise ValueError(f"{self._name(place)} is written, and the array is read-only")

    def _check_overlaps(self, views: Sequence[View]) -> None:
        """Refuse a new overlap, since the ops guarded only against those that were recorded."""
        places = [(view.block.serial, view.offset) for view in views]
        if places == self._last_checked:
            return
        for a, b in operands.overlapping(views):
            if self._distances.get((a, b)) != views[b].offset - views[a].offset:
                other = printable(self._buffers[b].name)
                raise ValueError(
                    f"{self._name(a)} and {other} overlap in a way that they did not when recorded"
                )
        for place, view in enumerate(views):
            if view.block not in self._captured or places[place] == self._places[place]:
                continue
            captured, used = self._captured[view.block]
            if (captured.written or self._buffers[place].written) and any(map(view.overlaps, used)):
                raise ValueError(
                    f"{self._name(place)} overlaps an array that the function closes over, in a "
                    "way that it did not when recorded"
                )
        self._last_checked = places

    def realigned(self, views: Sequence[View], misaligned: Sequence[int]) -> list[View]:
        """Return the views, with each misaligned one replaced by a copy aligned as recorded."""
        groups: defaultdict[object, list[int]] = defaultdict(list)
        for place in misaligned:  # arguments that overlap must overlap in the copy too
            shift = (self._places[place][1] - views[place].offset) % FORM_ALIGNMENT
            group = (views[place].block, shift) if place in self._overlapped else place
            groups[group].append(place)
        moved = list(views)
        for places in groups.values():
            first = views[places[0]]
            starts, stops = zip(*(views[place].span() for place in places), strict=True)
            start, nbytes = min(starts), max(stops) - min(starts)
            lead = (self._places[places[0]][1] - first.offset + start) % FORM_ALIGNMENT
            room = allocate(first.context, (lead + nbytes,), UINT8).dense((nbytes,), lead)
            first.context.queue().copy(room, first.dense((nbytes,), start - first.offset, UINT8))
            for place in places:
                view = views[place]
                moved[place] = room.arranged(
                    view.shape, view.strides, view.offset - start, view.dtype
                )
        return moved

    def write_back(self, views: Sequence[View], moved: Sequence[View]) -> None:
        """Store what a replay wrote to the copies that `realigned` made."""
        for buffer, view, copy in zip(self._buffers, views, moved, strict=True):
            if buffer.written and copy is not view:
                (view.context.queue().copy if view.contiguous else elementwise.copy)(view, copy)
