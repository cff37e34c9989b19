"""The bounded cache of a vendor library's plans or handles."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeVar

from gpuhal.hal import Driver

_Plan = TypeVar("_Plan")


class _Entry(NamedTuple):
    plan: Any
    destroy: Callable[[Any], None] | None
    streams: set[Any]


class PlanCache:
    """Keeps the plans that were used last. To drop one, it waits for the streams that used it."""

    def __init__(self, driver: Driver, most: int) -> None:
        self._driver = driver
        self._most = most
        self._entries: OrderedDict[Hashable, _Entry] = OrderedDict()

    def take(
        self,
        key: Hashable,
        stream: Any,
        make: Callable[[], _Plan],
        destroy: Callable[[_Plan], None] | None = None,
    ) -> _Plan:
        """Return the plan for a key, for work that is about to be queued on a stream."""
        if key not in self._entries:
            if len(self._entries) >= self._most:
                self._drop_oldest()
            self._entries[key] = _Entry(make(), destroy, set())
        self._entries.move_to_end(key)
        self._entries[key].streams.add(stream)
        plan: _Plan = self._entries[key].plan
        return plan

    def _drop_oldest(self) -> None:
        key, oldest = next(iter(self._entries.items()))
        for stream in oldest.streams:
            self._driver.synchronize(self._driver.record(stream, False))
        del self._entries[key]
        if oldest.destroy:
            oldest.destroy(oldest.plan)
