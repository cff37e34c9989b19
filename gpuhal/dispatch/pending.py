"""Elementwise work that has been asked for and not yet launched, so that it can be fused.

An elementwise op returns a `PendingView`. It has a layout but no memory, and asking for its memory
launches its expression. The expression must read its inputs as they were at the call, so it takes a
lease on each of their blocks. A queue launches the expressions that lease a block before any write
to it, and the pool does not reuse the block until they are gone.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import count
from operator import sub
from threading import RLock
from typing import Any
from weakref import WeakSet, ref

from gpuhal.dispatch.graph import (
    Instruction,
    Node,
    Operation,
    Read,
    expression_of,
    instructions_of,
    operation_of,
    view_of,
)
from gpuhal.runtime.activity import ACTIVITY
from gpuhal.runtime.block import Block
from gpuhal.runtime.device import SCOPE
from gpuhal.runtime.pool import Allocation, Lease
from gpuhal.runtime.process import refuse_if_forked
from gpuhal.runtime.queue import Queue
from gpuhal.runtime.view import DeviceArray, Form, View

MOST_OPS = 512
"""An expression of so many ops is launched when the next op takes it as an operand."""
MOST_ARRAYS = 2048
"""That are pending on a device at once."""

# These two shares of the 64 MiB by which the peak may pass the unfused program's leave a third for
# the rounding of sizes.
_MOST_RETAINED_BYTES = 32 << 20  # in inputs that only pending expressions still hold
_MOST_REPLAYED_BYTES = 16 << 20  # in temporaries that are made later than they would have been

_MOST_RECOMPUTATIONS = 2  # of a node, before arrays are stored so that it is not needed again
_MOST_SEARCHED = 32 * MOST_OPS  # ops, in searches for a block's readers, before all are launched

_serials = count()
_blank = object.__new__
_set_allocation, _set_block = vars(View)["allocation"].__set__, vars(View)["block"].__set__


EvaluatorOf = Callable[[tuple[Instruction, ...]], Callable[..., None]]
"""See `gpuhal.engines.fusion.evaluator.evaluator_of`."""


class PendingView(View):
    """A contiguous view whose values are pending. Once they are stored, it is a plain `View`."""

    __slots__ = ()

    @property
    def block(self) -> Block:  # type: ignore[override]
        _launch(self)
        return self.block

    @property
    def allocation(self) -> Allocation:  # type: ignore[override]
        _launch(self)
        return self.allocation


def any_pending(values: Iterable[object]) -> bool:
    """Say whether some value is an array that is pending."""
    for value in values:
        if isinstance(value, DeviceArray) and type(value._view) is PendingView:
            return True
    return False


def store_fused(operation: Operation, operand: View, target: View) -> bool:
    """If an op's one operand is pending, launch the two together. Say whether that was done."""
    queue = target.context.queue()
    pending: Any = queue.pool.pending
    return type(operand) is PendingView and bool(
        pending and pending.store(queue, operation, [operand], target)
    )


def _launch(view: View) -> None:
    if (node := view.node) is not None:  # or else another thread has just done it
        node.owner.launch(view)


def _attach(view: View, allocation: Allocation) -> None:
    """Give a pending view its memory. Its class changes last, as another thread may be reading."""
    _set_allocation(view, allocation)
    _set_block(view, allocation.block)
    view.__class__ = View
    view.node = None


