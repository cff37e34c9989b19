"""The stream-ordered pool of device memory."""

import gc
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from threading import RLock
from typing import Any, Protocol, TypeVar

from gpuhal.hal import Capabilities, Driver, OutOfMemoryError
from gpuhal.runtime import sanitizing
from gpuhal.runtime.block import Block
from gpuhal.runtime.interrupts import interruptibly
from gpuhal.runtime.process import refuse_if_forked
from gpuhal.runtime.ranges import Ranges
from gpuhal.runtime.sizes import readable, size_class
from gpuhal.runtime.timeline import Mark, Timeline

_Result = TypeVar("_Result")

_CANDIDATES = 8  # how many free blocks of the right size to look at
_LEAST_CACHE_BOUND = 256 << 20
_MOST_QUARANTINED = 64
_NOWHERE: deque[Block] = deque(maxlen=0)


class Allocation:
    """A block on loan, which returns to its pool when the last view of it is dropped.

    Without `returned`, the block is no pool's.
    """

    __slots__ = ("__weakref__", "_returned", "block")

    def __init__(self, block: Block, returned: deque[Block] = _NOWHERE) -> None:
        self.block = block
        self._returned = returned

    def __del__(self) -> None:
        self._returned.append(self.block)  # a finaliser may run anywhere, so it takes no lock


class Lease:
    """Stands for a block's allocation in the pending expressions that read it.

    If the block's arrays go first, the pool gives the lease a `holder`, which returns the block.
    """

    __slots__ = ("__weakref__", "block", "holder")

    block: Block
    holder: Allocation


class Deferred(Protocol):
    """What the runtime needs of `gpuhal.dispatch.pending.PendingWork`, which describes each."""

    arrays: list[Any]
    watchers: list[Any]

    def flush(self, queue: Any = None) -> None: ...
    def before_write(self, block: Block) -> None: ...
    def before_allocating(self, nbytes: int) -> None: ...
    def release_inputs(self) -> None: ...


