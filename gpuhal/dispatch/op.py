"""`Op`, the one way from a call to its launches.

Checking arguments and choosing kernels cost several times more than a launch, and mostly depend on
no more than the arrays' layouts and the options. So an op looks up a schedule by those. Only if it
finds none does its body run, with its checks, and is recorded into a new schedule.
"""

import inspect
from collections.abc import Callable, Collection, Hashable, Sequence
from functools import wraps
from struct import Struct
from typing import Any, NamedTuple, ParamSpec, TypeVar, overload
from weakref import WeakSet

import numpy as np

from gpuhal.dispatch.recorder import Recorder
from gpuhal.dispatch.registry import current_mode
from gpuhal.dispatch.scalars import Scalar
from gpuhal.dispatch.schedule import Schedule
from gpuhal.hal import OutOfMemoryError, UnsupportedError
from gpuhal.kernels import background
from gpuhal.runtime.activity import ACTIVITY, Activity
from gpuhal.runtime.dtypes import DTYPES, PYTHON_SCALARS, UINT8
from gpuhal.runtime.steps import Buffer
from gpuhal.runtime.view import DeviceArray, Form, View

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")
_Class = TypeVar("_Class", bound=type)
_Function = Callable[_Parameters, _Result]

POSITIONAL = range(2**31)
"""As `scalars`, all the positional parameters."""

_NUMBERS = frozenset([*PYTHON_SCALARS, *(dtype.type for dtype in DTYPES)])
_SUBSCRIPTS = {"__getitem__": "getitem", "__setitem__": "setitem"}
_MOST_SCHEDULES = 256  # for each op
# A schedule holds all its scratch at once, and larger calls hide the host's time anyway.
_MOST_SCRATCH_BYTES = 64 << 20
_float_bits = Struct("d").pack
_blank = object.__new__


class _Recorded(NamedTuple):
    schedule: Schedule
    scalars: Sequence[Scalar]
    results: Sequence[tuple[type[DeviceArray] | None, int]]
    """Each is the class of a new array and its place among the views, or an argument's place."""
    container: type | None
    """The type of the tuple that holds the results, if one does."""
    has_scratch: bool


