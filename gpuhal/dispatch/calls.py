"""Recording one call of an op, so that its schedule can stand for later calls like it."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from gpuhal.dispatch.recorder import Recorder, StandIn
from gpuhal.dispatch.scalars import Scalar
from gpuhal.dispatch.schedule import Schedule
from gpuhal.hal import OutOfMemoryError
from gpuhal.runtime.block import Block
from gpuhal.runtime.dtypes import UINT8
from gpuhal.runtime.sizes import size_class
from gpuhal.runtime.steps import Buffer
from gpuhal.runtime.view import DeviceArray, Form, View, array_over

_Maker = Callable[[Sequence[Any], Sequence[View]], Any]
"""Makes a result, given a call's arguments and the views that its run has made."""

# A schedule holds all its scratch at once, and larger calls hide the host's time anyway.
_MOST_SCRATCH_BYTES = 64 << 20
_blank = object.__new__


@dataclass(slots=True)
class RecordedCall:
    """A schedule, with how a call's numbers get into it and how its result comes out."""

    schedule: Schedule
    scalars: Sequence[Scalar]
    result: _Maker
    has_scratch: bool

    def repeat(
        self, blocks: list[Block], offsets: list[int], values: Sequence[Any]
    ) -> list[View] | None:
        """Run the schedule for a call, and return the views that it makes.

        On None, the body must run. It knows what to do about a number that does not fit. It also
        frees its scratch as it goes, so it may find room where the schedule does not.
        """
        schedule, numbers = self.schedule, []
        made: list[View] = []
        try:
            for scalar in self.scalars:
                numbers.append(scalar.repeat(values[scalar.place]))
            queue = schedule.prepare(made)
        except (OutOfMemoryError, OverflowError, TypeError) as error:
            if isinstance(error, OutOfMemoryError) and not self.has_scratch:
                raise
            return None
        for view in made:
            blocks.append(view.block)
            offsets.append(0)
        schedule.run(queue, blocks, offsets, numbers)
        queue.pace()
        return made


def record_call(
    name: str,
    body: Callable[..., Any],
    values: Sequence[Any],
    keywords: Sequence[str],
    scalars: Collection[int],
) -> tuple[Any, RecordedCall | None]:
    """Run a body. Return its result, and its recording unless no schedule can do as it did.

    `values` are its arguments, of which the last go by the names in `keywords`. It gets those in
    the places `scalars` as `Scalar`s.
    """
    context = next(value._view.context for value in values if isinstance(value, DeviceArray))
    recorder = Recorder(name, context, is_plan=False)
    stand_ins: dict[int, tuple[DeviceArray, Buffer]] = {}
    given, arguments = list(values), []
    for place, value in enumerate(values):
        if isinstance(value, DeviceArray):
            if id(value) not in stand_ins:
                view, buffer = recorder.stand_in(value._view)
                stand_ins[id(value)] = array_over(view, type(value)), buffer
            given[place], buffer = stand_ins[id(value)]
            arguments.append(buffer)
        elif place in scalars:
            given[place] = Scalar(value, place)
    count = len(given) - len(keywords)
    result = recorder.record(body, given[:count], dict(zip(keywords, given[count:], strict=True)))

    results = list(result) if isinstance(result, tuple) else [result]
    new: dict[Buffer, Form] = {}
    makers: list[_Maker] = []
    for k, array in enumerate(results):
        if array is None:
            makers.append(_nothing)
        elif places := [place for place, value in enumerate(given) if value is array]:
            makers.append(_argument(places[0]))
            results[k] = values[places[0]]
        elif isinstance(array, DeviceArray) and isinstance(array._view.allocation, StandIn):
            array._view.allocation = array._view.allocation.original
        elif (filled := _filled_by(array, recorder)) and filled not in new:
            makers.append(_new_array(type(array), len(new)))
            new[filled] = array._view.find_form()
    maker = _tuple(type(result), makers) if isinstance(result, tuple) else next(iter(makers), None)
    result = tuple.__new__(type(result), results) if isinstance(result, tuple) else results[0]

    # A number that reaches no kernel, as for an empty array, would go unchecked in a later call.
    all_scalars_used = {each.place for each in recorder.scalars} == set(scalars)
    temporaries = {memory: b for memory, b in recorder.allocations.items() if b not in new}
    scratch = _merged_by_block(temporaries.values(), recorder)
    if (
        maker is None
        or not (recorder.repeatable and recorder.steps and all_scalars_used)
        or len(makers) < len(results)
        or any(memory() is not None for memory in temporaries)  # what outlives the call holds state
        or sum(buffer.nbytes for buffer in scratch) > _MOST_SCRATCH_BYTES
    ):
        return result, None
    new |= {buffer: Form(context, (buffer.nbytes,), (1,), UINT8) for buffer in scratch}
    check = (recorder.slots, recorder.checks[0]) if recorder.checks else None
    schedule = Schedule(context, recorder.steps, arguments, new, check=check)
    return result, RecordedCall(schedule, recorder.scalars, maker, bool(scratch))


def _merged_by_block(temporaries: Iterable[Buffer], recorder: Recorder) -> list[Buffer]:
    """Let temporaries that had one block in turn share a buffer, and return the buffers."""
    first: dict[int, Buffer] = {}
    shared = {each: first.setdefault(recorder.block_serials[each], each) for each in temporaries}
    for step in recorder.steps:
        for each in step.slices:
            each.buffer = shared.get(each.buffer, each.buffer)
    return list(first.values())


def _filled_by(array: object, recorder: Recorder) -> Buffer | None:
    """Return the buffer of a result that is a new array, and no mere window on one."""
    if not isinstance(array, DeviceArray):
        return None
    view = array._view
    whole = not view.offset and (not view.size or view.span() == (0, view.nbytes))
    fits = view.block.nbytes <= size_class(view.nbytes)
    return recorder.locate(view)[0] if whole and fits and view.writable else None


def _nothing(values: Sequence[Any], views: Sequence[View]) -> Any:
    return None


def _argument(place: int) -> _Maker:
    return lambda values, _: values[place]


def _new_array(kind: type[DeviceArray], place: int) -> _Maker:
    def make(_: Sequence[Any], views: Sequence[View]) -> DeviceArray:
        array = _blank(kind)
        array._view, array._base = views[place], None
        return array

    return make


def _tuple(kind: Any, makers: Sequence[_Maker]) -> _Maker:
    return lambda values, views: tuple.__new__(kind, [make(values, views) for make in makers])
