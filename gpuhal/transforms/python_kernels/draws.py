"""A generator's methods inside a kernel, in C and in ordinary Python.

Each iteration of a parallel loop has a stream of its own, as `Generator.streams` describes.
"""

import math
import operator
from dataclasses import replace
from typing import Any

import numpy as np

from gpuhal.kernels.philox import philox
from gpuhal.runtime.dtypes import FLOAT32, FLOAT64, UINT32, UINT64, DType, HostArray, c_name
from gpuhal.transforms.python_kernels import arithmetic, bounds, ranges
from gpuhal.transforms.python_kernels.arithmetic import converted, operate, text_of
from gpuhal.transforms.python_kernels.code import Writer
from gpuhal.transforms.python_kernels.values import Number, RefusalError, constant, unknown

_EMPTY = "integers: low must be below high"


class Draws:
    """Writes the draws from the stream that has this name in C."""

    def __init__(self, writer: Writer, stream: str) -> None:
        self._writer, self._stream = writer, stream

    def _draw(self, function: str, dtype: DType) -> Number:
        writer = self._writer
        value = writer.define(dtype, f"{function}({c_name(dtype)}, &{self._stream})")
        return replace(value, counters=writer.counters)

    def _scaled(self, function: str, dtype: DType, shift: Number, scale: Number) -> Number:
        if dtype is not FLOAT32 and dtype is not FLOAT64:
            raise RefusalError("in a kernel, floats are drawn as float32 or float64")
        value = self._draw(function, dtype)
        if (shift.constant, scale.constant) == (0, 1):
            return value
        scaled = arithmetic.apply(self._writer, "multiply", value, scale)
        return arithmetic.apply(self._writer, "add", scaled, shift)

    def uniform(self, low: Any = None, high: Any = None, *, dtype: DType = FLOAT32) -> Number:
        writer = self._writer
        start = converted(writer, low or constant(0), dtype)
        stop = converted(writer, high or constant(1), dtype)
        if low is high is None:
            return self._scaled("hal_random_uniform", dtype, start, stop)
        width = arithmetic.apply(writer, "subtract", stop, start)
        value = self._scaled("hal_random_uniform", dtype, start, width)
        ceiling = arithmetic.apply(writer, "nextafter", stop, start)
        return arithmetic.extreme(writer, "min", value, ceiling)

    def normal(self, mean: Any = None, stddev: Any = None, *, dtype: DType = FLOAT32) -> Number:
        shift = converted(self._writer, mean or constant(0), dtype)
        scale = converted(self._writer, stddev or constant(1), dtype)
        return self._scaled("hal_random_normal", dtype, shift, scale)

    def bits(self, *, dtype: DType = UINT32) -> Number:
        if dtype is not UINT32 and dtype is not UINT64:
            raise RefusalError("in a kernel, bits are drawn as uint32 or uint64")
        return self._draw("hal_random_bits", dtype)

    def integers(self, low: Number, high: Number) -> Number:
        writer = self._writer
        low, high = (ranges.integer(writer, each, "a limit of integers") for each in (low, high))
        writer.check(
            text_of(writer, operate(writer, "less_equal", operator.le, high, low)),
            ValueError,
            _EMPTY,
        )
        start, stop = text_of(writer, low), text_of(writer, high)
        count = f"{start} < {stop} ? (u64){stop} - (u64){start} : 1"
        word = self._draw("hal_random_bits", UINT64)
        value = writer.define(int, f"(i64)((u64){start} + {word.text} % ({count}))")
        bound = bounds.Bound(lambda a, b: (a[0], max(a[1], b[1] - 1)), (low.bound, high.bound))
        return replace(unknown(int, value.text, writer.counters), bound=bound)


METHODS = ("uniform", "normal", "bits", "integers")


class HostDraws:
    """Stands for a generator in a kernel that runs as ordinary Python. It mirrors streams.h."""

    def start(self, streams: HostArray, number: int) -> None:
        """Go to the start of a stream."""
        self._key, offset, low, high = map(int, streams)
        self._first = (high << 64 | low) + offset + 256 * number
        self._blocks = 0
        self._words: list[int] = []
        self._spare: dict[DType, Any] = {}

    def _word(self) -> int:
        if not self._words:
            lap, block = divmod(self._blocks, 256)
            counter = (self._first + (lap << 64) + block) % 2**128
            self._words = philox(self._key, counter, np.arange(1))[0].tolist()
            self._blocks += 1
        return self._words.pop(0)

    def _unit(self, dtype: DType) -> Any:
        if dtype == FLOAT64:
            return np.float64((self._word() % 2**20 << 32 | self._word()) / 2**52)
        return np.float32(self._word() % 2**23 / 2**23)

    def uniform(self, low: Any = 0, high: Any = 1, *, dtype: Any = FLOAT32) -> Any:
        kind = np.dtype(dtype)
        start, stop = kind.type(low), kind.type(high)
        return min(self._unit(kind) * (stop - start) + start, np.nextafter(stop, start))

    def normal(self, mean: Any = 0, stddev: Any = 1, *, dtype: Any = FLOAT32) -> Any:
        kind = np.dtype(dtype)
        if (value := self._spare.pop(kind, None)) is None:
            radius = np.sqrt(-2 * np.log(np.maximum(self._unit(kind), 1e-7)))
            angle = kind.type(math.tau * float(self._unit(kind)))
            value, self._spare = radius * np.sin(angle), {kind: radius * np.cos(angle)}
        return value * kind.type(stddev) + kind.type(mean)

    def bits(self, *, dtype: Any = UINT32) -> Any:
        if np.dtype(dtype) == UINT64:
            return np.uint64(self._word() | self._word() << 32)
        return np.uint32(self._word())

    def integers(self, low: int, high: int) -> int:
        if low >= high:
            raise ValueError(_EMPTY)
        return int(low) + int(self.bits(dtype=UINT64)) % (int(high) - int(low))
