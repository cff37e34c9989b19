"""One variant of a kernel as complete source, for any platform."""

from __future__ import annotations

import struct
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from gpuhal.hal import Capabilities, Compiler, UnsupportedError
from gpuhal.kernels import source
from gpuhal.kernels.signature import Parameter, Signature
from gpuhal.runtime.dtypes import C_NAMES, DTYPES_BY_NAME, TABLE, DType, Traits

ITEMSIZES = {name: traits.like.itemsize for name, traits in TABLE.items()} | {"raw128": 16}
_INTEGER_CODES = dict(
    zip(["i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64"], "bhiqBHIQ", strict=True)
)
# For each of NumPy's kinds, its name in C, and the type that casts start from if it is fixed.
_KINDS = {
    "b": ("HAL_BOOL", "u64"),
    "i": ("HAL_SIGNED", "i64"),
    "u": ("HAL_UNSIGNED", "u64"),
    "f": ("HAL_FLOAT", ""),
    "c": ("HAL_COMPLEX", ""),
}
USUAL_GROUP_SIZE = 256
"""The most threads that a group gets if its launch gives no block."""
_MAX_TABLE_LENGTH = 1 << 16  # a device allows far fewer, and says so at the launch
_DIALECT = ("types.h", "arithmetic.h", "math.h", "loops.h", "atomics.h", "groups.h")


def group_size(capabilities: Capabilities) -> int:
    """Return `HAL_GROUP_SIZE`, the threads in a group unless a launch says otherwise."""
    if capabilities.cpu_shape:
        return 1
    most = min(USUAL_GROUP_SIZE, capabilities.max_group_size, capabilities.max_block[0])
    return 1 << most.bit_length() - 1


def has_many_registers(device: Capabilities) -> bool:
    """Say whether a thread may use over 128 registers.

    AMD's compiler plans for the largest group instead.
    """
    return device.arch.startswith("sm_")


def groups_may_wait(device: Capabilities) -> bool:
    """Say whether a group that has started is sure to go on. OpenCL does not promise that."""
    return device.subgroup_size > 1 and device.arch.startswith(("sm_", "gfx"))


@cache
def dialect() -> str:
    """Return the source that follows the prelude on every platform."""
    headers = (source.read(Path(__file__).with_name("dialect") / name) for name in _DIALECT)
    return "\n".join([*map(_traits_macro, TABLE.values()), *headers])


def _traits_macro(own: Traits) -> str:
    """Return a dtype's entry in the table of traits that types.h reads."""
    kind, casts_from = _KINDS[own.like.kind]
    name, wide = own.name, C_NAMES[own.wide]
    traits = f"{kind}, {8 * own.like.itemsize}, {wide}, {casts_from or wide}"
    return f"#define hal_traits_{name}(X) X({traits})"


def _guards(capabilities: Capabilities) -> dict[str, int]:
    """A guard that is false is left undefined, so that `#if` and `#ifdef` agree."""
    guards = {
        "HAL_CPU": int(capabilities.cpu_shape),
        "HAL_HAS_FP64": int(capabilities.float64),
        "HAL_HAS_ATOMIC64": int(capabilities.atomic64),
        "HAL_SUBGROUP_SIZE": capabilities.subgroup_size,
        "HAL_GROUP_SIZE": group_size(capabilities),
        "HAL_MAX_GROUP_SIZE": capabilities.max_group_size,
    }
    return {name: value for name, value in guards.items() if value}


def _defines(values: Mapping[str, object]) -> str:
    return "".join(f"#define {name} {value}\n" for name, value in values.items())


@dataclass(frozen=True)
class Program:
    """A kernel with its type variables and other defines settled."""

    signature: Signature
    defines: Mapping[str, str]
    by_user: bool = False
    """A user chooses its groups, and nothing is known of how long a launch takes."""

    def is_serial(self, capabilities: Capabilities) -> bool:
        """Say whether every group will have one thread, as in our own kernels on a CPU."""
        return capabilities.cpu_shape and not self.by_user

    def type_of(self, parameter: Parameter) -> str:
        """Return a parameter's dialect type."""
        return self.defines[parameter.type] if parameter.generic else parameter.type

    def dtype_of(self, parameter: Parameter) -> DType:
        """Return a parameter's dtype."""
        return DTYPES_BY_NAME[self.type_of(parameter)]

    def length_of(self, parameter: Parameter) -> int:
        """Return how many values a table holds."""
        length = self.defines.get(parameter.length or "", parameter.length or "")
        digits = length.isascii() and length.isdigit() and len(length) < 20
        if not (digits and 0 < int(length) <= _MAX_TABLE_LENGTH):
            raise ValueError(
                f"Kernel {self.signature.name}: the length of {parameter.name} must be a number "
                f"from 1 to {_MAX_TABLE_LENGTH} or one of defines=, got {length[:40]}"
            )
        return int(length)

    def arguments(self) -> tuple[struct.Struct, str]:
        """Return the argument struct as Python packs it and as C declares it.

        The offsets come first, then the other parameters in order. Python gives a lone integer as
        such and anything else as bytes. Padding is spelt out, so no compiler's rules matter.
        """
        parameters = self.signature.parameters
        pointers = [each for each in parameters if each.pointer]
        codes = ["q"] * len(pointers)
        fields = [f"i64 hal_{each.name}_;" for each in pointers]
        size = 8 * len(pointers)

        def pad(count: int) -> int:
            if count:
                codes.append(f"{count}x")
                fields.append(f"u8 hal_padding{size}[{count}];")
            return count

        for each in parameters:
            if each.pointer:
                continue
            name = "i32" if each.is_local else self.type_of(each)
            size += pad(-size % ITEMSIZES[name])
            count = self.length_of(each) if each.length else 1
            nbytes = count * ITEMSIZES[name]
            codes.append(f"{nbytes}s" if each.length else _INTEGER_CODES.get(name, f"{nbytes}s"))
            fields.append(f"{name} hal_{each.name}_{f'[{count}]' if each.length else ''};")
            size += nbytes
        # Some CPU drivers mishandle a struct that is small enough to travel in registers.
        pad(max(32 - size, -size % 16))
        declaration = f"typedef struct {{ {' '.join(fields)} }} hal_arguments;\n"
        return struct.Struct("<" + "".join(codes)), declaration

    def require_room(self, capabilities: Capabilities, where: str) -> None:
        """Refuse a kernel whose arguments take more bytes than a device allows."""
        pointers = sum(each.pointer for each in self.signature.parameters)
        if (needed := self.arguments()[0].size + 8 * pointers) > capabilities.max_argument_bytes:
            raise UnsupportedError(
                f"{self.signature.name}: its arguments take {needed} bytes, and {where} allows "
                f"{capabilities.max_argument_bytes}"
            )

    def source(self, compiler: Compiler, capabilities: Capabilities) -> str:
        """Return all that the compiler is given.

        The author's defines come after the dialect, so that their names cannot disturb it.
        """
        return "".join(
            [
                _defines(_guards(capabilities)),
                "#define HAL_SERIAL_GROUPS 1\n" if self.is_serial(capabilities) else "",
                source.line_directive(1, "prelude.h"),
                compiler.prelude,
                dialect(),
                source.line_directive(1, "defines"),
                self.arguments()[1],
                _defines(self.defines),
                self.signature.body,
                "\n",
            ]
        )
