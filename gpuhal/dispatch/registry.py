"""Every op by name, and the one rule for whether it runs natively, emulated or not at all."""

import sys
import warnings
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import DTypeLike

from gpuhal import lazy
from gpuhal.dispatch import vendor_libraries
from gpuhal.expressions.rows import Row
from gpuhal.hal import UnsupportedError
from gpuhal.runtime import dtypes, selection
from gpuhal.runtime.activity import setting
from gpuhal.runtime.device import Device, context_of
from gpuhal.runtime.dtypes import DTYPES, DType

Mode = Literal["allow", "warn", "error", "force"]

_MODE: ContextVar[Mode] = ContextVar("gpuhal.emulation", default="warn")
current_mode = _MODE.get


class EmulationWarning(UserWarning):
    """An op runs on the host because its device cannot run it."""


@dataclass(frozen=True)
class Support:
    """How an op runs for a dtype on a device, and why."""

    status: Literal["native", "emulated", "unsupported"]
    reason: str
    library: str | None = None
    """The vendor's library that runs it. Shapes that suit gpuhal's own kernels still go to them."""


@dataclass(frozen=True, eq=False)
class Implementation:
    """An op's work on a device, and the same on the host.

    Each takes the outputs, the inputs and then any keywords, and writes into the outputs. `native`
    gets views where `host` gets NumPy arrays.
    """

    name: str
    native: Callable[..., object]
    host: Callable[..., object] | None
    dtypes: Collection[DType] = DTYPES
    moves: bool = False
    """It does no arithmetic, so it needs no float64."""
    in_place: bool = False
    """It reads its outputs too."""
    uses_float64: bool = False
    """It computes in float64 whatever the dtype."""
    dense: bool = False
    """`native` needs contiguous views, of which no input overlaps an output."""
    row: Row | None = None
    """An elementwise op's row, which knows its dtypes."""
    problem: str = ""
    """What `native` may ask of a vendor's library; see `gpuhal.hal.libraries`."""
    needs_library: bool = False
    """It has no kernel of its own, so without that library it is emulated."""

    @property
    def accepted(self) -> Collection[DType]:
        """The dtypes for which it is defined."""
        return self.row.dtypes if self.row else self.dtypes


_NUMPY_ONLY = "gpuhal.ops.elementwise.numpy_only"
# A name in each further module whose ops only `gpuhal.numpy` uses.
_FOR_NUMPY = (
    ("gpuhal.ops.reductions.bins", "count_bins"),
    ("gpuhal.ops.reductions.monic", "monic_polynomial"),
    ("gpuhal.ops.reductions.sliding", "sliding_products"),
    ("gpuhal.ops.sorting.selection", "order_statistics"),
)
# What operators, methods and NumPy's protocols call, besides the namespace's own functions.
_HOMES: dict[str, lazy.Home] = {
    "ASSIGN": ("gpuhal.arrays.ufunc", "ASSIGN"),
    "ASTYPE": ("gpuhal.arrays.ufunc", "ASTYPE"),
    "at": ("gpuhal.ops.indexing.advanced", "at"),
    "gather": ("gpuhal.ops.indexing.gather", "gather"),
    "getitem": ("gpuhal.ops.indexing.advanced", "getitem"),
    "numpy.function": ("gpuhal.numpy.functions", "apply"),
    "numpy.moment": ("gpuhal.numpy.masked", "moment"),
    "numpy.reduce": ("gpuhal.numpy.masked", "reduced"),
    "numpy.ufunc": ("gpuhal.numpy.ufuncs", "apply"),
    "setitem": ("gpuhal.ops.indexing.advanced", "setitem"),
    "snapshot": ("gpuhal.ops.moving", "snapshot"),
    **{
        name: (_NUMPY_ONLY, name)
        for name in (
            *("bitwise_count", "cbrt", "deg2rad", "exp2", "fabs", "float_power", "fmax", "fmin"),
            *(
                "fmod",
                "gcd",
                "heaviside",
                "lcm",
                "ldexp",
                "logaddexp2",
                "rad2deg",
                "rint",
                "spacing",
            ),
        )
    },
} | {name: home for name, home in lazy.NAMESPACES["gpuhal"].homes.items() if home[0] != "gpuhal"}


class _Functions(dict[str, Callable[..., Any]]):
    """Each is imported when it is first looked up. `numpy.f` is any name of `gpuhal.numpy`."""

    def __missing__(self, name: str) -> Callable[..., Any]:
        package, _, public = name.rpartition(".")
        home = ("gpuhal.numpy", public) if package and name not in _HOMES else _HOMES[name]
        return self.setdefault(name, lazy.fetch(*home))

    def __contains__(self, name: object) -> bool:
        return name in _HOMES or super().__contains__(name)


OPS: dict[str, Implementation] = {}
"""The ops that have been imported so far; see `all_ops`."""
FUNCTIONS = _Functions()
"""The namespace's functions by name, which is how the layers below the ops reach them."""
_NATIVE = Support("native", "it runs on the device")
_warned: set[tuple[Implementation, DType, Device]] = set()


def register(op: Implementation) -> Implementation:
    """Enter an op. It may be there already, from an import that Ctrl-C cut short."""
    OPS[op.name] = op
    return op


