"""`Op`, the one way from a call to its launches.

Checking arguments and choosing kernels cost several times more than a launch, and mostly depend on
no more than the arrays' layouts and the options. So an op looks up a schedule by those. Only if it
finds none does its body run, with its checks, and is recorded into a new schedule.
"""

import inspect
from collections.abc import Callable, Collection, Hashable, Sequence
from functools import wraps
from struct import Struct
from typing import Any, ParamSpec, TypeVar, overload
from weakref import WeakSet

import numpy as np

from gpuhal.dispatch import aliases
from gpuhal.dispatch.calls import RecordedCall, record_call
from gpuhal.dispatch.fusion_mode import fuses
from gpuhal.dispatch.pending import any_pending
from gpuhal.dispatch.registry import current_mode
from gpuhal.dispatch.vendor_libraries import are_on
from gpuhal.kernels import background
from gpuhal.kernels.local_memory import LocalMemory
from gpuhal.runtime.activity import ACTIVITY
from gpuhal.runtime.block import WATCHED, Block
from gpuhal.runtime.dtypes import NUMBERS
from gpuhal.runtime.view import DeviceArray, View

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")
_Class = TypeVar("_Class", bound=type)
_Function = Callable[_Parameters, _Result]

POSITIONAL = range(2**31)
"""As `scalars`, all the positional parameters."""

_SUBSCRIPTS = {"__getitem__": "getitem", "__setitem__": "setitem"}
_MOST_SCHEDULES = 256  # for each op
_float_bits = Struct("d").pack


