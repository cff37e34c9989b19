"""The type of `gpuhal.numpy`'s ufuncs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

import gpuhal as gh
from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import all_on_common_device, on_common_device
from gpuhal.arrays.operators import compared_with_no_number, overrides_ufuncs
from gpuhal.dispatch import operands
from gpuhal.dispatch.numpy_calls import require_known
from gpuhal.dispatch.operands import Traced
from gpuhal.dispatch.registry import FUNCTIONS, ufunc_names
from gpuhal.lazy import fetch
from gpuhal.numpy.results import folding_dtype, stored
from gpuhal.numpy.scalars import SCALARS
from gpuhal.runtime import dtypes

_PLAIN = frozenset([Array, float, int, bool, complex, np.float32, np.float64, np.int64])
_TYPES = "dtype", "casting", "signature"

# This follows the installed NumPy. In 2.4 a Python number is not weak here; in 2.6 it is.
_OUTER_KEEPS_NUMBERS_WEAK = np.add.outer(np.float32(1), 1.0).dtype == np.float32


def is_foreign(value: object) -> bool:
    """Say whether a value is of another library that handles ufuncs itself, as Dask's are."""
    return overrides_ufuncs(value) and not isinstance(value, Traced)


def _calls(name: str) -> Any:
    """Import what only calls with keywords need, when there first is one."""
    return fetch("gpuhal.numpy.ufunc_calls", name)


def _folds(name: str) -> Any:
    return fetch("gpuhal.numpy.ufunc_folds", name)


class ufunc:  # noqa: N801
    """One of NumPy's ufuncs, on the device, with NumPy's keywords, methods and attributes.

    >>> import gpuhal.numpy as np
    >>> np.maximum.accumulate([1, 3, 2, 5]).tolist()
    [1, 3, 3, 5]
    >>> np.divide([3, 1], [2, 0], out=np.zeros(2), where=[True, False]).tolist()
    [1.5, 0.0]

    If all operands are host scalars, NumPy computes the result, and it is a scalar too.

    >>> np.sqrt(4.0)
    np.float64(2.0)
    """

    def __init__(self, name: str) -> None:
        self.__name__ = self.__qualname__ = name
        self.__doc__ = f"`numpy.{name}`, on the device. See `gpuhal.numpy.ufunc`."
        # Before NumPy 2.2 there is no matvec or vecmat. Their dtypes are those of vecdot.
        self._theirs = theirs = getattr(np, name, np.vecdot)
        self._op = ufunc_names().get(theirs)
        self.nin, self.nout, self.nargs = theirs.nin, theirs.nout, theirs.nargs
        self.identity, self.signature = theirs.identity, theirs.signature
        self.types = [each for each in theirs.types if not set(each) & set("gGmMO")]
        self.ntypes, self.resolve_dtypes = len(self.types), theirs.resolve_dtypes

    def __repr__(self) -> str:
        return f"<ufunc {self.__name__!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return fetch, ("gpuhal.numpy.ufuncs", self.__name__)

    def __call__(self, *given: Any, **keywords: Any) -> Any:
        if not keywords and len(given) == self.nin:
            first, last = type(given[0]), type(given[-1])
            if first in _PLAIN and last in _PLAIN:
                if first is not Array and last is not Array:
                    return self._theirs(*given)
                if self._op:
                    return FUNCTIONS[self._op](*given)
        if not self.nin <= len(given) <= self.nargs:
            raise TypeError(
                f"{self.__name__} takes from {self.nin} to {self.nargs} positional arguments, "
                f"got {len(given)}"
            )
        inputs, out = given[: self.nin], keywords.get("out")
        if len(given) > self.nin:
            if "out" in keywords:
                raise TypeError(f"{self.__name__}: out is given both by position and by name")
            out = given[self.nin :] + (None,) * (self.nargs - len(given))
        outputs, where = self._outputs(out), keywords.get("where", True)
        if any(map(is_foreign, (*inputs, *outputs))):
            return self._theirs(*given, **keywords)
        on_host = out is None and where is True and all(isinstance(x, SCALARS) for x in inputs)
        if on_host:
            return self._theirs(*given, **keywords)
        self._require_on_device(outputs)
        options = {k: v for k, v in keywords.items() if k not in ("out", "subok") and v is not None}
        if where is None:  # for this keyword alone, NumPy takes None as false and not as absent
            options["where"] = False
        return self._call(inputs, outputs, options)

    def _call(self, inputs: Sequence[Any], outputs: Sequence[Any], options: dict[str, Any]) -> Any:
        if self._op and not options and outputs[0] is None:
            if self._op in ("equal", "not_equal"):
                for x, other in inputs, inputs[::-1]:
                    if (found := compared_with_no_number(self._op, x, other)) is not NotImplemented:
                        return found
            return FUNCTIONS[self._op](*inputs)
        require_known(self._theirs, options, ["where", "order", *_TYPES])
        return _calls("call")(self._theirs, inputs, outputs, **options)

    def _outputs(self, out: Any) -> tuple[Any, ...]:
        if out is None or out is ...:
            return (None,) * self.nout
        outputs = out if isinstance(out, tuple) else (out,)
        if len(outputs) != self.nout:
            error = ValueError if isinstance(out, tuple) else TypeError
            raise error(f"{self.__name__}: out must be a tuple of {self.nout}")
        return outputs

    def _require_on_device(self, outputs: Sequence[Any]) -> None:
        if not all(out is None or isinstance(out, Array | Traced) for out in outputs):
            raise TypeError(
                f"np.{self.__name__}: on the device, out must be a gh.Array; to compute on the "
                "host, use NumPy and x.numpy()"
            )

    def _require_binary(self, method: str) -> None:
        if self.signature or (self.nin, self.nout) != (2, 1):
            raise ValueError(
                f"{self.__name__}.{method}: it needs an elementwise function of two operands and "
                "one result"
            )

    def _folded(self, method: str, array: Any, dtype: Any, out: Any) -> tuple[Array, Any, Any]:
        """Return the array, the dtype and the `out` of a method that folds."""
        self._require_binary(method)
        (out,) = self._outputs(out)
        self._require_on_device([out])
        x = on_common_device(f"{self.__name__}.{method}", array, out)
        if dtype is None and out is not None:
            dtype = folding_dtype(self._theirs, x, out)
        return x, dtype, out

    def reduce(
        self,
        array: Any,
        axis: Any = 0,
        dtype: Any = None,
        out: Any = None,
        keepdims: bool = False,
        initial: Any = None,
        where: Any = True,
    ) -> Array:
        """Fold the elements along some axes into one."""
        x, dtype, out = self._folded("reduce", array, dtype, out)
        found = _folds("reduce")(self._theirs, x, axis, dtype, keepdims, initial, where)
        return stored(f"{self.__name__}.reduce", found, out)

    def accumulate(self, array: Any, axis: Any = 0, dtype: Any = None, out: Any = None) -> Array:
        """Fold along an axis, and return the result after each element."""
        x, dtype, out = self._folded("accumulate", array, dtype, out)
        found: Array = _folds("accumulate")(self._theirs, x, axis, dtype, out)
        return found if found is out else stored(f"{self.__name__}.accumulate", found, out)

    def reduceat(
        self, array: Any, indices: Any, axis: Any = 0, dtype: Any = None, out: Any = None
    ) -> Array:
        """Fold the slice from each index to the next, or the one element if that is no greater."""
        x, dtype, out = self._folded("reduceat", array, dtype, out)
        found = _folds("reduceat")(self._theirs, x, indices, axis, dtype)
        return stored(f"{self.__name__}.reduceat", found, out)

    def outer(self, a: Any, b: Any, /, **keywords: Any) -> Any:
        """Apply it to each element of `a` with each element of `b`."""
        if self.signature or self.nin != 2:
            raise ValueError(f"{self.__name__}.outer: it needs an elementwise function of two")
        x, y = all_on_common_device(f"{self.__name__}.outer", a, b)
        if _OUTER_KEEPS_NUMBERS_WEAK and type(b) in dtypes.PYTHON_SCALARS:
            return self(x, b, **keywords)
        if _OUTER_KEEPS_NUMBERS_WEAK and type(a) in dtypes.PYTHON_SCALARS:
            return self(a, y, **keywords)
        return self(x[..., *[None] * y.ndim], y, **keywords)

    def at(self, a: Array, indices: Any, b: Any = None, /) -> None:
        """Apply it in place to `a[indices]`, once for each time that an element is named."""
        op = f"np.{self.__name__}.at"
        if self.signature or self.nout != 1:
            raise ValueError(f"{op}: it needs an elementwise function with one result")
        if (b is None) != (self.nin == 1):
            raise ValueError(f"{op}: it takes {'no' if self.nin == 1 else 'a'} second operand")
        if not isinstance(a, Array):
            raise TypeError(f"{op} writes its first operand, so that must be a gh.Array")
        _folds("at")(self._theirs, a, indices, b)


