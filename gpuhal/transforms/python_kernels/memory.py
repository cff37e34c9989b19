"""Reading, writing and updating the elements of arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from math import prod

from gpuhal.runtime import dtypes
from gpuhal.runtime.dtypes import INT64, DType, c_name
from gpuhal.transforms.python_kernels import arithmetic, bounds
from gpuhal.transforms.python_kernels.arguments import ArrayLeaf
from gpuhal.transforms.python_kernels.arithmetic import text_of
from gpuhal.transforms.python_kernels.bounds import Sizes
from gpuhal.transforms.python_kernels.code import SLOT, Block, Choice, HostOnly, Writer, literal
from gpuhal.transforms.python_kernels.sharing import Access, Conditions, Loop
from gpuhal.transforms.python_kernels.values import (
    Index,
    Memory,
    Number,
    RefusalError,
    Subarray,
    constant,
    name_of,
    unknown,
)

LAYOUTS = "hal_layouts"
"""The parameter that has the arrays' extents and strides."""
_MOST_LOCAL_BYTES = 16 << 10


@dataclass(frozen=True)
class Update:
    """The `name` of the op in `a[j] += operand`, and what makes the new value from the old."""

    name: str
    operand: Number
    combine: Callable[[Number], Number]


class Arrays:
    """Writes the accesses of one kernel, and notes them."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self.given: dict[int, Subarray] = {}
        self.layouts: list[tuple[int, str, int]] = []
        """For each entry of `LAYOUTS`, a leaf's place, "shape" or "strides", and an axis."""
        self.start = writer.gap()
        self.loop: Loop | None = None
        self.conditions = Conditions()
        self.written: list[Memory] = []
        """The array of each store and update so far."""
        self.early_reads: list[Access] = []
        """Those outside the parallel loops, which every thread of every launch makes."""

    def argument(self, leaf: ArrayLeaf, label: str) -> Subarray:
        if leaf.place not in self.given:
            pointer = self._writer.name(label)

            def entry(part: str, axis: int) -> str:
                name = f"{pointer}{part}{axis}"
                self.start.append(f"const i64 {name} = {LAYOUTS}[{len(self.layouts)}];")
                self.layouts.append((leaf.place, part, axis))
                return name

            axes = range(leaf.rank)
            shape = [
                Number(int, entry("shape", k), bounds.between(0, 2**59, (leaf.place, k)))
                for k in axes
            ]
            strides = [
                "1" if leaf.unit_stride and k == axes[-1] else entry("strides", k) for k in axes
            ]
            memory = Memory(label, pointer, leaf.dtype, tuple(shape), tuple(strides), leaf.place)
            self.given[leaf.place] = Subarray(memory)
        return self.given[leaf.place]

    def local(self, shape: Sequence[int], dtype: DType, values: Sequence[Number]) -> Subarray:
        """Make an array of the thread's own, from a value for each element or one for all."""
        writer, size = self._writer, prod(shape)
        if min(shape, default=1) < 1 or size * dtype.itemsize > _MOST_LOCAL_BYTES:
            raise RefusalError(
                f"a local array must have from 1 element to {_MOST_LOCAL_BYTES} bytes; pass a "
                "larger one as an argument, with a row for each iteration"
            )
        pointer = writer.name("local")
        (self.loop.start if self.loop else self.start).append(f"{c_name(dtype)} {pointer}[{size}];")
        texts = [text_of(writer, arithmetic.converted(writer, x, dtype)) for x in values]
        if len(texts) == 1:
            writer.add(f"for (i32 k = 0; k < {size}; ++k) {pointer}[k] = {texts[0]};")
        else:
            writer.add(*(f"{pointer}[{k}] = {text};" for k, text in enumerate(texts)))
        strides = tuple(str(prod(shape[axis + 1 :])) for axis in range(len(shape)))
        extents = tuple(map(constant, shape))
        return Subarray(Memory("a local array", pointer, dtype, extents, strides, None, self.loop))

    def indexed(self, array: Subarray, values: Sequence[Number]) -> Subarray:
        """Return an array with more of its axes indexed."""
        memory, indices = array.memory, list(array.indices)
        if len(values) > len(array.shape):
            rank, count = len(memory.shape), len(indices) + len(values)
            raise RefusalError(f"{_named(memory)} has {rank} axes, and is given {count} indices")
        for value, extent in zip(values, array.shape, strict=False):
            indices.append(self._index(memory, len(indices), value, extent))
        return Subarray(memory, tuple(indices))

    def _index(self, memory: Memory, axis: int, value: Number, extent: Number) -> Index:
        writer = self._writer
        if value.dtype.kind not in "iu":
            raise RefusalError(f"an index must be an integer, and this is {name_of(value.kind)}")
        given, size = text_of(writer, value, INT64), text_of(writer, extent)
        if value.dtype is dtypes.UINT64:  # a huge one must not pass for a negative one
            given = f"(i64)hal_min(u64, {text_of(writer, value)}, (u64)HAL_I64_MAX)"
        index = Index(value, extent, writer.name("at"))
        if writer.checks:
            message = out_of_bounds(_named(memory), axis, "{value}", "{size}")
            code = writer.fault(IndexError, message, extent.bound)
            position = f"hal_checked_index({given}, {size}, {SLOT}, {code})"
        else:
            position = f"hal_wrapped_index({given}, {size})"
        quick, safe = (f"const i64 {index.position} = {text};" for text in (given, position))
        writer.add(Choice(partial(self._are_plain, [index]), [quick], [safe]))
        return index

    def _are_plain(self, indices: Sequence[Index], sizes: Sizes) -> bool:
        """Say whether indices need neither a check nor counting from the end."""
        checks = self._writer.checks
        return all(
            sizes.within(x.value.bound, (0, sizes.of(x.extent.bound)[0] - 1 if checks else 2**63))
            for x in indices
        )

    def _guarded(self, element: Subarray, plain: Block, otherwise: Block) -> None:
        """Write the statements of an access, which a bad index skips."""
        if not (self._writer.checks and element.indices):
            self._writer.add(plain)
            return
        positions = " | ".join(each.position for each in element.indices)
        guarded = [*otherwise, f"if (({positions}) >= 0) {{", plain, "}"]
        proof = partial(self._are_plain, element.indices)
        self._writer.add(Choice(proof, plain, guarded))

    def load(self, element: Subarray) -> Number:
        """Read an element. With a bad index, it is 0."""
        dtype, name = element.memory.dtype, self._writer.name()
        if element.memory.place is not None:
            access = Access("read", element, self._writer.line, self.conditions)
            (self.loop.accesses if self.loop else self.early_reads).append(access)
        self._writer.add(f"{c_name(dtype)} {name};")
        zero = literal(dtype.type(0), dtype)
        self._guarded(element, [f"{name} = {_text(element)};"], [f"{name} = {zero};"])
        if element.memory.place is None:
            return unknown(dtype, name, self._writer.counters)
        counters = (each.value.counters for each in element.indices)
        return unknown(dtype, name, frozenset().union(*counters))

    def store(self, element: Subarray, value: Number) -> None:
        loop, writer = self._loop_that_writes(element), self._writer
        text = text_of(writer, arithmetic.converted(writer, value, element.memory.dtype))
        if loop:
            access = Access("store", element, writer.line, self.conditions, value.counters)
            loop.accesses.append(access)
        self._guarded(element, [f"{_text(element)} = {text};"], [])

    def update(self, element: Subarray, update: Update) -> None:
        """Change an element so that no other iteration's update is lost."""
        loop, writer, memory = self._loop_that_writes(element), self._writer, element.memory
        plain = self._plain_update(_text(element), memory.dtype, update)
        if loop is None:
            self._guarded(element, plain, [])
            return
        is_sum = _is_sum(memory.dtype, update)
        access = Access("add" if is_sum else "update", element, writer.line, self.conditions)
        loop.accesses.append(access)
        with writer.into([]) as atomic:
            self._atomic_update(f"&{_text(element)}", memory.dtype, update)
        choice = Choice(partial(loop.owns, element), plain, atomic)
        if is_sum:
            own = self._plain_update(_text(element, f"{memory.pointer}own"), memory.dtype, update)
            choice = Choice(partial(loop.keeps_private_totals, memory), own, [choice])
        self._guarded(element, [choice], [])

    def _combined(self, old: str, dtype: DType, update: Update) -> str:
        writer = self._writer
        new = update.combine(writer.define(dtype, old))
        return text_of(writer, arithmetic.converted(writer, new, dtype))

    def _plain_update(self, target: str, dtype: DType, update: Update) -> Block:
        with self._writer.into([]) as block:
            self._writer.add(f"{target} = {self._combined(target, dtype, update)};")
        return block

    def _atomic_update(self, address: str, dtype: DType, update: Update) -> None:
        writer, name = self._writer, c_name(dtype)
        is_native = dtype.kind in "iu" and dtype.itemsize >= 4 and _keeps_dtype(dtype, update)
        if _is_sum(dtype, update):
            operand = arithmetic.converted(writer, update.operand, dtype)
            if update.name == "subtract":
                operand = arithmetic.apply(writer, "negative", operand)
            writer.add(atomic_add(dtype, address, text_of(writer, operand)))
        elif is_native and update.name in ("min", "max"):
            operand_text = text_of(writer, update.operand, dtype)
            writer.add(f"hal_atomic_{update.name}({name}, {address}, {operand_text});")
        elif dtype.itemsize > 8:
            message = "no device can update a complex128 atomically, other than by += and -="
            writer.add(HostOnly(writer.line.describe(message)))
        else:
            cell, bits = writer.name("cell"), f"u{8 * dtype.itemsize}"
            writer.add(
                f"union {{ {name} value; {bits} bits; }} {cell};",
                f"for ({bits} seen = 0, expected = 1; seen != expected;) {{",
                f"{cell}.bits = expected = seen;",
            )
            writer.add(f"{cell}.value = {self._combined(f'{cell}.value', dtype, update)};")
            pointer = f"(HAL_GLOBAL {bits} *){address}"
            writer.add(f"seen = hal_atomic_cas({bits}, {pointer}, expected, {cell}.bits);", "}")

    def _loop_that_writes(self, element: Subarray) -> Loop | None:
        """Refuse a write that threads would share by mistake. A local array needs no loop."""
        if element.shape:
            raise RefusalError("a kernel writes one element at a time; give an index for each axis")
        self.written.append(element.memory)
        if element.memory.place is None:
            if element.memory.loop is not self.loop:
                raise RefusalError(
                    "this local array was made outside the gh.parallel loop, so it would carry "
                    "values between iterations; make it inside the loop"
                )
            return None
        if self.loop is None:
            raise RefusalError(
                "arrays can be written only inside a gh.parallel loop; to write one element, use "
                "`for _ in gh.parallel(1):`"
            )
        return self.loop