class Op:
    """A named function of arrays, whose calls run from schedules where they can.

    What `body` does may depend on its arrays' layouts and overlap, on the emulation mode and on
    plain Python values, and on no more. A call is scheduled if it only allocates, launches and
    makes at most one check, and returns None, an argument, a new array or a tuple of those. Any
    other call, such as one that uploads, waits or is emulated, just runs the body.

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
        self._recorded: dict[tuple[Hashable, ...], _Recorded | None] = {}
        self._seen_once: set[tuple[Hashable, ...]] | None = None
        _ops.add(self)

    def call(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        """Return what `body(*arguments, **keywords)` would."""
        if ACTIVITY.get().recorder is not None:
            return self.run_body(arguments, keywords)
        key: list[Any] = [current_mode(), *keywords]
        values = (*arguments, *keywords.values()) if keywords else arguments
        views: list[View] = []
        blocks = []
        for place, value in enumerate(values):
            if isinstance(value, DeviceArray):
                view = value._view
                key.append(view.form or view.find_form())
                if view.block in blocks:
                    key.append(_aliasing(value, values[:place]))
                views.append(view)
                blocks.append(view.block)
            elif value is None:
                key.append(None)
            elif type(value) in _NUMBERS and self._is_scalar(place, len(arguments), keywords):
                key.append(self._classify(value))
            elif (option := _option(value)) is not None:
                key.append(option)
            else:
                return self.run_body(arguments, keywords)

        recorded = self._recorded.get(known := tuple(key))
        if recorded is None and views and known not in self._recorded:
            recorded = self._record(known, arguments, keywords)
        if recorded is None:
            return self.run_body(arguments, keywords)
        schedule, scalars, results, container, has_scratch = recorded
        try:
            numbers = [_converted(values[s.place], s) for s in scalars] if scalars else ()
            queue = schedule.prepare(views)
        except (OutOfMemoryError, OverflowError, TypeError) as error:
            if isinstance(error, OutOfMemoryError) and not has_scratch:
                raise
        else:
            schedule.run(queue, views, numbers)
            queue.pace()
            made = []
            for kind, place in results:
                if kind is None:
                    made.append(values[place])
                else:
                    made.append(array := _blank(kind))
                    array._view = views[place]
            return tuple.__new__(container, made) if container else made[0] if made else None
        # The body knows what to do about a number that does not fit. It also frees its scratch as
        # it goes, so it may find room where the schedule does not.
        views.clear()
        return self.run_body(arguments, keywords)

    def run_body(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        """Run the body with no schedule, under the op's name."""
        outer = ACTIVITY.get()
        if outer.op or not (outer.recorder or outer.observers):
            return self._body(*arguments, **keywords)
        try:  # first, or Ctrl-C could leave the name set
            ACTIVITY.set(Activity(self.name, outer.recorder, outer.observers))
            return self._body(*arguments, **keywords)
        finally:
            ACTIVITY.set(outer)

    def _is_scalar(self, place: int, positional: int, keywords: dict[str, Any]) -> bool:
        if place < positional:
            return place in self._scalars
        return self._scalars is not POSITIONAL and [*keywords][place - positional] in self._scalars

    def _record(
        self, key: tuple[Hashable, ...], arguments: tuple[Any, ...], keywords: dict[str, Any]
    ) -> _Recorded | None:
        """Record a call, and keep the outcome for the next one with this key."""
        if self._seen_once is not None and key not in self._seen_once:
            if len(self._seen_once) >= _MOST_SCHEDULES:
                self._seen_once.clear()
            self._seen_once.add(key)
            return None
        values = [*arguments, *keywords.values()]
        recorder = Recorder(self.name, None, is_plan=False)
        stand_ins: dict[int, tuple[DeviceArray, Buffer]] = {}
        buffers = []
        for place, value in enumerate(values):
            if isinstance(value, DeviceArray):
                if id(value) not in stand_ins:
                    array = _blank(type(value))
                    array._view, buffer = recorder.stand_in(value._view)
                    stand_ins[id(value)] = array, buffer
                values[place], buffer = stand_ins[id(value)]
                buffers.append(buffer)
            elif type(value) in _NUMBERS and self._is_scalar(place, len(arguments), keywords):
                values[place] = Scalar(value, place)
        named = dict(zip(keywords, values[len(arguments) :], strict=True))
        missing = background.counts.missing
        try:
            result = recorder.record(self._body, values[: len(arguments)], named)
            recorded = _scheduled(recorder, values, buffers, result)
        except UnsupportedError:
            if not recorder.refused:
                raise
            recorded = None
        if background.counts.missing == missing:  # or else a better kernel is on its way
            if len(self._recorded) >= _MOST_SCHEDULES:
                # Recording costs about as much as the body. Since few of this op's calls repeat,
                # it will from now on wait for one that does.
                self._recorded.clear()
                self._seen_once = self._seen_once or set()
            self._recorded[key] = recorded
        return recorded


_ops: WeakSet[Op] = WeakSet()


def _forget_schedules() -> None:
    for each in _ops:
        each._recorded.clear()


background.cache_clearers.append(_forget_schedules)


def _aliasing(array: DeviceArray, earlier: Sequence[object]) -> Hashable:
    """Describe how an array meets the arguments before it. Disjoint ones may lie anywhere."""
    view = array._view
    own = view.form or view.find_form()
    relations: list[object] = []
    for value in earlier:
        if value is array:
            relations.append("same")
        elif isinstance(value, DeviceArray) and (other := value._view).block is view.block:
            form, distance = other.form or other.find_form(), view.offset - other.offset
            apart = distance + own.start >= form.stop or distance + own.stop <= form.start
            relations.append("disjoint" if apart else distance)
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
    plain = type(value) in (bool, str, type) or isinstance(value, np.dtype)
    return (type(value), value) if plain else None