class Op:
    """A named function of arrays, whose calls run from schedules where they can.

    What `body` does may depend on its arrays' layouts and overlap, on the modes of emulation and
    of libraries, and on plain Python values. A call is scheduled if it only allocates, launches,
    calls libraries and makes at most one check, and returns None, an argument, a new array or a
    tuple of those. Any other, such as one that uploads, waits or is emulated, just runs the body.

    A number that is given in one of the places or for one of the names in `scalars` is an argument
    of the schedule, which the body gets as a `Scalar`. Of such a number, only what `classify`
    returns is part of the key. Any other number is an option, and is part of the key as it is.
    """

    def __init__(
        self,
        name: str,
        body: Callable[..., Any],
        scalars: Collection[int | str] = (),
        classify: Callable[[Any], object] = type,
    ) -> None:
        self.name = name
        self._body = body
        self._scalars = scalars
        self._classify = classify
        self.recorded: dict[tuple[Hashable, ...], RecordedCall | None] = {}
        self._seen_once: set[tuple[Hashable, ...]] | None = None
        _ops.add(self)

    def call(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        """Return what `body(*arguments, **keywords)` would."""
        if ACTIVITY.get().recorder is not None:
            return self.run_body(arguments, keywords)
        key: list[Any] = [current_mode(), are_on()]
        values = arguments
        if keywords:
            if WATCHED:
                aliases.release(keywords.get("out"))
            key += keywords
            values += (*keywords.values(),)
        blocks: list[Block] = []
        offsets: list[int] = []
        place = -1  # quicker than `enumerate`, and every call of every op comes this way
        for value in values:
            place += 1
            if isinstance(value, DeviceArray):
                view = value._view
                key.append(view.form or view.find_form())
                if view.block in blocks:
                    key.append(_aliasing(value, values[:place]))
                blocks.append(view.block)
                offsets.append(view.offset)
            elif value is None:
                key.append(None)
            elif type(value) in NUMBERS and self._is_scalar(place, arguments, keywords):
                key.append(self._classify(value))
            elif (option := _option(value)) is not None:
                key.append(option)
            else:
                return self.run_body(arguments, keywords)

        recorded = self.recorded.get(known := tuple(key))
        if recorded is None and blocks:
            return self.miss(known, arguments, keywords)
        if recorded and (made := recorded.repeat(blocks, offsets, values)) is not None:
            return recorded.result(values, made)
        return self.run_body(arguments, keywords)

    def miss(
        self, key: tuple[Hashable, ...], arguments: tuple[Any, ...], keywords: dict[str, Any]
    ) -> Any:
        """Make a call whose key has no schedule, and record it if that is worth while."""
        if key not in self.recorded and self._is_worth_recording(key):
            return self._record(key, arguments, keywords)
        return self.run_body(arguments, keywords)

    def run_body(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        """Run the body with no schedule, under the op's name."""
        outer = ACTIVITY.get()
        if outer.op or not (outer.recorder or outer.observers):
            return self._body(*arguments, **keywords)
        try:  # first, or Ctrl-C could leave the name set
            ACTIVITY.set(outer.within(self.name))
            return self._body(*arguments, **keywords)
        finally:
            ACTIVITY.set(outer)

    def _is_scalar(self, place: int, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> bool:
        if place < len(arguments):
            return self._scalars is POSITIONAL or place in self._scalars
        return (
            self._scalars is not POSITIONAL and [*keywords][place - len(arguments)] in self._scalars
        )

    def _is_worth_recording(self, key: tuple[Hashable, ...]) -> bool:
        if self._seen_once is None or key in self._seen_once:
            return True
        if len(self._seen_once) >= _MOST_SCHEDULES:
            self._seen_once.clear()
        self._seen_once.add(key)
        return False

    def _record(
        self, key: tuple[Hashable, ...], arguments: tuple[Any, ...], keywords: dict[str, Any]
    ) -> Any:
        """Run and record a call, and keep the outcome for the next one with this key."""
        values, missing = (*arguments, *keywords.values()), background.counts.missing
        numbers = [place for place, value in enumerate(values) if type(value) in NUMBERS]
        scalars = {place for place in numbers if self._is_scalar(place, arguments, keywords)}
        result, recorded = record_call(self.name, self._body, values, [*keywords], scalars)
        if background.counts.missing == missing:  # or else a better kernel is on its way
            if len(self.recorded) >= _MOST_SCHEDULES:
                # Recording costs about as much as the body. Since few of this op's calls repeat,
                # it will from now on wait for one that does.
                self.recorded.clear()
                self._seen_once = self._seen_once or set()
            self.recorded[key] = recorded
        return result


_ops: WeakSet[Op] = WeakSet()


def _forget_schedules() -> None:
    for each in _ops:
        each.recorded.clear()


background.cache_clearers.append(_forget_schedules)


def _aliasing(array: DeviceArray, earlier: Sequence[object]) -> Hashable:
    """Describe how an array meets the arguments before it. Disjoint ones may lie anywhere."""
    view = array._view
    relations: list[object] = []
    for value in earlier:
        if value is array:
            relations.append("same")
        elif isinstance(value, DeviceArray) and (other := value._view).block is view.block:
            relations.append((view.distance(other),))
        else:
            relations.append(None)
    return View, tuple(relations)


def _option(value: object) -> Hashable:
    """Return what stands in a key for a value that cannot change, and for any other None."""
    if type(value) is int:
        return value
    if type(value) is float:
        return _float_bits(value)  # 1.0 == 1, and 0.0 == -0.0
    if type(value) is tuple:
        return (tuple, value) if {*map(type, value)} <= {int} else None
    plain = type(value) in (bool, str, type, LocalMemory) or isinstance(value, np.dtype)
    return (type(value), value) if plain else None


def noting_scalar(result: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """Return a call's result, marked if it is a new 0-d array, which in NumPy would be a scalar."""
    is_0d = isinstance(result, DeviceArray) and not result._view.shape
    if is_0d and result is not keywords.get("out") and all(x is not result for x in arguments):
        result._is_scalar = True
    return result


def function_of(op: Op, like: _Function[_Parameters, _Result]) -> _Function[_Parameters, _Result]:
    """Return a function that calls an op, with the name, signature and docstring of `like`."""
    call = op.call
    computes = op.name != "astype"  # NumPy's cast of a 0-d array is an array

    @wraps(like)
    def function(*arguments: Any, **keywords: Any) -> Any:
        result = call(arguments, keywords)
        return noting_scalar(result, arguments, keywords) if computes else result

    return function


@overload
def op(body: _Function[_Parameters, _Result], /) -> _Function[_Parameters, _Result]: ...
@overload
def op(
    *, name: str = "", scalars: Collection[int | str] = ()
) -> Callable[[_Function[_Parameters, _Result]], _Function[_Parameters, _Result]]: ...
def op(body: Any = None, /, *, name: str = "", scalars: Collection[int | str] = ()) -> Any:
    """Make a function the body of an `Op`. `scalars` is as for `Op`, and names are enough."""

    def decorate(body: Any) -> Any:
        positional = body.__code__.co_varnames[: body.__code__.co_argcount]
        places = [place for place, each in enumerate(positional) if each in scalars]
        declared = {*places, *scalars} if places else scalars
        return function_of(Op(name or body.__name__, body, declared), body)

    return decorate(body) if body else decorate


def fusing_op(
    *, scalars: Collection[int | str] = (), defers: bool = True
) -> Callable[[_Function[_Parameters, _Result]], _Function[_Parameters, _Result]]:
    """Like `op`, for a body whose work can be fused with that of pending operands.

    A schedule would launch those first, so the body runs if there are any. It also runs if it
    `defers` its own result, unless that is to go into `out`.
    """

    def decorate(body: Any) -> Any:
        scheduled, direct = op(scalars=scalars)(body), unscheduled_op(body)

        @wraps(body)
        def function(*arguments: Any, **keywords: Any) -> Any:
            new = defers and keywords.get("out") is None
            if fuses() and (new or any_pending((*arguments, *keywords.values()))):
                return noting_scalar(direct(*arguments, **keywords), arguments, keywords)
            return scheduled(*arguments, **keywords)

        return function

    return decorate


def unscheduled_op(body: _Function[_Parameters, _Result]) -> _Function[_Parameters, _Result]:
    """Like `op`, for a function that has state, waits for data, or only calls other ops."""
    run = Op(_SUBSCRIPTS.get(body.__name__, body.__name__), body).run_body

    @wraps(body)
    def function(*arguments: Any, **keywords: Any) -> Any:
        activity = ACTIVITY.get()
        if activity.recorder or activity.observers:
            return run(arguments, keywords)
        return body(*arguments, **keywords)

    return function


def methods_as_ops(cls: _Class) -> _Class:
    """Make each public method that a class defines an `unscheduled_op`."""
    for name, member in list(vars(cls).items()):
        if not name.startswith("_"):
            if inspect.isfunction(member):
                setattr(cls, name, unscheduled_op(member))
            elif isinstance(member, classmethod):
                setattr(cls, name, classmethod(unscheduled_op(member.__func__)))
    return cls