def out_of_bounds(array: str, axis: int, index: object, size: object) -> str:
    return f"index {index} is out of bounds for axis {axis} of {array}, which has size {size}"


def atomic_add(dtype: DType, address: str, value: str) -> str:
    """Return the C that adds to an element atomically. A complex one has two parts."""
    real = c_name(dtypes.real_of(dtype))
    if dtype.kind != "c":
        return f"hal_atomic_add({real}, {address}, {value});"
    return " ".join(
        f"hal_atomic_add({real}, &({address})->{part}, {value}.{part});" for part in ("re", "im")
    )


def _keeps_dtype(dtype: DType, update: Update) -> bool:
    return arithmetic.common_kind([dtype, update.operand.kind]) is dtype


def _is_sum(dtype: DType, update: Update) -> bool:
    """Say whether an update adds an operand of the element's dtype, as the hardware can."""
    wraps_alike = dtype.kind == "i" == update.operand.dtype.kind
    fits = dtype.itemsize >= 4 and (wraps_alike or _keeps_dtype(dtype, update))
    return update.name in ("add", "subtract") and fits


def _named(memory: Memory) -> str:
    return memory.label if memory.place is None else f"`{memory.label}`"


def _text(element: Subarray, pointer: str = "") -> str:
    pairs = zip(element.indices, element.memory.strides, strict=True)
    terms = (x.position if stride == "1" else f"{x.position} * {stride}" for x, stride in pairs)
    return f"{pointer or element.memory.pointer}[{' + '.join(terms) or 0}]"