def all_ops() -> dict[str, Implementation]:
    """Return `OPS`, with every family imported."""
    lazy.load_all()
    lazy.fetch(*_HOMES["cbrt"])  # no namespace has the names of this module
    for home in _FOR_NUMPY:
        lazy.fetch(*home)
    return OPS


@cache
def ufunc_of(name: str) -> Any:
    """Return the `gpuhal.arrays.ufunc.Ufunc` behind the elementwise function of this name."""
    return FUNCTIONS[name].ufunc  # type: ignore[attr-defined]


@cache
def ufunc_names() -> dict[np.ufunc, str]:
    """Return the name in `FUNCTIONS` of each of NumPy's elementwise ufuncs that we have."""
    found = [(vars(np).get(name), name) for name in _HOMES]
    found += [(np.radians, "deg2rad"), (np.degrees, "rad2deg")]
    return {each: name for each, name in found if isinstance(each, np.ufunc) and not each.signature}


def require_dtype(op: Implementation, dtype: DType, argument: str) -> None:
    """Refuse a dtype that the op is not defined for."""
    dtypes.require_among(op.accepted, dtype, f"{op.name}: {argument}")


def resolve(op: Implementation, dtype: DType, device: Device, float64: bool) -> Support:
    """Decide how a call runs. `float64` says that it does arithmetic in float64."""
    if dtype not in op.accepted:
        return Support("unsupported", f"the op is defined for {dtypes.listed(op.accepted)}")
    mode = _MODE.get()
    cause = ""
    if float64 and not device.capabilities.float64:
        cause = f"{device.spec} ({device.name}) has no float64"
    elif op.needs_library:
        cause = _why_no_library(op, dtype, device)
    if cause:
        if op.host is None:
            return Support("unsupported", f"{cause}, and the op has no host implementation")
        if mode == "error":
            return Support("unsupported", f'{cause}, and emulation is set to "error"')
        return Support("emulated", cause)
    if mode == "force" and op.host is not None:
        return Support("emulated", 'emulation is set to "force"')
    return _NATIVE


def _why_no_library(op: Implementation, dtype: DType, device: Device) -> str:
    if not vendor_libraries.are_on():
        return 'it needs a library, and those are set to "off"'
    found = vendor_libraries.find(context_of(device), op.problem, dtype)
    if found is None:
        return f"{device.spec} ({device.name}) has no library for it"
    return found.missing and f"it needs {found.name}: {found.missing.rstrip('.')}"


def must_emulate(op: Implementation, dtype: DType, device: Device, float64: bool) -> bool:
    """Resolve a call that is about to run: raise if it cannot, and warn of its first emulation."""
    verdict = resolve(op, dtype, device, float64)
    if verdict is _NATIVE:
        return False
    if verdict.status == "unsupported":
        raise UnsupportedError(f"{op.name} cannot run for {dtype}: {verdict.reason}")
    if _MODE.get() == "warn" and (op, dtype, device) not in _warned:
        message = f"{op.name} is emulated on the host for {dtype}: {verdict.reason}"
        warnings.warn(message, EmulationWarning, stacklevel=levels_to_user())
        _warned.add((op, dtype, device))  # only now: a filter may have made the warning an error
    return True


def levels_to_user() -> int:
    """Return the `stacklevel` with which the caller's warning names the user's line."""
    frame, level = sys._getframe(1), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("gpuhal."):
        frame, level = frame.f_back, level + 1
    return level


def support(op: str, dtype: DTypeLike, device: selection.DeviceLike = None) -> Support:
    """Say how the op of this name runs for a dtype on a device, under the current modes.

    A call that only moves data, such as `scatter(op="update")`, is native for float64 even where
    the op's arithmetic is emulated.

    >>> gh.support("scatter", "float32").status
    'native'
    """
    if op not in (known := all_ops()):
        names = ", ".join(sorted(known))
        raise ValueError(f"support: there is no op called {op!r}; there are {names}")
    entry, kind = known[op], dtypes.supported(dtype, "support")
    inner = entry.row.computes_in(kind) if entry.row and kind in entry.accepted else kind
    float64 = entry.uses_float64 or (dtypes.needs_float64(inner) and not entry.moves)
    place = selection.device(device)
    verdict = resolve(entry, kind, place, float64)
    native = entry.problem and verdict is _NATIVE
    if native and (library := vendor_libraries.usable(context_of(place), entry.problem, kind)):
        return Support("native", f"{library} runs it on the device", library)
    return verdict


def emulation(mode: Mode) -> AbstractContextManager[None]:
    """Set what happens when a device lacks an op, within a `with` block, for this thread or task.

    `"warn"`, the default, runs it on the host and warns the first time; `"allow"` does not warn;
    `"error"` raises `UnsupportedError`; `"force"` runs every op on the host, to test or to debug.

    >>> with gh.emulation("force"):
    ...     gh.support("select", "float32").status
    'emulated'
    """
    if mode not in get_args(Mode):
        raise ValueError(f"emulation: mode must be one of {get_args(Mode)}, got {mode!r}")
    return setting(_MODE, mode)
