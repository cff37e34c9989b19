"""A shortcut for ops of several launches, with scratch memory and a check.

Like `gpuhal.kernel.shortcuts`, it notes what a call launches, and repeats that for a later call
whose arrays have the same layouts and whose options are the same.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from gpuhal import registry
from gpuhal.arrays.array import Array, wrap
from gpuhal.kernel.variant import LAUNCHES, Launch
from gpuhal.runtime import checks
from gpuhal.runtime.device import Context
from gpuhal.runtime.dtypes import UINT8, needs_float64
from gpuhal.runtime.reports import Describe
from gpuhal.runtime.view import Form, View
from gpuhal.runtime.watchers import RECORDING

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")
_Check = tuple[View, Describe, View]

_CHECKS: ContextVar[list[_Check] | None] = ContextVar("gpuhal.checks", default=None)
_OPTIONS = frozenset({int, bool, str, type(None)})
_MOST_SCRIPTS = 256  # for each function
# A script holds all its scratch at once, and larger calls hide the host's time anyway.
_MOST_KEYS, _MOST_SCRATCH = 1 << 21, 64 << 20
_UNLOCKED = nullcontext()


class Checked(checks.Checked):
    """The check of an op with one output, which a script can repeat."""

    __slots__ = ("_output",)

    def __init__(self, context: Context, describe: Describe, outputs: Iterable[View]) -> None:
        super().__init__(context, describe, outputs)
        (self._output,) = outputs

    def __enter__(self) -> View:
        report = super().__enter__()
        if (noted := _CHECKS.get()) is not None:
            noted.append((report, self._describe, self._output))
        return report


@dataclass(frozen=True, slots=True)
class _Script:
    """Views are numbered: the arguments', the new ones, the derived ones, and last the report."""

    new: tuple[Form, ...]
    derived: tuple[tuple[int, tuple[Any, ...]], ...]
    """Each is another view, and the arguments of its `arranged`."""
    launches: tuple[tuple[Any, Any, Any, tuple[int, ...], Sequence[Any]], ...]
    describe: Describe | None
    result: int

    def run(self, views: list[View], in_place: bool) -> View:
        context = views[0].context
        queue = context.queue()
        views += [form.allocate(queue) for form in self.new]
        views += [views[base].arranged(*how) for base, how in self.derived]
        result = views[self.result]
        if self.describe is None:
            self._launch(views)
            return result
        # Scatter may update a draft, whose commit would undo another thread's write.
        with (
            checks.Checked(context, self.describe, (result,)) as report,
            context.lock if in_place and self.new else _UNLOCKED,
        ):
            self._launch([*views, report])
        return result

    def _launch(self, views: list[View]) -> None:
        for variant, grid, block, places, scalars in self.launches:
            variant.launch(grid, block, [views[place] for place in places], scalars)


def scripted(
    arrays: int,
) -> Callable[[Callable[_Parameters, _Result]], Callable[_Parameters, _Result]]:
    """Give the shortcut to an op that takes this many arrays, and then only keywords.

    The second of those, or else the only one, has the indices or keys that its scratch follows.
    Given device arrays, it must do nothing on the device but allocate, launch and make at most one
    `Checked`. It returns its one output: an argument, or a new contiguous array.
    """

    def decorate(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
        scripts: dict[tuple[Hashable, ...], _Script | None] = {}

        @wraps(function)
        def call(*arguments: _Parameters.args, **keywords: _Parameters.kwargs) -> Any:
            given: list[Any] = list(arguments)
            key: list[Any] = [registry.current_mode()]
            for name, value in keywords.items():
                if type(value) in _OPTIONS:
                    key += name, type(value), value
                else:
                    key.append(name)
                    given.append(value)
            views = [array._view for array in given if type(array) is Array]
            apart = len({view.block for view in views}) == len(given)
            if not apart or len(arguments) != arrays or RECORDING.get() is not None:
                return function(*arguments, **keywords)
            key += [view.form or view.find_form() for view in views]

            if script := scripts.get(known := tuple(key)):
                in_place = script.result < len(given)
                made = script.run(views, in_place)
                return given[script.result] if in_place else wrap(made)
            if known in scripts or _may_emulate(views) or LAUNCHES.get() is not None:
                return function(*arguments, **keywords)
            launches: list[Launch] = []
            noted: list[_Check] = []
            if len(scripts) >= _MOST_SCRIPTS:
                scripts.clear()
            if views[min(arrays, 2) - 1].size > _MOST_KEYS:
                scripts[known] = None
                return function(*arguments, **keywords)
            try:  # first, or an interrupt could leave these set
                LAUNCHES.set(launches)
                _CHECKS.set(noted)
                result: Any = function(*arguments, **keywords)
            finally:
                LAUNCHES.set(None)
                _CHECKS.set(None)
            scripts[known] = _learn(views, launches, noted, result._view)
            return result

        return call

    return decorate


def _may_emulate(views: list[View]) -> bool:
    lacks = not views[0].context.capabilities.float64
    return registry.current_mode() == "force" or (
        lacks and any(needs_float64(view.dtype) for view in views)
    )


def _learn(
    given: list[View], launches: list[Launch], noted: list[_Check], result: View
) -> _Script | None:
    if not launches or len(noted) > 1:
        return None
    report, describe, output = noted[0] if noted else (None, None, result)
    views = given if result in given else [*given, result]
    new = [view.find_form() for view in views[len(given) :]]
    pointed = dict.fromkeys(view for launch in launches for view in launch[3] if view is not report)
    bases = {view.block: place for place, view in enumerate(views)}
    numbers = {view: place for place, view in enumerate(views)}
    scratch = list(dict.fromkeys(view.block for view in pointed if view.block not in bases))
    if output.block is not result.block or sum(block.nbytes for block in scratch) > _MOST_SCRATCH:
        return None
    for block in scratch:
        bases[block] = len(given) + len(new)
        new.append(Form(result.context, (block.nbytes,), (1,), UINT8))

    derived: list[tuple[int, tuple[Any, ...]]] = []
    for view in pointed:
        if view not in numbers:
            base = bases[view.block]
            shift = view.offset - (views[base].offset if base < len(views) else 0)
            numbers[view] = len(given) + len(new) + len(derived)
            derived.append((base, (view.shape, view.strides, shift, view.dtype)))
    steps = tuple(
        (variant, grid, block, tuple(numbers.get(view, -1) for view in used), scalars)
        for variant, grid, block, used, scalars in launches
    )
    return _Script(tuple(new), tuple(derived), steps, describe, numbers[result])
