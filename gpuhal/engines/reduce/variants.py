"""The variants of the reduce kernel that fold one expression.

The *general* variant serves every layout and size, and is the only one that a caller waits for.
A *tuned* one takes the values in the same order, and so gives the same bits sooner.
"""

from enum import IntEnum
from functools import lru_cache, partial
from typing import Any, Literal

from gpuhal.engines import walk
from gpuhal.engines.reduce import splits
from gpuhal.expressions.emitter import Passing, emit_kernel
from gpuhal.expressions.nodes import Cast, Computation, Input
from gpuhal.kernels.variant import OpKernel, Variant
from gpuhal.runtime import dtypes
from gpuhal.runtime.device import Context
from gpuhal.runtime.dtypes import BOOL, INT32, INT64, DType

FoldName = Literal["SUM", "PRODUCT", "EXTREME", "EXTREME_NUMBER", "POSITION", "VARIANCE"]

STATE_BYTES = 48
"""The room for one State of folds.h."""
EVERY_OPERAND = -1
"""The mask of operands that has them all."""
MATRIX_PRODUCT = "matrix product"
"""The name of the expression whose kernel also has the modes that matmul needs."""

_FIXED_ARGUMENT_BYTES, _OPERAND_ARGUMENT_BYTES = 176, 32  # of all but the two walks' tables
_MOST_OPERANDS = 30  # so that a mask has a bit for each


class Mode(IntEnum):
    """What a launch of the kernel does."""

    FOLD_TILES = 0
    FOLD_LINES = 1
    MERGE_STATES = 2
    """Merge the states that a first launch has left for the parts of each output."""
    ADD_SUMS = 3
    """Do the same for the plain sums that a matrix product has left."""
    MULTIPLY_IN_ORDER = 4
    """Do the work of the matrix product's own kernel, one output at a time."""


def _is_small(element: Computation) -> bool:
    """Say whether every element fits 16 bits, as a bool or as a cast of a small integer does."""
    (value,) = element.outputs
    given = value.operands[0] if isinstance(value, Cast) else value
    narrow = given.dtype.itemsize <= 2 and given.dtype.kind in "biu"
    return value.dtype is BOOL or (narrow and isinstance(given, Input))


def _types(element: Computation, fold: FoldName, result: DType) -> dict[str, DType]:
    """Return the types of values.h. Runs of small integers are summed in 32 bits."""
    dtype = element.outputs[0].dtype
    wide = in_runs = dtypes.wide(dtype)
    if fold == "SUM" and result.kind in "iu":
        wide, in_runs = result, INT32 if _is_small(element) or result.itemsize <= 2 else result
    return {"E": dtype, "V": in_runs, "W": wide, "F": dtypes.real_of(wide), "Y": result}


@lru_cache(256)
def _kernel(element: Computation, passing: tuple[Passing, ...]) -> OpKernel:
    fill = partial(emit_kernel, element, passing=passing, place=range(-1, len(passing)))
    return OpKernel(__file__, "kernel.h", "reduce", {"partial": 0}, fill)


class Variants:
    """The kernels for one expression, fold and result dtype on a device."""

    def __init__(
        self, context: Context, element: Computation, fold: FoldName, result: DType
    ) -> None:
        self.context, self.device = context, context.capabilities
        self.types = types = _types(element, fold, result)
        self.stored = max(each.dtype.itemsize for each in element.inputs)
        """The bytes in an element of the widest operand."""
        self.widest = max(self.stored, types["V"].itemsize)
        self.run = splits.longest_run(self.device, self.stored, self.widest)
        real = types["W"].kind != "c" and all(x.dtype.kind != "c" for x in element.inputs)
        self.by_lines = (
            self.device.cpu_shape and fold in ("SUM", "EXTREME", "EXTREME_NUMBER") and real
        )
        """Whether lines.h can serve."""
        self._general: dict[str, object] = {
            **types,
            **{mode.name: mode.value for mode in Mode},
            "FOLD": fold,
            "STATE_BYTES": STATE_BYTES,
            "ITEMSIZE": self.stored,
            "BY_LINES": self.by_lines,
            "MATRIX_PRODUCT": element.name == MATRIX_PRODUCT,
            "GENERAL": True,
            "Index": INT64,
            "Position": INT64,
            "CONTIGUOUS": EVERY_OPERAND,
            "STRIDED": 0,
            "RUN": self.run,
            "LANES": splits.CPU_TILE_BYTES // self.widest if self.device.cpu_shape else 1,
            "STREAMS": 1,
            "ACROSS": False,
            "PACK": 16 // self.stored,
        }
        self._read(element, (Passing.ARRAY,) * len(element.inputs))

    def _read(self, element: Computation, passing: tuple[Passing, ...]) -> None:
        """Set all that depends on the operands."""
        self._kernel = _kernel(element, passing)
        self.operands = count = passing.count(Passing.ARRAY)
        """How many of the inputs are arrays."""
        self.scalars = {f"in{k}": b"" for k, how in enumerate(passing) if how is Passing.SCALAR}
        """Stand-ins for the other inputs, whose values come with each launch."""
        room = self.device.max_argument_bytes - _FIXED_ARGUMENT_BYTES
        axis_length = walk.table_length(count + 2, axes=1)
        axes = (room - len(passing) * _OPERAND_ARGUMENT_BYTES) // (2 * INT64.itemsize * axis_length)
        self.most_axes = min(axes, walk.MAX_AXES) if len(passing) <= _MOST_OPERANDS else 0
        """How many kept axes, and how many reduced ones, the kernel's arguments have room for."""
        tables = {"STEPS": count + 1, "AXES": self.most_axes, "TABLE": axis_length * self.most_axes}
        halves = any(dtypes.is_narrow(x.dtype) for x in element.inputs)
        self._general = self._general | tables | {"STAGED": halves and count > 1}

    def general(self) -> Variant:
        """Return the general variant."""
        return self._kernel.variant(self.context, **self._general)

    def tuned(self, **defines: Any) -> Variant | None:
        """Return the variant that differs from the general one in these defines, if it is ready."""
        return self._kernel.if_ready(self.context, **self._general | defines | {"GENERAL": False})


class NotCompiledError(Exception):
    """A fused variant is not ready, and the caller will not wait for it."""


class FusedVariants(Variants):
    """The kernels that compute their elements, and fold them as `stored` would fold an array.

    Each layout has one, which is tuned. Until it is ready, the elements can be stored instead.
    """

    def __init__(
        self, stored: Variants, element: Computation, passing: tuple[Passing, ...], *, wait: bool
    ) -> None:
        vars(self).update(vars(stored))
        self._read(element, passing)
        self._wait = wait

    def general(self) -> Variant:
        return self.tuned()

    def tuned(self, **defines: Any) -> Variant:
        load = self._kernel.variant if self._wait else self._kernel.if_ready
        if variant := load(self.context, **self._general | defines | {"GENERAL": False}):
            return variant
        raise NotCompiledError
