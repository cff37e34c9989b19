"""`gh.random.Generator`."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from threading import Lock
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from gpuhal.arrays import execution
from gpuhal.arrays.array import Array, result, wrap
from gpuhal.dispatch import operands
from gpuhal.dispatch.op import methods_as_ops
from gpuhal.dispatch.recorder import Recorder
from gpuhal.dispatch.registry import Implementation, levels_to_user, register, require_dtype
from gpuhal.kernels.philox import philox
from gpuhal.ops.random import draw, recorded
from gpuhal.ops.random.argument_order import shape_first
from gpuhal.ops.random.draw import EVEN, INTEGERS, NORMAL, TRUNCATED, UNIFORM, Draw
from gpuhal.runtime import dtypes, layout, pickles, selection, transfer
from gpuhal.runtime.activity import recording
from gpuhal.runtime.device import context_of
from gpuhal.runtime.dtypes import FLOAT32, INT64, UINT32, UINT64, DType, HostArray, of_kinds
from gpuhal.runtime.selection import DeviceLike
from gpuhal.runtime.view import ShapeLike, checked_shape

_SEED_KEY = 0x02461E293EC8F720  # TensorFlow's, for scrambling a stateless seed
_COUNTS_PER_ELEMENT = 256  # this leaves room for the retries of a draw that rejects some words
_MOST_UNEVEN = 0.01  # by which one integer may be likelier than another, with no warning


def _register(name: str, kinds: str) -> Implementation:
    return register(Implementation(name, draw.on_device, draw.on_host, of_kinds(kinds)))


_UNIFORM, _NORMAL = _register("uniform", "f"), _register("normal", "f")
_TRUNCATED = _register("truncated_normal", "f")
_INTEGERS, _BITS = _register("integers", "iu"), _register("bits", "iu")


@methods_as_ops
class Generator:
    """A stream of random numbers that is the same on every platform.

    `Generator((a, b))` starts where `tf.random.stateless_*(seed=(a, b))` does, so near seeds are
    unrelated; an int `s` means `(s, 0)`. A draw of `n` elements advances the counter by `256 n`.
    Integers and uniforms agree bit for bit everywhere, and normals to a few ULP.

    Each draw takes its shape first, unlike NumPy's, and `dtype`, `device` and `out`. With `out`,
    the other two default to its own.

    >>> first, second = gh.random.Generator(7), gh.random.Generator((7, 0))
    >>> first.bits(2).numpy().tolist() == second.bits(2).numpy().tolist()
    True
    """

    __slots__ = ("__weakref__", "_counter", "_key", "_lock", "_made_in")

    _LEAST_UNIT = 1e-7  # of which a normal takes the logarithm; this is TensorFlow's

    def __init__(self, seed: int | Sequence[int]) -> None:
        halves = operands.integers(seed, "Generator: seed")
        if not np.iterable(seed):
            halves.append(0)
        if len(halves) != 2 or not all(-(2**63) <= half < 2**64 for half in halves):
            raise ValueError(f"Generator: seed must be one or two 64-bit integers, got {seed!r}")
        low, high = (half % 2**64 for half in halves)
        key, upper = _philox_blocks(_SEED_KEY, low | high << 64, 1)[0]
        self._start(key, upper << 64)

    def _start(self, key: int, counter: int) -> None:
        self._key, self._counter = key, counter
        self._lock = Lock()
        self._made_in = recording()
        if isinstance(self._made_in, Recorder):
            recorded.require_temporary(self._made_in, self)

    def _recorder(self) -> Recorder | None:
        """Return the recorder of the current plan, if its replays must advance this generator."""
        current = recording()
        return current if isinstance(current, Recorder) and current is not self._made_in else None

    def _require_known_counter(self) -> None:
        if recorder := self._recorder():
            recorder.refuse("needs a generator's counter, which differs from replay to replay")

    @classmethod
    def from_state(cls, *, key: int, counter: int) -> Self:
        """Return a generator with a 64-bit `key` and a 128-bit `counter`.

        >>> saved = gh.random.Generator(7)
        >>> gh.random.Generator.from_state(key=saved.key, counter=saved.counter).key == saved.key
        True
        """
        generator = cls.__new__(cls)
        generator._start(
            _unsigned(key, 64, "Generator.from_state: key"),
            _unsigned(counter, 128, "Generator.from_state: counter"),
        )
        return generator

    @property
    def key(self) -> int:
        """Philox's key, which never changes."""
        return self._key

    @property
    def counter(self) -> int:
        """Where the next draw starts."""
        self._require_known_counter()
        return self._counter

    def spawn(self, n: int) -> list[Generator]:
        """Return `n` independent generators seeded by this one, which advances by `256 n`.

        >>> len({child.key for child in gh.random.Generator(7).spawn(3)})
        3
        """
        if not 0 <= (count := layout.integer(n, "spawn: n")) <= 1 << 24:
            raise ValueError(f"spawn: n must not be negative, nor above 2^24, got {n}")
        self._require_known_counter()
        return [Generator(seed) for seed in _philox_blocks(self._key, self._advance(count), count)]

    @shape_first
    def uniform(
        self,
        shape: ShapeLike,
        low: float = 0,
        high: float = 1,
        *,
        dtype: DTypeLike | None = None,
        device: DeviceLike = None,
        out: Array | None = None,
    ) -> Array:
        """Draw floats, by default float32, from `low` up to but never reaching `high`.

        >>> x = gh.random.Generator(7).uniform(100, 2, 3).numpy()
        >>> bool((2 <= x).all() and (x < 3).all())
        True
        """
        kind = _dtype(_UNIFORM, dtype, out, FLOAT32)
        start, stop = _finite(low, kind, "uniform: low"), _finite(high, kind, "uniform: high")
        if not start < stop:
            raise ValueError(f"uniform: low must be below high in {kind}, got {low} and {high}")
        wide = dtypes.wide(kind)
        with np.errstate(over="ignore"):
            width = wide.type(stop) - wide.type(start)
        if np.isinf(width):
            raise ValueError(f"uniform: the range from {low} to {high} is too wide for {kind}")
        parameters = np.array([start, width, np.nextafter(stop, start)], wide)
        return self._draw(_UNIFORM, UNIFORM, parameters, shape, kind, device, out)

    @shape_first
    def normal(
        self,
        shape: ShapeLike,
        mean: float = 0,
        stddev: float = 1,
        *,
        dtype: DTypeLike | None = None,
        device: DeviceLike = None,
        out: Array | None = None,
    ) -> Array:
        """Draw normally distributed floats, by default float32.

        >>> round(float(gh.random.Generator(7).normal(1000, mean=5).numpy().mean()))
        5
        """
        kind = _dtype(_NORMAL, dtype, out, FLOAT32)
        parameters = _moments(_NORMAL, mean, stddev, kind, self._LEAST_UNIT)
        return self._draw(_NORMAL, NORMAL, parameters, shape, kind, device, out)

    @shape_first
    def truncated_normal(
        self,
        shape: ShapeLike,
        mean: float = 0,
        stddev: float = 1,
        *,
        dtype: DTypeLike | None = None,
        device: DeviceLike = None,
        out: Array | None = None,
    ) -> Array:
        """Like `normal`, drawing again wherever a value is two `stddev` or more from the mean.

        Rounding to 16 bits comes after that, and may land on the bound.

        >>> bool(abs(gh.random.Generator(7).truncated_normal(1000).numpy()).max() < 2)
        True
        """
        kind = _dtype(_TRUNCATED, dtype, out, FLOAT32)
        parameters = _moments(_TRUNCATED, mean, stddev, kind, self._LEAST_UNIT)
        return self._draw(_TRUNCATED, TRUNCATED, parameters, shape, kind, device, out)

    @shape_first
    def integers(
        self,
        shape: ShapeLike,
        low: int,
        high: int,
        *,
        dtype: DTypeLike | None = None,
        device: DeviceLike = None,
        out: Array | None = None,
        even: bool | None = None,
    ) -> Array:
        """Draw integers, by default int64, from `low` up to but not including `high`.

        With `even=True`, all are equally likely. Otherwise each is, as in TensorFlow, a remainder
        of 32 random bits, or of 64 for a 64-bit dtype, which favours the low end of a wide range.
        Where that is by over 1%, it warns, unless `even=False` is given.

        >>> sorted(set(gh.random.Generator(7).integers(100, -1, 2).numpy().tolist()))
        [-1, 0, 1]
        """
        kind = _dtype(_INTEGERS, dtype, out, INT64)
        start, stop = layout.integer(low, "integers: low"), layout.integer(high, "integers: high")
        if start >= stop:
            raise ValueError(f"integers: low must be below high, got {low} and {high}")
        dtypes.scalar(start, kind, "integers: low")
        dtypes.scalar(stop - 1, kind, "integers: high - 1")
        parameters = _range(start, stop - start, kind)
        if even is None:
            _warn_if_uneven(stop - start, kind)
        return self._draw(
            _INTEGERS, EVEN if even else INTEGERS, parameters, shape, kind, device, out
        )

    def bits(
        self,
        shape: ShapeLike,
        *,
        dtype: DTypeLike | None = None,
        device: DeviceLike = None,
        out: Array | None = None,
    ) -> Array:
        """Draw integers, by default uint32, whose every bit is random.

        >>> hex(gh.random.Generator.from_state(key=0, counter=0).bits(()).item())
        '0x6627e8d5'
        """
        kind = _dtype(_BITS, dtype, out, UINT32)
        return self._draw(_BITS, INTEGERS, _range(0, 0, kind), shape, kind, device, out)

    def streams(self, n: int, *, device: DeviceLike = None) -> Array:
        """Set `n` streams aside for a kernel to draw from, and advance by `256 n`.

        The result is four uint64, which a kernel gives to `hal_random_stream` with a number below
        `n`. Stream `i` begins with the 1024 words that this generator has at `counter + 256 i`,
        and never runs into another. In a plan, each replay gets fresh streams.

        >>> generator = gh.random.Generator.from_state(key=7, counter=0)
        >>> generator.streams(4).shape, generator.counter
        ((4,), 1024)
        """
        if not 0 <= (count := layout.integer(n, "streams: n")) < 2**48:
            raise ValueError(f"streams: n must not be negative, and must be below 2^48, got {n}")
        context = context_of(selection.device(device))
        if recorder := self._recorder():
            counter, before = recorded.reserve(recorder, context, self._advance, count)
            words = [self._key, _COUNTS_PER_ELEMENT * before, 0, 0]
        else:
            words = [self._key, 0, *reversed(divmod(self._advance(count), 2**64))]
        view = transfer.from_host(context, np.array(words, UINT64), UINT64)
        if recorder:
            context.queue().copy(view.dense((2,), 2 * UINT64.itemsize), counter)
        return wrap(view)

    def _draw(
        self,
        op: Implementation,
        distribution: str,
        parameters: HostArray,
        shape: ShapeLike,
        dtype: DType,
        device: DeviceLike,
        out: Array | None,
    ) -> Array:
        context = (
            operands.context_for(op.name, out)
            if device is None
            else context_of(selection.device(device))
        )
        if isinstance(out, Array) and out.device is not context.device:
            raise ValueError(f"{op.name}: out is on {out.device.spec}, not {context.device.spec}")
        target = operands.output(out, context, checked_shape(shape, op.name), dtype, op.name)
        execution.admit(op, dtype, context)  # a refused draw must not advance the counter
        if recorder := self._recorder():
            counter, before = recorded.reserve(recorder, context, self._advance, target.size)
            wanted = Draw(distribution, self._key, _COUNTS_PER_ELEMENT * before, parameters)
            execution.run(op, dtype, (target,), (counter,), draw=wanted)
        else:
            wanted = Draw(distribution, self._key, self._advance(target.size), parameters)
            execution.run(op, dtype, (target,), (), draw=wanted)
        return result(out, target)

    def _advance(self, count: int) -> int:
        with self._lock:
            start = self._counter
            self._counter = (start + _COUNTS_PER_ELEMENT * count) % 2**128
        return start

    def __copy__(self) -> Self:
        return self.from_state(key=self._key, counter=self.counter)

    def __deepcopy__(self, memo: object) -> Self:
        return self.__copy__()

    def __reduce__(self) -> pickles.Reduced:
        return pickles.reduced("Generator", key=self._key, counter=self.counter)

    def __repr__(self) -> str:
        return f"Generator.from_state(key={self._key:#x}, counter={self._counter:#x})"


