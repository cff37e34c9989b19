"""One call of a function whose work is noted and not run."""

from collections.abc import Callable, Iterable
from typing import Any

from gpuhal.arrays.array import Array, wrap
from gpuhal.dispatch import operands
from gpuhal.dispatch.pending import PendingView
from gpuhal.dispatch.recorder import Recorder
from gpuhal.hal import UnsupportedError
from gpuhal.runtime.block import Block
from gpuhal.runtime.pool import Allocation
from gpuhal.runtime.text import name_of, printable
from gpuhal.runtime.view import View
from gpuhal.transforms import trees
from gpuhal.transforms.plans.arguments import parameter_names


class Call:
    """A function with its arguments, which are arrays in lists, tuples and dicts."""

    def __init__(self, fn: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        self.fn, self.name = fn, f"plan {name_of(fn)}"
        self.leaves: list[tuple[str, Any]] = []
        named = zip(parameter_names(fn, len(arguments)), arguments, strict=True)
        self.nodes = {key: trees.split(value, key, self.leaves) for key, value in named}
        for key, leaf in self.leaves:
            if not isinstance(leaf, Array):
                raise TypeError(
                    printable(f"{self.name}: {key} must be a gh.Array, got {type(leaf).__name__}")
                    + "; close over what is fixed, and make what changes an array, 0-d if need be"
                )
        self.context = operands.common_context("plan", *(leaf for _, leaf in self.leaves))


class Recording:
    """Makes a call on stand-ins for its arrays. It may use the `inherited` memory of another."""

    def __init__(self, call: Call, inherited: Iterable[Allocation] = ()) -> None:
        self.recorder = recorder = Recorder(call.name, call.context, is_plan=True)
        self.inherited = {recorder.inherit(each): each for each in inherited}
        pairs = [recorder.stand_in(leaf._view, key) for key, leaf in call.leaves]
        self.stand_ins = [wrap(view) for view, _ in pairs]
        self.buffers = [buffer for _, buffer in pairs]
        self.unlaunched: dict[Block, list[Allocation]] = {}
        """The arrays that were still pending at the end, with what each would have read."""
        remaining = iter(self.stand_ins)
        given = [trees.join(node, remaining) for node in call.nodes.values()]
        try:
            self.returned = recorder.record(_with_results_launched, (call.fn, *given), {})
        finally:
            if recorder.pending:
                self.unlaunched = recorder.pending.abandon()
                recorder.pending = None  # each refers to the other
        self._require_unchanged(call, given)

    def results(self) -> list[View]:
        """Return the views of the arrays that the function returned."""
        return _views_in(self.returned)

    def _require_unchanged(self, call: Call, given: list[Any]) -> None:
        """Refuse a function that changed a container, as `weights[0] = new` does."""
        remaining = iter(self.stand_ins)
        for (key, node), value in zip(call.nodes.items(), given, strict=True):
            leaves: list[tuple[str, Any]] = []
            same = trees.split(value, key, leaves) == node
            if not (same and all(leaf is next(remaining) for _, leaf in leaves)):
                raise UnsupportedError(
                    printable(f"cannot record {call.name}: it changes which arrays {key} holds")
                    + "; write into the arrays, or return new ones"
                )


def _views_in(returned: Any) -> list[View]:
    leaves: list[tuple[str, Any]] = []
    trees.split(returned, "result", leaves)
    return [leaf._view for _, leaf in leaves if isinstance(leaf, Array)]


def _with_results_launched(fn: Callable[..., Any], *arguments: Any) -> Any:
    """Return what a function does. Its own names are gone by then, so their work is not stored."""
    returned = fn(*arguments)
    views = _views_in(returned)
    for view in sorted(views, key=lambda x: x.node.serial if type(x) is PendingView else -1):
        view.settle()
    return returned
