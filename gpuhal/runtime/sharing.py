"""Lending memory to other libraries, borrowing theirs, and ordering our work with theirs."""

from collections.abc import Iterable
from typing import Any

from gpuhal.hal import Place, Sharing, UnsupportedError, Window
from gpuhal.hal.sharing import ADDRESSES, DL_CPU
from gpuhal.runtime.activity import refuse_if_recording
from gpuhal.runtime.block import Block
from gpuhal.runtime.device import Context
from gpuhal.runtime.dtypes import HostArray
from gpuhal.runtime.pool import Allocation
from gpuhal.runtime.process import refuse_if_forked
from gpuhal.runtime.queue import wait_and_raise
from gpuhal.runtime.ranges import Holder
from gpuhal.runtime.timeline import Mark
from gpuhal.runtime.view import View, checked_shape, may_overlap, span

_ALIGNMENT = 256  # kernels take a block's start to be aligned, and look only at a view's offset
_MOST_LOANS = 256


class CopyNeededError(BufferError, ValueError):
    """`copy=False` cannot be met. The standard's functions differ in which base they raise."""


class _Loan:
    """Another library's memory, as a block."""

    __slots__ = ("__weakref__", "block", "owner")

    def __init__(self, block: Block, owner: object) -> None:
        self.block = block
        self.owner = owner


class _Borrowed(Allocation):
    """One import of a loan. Its owners are let go once our work on the block has ended."""

    __slots__ = ("_owners",)

    def __init__(self, loan: Holder, owner: object) -> None:
        self.block = loan.block
        self._owners = loan, owner

    def __del__(self) -> None:
        for queue, tick in self.block.uses.copy().items():
            queue.hold(tick, self._owners)


def sharing_of(context: Context) -> Sharing | None:
    """Return the part of a device's driver that shares memory and streams, if it has one."""
    refuse_if_forked()
    return getattr(context.driver, "sharing", None)


def required(context: Context, what: str) -> Sharing:
    """Like `sharing_of`, for a call that cannot do without it."""
    refuse_if_recording("shares memory or a stream with another library")
    if (sharing := sharing_of(context)) is None:
        raise UnsupportedError(f"{what}: the driver of {context.device.spec} has no native handles")
    return sharing


def outside_stream(context: Context, sharing: Sharing, stream: Any, what: str) -> Any:
    """Return the driver's handle for a stream that the user or another library has named."""
    try:
        return sharing.outside_stream(stream, context.queue().native)
    except (TypeError, ValueError) as error:
        raise type(error)(f"{what}: stream: {error}") from None


def is_on_host(context: Context) -> bool:
    """Say whether a device's kernels work on ordinary host memory."""
    sharing = sharing_of(context)
    return sharing is not None and sharing.dlpack_device[0] == DL_CPU


def lend(view: View, sharing: Sharing, *, queued: bool) -> Place:
    """Note that other libraries see a view's memory, and return where its first element is.

    `queued` means that their work on it may still be pending when they drop it.
    """
    context, block = view.context, view.block
    context.queue().flush()
    base = sharing.locate(block.buffer)
    if not isinstance(view.allocation, _Borrowed):
        with context.lock:
            if context.pool.pending:
                context.pool.pending.before_write(block)
            block.shared = True
            context.pool.shared.add(base, base.start + block.nbytes, view.allocation)
            if queued:
                context.pool.share(view.allocation)
    return Place(base.space, base.start + view.offset)


def shares_memory(a: View | HostArray, b: View | HostArray) -> bool:
    """Say whether two arrays, each on a device or on the host, have a byte in common."""
    if isinstance(a, View) and isinstance(b, View) and a.context is b.context:
        return a.overlaps(b)
    first, second = _at_its_address(a), _at_its_address(b)
    return first is not None and second is not None and may_overlap(first, second)


def _at_its_address(x: View | HostArray) -> HostArray | None:
    """Return an outline of an array at its true address, if it has one that others could use."""
    if not isinstance(x, View):
        return x
    sharing = sharing_of(x.context)
    if sharing is None or not x.block.shared:
        return None
    space, start = sharing.locate(x.block.buffer)
    return x.outline(start) if space == ADDRESSES else None