class PendingWork:
    """The pending arrays of a device, or of a plan that is being recorded.

    `pool` is the device's pool, or the plan's recorder. All the work happens under `lock`.
    """

    def __init__(self, pool: Any, lock: RLock, evaluator_of: EvaluatorOf, *, in_plan: bool) -> None:
        self._pool = pool
        self._lock = lock
        self._evaluator_of = evaluator_of
        self._in_plan = in_plan
        self.arrays: list[ref[View]] = []
        """In the program's order. Some of them have since been dropped or stored."""
        self.watchers: list[Callable[[Block], None]] = []
        """Each is called with every block that is about to be written. `gh.fuse` adds these."""
        self.allocated = 0, 0
        """The bytes ever allocated for other work while some was pending, and for its results."""
        self._latest_stored = -1  # the greatest serial of those results
        self._profiled: dict[Node, ref[View]] = {}  # unused so far, and a profile must see them run
        self._dropped: list[tuple[Node, Form]] = []  # those of them whose arrays have gone
        self._target: Block | Form | None = None  # of the launch that is under way
        self._storing_stale = False
        self._searched = 0
        _all_work.add(self)

    def defer(
        self, queue: Queue, operation: Operation, operands: Sequence[Any], form: Form
    ) -> View | None:
        """Return the pending result of an op, or None if the op has to run now."""
        with self._lock:
            if (node := self._node(queue, operation, operands, form.nbytes)) is None:
                return None
            view = _blank(PendingView)
            view.context, view.dtype, view.form = form.context, form.dtype, form
            view.shape, view.strides, view.size = form.shape, form.strides, form.size
            view.offset, view.writable, view.contiguous = 0, True, True
            self._list(view, node)
            return view

    def store(
        self, queue: Queue, operation: Operation, operands: Sequence[Any], target: View
    ) -> bool:
        """Launch an op into `target`, fused with its operands. Say whether that was possible."""
        with self._lock:
            if (node := self._node(queue, operation, operands, target.nbytes)) is None:
                return False
            self._run(node, target)
            return True

    def overwrite(
        self, queue: Queue, operation: Operation, operands: Sequence[Any], target: View
    ) -> bool:
        """Like `store`, for an elementwise op. A target that is pending stays so."""
        with self._lock:
            if type(target) is PendingView and target.node.queue is queue:
                node = self._node(queue, operation, operands, target.nbytes)
                if node is not None and type(target) is PendingView:
                    # No other view of it exists yet, and what has read it keeps the old node.
                    old = target.node
                    self._list(target, node)
                    self._profiled.pop(old, None)
                    old.view = None
                    return True
            return self.store(queue, operation, operands, target)

    def _list(self, view: View, node: Node) -> None:
        arrays = self.arrays
        while arrays and type(arrays[-1]()) is not PendingView:
            arrays.pop()
        node.view, view.node = ref(view), node  # first, so that Ctrl-C leaves no view without one
        arrays.append(node.view)
        if node.activity.profiled:
            dropped = node, view.form or view.find_form()
            self._profiled[node] = ref(view, lambda _: self._dropped.append(dropped))

    def _node(
        self, queue: Queue, operation: Operation, operands: Sequence[Any], nbytes: int
    ) -> Node | None:
        if self._target:  # this is a signal handler or a finaliser
            return None
        if self._dropped:
            self._launch_dropped()
        if len(self.arrays) >= MOST_ARRAYS:
            self._launch_each(self._pending()[: -MOST_ARRAYS // 4])
        if not self._in_plan and self._pool.retains_more_than(_MOST_RETAINED_BYTES):
            self.release_inputs()
        serial = oldest = next(_serials)
        ops, taken = 1, []
        for operand in operands:
            if type(operand) is PendingView:
                earlier = operand.node
                if earlier.queue is queue and earlier.ops < MOST_OPS:
                    earlier.used = True
                    ops += earlier.ops
                    if earlier.oldest < oldest:
                        oldest = earlier.oldest
                    taken.append(earlier)
                    continue
                operand.settle()
            if type(operand) is View and (operand := self._leased(operand)) is None:
                return None
            taken.append(operand)
        if self._profiled:
            for operand in taken:
                if type(operand) is Node:
                    self._profiled.pop(operand, None)
        node = _blank(Node)
        node.activity = activity = ACTIVITY.get()
        if activity.op:
            operation = operation_of(activity.op, operation.function, operation.dtype)
        node.operation, node.scope, node.used = operation, SCOPE.get(), False
        node.operands, node.nbytes, node.stored, node.view = taken, nbytes, None, None
        node.serial, node.oldest = serial, oldest
        node.ops = ops if ops <= serial - oldest else serial - oldest + 1
        node.launches, node.allocated, node.owner, node.queue = 0, self.allocated, self, queue
        return node

    def _leased(self, view: View) -> Read | None:
        """Return a view as an expression holds it, or None if no expression may."""
        if self._in_plan:  # nothing runs, so nothing is reused or written unseen
            return view.allocation, view.offset, view.form or view.find_form()
        block = view.block
        if block.shared:
            return None
        lease: Any = block.lease and block.lease()
        if lease is None:
            lease = Lease()
            lease.block, block.lease = block, ref(lease)
        return lease, view.offset, view.form or view.find_form()

    # When work is launched

    def launch(self, view: View) -> None:
        """Launch one array's expression, if it is still pending."""
        refuse_if_forked()
        with self._lock:
            if self._dropped:
                self._launch_dropped()
            if type(view) is PendingView:
                node, target = view.node, self._run(view.node, view.form)
                if type(view) is not PendingView:
                    return  # a signal handler or a finaliser has needed it meanwhile
                if node.used:
                    node.stored, node.operands = self._leased(target), ()
                _attach(view, target.allocation)
                if self._profiled:
                    self._profiled.pop(node, None)
                self.allocated = self.allocated[0], self.allocated[1] + node.nbytes
                if node.serial > self._latest_stored:
                    self._latest_stored = node.serial

    def flush(self, queue: Queue | None = None) -> None:
        """Launch what is pending on a queue, or on all."""
        if self.arrays or self._dropped:
            refuse_if_forked()
            with self._lock:
                self._launch_dropped()
                self._launch_each(self._pending(queue))

    def before_write(self, block: Block, part: View | None = None) -> None:
        """Launch the expressions that read a block, or that read this part of it."""
        if self.watchers:
            for watcher in self.watchers.copy():
                watcher(block)
        # The target's readers were launched before its own launch began.
        if block is not self._target and (self._in_plan or (block.lease and block.lease())):
            self._launch_dropped()
            self._launch_readers(
                lambda read: read[0].block is block and (not part or view_of(read).overlaps(part))
            )

    def before_allocating(self, nbytes: int) -> None:
        """Keep the peak of memory near the unfused program's, which has let its inputs go."""
        if not self._target:
            self._launch_dropped()
            self.allocated = self.allocated[0] + nbytes, self.allocated[1]
            if self._pool.retains_more_than(_MOST_RETAINED_BYTES):
                self.release_inputs()

    def release_inputs(self) -> None:
        """Launch the expressions that are all that still holds one of their inputs."""
        if not self._target:
            self._launch_readers(lambda read: self._pool.is_retained(read[0].block))

    def abandon(self) -> dict[Block, list[Allocation]]:
        """End a plan's recording. An array that is still pending gets memory with no values.

        Return the block of each, with what its expression would have read.
        """
        sources = {}
        for each in self._pending():
            if type(view := each()) is PendingView:  # one that was overwritten is listed twice
                inputs = instructions_of(expression_of([view.node]))[1]
                _attach(view, self._pool.allocate(view.nbytes, None))
                sources[view.block] = [read[0] for read in inputs if type(read) is tuple]
        return sources

    def _pending(self, queue: Queue | None = None) -> list[ref[View]]:
        """Return the arrays that are pending on a queue or on any, and forget all others."""
        self.arrays = [each for each in self.arrays if type(each()) is PendingView]
        views: Iterable[Any] = ((each, each()) for each in self.arrays)
        return [each for each, x in views if x and (queue is None or x.node.queue is queue)]

    def _launch_each(self, arrays: Iterable[ref[View]]) -> None:
        for each in arrays:
            if (view := each()) is not None:
                self.launch(view)

    def _launch_dropped(self) -> None:
        while self._dropped and not self._target:
            node, form = self._dropped.pop(0)
            if self._profiled.pop(node, None):
                self._run(node, form)

    def _launch_readers(self, matters: Callable[[Read], bool], stale: Iterable[Node] = ()) -> None:
        """Launch the arrays that read a view that matters, or that need a stale node."""
        views: list[Any] = [each() for each in self._pending()]
        nodes = expression_of([view.node for view in views if view is not None])
        readers = set(stale)
        for node in nodes:
            for operand in node.operands:
                read = (operand.stored or operand) if type(operand) is Node else operand
                if read in readers if type(read) is Node else type(read) is tuple and matters(read):
                    readers.add(node)
                    break
        # Work that stays pending for long would slow every write that has to search past it.
        self._searched = self._searched + len(nodes) if len(nodes) > 16 else 0
        chosen = nodes if self._searched > _MOST_SEARCHED else [n for n in nodes if n in readers]
        arrays = [node.view for node in chosen if node.view]
        del views, nodes, readers, chosen
        self._launch_each(arrays)

    def _may_be_read(self, target: View, nodes: list[Node]) -> bool:
        """Say quickly whether an array may need launching before the last node is stored.

        Usually the only ones that are pending are that node's own operands.
        """
        block = target.block
        if not (self._in_plan or (block.lease and block.lease())):
            return False
        last = nodes[-3:]
        for each in self.arrays:
            if type(view := each()) is PendingView and view.node not in last:
                return True
        form = target.form or target.find_form()
        start, stop = target.offset + form.start, target.offset + form.stop
        for node in nodes[:-1]:
            for operand in node.operands:
                read = operand.stored if type(operand) is Node else operand
                if type(read) is tuple and read[0].block is block:
                    _, offset, own = read
                    if offset + own.start < stop and offset + own.stop > start:
                        return True
        return False

    def _store_stale(self, root: Node) -> None:
        """Store arrays so that the nodes which have been computed too often are needed no more.

        A node that still has its array is stored itself. For any other, as for the earlier steps
        of a recurrence, the arrays that need it are.
        """

        def stale() -> list[Node]:
            return [x for x in expression_of([root])[:-1] if x.launches >= _MOST_RECOMPUTATIONS]

        view = root.view
        try:
            self._storing_stale, root.view = True, None  # its own launch is under way
            self._launch_each([node.view for node in stale() if node.view])
            if unnamed := stale():
                self._launch_readers(lambda _: False, unnamed)
        finally:
            self._storing_stale, root.view = False, view

    def _is_late(self, first: Node) -> bool:
        """Say whether the program has taken much memory that it had not when it made a node."""
        other, results = map(sub, self.allocated, first.allocated)
        return bool(other + results * (self._latest_stored > first.serial) > _MOST_REPLAYED_BYTES)

    def _run(self, root: Node, target: Any) -> View:
        """Evaluate an expression into a view, or into a new array of a form, as at its call."""
        block = target.block if isinstance(target, View) else None  # first, as it may be an operand
        nodes = [root] if root.ops == 1 else expression_of([root])
        if block and self._may_be_read(target, nodes):
            self.before_write(block, target)
            nodes = expression_of([root])
        temporary_bytes = most_launches = 0
        for node in nodes[:-1]:
            temporary_bytes += node.nbytes
            if node.launches > most_launches:
                most_launches = node.launches
        if most_launches >= _MOST_RECOMPUTATIONS and not self._storing_stale:
            self._store_stale(root)
            nodes = expression_of([root])
        # Its temporaries would now lie beside memory that the program took after they had gone.
        lean = temporary_bytes > _MOST_REPLAYED_BYTES and self._is_late(nodes[0])
        instructions, inputs = instructions_of(nodes)
        scope, activity, outer = SCOPE.get(), ACTIVITY.get(), self._target
        elsewhere = activity is not root.activity or activity.op
        try:  # first, or Ctrl-C could leave these set
            self._target = block or target
            if scope is not root.scope:
                SCOPE.set(root.scope)
            if elsewhere:
                ACTIVITY.set(root.activity.within(""))
            stored: View = target if block else target.allocate(root.queue)
            self._evaluator_of(instructions)((stored,), inputs, self._in_plan, lean)
        finally:
            self._target = outer
            try:
                if elsewhere:
                    ACTIVITY.set(activity)
            finally:
                if scope is not root.scope:
                    SCOPE.set(scope)
        for node in nodes:
            node.launches += 1
        return stored


_all_work: WeakSet[PendingWork] = WeakSet()


def flush_every_device() -> None:
    """Launch all that is pending, outside plans."""
    for work in list(_all_work):
        if not work._in_plan:
            work.flush()
