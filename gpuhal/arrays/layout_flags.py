"""What `Array.flags` is."""

from typing import Any

from gpuhal.arrays import orders
from gpuhal.runtime import sharing

_NAMES = {"C": "c_contiguous", "F": "f_contiguous", "O": "owndata", "W": "writeable"}
_NAMES |= {"A": "aligned", "X": "writebackifcopy"}


class Flags:
    """Facts about an array's memory, as attributes or as NumPy's keys. `writeable` can be set."""

    __slots__ = ("_array",)

    aligned = True
    writebackifcopy = False

    def __init__(self, array: Any) -> None:
        self._array = array

    @property
    def c_contiguous(self) -> bool:
        """Whether it is contiguous in C's order."""
        return orders.is_contiguous(self._array._view, "C")

    @property
    def f_contiguous(self) -> bool:
        """Whether it is contiguous in Fortran's order."""
        return orders.is_contiguous(self._array._view, "F")

    contiguous, fortran = c_contiguous, f_contiguous

    @property
    def fnc(self) -> bool:
        """Whether it is contiguous in Fortran's order only."""
        return self.f_contiguous and not self.c_contiguous

    @property
    def forc(self) -> bool:
        """Whether it is contiguous in either order."""
        return self.f_contiguous or self.c_contiguous

    @property
    def owndata(self) -> bool:
        """Whether it is no view of another array."""
        return self._array.base is None

    @property
    def writeable(self) -> bool:
        """Whether it may be written."""
        return bool(self._array._view.writable)

    @writeable.setter
    def writeable(self, allowed: bool) -> None:
        if bool(allowed) == self.writeable:
            return
        view, base = self._array._view.read_only(), self._array.base
        if allowed:
            if sharing.may_repeat(view):
                raise ValueError("an array whose elements may overlap cannot be made writeable")
            if view.block.shared or not (base is None or base.flags.writeable):
                raise ValueError("a view of read-only or shared memory cannot be made writeable")
            view.writable = True
        self._array._view = view

    def _attribute(self, key: str) -> str:
        name = _NAMES.get(key, key.lower())
        if not key.isupper() or name.startswith("_") or not hasattr(Flags, name):
            raise KeyError(f"{key!r} is not a flag")
        return name

    def __getitem__(self, key: str) -> bool:
        return bool(getattr(self, self._attribute(key)))

    def __setitem__(self, key: str, value: bool) -> None:
        setattr(self, self._attribute(key), value)

    def __repr__(self) -> str:
        return "".join(f"  {name.upper()} : {getattr(self, name)}\n" for name in _NAMES.values())
