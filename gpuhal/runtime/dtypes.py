"""The table of dtypes, and checking host values against it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

DType = np.dtype[Any]
HostArray = NDArray[Any]


@dataclass(frozen=True, slots=True)
class Traits:
    """What the library knows of a dtype, beyond NumPy's `kind` and `itemsize`."""

    name: str
    """Its name in the kernel dialect."""
    wide: DType
    """The dtype that arithmetic on it runs in."""
    real: DType
    """The dtype of its real and imaginary parts. For a real dtype, that is itself."""
    dlpack_code: int
    numbers: tuple[type, ...]
    """The types of Python's numbers that may take this dtype."""
    below: float
    above: float
    """A finite number fits if each of its parts lies strictly between `below` and this."""
    standard: bool
    """Whether the Array API standard has it."""


TRAITS: dict[DType, Traits] = {}


def _declare(
    numpy_name: str, name: str, dlpack_code: int, *, wide: str = "", standard: bool = True
) -> DType:
    dtype = real = np.dtype(numpy_name)
    numbers: tuple[type, ...]
    if dtype.kind in "fc":
        limits = np.finfo(dtype)
        real = limits.dtype
        above = 2**limits.maxexp - 2 ** (limits.maxexp - limits.nmant - 2)  # it rounds to infinity
        below, numbers = -above, (bool, int, float) + (complex,) * (dtype.kind == "c")
    elif dtype.kind in "iu":
        below, above, numbers = np.iinfo(dtype).min - 1, np.iinfo(dtype).max + 1, (bool, int)
    else:
        below, above, numbers = -1, 2, (bool,)
    TRAITS[dtype] = Traits(
        name, np.dtype(wide or dtype), real, dlpack_code, numbers, below, above, standard
    )
    return dtype


# The table of dtypes. A new one is a line here, and its C type and casts in the dialect's types.h.
BOOL = _declare("bool", "b8", 6)
INT8 = _declare("int8", "i8", 0)
INT16 = _declare("int16", "i16", 0)
INT32 = _declare("int32", "i32", 0)
INT64 = _declare("int64", "i64", 0)
UINT8 = _declare("uint8", "u8", 1)
UINT16 = _declare("uint16", "u16", 1)
UINT32 = _declare("uint32", "u32", 1)
UINT64 = _declare("uint64", "u64", 1)
FLOAT16 = _declare("float16", "f16", 2, wide="float32", standard=False)
FLOAT32 = _declare("float32", "f32", 2)
FLOAT64 = _declare("float64", "f64", 2)
COMPLEX64 = _declare("complex64", "c64", 5)
COMPLEX128 = _declare("complex128", "c128", 5)

DTYPES = tuple(TRAITS)
C_NAMES = {dtype: traits.name for dtype, traits in TRAITS.items()}
RAW128 = np.dtype("V16")
"""Sixteen bytes that a kernel only moves. No array has this dtype."""
PYTHON_SCALARS: dict[type, DType] = {bool: BOOL, int: INT64, float: FLOAT64, complex: COMPLEX128}
"""The weak types, with the dtype that each takes when nothing else decides."""

Kind = DType | type
"""What promotion sees of an operand: its dtype, or the type of a weak Python number."""

_USER_DEFINED = 2  # as a dtype's `isbuiltin`
_CANONICAL = {dtype: dtype for dtype in DTYPES}
_KIND_NAMES = {"O": "object", "S": "string", "U": "string", "T": "string", "V": "structured"}


class RangeError(ValueError, OverflowError):
    """A bad argument by our contract, and an overflow to code written for NumPy."""


def supported(dtype: DTypeLike, what: str) -> DType:
    """Return the one object that stands for a dtype, in native byte order, so `is` compares it.

    Here and throughout, `what` names the op and the argument for an error message.
    """
    try:
        given = np.dtype(dtype)
    except (TypeError, ValueError):
        raise TypeError(f"{what}: {dtype!r} is not a dtype") from None
    found = _CANONICAL.get(given if given.isnative else given.newbyteorder("="))
    if found is None:
        if wider := holding_extension(given):
            raise TypeError(
                f"{what}: {given.name} arrays are not supported; convert on upload, with "
                f'gh.asarray(x, "{wider}")'
            )
        name = _KIND_NAMES.get(given.kind, given.name)
        raise TypeError(f"{what}: {name} arrays are not supported (dtype {given})")
    return found