class Pool:
    """Lends blocks. A freed one is reused at once by its own queue, and by others when idle.

    Wherever Ctrl-C strikes, its counts stay true, and at worst one block stays in use for good.
    """

    def __init__(self, driver: Driver, capabilities: Capabilities, lock: RLock, spec: str) -> None:
        self._driver = driver
        self._capabilities = capabilities
        self._lock = lock
        self._spec = spec
        self._blocks: set[Block] = set()  # a CPU's memory goes with the last reference, used or not
        self._returned: deque[Block] = deque()
        self._free: dict[int, list[Block]] = {}  # by size, the least recently freed size first
        self._used = self._cached = 0
        self._is_exact = sanitizing.is_on()
        self.peak = 0
        self.limit: int | None = None
        self.caches: dict[str, Callable[[], None]] = {}
        """For each cache of arrays that can be made again, the function that empties it."""
        self._returned_shared: deque[Block] = deque()
        self._quarantined: list[Block] = []  # cached, but outsiders' work may still use them
        self._most_bytes = min(capabilities.max_allocation_bytes, capabilities.memory_bytes)
        self.pending: Deferred | None = None
        self._retained: dict[Block, None] = {}  # their arrays are gone, and their leases are not
        self._retained_bytes = 0
        self.shared = Ranges(lock)
        self.borrowed: deque[tuple[Mark, int]] = deque()
        """When others' memory was borrowed and how much, until the device has got that far."""

    def share(self, allocation: Allocation) -> None:
        """Note that others may still have work queued on a block when its last view is dropped."""
        allocation._returned = self._returned_shared

    def is_retained(self, block: Block) -> bool:
        """Say whether only a lease still holds a block."""
        return block in self._retained

    def retains_more_than(self, nbytes: int) -> bool:
        """Say whether the blocks that only leases still hold take more than this."""
        if self._used <= nbytes:
            return False
        if self._returned:
            self._collect()
        return self._retained_bytes > nbytes

    def could_hold(self, nbytes: int) -> bool:
        """Say whether a block of this size would fit if there were no other."""
        return nbytes <= self._most_bytes and (self.limit is None or nbytes <= self.limit)

    def flush(self, queue: Timeline | None = None) -> None:
        """Launch the elementwise work that is pending on a queue, or on all."""
        if self.pending:
            self.pending.flush(queue)

    def totals(self) -> tuple[int, int]:
        """Return the bytes in use and the bytes cached."""
        refuse_if_forked()
        with self._lock:
            self._collect()
            return self._used, self._cached

    def allocate(self, nbytes: int, queue: Timeline) -> Allocation:
        """Return a block that `queue` can use without waiting for any other queue."""
        size = size_class(nbytes)
        with self._lock:
            if self.pending and self.pending.arrays:
                self.pending.before_allocating(size)
            if self._is_exact:  # a sanitizer must see each array's true end, and that it is new
                return self._allocate_in_need(max(nbytes, 1), nbytes)
            if self._returned:
                # The usual case, made quick: this queue has just dropped a block of this size.
                block = self._returned.pop()
                ours = block.writer is queue and len(block.uses) == 1
                if block.nbytes == size and ours and not (block.lease or block.shared):
                    if self._returned:
                        self._collect()
                    if self._used > self.peak:
                        self.peak = self._used
                    return Allocation(block, self._returned)
                self._returned.append(block)
                self._collect()
            if self._returned_shared:
                self._collect()
            if cached := self._reuse(size, queue):
                return self._lend(cached)
            waiting = [block.nbytes for block in self._quarantined]
        bound = max(2 * self.peak, _LEAST_CACHE_BOUND)
        # Reclaiming may wait for the whole device, so it is done for many blocks at once.
        if len(waiting) >= _MOST_QUARANTINED or 2 * sum(waiting) >= bound:
            self._reclaim()
            return self.allocate(nbytes, queue)
        self.shrink(bound)
        with suppress(OutOfMemoryError):
            return self._allocate_new(size)
        with self._lock:  # other threads must not refill the cache between emptying it and trying
            return self._allocate_in_need(size, nbytes)

    def _allocate_in_need(self, size: int, nbytes: int) -> Allocation:
        self.shrink(0)
        with suppress(OutOfMemoryError):
            return self._allocate_new(size)
        if self.pending and self._retained:
            with suppress(OutOfMemoryError):
                self.pending.release_inputs()
        gc.collect()  # it cannot see that an array in a reference cycle holds device memory
        self.shrink(0)
        with suppress(OutOfMemoryError):
            return self._allocate_new(size)
        try:  # rounding up must not be the reason for a refusal
            return self._allocate_new(max(nbytes, 1))
        except OutOfMemoryError as error:
            used, _ = self.totals()
            raise OutOfMemoryError(
                f"cannot allocate {readable(nbytes)} on {self._spec}: {readable(used)} is in use "
                f"and at most {readable(max(self._ceiling() - used, 0))} is free ({error})"
            ) from error

    def with_room(self, make: Callable[[], _Result]) -> _Result:
        """Make something that takes device memory past the pool, emptying the cache if need be."""
        with suppress(OutOfMemoryError):
            return make()
        self.shrink(0)
        return make()

    def shrink(self, keep: int) -> None:
        """Free cached blocks until at most `keep` bytes remain, waiting for work that uses them."""
        refuse_if_forked()
        while True:
            with self._lock:
                self._collect()
                if self._cached <= keep:
                    return
                block = next(iter(self._free.values()))[0] if self._free else None
                marks = _unfinished([block]) if block else []
                if block and not marks:
                    self._blocks.remove(self._remove(block.nbytes, 0))
            if not block:
                self._reclaim()
            elif not marks:
                self._driver.free(block.buffer)
            for mark in marks:
                mark.queue.wait(mark)

    def _reclaim(self) -> None:
        """End the quarantine: its blocks become free, or else the driver's to release."""
        with self._lock:
            quarantine, blocks = self._quarantined, list(self._quarantined)
            marks = _unfinished(blocks)
        for mark in marks:
            mark.queue.wait(mark)
        driver: Any = self._driver
        buffers = [block.buffer for block in blocks]
        reusable = bool(blocks) and interruptibly(lambda: driver.sharing.reclaim(buffers))
        nbytes, count = sum(block.nbytes for block in blocks), len(blocks)
        with self._lock:
            if self._quarantined is not quarantine:  # another thread has done it
                return
            self._quarantined = quarantine[count:]
            self._cached -= nbytes
            if reusable:
                self._used += nbytes
                self._returned += blocks
                self._collect()
            else:
                self._blocks.difference_update(blocks)

    def _ceiling(self) -> int:
        memory = self._capabilities.memory_bytes
        return memory if self.limit is None else min(self.limit, memory)

    def _allocate_new(self, size: int) -> Allocation:
        with self._lock:
            if self._used + self._cached + size > self._ceiling():
                if self._ceiling() == self.limit:
                    raise OutOfMemoryError(f"memory.limit is {readable(self._ceiling())}")
                raise OutOfMemoryError(f"the device has {readable(self._ceiling())}")
            block = Block(self._driver.allocate(size), size)
            self._blocks.add(block)
            return self._lend(block)

    def _lend(self, block: Block) -> Allocation:
        self._used += block.nbytes
        if self._used > self.peak:
            self.peak = self._used
        return Allocation(block, self._returned)

    def _reuse(self, size: int, queue: Timeline) -> Block | None:
        free = self._free.get(size)
        if not free:
            return None
        # The newest is likeliest to be this queue's and in cache; the oldest, to be idle.
        for place in (-1, *range(min(len(free) - 1, _CANDIDATES))):
            block = free[place]
            others = [(other, tick) for other, tick in block.uses.items() if other is not queue]
            if not all(other.has_reached(tick) for other, tick in others):
                continue
            if block.writer is not queue:
                block.writer = None
            for other, _ in others:
                del block.uses[other]
            return self._remove(size, place)
        return None

    def _remove(self, size: int, place: int) -> Block:
        free = self._free[size]
        block = free[place]
        del free[place]
        if not free:
            del self._free[size]
        self._cached -= size
        return block

    def _collect(self) -> None:
        while self._returned:
            block = self._returned[0]
            size = block.nbytes
            if lease := block.lease and block.lease():  # the block returns again when that goes
                lease.holder = Allocation(block, self._returned)
                del self._returned[0]
                self._retained[block] = None
                self._retained_bytes += size
                continue
            block.lease, block.shared = None, False
            if block in self._retained:
                del self._retained[block]
                self._retained_bytes -= size
            free = self._free.get(size)
            if free:
                del self._free[size]  # to put it last
            self._free[size] = free = free or []
            del self._returned[0]
            self._used -= size
            self._cached += size
            free.append(block)
        while self._returned_shared:
            block = self._returned_shared[0]
            del self._returned_shared[0]
            self._used -= block.nbytes
            self._cached += block.nbytes
            self._quarantined.append(block)


def _unfinished(blocks: list[Block]) -> list[Mark]:
    uses = [use for block in blocks for use in block.uses.items()]
    return [queue.mark_reaching(tick) for queue, tick in uses if not queue.has_reached(tick)]