def borrow(
    context: Context, space: int, window: Window, whole: tuple[int, int] | None, what: str
) -> View:
    """Return a view of another library's non-empty array, or raise `CopyNeededError`.

    `whole` bounds the allocation that it is part of, if that is known. Borrowing all of that lets
    any later part of it join the same block.
    """
    sharing = required(context, what)
    _pace(context)
    shape, itemsize = checked_shape(window.shape, what), window.dtype.itemsize
    # The stride of an axis of one element may be anything.
    axes = [(n, s if n > 1 else itemsize) for n, s in zip(shape, window.strides, strict=True)]
    if window.offset % itemsize or any(stride % itemsize for _, stride in axes):
        raise CopyNeededError(
            f"{what}: copy=False, but the elements are not aligned to their {itemsize} bytes"
        )
    start, stop = span(window)
    with context.lock:
        ranges = context.pool.shared
        if met := ranges.overlapping(Place(space, start), stop):
            first, last, holder = met[0]
            if start < first or stop > last:
                raise CopyNeededError(
                    f"{what}: copy=False, but it overlaps part of an array that was imported "
                    "earlier; import the whole of the memory first"
                )
        else:
            low, high = whole or (start, stop)
            if low <= start and stop <= high and not ranges.overlapping(Place(space, low), high):
                start, stop = low, high
            holder = _Loan(_block_over(sharing, space, start, stop), window.owner)
            ranges.add(Place(space, start), stop, holder)
            context.pool.borrowed.append((context.queue().mark(), stop - start))
    allocation = holder if isinstance(holder, Allocation) else _Borrowed(holder, window.owner)
    offset = window.offset - sharing.locate(holder.block.buffer).start
    strides = tuple(stride for _, stride in axes)
    writable = window.writable and not _may_repeat(axes, itemsize)
    return View(context, allocation, offset, shape, strides, window.dtype, writable)


def untracked_view(context: Context, space: int, window: Window, what: str) -> View:
    """Return a view in a block of its own. Nothing orders it with other views of the memory."""
    sharing = required(context, what)
    block = _block_over(sharing, space, *span(window))
    offset = window.offset - sharing.locate(block.buffer).start
    allocation = _Borrowed(_Loan(block, window.owner), None)
    return View(context, allocation, offset, window.shape, window.strides, window.dtype, False)


def _block_over(sharing: Sharing, space: int, start: int, stop: int) -> Block:
    base = start - start % _ALIGNMENT
    block = Block(sharing.borrow(Place(space, base), stop - base), stop - base)
    block.shared = True
    return block


def _pace(context: Context) -> None:
    """Release the loans that our work is done with, and wait if too many are still in use."""
    recent = context.pool.borrowed
    with context.lock:
        context.queue().is_idle()
        while recent and recent[0][0].queue.has_reached(recent[0][0].tick):
            recent.popleft()
        earlier = sum(nbytes for _, nbytes in recent) - (recent[-1][1] if recent else 0)
        crowded = len(recent) > _MOST_LOANS or 16 * earlier > context.capabilities.memory_bytes
        oldest = recent[0][0] if crowded else None
    if oldest:
        oldest.queue.wait(oldest)


def wait_for_all(context: Context) -> None:
    """Wait for all our work on a device. Its errors stay for the user's next wait."""
    for mark in context.marks():
        mark.queue.wait(mark)


def may_repeat(view: View) -> bool:
    """Say whether a view's elements may share memory."""
    return _may_repeat(zip(view.shape, view.strides, strict=True), view.dtype.itemsize)


def _may_repeat(axes: Iterable[tuple[int, int]], itemsize: int) -> bool:
    """Say whether elements may share memory, as a broadcast's do. Writing those would race."""
    covered = itemsize
    for stride, extent in sorted((abs(stride), n) for n, stride in axes if n > 1):
        if stride < covered:
            return True
        covered += (extent - 1) * stride
    return False


def _last_uses(context: Context, views: Iterable[View]) -> list[Mark]:
    with context.lock:
        uses = [use for view in views for use in view.block.uses.items()]
        return [queue.mark_reaching(tick) for queue, tick in uses]


def hand_to_host(context: Context, views: Iterable[View]) -> None:
    """Wait for our work on the views, and raise any error that it found."""
    wait_and_raise(*_last_uses(context, views))


def hand_over(context: Context, views: Iterable[View], outside: Any) -> None:
    """Make the current queue and an outside stream wait for our work on the views."""
    queue = context.queue()
    with context.lock:
        queue.claim((), [view.block for view in views])
        context.driver.wait(outside, queue.mark().event)
    queue.pace()


def take_back(context: Context, views: Iterable[View], outside: Any) -> None:
    """Order our later work on the views, on any stream, after what an outside stream has now."""
    queue = context.queue()
    with context.lock:
        context.driver.wait(queue.native, context.driver.record(outside, False))
        queue.claim((), [view.block for view in views])
