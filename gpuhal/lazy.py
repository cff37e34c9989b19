"""Namespaces that import what they offer when it is first asked for.

A program then pays only for the families of ops that it uses. A package lists its names in its
`__init__.pyi`, as plain imports, so the one list serves type checkers, editors and this module.
"""

import ast
import os
import sys
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from threading import RLock
from typing import Any

Home = tuple[str, str]
"""A module, and a name in it."""

# A child that was forked in the middle of another thread's import would wait for it for ever.
_importing = RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_importing.acquire,
        after_in_parent=_importing.release,
        after_in_child=_importing.release,
    )

NAMESPACES: dict[str, "Namespace"] = {}


def fetch(module: str, name: str) -> Any:
    """Do as `from module import name` does. No module may need this while it is being imported."""
    with _importing:
        if module in NAMESPACES and NAMESPACES[module].homes[name] == (module, name):
            return import_module(f"{module}.{name}")
        return getattr(import_module(module), name)


class Namespace:
    """The names in a package's stub. Its methods are the package's `__getattr__` and `__dir__`.

    For a name that the package lacks, `advice` returns text to add to the error's message.
    """

    def __init__(self, package: str, advice: Callable[[str], str] = lambda _: "") -> None:
        self._advice = advice
        self._module = sys.modules[package]
        self.homes: dict[str, Home] = {}
        self.exported: list[str] = []
        """The stub's public names: those that it annotates, or imports in the form `x as x`."""
        stub = Path(self._module.__path__[0], "__init__.pyi")
        for statement in ast.parse(stub.read_bytes()).body:
            match statement:
                case ast.ImportFrom(str(module), names):
                    self.exported += [each.name for each in names if each.asname]
                    if module.startswith(("gpuhal", "numpy")):
                        self.homes |= {each.name: (module, each.name) for each in names}
                case ast.AnnAssign(ast.Name(name)):
                    self.exported.append(name)
        NAMESPACES[package] = self

    def load(self, name: str) -> Any:
        """Import a name, and keep it in the package, so that this is not asked again."""
        if name not in self.homes:
            message = f"module {self._module.__name__!r} has no attribute {name!r}"
            raise AttributeError(message + self._advice(name), name=name, obj=self._module)
        return vars(self._module).setdefault(name, fetch(*self.homes[name]))

    def names(self) -> list[str]:
        """Return the package's names, loaded or not."""
        return sorted({*vars(self._module), *self.exported})


@cache
def load_all() -> None:
    """Import every public name, for code that must know of every op or every kind of pickle."""
    for package in "gpuhal", "gpuhal.ops", "gpuhal.interop":
        for home in NAMESPACES[package].homes.values():
            fetch(*home)
    fetch("gpuhal.numpy.random.generator", "Generator")
    fetch("gpuhal.numpy.random.legacy", "RandomState")
    fetch("gpuhal.numpy.elementwise_kernel", "ElementwiseKernel")