def holding_extension(dtype: DType) -> DType | None:
    """Return our dtype that holds every value of one from outside NumPy, such as bfloat16."""
    if dtype.isbuiltin != _USER_DEFINED:
        return None
    holding = (each for each in (INT8, FLOAT32, COMPLEX64) if np.can_cast(dtype, each))
    return next(holding, None)


def needs_float64(dtype: DType) -> bool:
    """Say whether arithmetic on a dtype needs the device to have float64."""
    return TRAITS[dtype].real is FLOAT64


def wide(dtype: DType) -> DType:
    """Return the dtype that arithmetic on `dtype` runs in."""
    return TRAITS[dtype].wide


def real_of(dtype: DType) -> DType:
    """Return the dtype of a complex dtype's parts, and any other as it is."""
    return TRAITS[dtype].real


def complex_of(dtype: DType) -> DType:
    """Return the complex dtype that arithmetic on a float or a complex number would run in."""
    return COMPLEX128 if needs_float64(dtype) else COMPLEX64


def of_kinds(kinds: str) -> tuple[DType, ...]:
    """Return the dtypes whose NumPy kind is among `kinds`."""
    return tuple(dtype for dtype in DTYPES if dtype.kind in kinds)


def promote(*kinds: Kind) -> DType:
    """Return the dtype that NumPy promotes operands of these kinds to."""
    samples = [kind() if isinstance(kind, type) else kind for kind in kinds]
    return supported(np.result_type(*samples), "promote")


def require_among(accepted: tuple[DType, ...], dtype: DType, what: str) -> None:
    """Refuse a dtype that an op is not defined for."""
    if dtype not in accepted:
        listed = ", ".join(map(str, accepted))
        raise TypeError(f"{what} is {dtype}, and the op is defined for {listed}")


def require_same_kind(source: DType, target: DType, what: str) -> None:
    """Refuse a cast that NumPy's `same_kind` rule refuses."""
    if source is not target and not np.can_cast(source, target, "same_kind"):
        raise TypeError(f"{what}: cannot cast {source} to {target} under the rule 'same_kind'")


def require_assignable(source: DType, target: DType, what: str) -> None:
    """Refuse the one cast that assignment does not make, which would drop imaginary parts."""
    if source.kind == "c" and target.kind != "c":
        raise TypeError(f"{what}: cannot cast {source} to {target}; take its .real or its abs()")


def scalar(value: Any, dtype: DType, what: str) -> np.generic:
    """Return a Python or NumPy scalar as `dtype`, refusing one of a higher kind or out of range."""
    traits = TRAITS[dtype]
    if type(value) is float and traits.below < value < traits.above and float in traits.numbers:
        result: np.generic = dtype.type(value)  # the usual case in a loop, made quick
        return result
    if type(value) not in PYTHON_SCALARS:
        if type(value) is np.ndarray and not value.shape:
            value = value[()]
        if not isinstance(value, np.generic | int | float | complex):
            raise TypeError(f"{what}: expected a scalar, got {type(value).__name__}")
        if isinstance(value, np.generic) and value.dtype is dtype:
            return value
        value = np.asarray(value).item() if isinstance(value, np.generic) else value + 0
    if type(value) not in traits.numbers:
        raise TypeError(f"{what}: cannot use {value!r} as {dtype}")
    for part in (value.real, value.imag) if type(value) is complex else (value,):
        if not traits.below < part < traits.above and abs(part) < np.inf:
            raise RangeError(f"{what}: {value!r} is out of range for {dtype}")
    return dtype.type(value)  # type: ignore[no-any-return]


def bits_dtype(itemsize: int) -> DType:
    """Return the dtype as which a kernel moves elements of this size, on any device."""
    return RAW128 if itemsize == RAW128.itemsize else np.dtype(f"u{itemsize}")


def c_name(dtype: DType) -> str:
    """Return the dialect's name for a dtype, or for `RAW128`."""
    return "raw128" if dtype is RAW128 else C_NAMES[dtype]


def bits_name(itemsize: int) -> str:
    """Return the dialect's name for `bits_dtype`."""
    return c_name(bits_dtype(itemsize))