class Product(ufunc):
    """A generalized ufunc: a product of matrices or vectors in the last axes."""

    def _call(self, inputs: Sequence[Any], outputs: Sequence[Any], options: dict[str, Any]) -> Any:
        op, (out,) = self.__name__, outputs
        along = ["axis", "keepdims"] if op == "vecdot" else []
        require_known(self, options, ["order", *_TYPES, *along])
        if not options and out is None:
            return self._product(*inputs)
        with operands.context_for(op, *inputs, out).device:
            if types := {key: options[key] for key in _TYPES if key in options}:
                inputs = _calls("cast_to_loop")(self._theirs, inputs, outputs, types)
            x1, x2 = all_on_common_device(op, *inputs)
        if op == "matmul" and not options and out.dtype is dtypes.promote(x1.dtype, x2.dtype):
            return gh.matmul(x1, x2, out=out)
        axis = options.get("axis", -1)
        found = self._product(x1, x2, axis)
        found = gh.expand_dims(found, axis=axis) if options.get("keepdims") else found
        by_columns = _calls("is_fortran")(op, options.get("order"), inputs)
        unsafe = options.get("casting") == "unsafe"
        if out is not None and out.shape != found.shape:
            raise ValueError(f"{op}: out must have shape {found.shape}, got {out.shape}")
        return _calls("deliver")(op, found, out, True, unsafe, by_columns)

    def _product(self, x1: Any, x2: Any, axis: int = -1) -> Array:
        op = self.__name__
        if op == "matmul":
            return gh.matmul(x1, x2)
        if op == "vecdot":
            return gh.vecdot(x1, x2, axis=axis)
        x1, x2 = all_on_common_device(op, x1, x2)
        matrix, vector = (x1, x2) if op == "matvec" else (x2, x1)
        if matrix.ndim < 2 or not vector.ndim:
            raise ValueError(f"{op}: it takes a matrix and a vector, got {x1.shape} and {x2.shape}")
        if op == "matvec":
            return gh.matmul(matrix, vector[..., None])[..., 0]
        row = gh.conj(vector) if vector.dtype.kind == "c" else vector
        return gh.matmul(row[..., None, :], matrix)[..., 0, :]
