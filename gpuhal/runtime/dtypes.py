"""The table of dtypes, and checking host values against it.

A dtype from `ml_dtypes` is in the table from the start, but that package takes about a second to
import. So it is loaded only when a program names such a dtype or passes an array of it.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpuhal import lazy

DType = np.dtype[Any]
HostArray = NDArray[Any]


@dataclass(frozen=True, slots=True, eq=False)
class Traits:
    """What the library knows of a dtype."""

    numpy_name: str
    name: str
    """Its name in the kernel dialect."""
    like: DType
    """The dtype of NumPy's own that has its kind, its size and its ops: mostly itself."""
    wide: DType
    """The dtype that arithmetic on it runs in."""
    dlpack_code: int
    numbers: tuple[type, ...]
    """The types of Python's numbers that may take this dtype."""
    below: float
    above: float
    """A finite number fits if each of its parts lies strictly between `below` and this."""
    fraction_bits: int
    """The bits after the point in a float's significand."""
    standard: bool
    """Whether the Array API standard has it."""


PYTHON_SCALARS: dict[type, DType] = {kind: np.dtype(kind) for kind in (bool, int, float, complex)}
"""The weak types, with the dtype that each takes when nothing else decides."""

TABLE: dict[str, Traits] = {}
"""Every dtype, by its name in the dialect."""
# These three have the dtypes that are loaded, and so every dtype that `supported` has returned.
TRAITS: dict[DType, Traits] = {}
C_NAMES: dict[DType, str] = {}
NUMBERS: set[type] = {*PYTHON_SCALARS}
"""The types of Python's numbers and of NumPy's scalars."""

_LOADED: dict[str, DType] = {}
_CANONICAL: dict[DType, DType] = {}
_OLDEST_ML_DTYPES = "0.7.0"  # older ones round twice, and promote unlike NumPy


def _declare(
    numpy_name: str,
    name: str,
    dlpack_code: int,
    *,
    wide: str = "",
    standard: bool = True,
    like: str = "",
    exponent_bits: int = 0,
) -> Traits:
    """Add a line to the table. A float from `ml_dtypes` gives `like` and `exponent_bits`."""
    own, fraction_bits = np.dtype(like or numpy_name), 0
    numbers: tuple[type, ...]
    if own.kind in "fc":
        limits = np.finfo(own)
        exponent_bits = exponent_bits or limits.nexp
        fraction_bits, top = limits.bits - 1 - exponent_bits, 2 ** (exponent_bits - 1)
        above = 2**top - 2 ** (top - fraction_bits - 2)  # it rounds to infinity
        below, numbers = -above, (bool, int, float) + (complex,) * (own.kind == "c")
    elif own.kind in "iu":
        below, above, numbers = np.iinfo(own).min - 1, np.iinfo(own).max + 1, (bool, int)
    else:
        below, above, numbers = -1, 2, (bool,)
    widened = np.dtype(wide or own)
    TABLE[name] = Traits(
        numpy_name, name, own, widened, dlpack_code, numbers, below, above, fraction_bits, standard
    )
    return TABLE[name]


def load(traits: Traits) -> DType:
    """Return the dtype of a line of the table."""
    if traits.name not in _LOADED:
        is_numpys = traits.numpy_name == traits.like.name
        dtype = traits.like if is_numpys else _from_ml_dtypes(traits.numpy_name)
        TRAITS[dtype], C_NAMES[dtype] = traits, traits.name
        NUMBERS.add(dtype.type)
        _CANONICAL[dtype] = dtype
        _LOADED[traits.name] = dtype  # last, since other threads take no lock
    return _LOADED[traits.name]


def _from_ml_dtypes(name: str) -> DType:
    version = lazy.fetch("ml_dtypes", "__version__")
    if np.lib.NumpyVersion(version) < _OLDEST_ML_DTYPES:
        raise ImportError(f"{name} needs ml_dtypes {_OLDEST_ML_DTYPES} or newer, not {version}")
    dtype: DType = np.dtype(lazy.fetch("ml_dtypes", name))
    return dtype


