"""Random programs on a device's streams, against NumPy run in order.

Few rules wait, so work piles up on several streams before anything is compared. Each rule takes one
seed and makes its own choices, since a draw from Hypothesis costs more than an op. Elementwise work
stays pending across rules, and runs op by op until its expression has earned a fused kernel.
"""

import pickle
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from functools import wraps
from random import Random
from typing import NamedTuple

import hypothesis
import numpy as np
from hypothesis import stateful
from hypothesis import strategies as st

import gpuhal as gh
from gpuhal import ops
from tests.faults import programs
from tests.faults.programs import INT, STEPS
from tests.support import assert_same_bits

_WHOLE = 6, 8
_SHAPES = _WHOLE, _WHOLE, (3, 4), (4, 3), (2, 5)
_MOST_ARRAYS = 16
_MOST_ERRORS = 8  # a wait names 17 at most

_LATE_ADD = gh.Kernel("""
HAL_KERNEL void late_add(HAL_GLOBAL volatile i32 *x, i32 value, i64 size, i64 delay) {
    i32 first = x[0];
    for (i64 k = 0; k < delay; ++k) x[0] = -1;
    x[0] = first;
    for (i64 i = 0; i < size; ++i) x[i] = (i32)((u32)x[i] + (u32)value);
}""")

_FORMULAS = (
    lambda a, b, number: a * number + b,
    lambda a, b, number: np.where(a > b, a, b[0] - number),
    lambda a, b, number: ~a,
)


class Pair(NamedTuple):
    """An array and its twin. Twins share memory just where their arrays do."""

    device: gh.Array
    host: np.ndarray

    def map(self, function):
        return Pair(function(self.device), function(self.host))


def _rule(method):
    """Make a rule that runs on a random stream."""

    @stateful.rule(seed=st.integers(0, 2**32 - 1))
    @wraps(method)
    def step(self, seed):
        self.random = Random(f"{seed} {self.steps}")  # Hypothesis likes to repeat a seed
        self.steps += 1
        self.tally[method.__name__] += 1
        # The end of a `with stream:` launches what is pending, so most steps have none.
        self.stream = self.random.choice([None, self.random.choice(self.streams)])
        before = self.state.errors.copy()
        with self.stream or nullcontext(), gh.fusion(self.fusion):
            method(self)
        self.origins |= dict.fromkeys(self.state.errors - before, self.stream)
        if self.state.errors.total() > _MOST_ERRORS:
            self.wait_for_all()

    del step.__wrapped__
    return step


