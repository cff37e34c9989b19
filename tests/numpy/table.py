"""The one table of cases that compares `gpuhal.numpy` with NumPy. Its rows are in `cases/`.

A case is Python code over `np` and the arrays named here. Its last statement is an expression,
whose value must be the same with either library. Where NumPy raises, so must we. A case that uses
`x` is run for each of the `AWKWARD` arrays in turn.
"""

import ast
import importlib
import pkgutil
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy

import gpuhal as gh

_random = numpy.random.default_rng(0)
INPUTS = {
    "v": _random.normal(size=7),
    "w": _random.uniform(0.5, 2, 7),
    "m": _random.normal(size=(4, 5)),
    "square": _random.normal(size=(4, 4)),
    "cube": _random.normal(size=(2, 3, 4)),
    "ints": numpy.array([3, 0, 5, 3, 1, 6, 0]),
    "grid": _random.integers(-9, 10, (4, 5)),
    "flags": numpy.array([True, False, False, True, True, False, True]),
    "mask": _random.random((4, 5)) < 0.6,
    "gaps": numpy.where(_random.random((4, 5)) < 0.3, numpy.nan, _random.normal(size=(4, 5))),
    "z": _random.normal(size=7) + 1j * _random.normal(size=7),
}
# Each is an array, and the index that takes a view of it once it is on the device.
AWKWARD = {
    "vector": (INPUTS["v"], ...),
    "matrix": (INPUTS["m"], ...),
    "empty": (numpy.zeros(0), ...),
    "no rows": (numpy.zeros((0, 3)), ...),
    "0-d": (numpy.array(2.5), ...),
    "strided": (_random.normal(size=(4, 6, 9)), numpy.s_[::-2, 1:4, ::3]),
    "not finite": (numpy.array([1, numpy.nan, -numpy.inf, -0.0, 1, numpy.inf, numpy.nan]), ...),
    "float32": (INPUTS["m"].astype("float32"), ...),
    "int64": (INPUTS["grid"], ...),
    "uint8": (numpy.array([200, 3, 255, 0, 3, 128], "uint8"), ...),
    "bool": (INPUTS["flags"], ...),
    "complex": (INPUTS["z"], ...),
}


@dataclass(frozen=True)
class Case:
    """A row of the table. A plain string stands for one with no options."""

    code: str
    ulps: int = 16
    """The error allowed in a float, in units of the last place of the result's greatest value."""
    refused: tuple[str, ...] = ()
    """The awkward arrays that NumPy takes, and for which we raise an error that says why not."""
    changed: bool = False
    """Whether a later NumPy than 2.4, whose answers gpuhal gives, has changed or removed it."""

    def variants(self):
        """Return the names of the awkward arrays that it runs on, or one None."""
        names = {node.id for node in ast.walk(ast.parse(self.code)) if isinstance(node, ast.Name)}
        return list(AWKWARD) if "x" in names else [None]

    def run(self, np, upload, variant):
        """Return its value, with fresh arrays that `upload` makes from NumPy's."""
        *statements, last = ast.parse(self.code).body
        scope = {"np": np}
        for node in ast.walk(ast.parse(self.code)):
            if isinstance(node, ast.Name) and node.id in INPUTS:
                scope[node.id] = upload(INPUTS[node.id])
        if variant:
            whole, index = AWKWARD[variant]
            scope["x"] = upload(whole)[index]
        exec(compile(ast.Module(statements, []), self.code, "exec"), scope)
        return eval(compile(ast.Expression(last.value), self.code, "eval"), scope)

    def expected(self, variant):
        """Return NumPy's value, or the error that it raises."""
        with warnings.catch_warnings(action="ignore"):
            try:
                return self.run(numpy, numpy.copy, variant)
            except Exception as error:
                return error


def all_cases():
    for module in pkgutil.iter_modules([Path(__file__).with_name("cases")]):
        for row in importlib.import_module(f"tests.numpy.cases.{module.name}").CASES:
            yield row if isinstance(row, Case) else Case(row)


def assert_alike(got, want, ulps):
    """Compare a result with NumPy's. Where that is an array or a scalar, ours is on the device."""
    if isinstance(want, list | tuple):
        assert isinstance(got, list if isinstance(want, list) else tuple)
        for ours, theirs in zip(got, want, strict=True):
            assert_alike(ours, theirs, ulps)
    elif isinstance(want, numpy.ndarray | numpy.generic):
        assert isinstance(got, gh.Array), f"the result is a {type(got)}"
        values = got.numpy()
        assert (values.shape, values.dtype) == (want.shape, want.dtype)
        if want.dtype.kind in "fc":
            scale = numpy.abs(want[numpy.isfinite(want)]).max(initial=0)
            allowed = ulps * numpy.finfo(want.dtype).eps * scale
            numpy.testing.assert_allclose(values, want, rtol=0, atol=allowed)
        else:
            numpy.testing.assert_array_equal(values, want)
    else:
        assert type(got) is type(want)
        assert got == want or (got != got and want != want)