# The table of dtypes. A new one is a line here, and its C type and casts in the dialect's types.h.
BOOL = load(_declare("bool", "b8", 6))
INT8 = load(_declare("int8", "i8", 0))
INT16 = load(_declare("int16", "i16", 0))
INT32 = load(_declare("int32", "i32", 0))
INT64 = load(_declare("int64", "i64", 0))
UINT8 = load(_declare("uint8", "u8", 1))
UINT16 = load(_declare("uint16", "u16", 1))
UINT32 = load(_declare("uint32", "u32", 1))
UINT64 = load(_declare("uint64", "u64", 1))
FLOAT16 = load(_declare("float16", "f16", 2, wide="float32", standard=False))
_declare("bfloat16", "bf16", 4, wide="float32", standard=False, like="float16", exponent_bits=8)
FLOAT32 = load(_declare("float32", "f32", 2))
FLOAT64 = load(_declare("float64", "f64", 2))
COMPLEX64 = load(_declare("complex64", "c64", 5))
COMPLEX128 = load(_declare("complex128", "c128", 5))


class DTypeSet(Collection[DType]):
    """The dtypes whose traits pass a test. Only iterating over them loads any."""

    def __init__(self, has: Callable[[Traits], bool]) -> None:
        self.traits = [each for each in TABLE.values() if has(each)]

    def __contains__(self, dtype: Any) -> bool:
        return (TRAITS.get(dtype) or _extension(dtype)) in self.traits

    def __iter__(self) -> Iterator[DType]:
        return map(load, self.traits)

    def __len__(self) -> int:
        return len(self.traits)


class _ByName(Mapping[str, DType]):
    def __getitem__(self, name: str) -> DType:
        return load(TABLE[name])

    def __iter__(self) -> Iterator[str]:
        return iter(TABLE)

    def __len__(self) -> int:
        return len(TABLE)


DTYPES = DTypeSet(lambda _: True)
DTYPES_BY_NAME: Mapping[str, DType] = _ByName()
"""Each dtype, by its name in the dialect."""
BY_NUMPY_NAME = {traits.numpy_name: traits for traits in TABLE.values()}
RAW128 = np.dtype("V16")
"""Sixteen bytes that a kernel only moves. No array has this dtype."""

Kind = DType | type
"""What promotion sees of an operand: its dtype, or the type of a weak Python number."""

_USER_DEFINED = 2  # as a dtype's `isbuiltin`
_FLOAT32_FRACTION_BITS = TRAITS[FLOAT32].fraction_bits
_REAL_PARTS = {COMPLEX64: FLOAT32, COMPLEX128: FLOAT64}
_KIND_NAMES = {"O": "object", "S": "string", "U": "string", "T": "string", "V": "structured"}


class RangeError(ValueError, OverflowError):
    """A bad argument by our contract, and an overflow to code written for NumPy."""


def supported(dtype: DTypeLike, what: str) -> DType:
    """Return the one object that stands for a dtype, in native byte order, so `is` compares it.

    Here and throughout, `what` names the op and the argument for an error message.
    """
    try:
        given = parsed(dtype)
    except (TypeError, ValueError):
        raise TypeError(f"{what}: {dtype!r} is not a dtype") from None
    found = _CANONICAL.get(given if given.isnative else given.newbyteorder("="))
    if found is None:
        if traits := _extension(given):
            return load(traits)
        if wider := holding_extension(given):
            raise TypeError(
                f"{what}: {given.name} arrays are not supported; convert on upload, with "
                f'gh.asarray(x, "{wider}")'
            )
        name = _KIND_NAMES.get(given.kind, given.name)
        raise TypeError(f"{what}: {name} arrays are not supported (dtype {given})")
    return found


def parsed(dtype: DTypeLike) -> DType:
    """Return `np.dtype(dtype)`, which knows a name from `ml_dtypes` only once that is imported."""
    if type(dtype) is str and dtype in BY_NUMPY_NAME:
        return load(BY_NUMPY_NAME[dtype])
    return np.dtype(dtype)


def _extension(dtype: DType) -> Traits | None:
    """Return the traits of a dtype that is from `ml_dtypes` and in the table, loaded or not."""
    if dtype.kind != "V" or dtype.type.__module__ != "ml_dtypes":
        return None
    return BY_NUMPY_NAME.get(dtype.type.__name__)