class Model(stateful.RuleBasedStateMachine):
    def __init__(self, tally, fusion):
        super().__init__()
        self.fusion = fusion
        self.tally, self.steps, self.random = tally, 0, Random(0)
        self.device = gh.device()
        self.stream, self.streams = None, [None, gh.Stream(), gh.Stream(), gh.Stream()]
        self.generator = gh.random.Generator.from_state(key=2**40 + 9, counter=2**64 - 5000)
        self.state = programs.HostState(2**40 + 9, 2**64 - 5000)
        self.origins, self.last_bad_index = {}, 1000
        self.arrays, self.plans, self.downloads, self.events = [], [], [], []
        self.items, self.host_items = ops.TensorList(INT, (3, 4)), []
        self.wholes = [self.new(_WHOLE) for _ in range(4)]

    # Operands

    def values(self, shape):
        data = self.random.randbytes(INT.itemsize * shape[0] * shape[1])
        return np.frombuffer(data, INT).reshape(shape).copy()

    def new(self, shape):
        host = self.values(shape)
        return Pair(gh.asarray(host), host)

    def layout(self, shape):
        """Return whether to transpose, and each axis's extent and step."""
        turned = shape != _WHOLE and self.random.random() < 0.3
        axes = zip(shape[::-1] if turned else shape, _WHOLE, strict=True)
        return turned, [
            (n, self.random.choice([1, 1, 1, -1, 2 if 2 * n <= room else 1])) for n, room in axes
        ]

    def part(self, layout):
        """Return a view with this layout, anywhere in any whole array."""
        turned, axes = layout
        places, steps = [], []
        for (n, step), room in zip(axes, _WHOLE, strict=True):
            span = (n - 1) * abs(step) + 1
            start = self.random.randint(0, room - span)
            places.append(slice(start, start + span))
            steps.append(slice(None, None, step))
        view = self.random.choice(self.wholes).map(lambda x: x[*places][*steps])
        return view.map(lambda x: x.T) if turned else view

    def operand(self, shape=None):
        shape = shape or self.random.choice(_SHAPES)
        kept = [each for each in self.arrays if each.host.shape == shape]
        if kept and self.random.random() < 0.5:
            return self.random.choice(kept)
        return self.part(self.layout(shape))

    def rows(self, count):
        host = np.array([self.random.randrange(-count, count) for _ in range(count)], INT)
        if self.random.random() < 0.2:
            self.last_bad_index += 1
            host[self.random.randrange(count)] = self.last_bad_index * self.random.choice([1, -1])
        with self.random.choice(self.streams) or nullcontext():
            return Pair(gh.asarray(host), host)

    def keep(self, pair):
        """Keep a result, in place of an array that pending work may well be using."""
        self.arrays.append(pair)
        if len(self.arrays) > _MOST_ARRAYS:
            del self.arrays[self.random.randrange(_MOST_ARRAYS)]
        if pair.host.shape == _WHOLE and pair.device.strides == (32, 4):
            self.wholes[self.random.randrange(len(self.wholes))] = pair

    # Waits

    def waiting(self, call):
        """Return what a call that waits gives, once it has raised the errors that are due."""
        try:
            return call()
        except IndexError as error:
            for text in [str(error), *getattr(error, "__notes__", ())]:
                index = int(re.search(r"index (-?\d+)", text)[1])
                assert self.state.errors[index] > 0, f"raised once too often: {text}"
                self.state.errors[index] -= 1
        return call()

    def compare(self, pair):
        assert_same_bits(self.waiting(pair.device.numpy), pair.host)
        missed = [index for index in +self.state.errors if self.origins.get(index) is self.stream]
        assert not missed, f"a wait on their stream did not raise {missed}"

    def wait_for_all(self):
        self.waiting(self.device.synchronize)
        assert not +self.state.errors, f"never raised: {+self.state.errors}"
        self.state.errors.clear()

    # Rules

    def apply(self, names):
        a = self.operand()
        b, rows = self.operand(a.host.shape), self.rows(len(a.host))
        step = STEPS[self.random.choice(names)]
        got = step.device(a.device, b.device, rows.device, self.generator)
        self.keep(Pair(got, step.host(a.host, b.host, rows.host, self.state)))

    @_rule
    def any_op(self):
        self.apply(list(STEPS))

    @_rule
    def emulated_op(self):
        with gh.emulation("force") if self.random.random() < 0.2 else nullcontext():
            self.apply(list(STEPS))

    @_rule
    def op_in_place(self):
        self.apply(["subtract in place", "assign", "assign by a mask", "fused in place"])

    @_rule
    def op_with_indices(self):
        self.apply(["gather", "scatter", "scatter add"])

    def formula(self, shape=None):
        """Return an expression of operands that may be pending themselves."""
        a = self.operand(shape)
        b, number = self.operand(a.host.shape), self.random.randrange(-9, 9)
        formula = self.random.choice(_FORMULAS)
        return Pair(formula(a.device, b.device, number), formula(a.host, b.host, number))

    @_rule
    def leave_pending(self):
        for _ in range(3):
            self.keep(self.formula())

    @_rule
    def consume_pending(self):
        value, action = self.formula(), self.random.randrange(4)
        target = self.operand(value.host.shape)
        for x, y in zip(target, value, strict=True):
            if action == 0:
                x[...] = y
            elif action == 1:
                x ^= y
            elif action == 2:
                np.subtract(y, 1, out=x)
            else:
                x[0] = y.max(axis=0)

    @_rule
    def write_in_another_thread(self):
        x, value = self.operand(), self.formula()
        self.keep(value)
        with ThreadPoolExecutor(1) as pool:
            for each in x:
                pool.submit(each.__setitem__, ..., 5).result()

    @_rule
    def pickle_or_share(self):
        x = self.formula()
        if self.random.random() < 0.7:
            self.keep(Pair(pickle.loads(self.waiting(lambda: pickle.dumps(x.device))), x.host))
            return
        self.keep(x.map(lambda each: each + 1))
        lent = self.waiting(lambda: np.from_dlpack(x.device, device="cpu"))
        self.keep(x.map(lambda each: each * 3))
        self.wait_for_all()
        lent[...] = 0

    @_rule
    def run_out_of_memory(self):
        memory = self.device.memory
        memory.limit = memory.used
        try:
            with suppress(gh.OutOfMemoryError):
                self.keep(x := self.formula())
                x.device[0]
        finally:
            memory.limit = None

    @_rule
    def slow_kernel(self):
        x, value = self.random.choice(self.wholes), self.random.randrange(1, 4)
        # The simulator holds work back by itself, and a real CPU has to be kept busy.
        delay = 300_000 if "PoCL" in self.device.driver else 10
        _LATE_ADD(x.device, value, x.host.size, delay, grid=1, block=1)
        x.host[...] += value

    @_rule
    def make_or_drop(self):
        self.keep(self.new(self.random.choice(_SHAPES)))
        del self.arrays[: self.random.randrange(3)]

    @_rule
    def upload(self):
        x = self.operand()
        source = self.host_memory(x.host.shape)
        x.host[...] = source[...] = self.values(x.host.shape)
        if self.random.random() < 0.5:
            self.events = [*self.events[-3:], x.device.upload(source)]
        else:
            x.device[...] = source
            source[...] = 0

    def host_memory(self, shape):
        kind = self.random.randrange(3)
        return gh.pinned_empty(shape, INT) if kind == 2 else np.empty(shape, INT, "CF"[kind])

    @_rule
    def download(self):
        x = self.operand()
        target = self.host_memory(x.host.shape)
        self.downloads.append((x.device.download(target), target, x.host.copy()))
        if len(self.downloads) > 4:
            self.finish_download(self.downloads.pop(self.random.randrange(4)))

    def finish_download(self, download):
        event, got, want = download
        if not event.done:
            self.waiting(event.synchronize)
        assert_same_bits(got, want)

    @_rule
    def change_list(self):
        x, count = self.operand((3, 4)), len(self.host_items)
        action, place = self.random.randrange(6), self.random.randrange(count or 1)
        if action < 2 or not count:
            self.items.append(x.device)
            self.host_items.append(x.host.copy())
        elif action == 2:
            self.items[place], self.host_items[place] = x.device, x.host.copy()
        elif action == 3:
            x.device[...], x.host[...] = self.items.pop(), self.host_items.pop()
        elif action == 4:
            self.items = self.items.copy()
        else:
            self.keep(Pair(self.items.stack()[place], self.host_items[place].copy()))

    def record(self):
        shape, program = self.random.choice(_SHAPES), []
        for count in range(3, self.random.randint(4, 8)):
            operands = self.random.randrange(count), self.random.randrange(count)
            program.append((self.random.choice(list(STEPS)), *operands))
        layouts, closed_over = [self.layout(shape) for _ in "ab"], self.operand(shape)
        generator = self.generator

        def function(a, b, rows):
            return programs.run("device", program, a, b, closed_over.device, rows, generator)

        plan = gh.plan(function, *(self.part(x).device for x in layouts), gh.empty(shape[0], INT))
        self.plans = [*self.plans[-2:], (plan, program, layouts, closed_over)]

    @_rule
    def replay(self):
        if not self.plans or self.random.random() < 0.2:
            self.record()
        plan, program, layouts, closed_over = self.random.choice(self.plans)
        a, b = map(self.part, layouts)
        rows = self.rows(len(a.host))
        try:
            got = plan(a.device, b.device, rows.device)
        except ValueError:
            pairs = (a, b), (a, closed_over), (b, closed_over)
            if not any(np.shares_memory(x.host, y.host) for x, y in pairs):
                raise
        else:
            hosts = a.host, b.host, closed_over.host, rows.host
            self.keep(Pair(got, programs.run("host", program, *hosts, self.state)))

    @_rule
    def manage_streams(self):
        action = self.random.randrange(12)
        if action < 3:
            self.streams[self.random.randrange(1, len(self.streams))] = gh.Stream()
        elif action == 3:
            self.device.memory.trim()
        elif action == 4:
            self.wait_for_all()
        elif self.stream and self.events and action < 8:
            self.stream.wait(self.random.choice(self.events))
        elif self.stream:
            self.events = [*self.events[-3:], self.stream.record()]

    @_rule
    def read(self):
        x = self.operand()
        if self.random.random() < 0.3:
            x = Pair(self.waiting(lambda: x.device[x.device < 0]), x.host[x.host < 0])
        self.compare(x)

    def teardown(self):
        self.stream = None
        try:
            for download in self.downloads:
                self.finish_download(download)
            for pair in self.arrays + self.wholes:
                self.compare(pair)
            if self.host_items:
                self.compare(Pair(self.items.stack(), np.stack(self.host_items)))
            assert self.generator.counter == self.state.counter
        finally:
            self.wait_for_all()


def explore(steps, *, seed=0, fusion="auto"):
    """Run programs until they have taken this many steps, and return the count for each rule."""
    tally = Counter()
    while (left := steps - tally.total()) > 0:
        settings = hypothesis.settings(
            max_examples=min(left // 200 + 2, 100),
            stateful_step_count=200,
            phases=[hypothesis.Phase.generate],  # without a step, all later ones choose otherwise
            database=None,
            deadline=None,
            suppress_health_check=list(hypothesis.HealthCheck),
            report_multiple_bugs=False,
        )
        factory = hypothesis.seed(seed + tally.total())(lambda: Model(tally, fusion))
        stateful.run_state_machine_as_test(factory, settings=settings)
    return tally