def _converted(number: Any, like: Scalar) -> Any:
    for conversion in like.conversions:
        number = conversion(number)
    return number


def _scheduled(
    recorder: Recorder, values: Sequence[Any], arguments: Sequence[Buffer], result: Any
) -> _Recorded | None:
    """Return a recorded call as a schedule, unless it did or returned what none can."""
    context = recorder.context
    if context is None or recorder.captured or len(recorder.checks) > 1:
        return None
    container = type(result) if isinstance(result, tuple) else None
    new: dict[Buffer, Form] = {}
    results: list[tuple[type[DeviceArray] | None, int]] = []
    for array in result if container else () if result is None else (result,):
        if not isinstance(array, DeviceArray):
            return None
        if places := [place for place, value in enumerate(values) if value is array]:
            results.append((None, places[0]))
            continue
        view = array._view
        buffer, offset = recorder.locate(view)
        whole = view.nbytes == buffer.nbytes and (not view.size or view.span() == (0, view.nbytes))
        if buffer.role != "scratch" or buffer in new or offset or not (whole and view.writable):
            return None
        results.append((type(array), len(arguments) + len(new)))
        new[buffer] = view.find_form()
    used = dict.fromkeys(each.buffer for step in recorder.steps for each in step.slices)
    scratch = [b for b in used if b.role == "scratch" and b not in new and b is not recorder.slots]
    if sum(buffer.nbytes for buffer in scratch) > _MOST_SCRATCH_BYTES:
        return None
    new |= {buffer: Form(context, (buffer.nbytes,), (1,), UINT8) for buffer in scratch}
    check = (recorder.slots, recorder.checks[0]) if recorder.checks else None
    schedule = Schedule(context, recorder.steps, arguments, new, check=check)
    return _Recorded(schedule, recorder.scalars, results, container, bool(scratch))


def function_of(op: Op, like: _Function[_Parameters, _Result]) -> _Function[_Parameters, _Result]:
    """Return a function that calls an op, with the name, signature and docstring of `like`."""
    call = op.call

    @wraps(like)
    def function(*arguments: Any, **keywords: Any) -> Any:
        return call(arguments, keywords)

    return function


@overload
def op(body: _Function[_Parameters, _Result], /) -> _Function[_Parameters, _Result]: ...
@overload
def op(
    *, name: str = "", scalars: Collection[str] = ()
) -> Callable[[_Function[_Parameters, _Result]], _Function[_Parameters, _Result]]: ...
def op(body: Any = None, /, *, name: str = "", scalars: Collection[str] = ()) -> Any:
    """Make a function the body of an `Op`. `scalars` names the parameters that `Op` calls so."""

    def decorate(body: Any) -> Any:
        positional = body.__code__.co_varnames[: body.__code__.co_argcount]
        places = [place for place, each in enumerate(positional) if each in scalars]
        return function_of(Op(name or body.__name__, body, {*places, *scalars}), body)

    return decorate(body) if body else decorate


def unscheduled_op(body: _Function[_Parameters, _Result]) -> _Function[_Parameters, _Result]:
    """Like `op`, for a function that has state, waits for data, or only calls other ops."""
    run = Op(_SUBSCRIPTS.get(body.__name__, body.__name__), body).run_body

    @wraps(body)
    def function(*arguments: Any, **keywords: Any) -> Any:
        return run(arguments, keywords)

    return function


def methods_as_ops(cls: _Class) -> _Class:
    """Make each public method that a class defines an `unscheduled_op`, and its subscripts too."""
    for name, member in list(vars(cls).items()):
        if not name.startswith("_") or name in _SUBSCRIPTS:
            if inspect.isfunction(member):
                setattr(cls, name, unscheduled_op(member))
            elif isinstance(member, classmethod):
                setattr(cls, name, classmethod(unscheduled_op(member.__func__)))
    return cls