@pickles.reads("Generator", 1)
def _restored(state: pickles.State) -> Generator:
    return Generator.from_state(key=state["key"], counter=state["counter"])


def _philox_blocks(key: int, counter: int, count: int) -> list[list[int]]:
    """Return each of `count` outputs of Philox as two 64-bit numbers."""
    halves: list[list[int]] = philox(key, counter, np.arange(count)).view(np.uint64).tolist()
    return halves


def _unsigned(value: Any, bits: int, what: str) -> int:
    if not 0 <= (number := layout.integer(value, what)) < 2**bits:
        raise ValueError(f"{what} must be from 0 to 2^{bits} - 1, got {value}")
    return number


def _dtype(op: Implementation, dtype: DTypeLike | None, out: object, default: DType) -> DType:
    if dtype is None:
        dtype = out.dtype if isinstance(out, Array) else default
    kind = dtypes.supported(dtype, op.name)
    require_dtype(op, kind, "dtype")
    return kind


def _finite(value: float, dtype: DType, what: str) -> Any:
    number: Any = dtypes.scalar(value, dtype, what)
    if not np.isfinite(number):
        raise ValueError(f"{what} must be finite, got {value}")
    return number


def _moments(
    op: Implementation, mean: float, stddev: float, dtype: DType, least: float
) -> HostArray:
    _finite(mean, dtype, f"{op.name}: mean")
    if _finite(stddev, dtype, f"{op.name}: stddev") < 0:
        raise ValueError(f"{op.name}: stddev must not be negative, got {stddev}")
    return np.array([mean, stddev, least], dtypes.wide(dtype))


def _warn_if_uneven(count: int, dtype: DType) -> None:
    cycles, favoured = divmod(2 ** max(8 * dtype.itemsize, 32), count)
    # A few odd values in a vast range, such as that of 2^32 - 1, tilt no share of it.
    if min(1 / cycles, favoured / count, 1 - favoured / count) > _MOST_UNEVEN:
        warnings.warn(
            f"integers: in {dtype}, the lowest {favoured:,} of these {count:,} values are "
            f"{1 / cycles:.1%} likelier than the rest; pass even=True for equal chances, or "
            "even=False to keep TensorFlow's numbers",
            stacklevel=levels_to_user(),
        )


def _range(start: int, count: int, dtype: DType) -> HostArray:
    modulus = 2 ** (8 * dtype.itemsize)
    return np.array([start % modulus, count % modulus, 0], dtypes.bits_dtype(dtype.itemsize))