def like(dtype: DType) -> DType:
    """Return the dtype that stands in for one in NumPy's rules: float16 for bfloat16, or itself.

    Ask for the `kind` of this wherever a float matters, since that of bfloat16 is "V".
    """
    traits = _extension(dtype)
    return traits.like if traits else dtype


def in_numpy(values: HostArray) -> HostArray:
    """Return a host array in a dtype of NumPy's own, for its functions that take no other."""
    traits = _extension(values.dtype)
    return values.astype(traits.wide) if traits else values


def is_float(dtype: DType) -> bool:
    """Say whether any dtype, supported or not, is a real float."""
    return like(dtype).kind == "f"


def is_inexact(dtype: DType) -> bool:
    """Say whether any dtype, supported or not, is a float or complex."""
    return like(dtype).kind in "fc"


def is_narrow(dtype: DType) -> bool:
    """Say whether a dtype is a float that is only stored, and is widened for arithmetic."""
    return dtype in TRAITS and TRAITS[dtype].wide != dtype


def largest(dtype: DType) -> float:
    """Return the greatest finite value of a float, or of a complex number's parts."""
    top = int(TRAITS[dtype].above).bit_length()
    return float(2**top - 2 ** (top - TRAITS[dtype].fraction_bits - 1))


def epsilon(dtype: DType) -> float:
    """Return the step from 1 to the next value of a float, or of a complex number's parts."""
    return 2.0 ** -TRAITS[dtype].fraction_bits


def holding_extension(dtype: DType) -> DType | None:
    """Return our dtype that holds every value of one that we lack, such as a float of 8 bits."""
    if dtype.isbuiltin != _USER_DEFINED or _extension(dtype):
        return None
    holding = (each for each in (INT8, FLOAT32, COMPLEX64) if np.can_cast(dtype, each))
    return next(holding, None)


def needs_float64(dtype: DType) -> bool:
    """Say whether arithmetic on a dtype needs the device to have float64."""
    return TRAITS[dtype].fraction_bits > _FLOAT32_FRACTION_BITS


def wide(dtype: DType) -> DType:
    """Return the dtype that arithmetic on `dtype` runs in."""
    return TRAITS[dtype].wide


def real_of(dtype: DType) -> DType:
    """Return the dtype of a complex dtype's parts, and any other as it is."""
    return _REAL_PARTS.get(dtype, dtype)


def complex_of(dtype: DType) -> DType:
    """Return the complex dtype that arithmetic on a float or a complex number would run in."""
    return COMPLEX128 if needs_float64(dtype) else COMPLEX64


def of_kinds(kinds: str) -> DTypeSet:
    """Return the dtypes that are `like` one whose NumPy kind is among `kinds`."""
    return DTypeSet(lambda traits: traits.like.kind in kinds)


def listed(accepted: Collection[DType]) -> str:
    """Return the names of some dtypes, for a message."""
    if isinstance(accepted, DTypeSet):
        return ", ".join(traits.numpy_name for traits in accepted.traits)
    return ", ".join(map(str, accepted))


def promote(*kinds: Kind) -> DType:
    """Return the dtype that NumPy promotes operands of these kinds to."""
    samples = [kind() if isinstance(kind, type) else kind for kind in kinds]
    return supported(np.result_type(*samples), "promote")


def loop_of(ufunc: np.ufunc, kinds: Sequence[Kind], what: str) -> list[DType]:
    """Return the dtypes of a ufunc's inputs and of its result, for operands of these kinds."""
    given = [kind if isinstance(kind, type) else like(kind) for kind in kinds]
    loop = [supported(each, what) for each in ufunc.resolve_dtypes((*given, None))]
    # Where the loop is that of a stand-in, it is for what the operands behind that promote to.
    behind = [[k for k, own in zip(kinds, given, strict=True) if own is each] for each in loop]
    return [promote(*those) if those else each for those, each in zip(behind, loop, strict=True)]


def require_among(accepted: Collection[DType], dtype: DType, what: str) -> None:
    """Refuse a dtype that an op is not defined for."""
    if dtype not in accepted:
        raise TypeError(f"{what} is {dtype}, and the op is defined for {listed(accepted)}")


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
