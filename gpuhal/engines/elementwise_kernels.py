"""The kernels of a computation: one for each loop shape in `loops/`, sized for the device."""

from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

from gpuhal.engines import walk
from gpuhal.expressions.emitter import Passing, emit_kernel
from gpuhal.expressions.nodes import Computation
from gpuhal.hal import Capabilities
from gpuhal.kernels import signature, source
from gpuhal.kernels.background import plan_cache
from gpuhal.kernels.program import Program, has_many_registers
from gpuhal.kernels.variant import Variant, if_ready, loaded
from gpuhal.runtime.device import Context
from gpuhal.runtime.dtypes import C_NAMES, INT64, TRAITS, DType, real_of, wide

CPU_TILE = 256
"""The elements in a tile of a CPU's strided loop."""
CPU_ROW = 4096
"""The places in a tile of the loop for rows."""

_MOST_KERNELS = 2048
_FEW_AXES = 3
_LOOP_PARAMETERS = 6


class Loop(NamedTuple):
    """A loop shape, with the type that a strided one counts in and the strides of one for rows."""

    file: Literal["contiguous", "strided", "rows"]
    index_dtype: DType = INT64
    rows: walk.Rows | None = None
    axes: int = walk.MAX_AXES
    """How many axes its table has room for."""


CONTIGUOUS = Loop("contiguous")


def has_room(device: Capabilities, arrays: int, scalars: int, rank: int | None) -> bool:
    """Say whether a kernel can take so many operands. `rank` is None if all are contiguous."""
    nbytes = 48 + 16 * arrays + 16 * scalars
    if rank is not None:
        axes = _FEW_AXES if rank <= _FEW_AXES else walk.MAX_AXES
        nbytes += 8 * (arrays + walk.table_length(arrays + 1, axes))
    parameters = arrays + scalars + _LOOP_PARAMETERS
    return nbytes <= device.max_argument_bytes and parameters <= signature.MAX_PARAMETERS


@dataclass(frozen=True, eq=False)
class Kernels:
    """The kernels of a computation on a device, for one way of passing its inputs."""

    context: Context
    computation: Computation
    passing: tuple[Passing, ...]

    @property
    def in_place(self) -> bool:
        """Whether the outputs are read as well."""
        return Passing.OUTPUT in self.passing

    def loop(
        self, file: Literal["strided", "rows"], tiling: walk.Tiling, rows: walk.Rows | None = None
    ) -> Loop:
        """Return the loop for a tiling. Many operands leave room for only a short table of axes."""
        scalars = self.passing.count(Passing.SCALAR)
        arrays = len(self._itemsizes()) + self.passing.count(Passing.UNIFORM)
        roomy = has_room(self.context.capabilities, arrays, scalars, walk.MAX_AXES)
        axes = walk.MAX_AXES if roomy or tiling.walk.rank > _FEW_AXES else _FEW_AXES
        return Loop(file, tiling.walk.index, rows, axes)

    def pack(self, loop: Loop) -> int:
        """Return how many neighbouring elements a thread takes at a time."""
        if not self.context.capabilities.cpu_shape:
            return 16 // max(self._itemsizes())
        if loop.file == "strided":
            return CPU_TILE
        # A short pack lets arithmetic overlap with memory, but it must fill the unrolled vectors.
        return 64 * loop.rows.group if loop.rows else 128 if min(self._itemsizes()) < 4 else 64

    def in_flight(self) -> int:
        """Return how many packs a thread of the contiguous loop loads before it uses one."""
        device = self.context.capabilities
        if device.cpu_shape or len(self._itemsizes()) > 3:  # more arrays need the registers
            return 1
        return 2 if self.pack(CONTIGUOUS) < 16 or has_many_registers(device) else 1

    def widest(self) -> int:
        """Return the bytes of the widest real number that an element is computed in."""
        values = *self.computation.inputs, *self.computation.in_order()
        found = {value.dtype for value in values}  # 16 raw bytes have no traits
        return max((wide(real_of(each)) if each in TRAITS else each).itemsize for each in found)

    def variant(self, loop: Loop, *, wait: bool) -> Variant | None:
        """Return a loop's kernel. Without `wait`, return None while it is being compiled."""
        return _variant(self, loop, wait)

    def _itemsizes(self) -> list[int]:
        inputs = zip(self.computation.inputs, self.passing, strict=True)
        read = [value for value, how in inputs if how is Passing.ARRAY]
        return [value.dtype.itemsize for value in (*self.computation.outputs, *read)]


kernels_of = lru_cache(_MOST_KERNELS)(Kernels)


@cache
def _template(file: str) -> str:
    return source.read(Path(__file__).with_name("loops") / f"{file}.h")


@lru_cache(_MOST_KERNELS)
def _program(kernels: Kernels, loop: Loop) -> Program:
    arrays, marks = len(kernels._itemsizes()), {}
    defines: dict[str, object] = {"PACK": kernels.pack(loop)}
    if loop.file != "strided" and kernels.context.capabilities.cpu_shape:
        defines["WIDEST"] = kernels.widest()
    if loop.file == "contiguous":
        defines["IN_FLIGHT"] = kernels.in_flight()
    else:
        defines |= {"ARRAYS": arrays, "AXES": loop.axes}
        defines["TABLE"] = walk.table_length(arrays + 1, loop.axes)
        defines["Index"] = C_NAMES[loop.index_dtype]
    if loop.rows:
        defines |= {"GROUP": loop.rows.group, "TILE": CPU_ROW, "IN_PLACE": int(kernels.in_place)}
        marks = {"step": loop.rows.steps, "inner": loop.rows.inner}
    text = emit_kernel(kernels.computation, _template(loop.file), kernels.passing, **marks)
    parsed = signature.parse(text, f"{kernels.computation.name}_{loop.file}")
    return Program(parsed, {name: str(value) for name, value in defines.items()})


@plan_cache(_MOST_KERNELS)
def _variant(kernels: Kernels, loop: Loop, wait: bool) -> Variant | None:
    passes = {f"out{k}": 2 for k in range(kernels.passing.count(Passing.OUTPUT))}
    return (loaded if wait else if_ready)(_program(kernels, loop), kernels.context, passes)
