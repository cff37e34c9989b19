"""The calls that `benchmarks.numpy_sweep` times, in one module for each family of functions.

A module has `CALLS`, and may have `NOT_TIMED`, which maps a reason to the names that it excuses.
A call is Python code over `np`, the `INPUTS`, the count of elements `n`, and its square root
`side`. The last statement is an expression, whose value is checked against NumPy's.
"""

import ast
import importlib
import pkgutil
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import isqrt
from types import ModuleType
from typing import Any

import numpy as np


def _square(n: int) -> tuple[int, int]:
    return isqrt(n), isqrt(n)


def _definite(m: Any) -> Any:
    """Return a symmetric matrix whose eigenvalues are all near 1."""
    return np.eye(len(m)) + (m + m.T) / (10 * len(m) ** 0.5)


INPUTS: dict[str, Callable[[np.random.Generator, int], Any]] = {
    "x": lambda random, n: random.normal(size=n),
    "y": lambda random, n: random.normal(size=n),
    "unit": lambda random, n: random.uniform(0.01, 0.99, n),
    "single": lambda random, n: random.standard_normal(n, "float32"),
    "z": lambda random, n: random.normal(size=2 * n).view(complex),
    "gaps": lambda random, n: np.where(random.random(n) < 0.1, np.nan, random.normal(size=n)),
    "ints": lambda random, n: random.integers(1, 1000, n),
    "small": lambda random, n: random.integers(0, 4, n),
    "octets": lambda random, n: random.integers(0, 256, n, "uint8"),
    "indices": lambda random, n: random.integers(0, n, n),
    "flags": lambda random, n: random.random(n) < 0.5,
    "m": lambda random, n: random.normal(size=_square(n)),
    "definite": lambda random, n: _definite(random.normal(size=_square(n))),
    "mask": lambda random, n: random.random(_square(n)) < 0.5,
    "tall": lambda random, n: random.normal(size=(n // 10, 10)),
    "points": lambda random, n: random.normal(size=(n // 3, 3)),
    "cube": lambda random, n: random.normal(size=(round(n ** (1 / 3)),) * 3),
    "row": lambda random, n: random.normal(size=isqrt(n)),
    "few": lambda random, _: random.normal(size=9),
    "knots": lambda random, _: np.sort(random.normal(size=1000)),
}


@dataclass(frozen=True)
class Call:
    """A row of the sweep. A plain string stands for one with no options."""

    code: str
    check: str = "result"
    """Code that NumPy runs on each library's `result`, to drop what the function leaves open."""
    divisor: int = 1
    """It takes this many times fewer elements, for a function whose cost is more than linear."""

    def variables(self) -> set[str]:
        """Return the names that the code uses."""
        return {node.id for node in ast.walk(ast.parse(self.code)) if isinstance(node, ast.Name)}

    def functions(self) -> set[str]:
        """Return the names that it takes from `np`, such as `sum` and `fft.rfft`."""
        return set(re.findall(r"\bnp\.((?:linalg\.|fft\.)?\w+)", self.code))

    def bound(self, scope: dict[str, Any]) -> Callable[[], Any]:
        """Return a function that runs the code with these variables, and gives its value."""
        *statements, last = ast.parse(self.code).body
        assert isinstance(last, ast.Expr), f"{self.code} does not end with an expression"
        first = compile(ast.Module(statements, []), self.code, "exec")
        value = compile(ast.Expression(last.value), self.code, "eval")

        def work() -> Any:
            own = dict(scope)
            exec(first, own)
            return eval(value, own)

        return work


def _modules() -> Iterator[ModuleType]:
    for module in pkgutil.iter_modules(__path__):
        yield importlib.import_module(f"{__name__}.{module.name}")


def families() -> dict[str, list[Call]]:
    """Return the calls, by the name of their module."""
    return {
        module.__name__.rpartition(".")[2]: [
            each if isinstance(each, Call) else Call(each) for each in module.CALLS
        ]
        for module in _modules()
    }


def not_timed() -> set[str]:
    """Return the names of the functions that are excused."""
    reasons = (getattr(module, "NOT_TIMED", {}) for module in _modules())
    return {name for each in reasons for names in each.values() for name in names.split()}
