"""A kernel's function as plain data: its source, and what it captures at that moment."""

from importlib import import_module
from types import FunctionType, ModuleType
from typing import Any

from gpuhal.transforms.python_kernels.arguments import captured_by, defaults_of, is_users
from gpuhal.transforms.python_kernels.emulation import function_with
from gpuhal.transforms.python_kernels.indices import parallel
from gpuhal.transforms.python_kernels.source import interned, source_of


def saved(value: Any) -> tuple[str, Any]:
    """Return a function, or something that one captures, as a tag and data."""
    if value is parallel:
        return "parallel", None
    if isinstance(value, ModuleType):
        return "module", value.__name__
    if not is_users(value):
        return "value", value
    source = source_of(value.__code__)
    return "function", {
        "source": (source.text, source.file, source.first_line),
        "captured": {path: saved(each) for path, each in captured_by(value).items()},
        "defaults": {name: saved(each) for name, each in defaults_of(value).items()},
    }


def restored(tag: str, data: Any) -> Any:
    """Undo `saved`."""
    if tag == "function":
        return _function(**data)
    if tag == "module":
        return import_module(data)
    return parallel if tag == "parallel" else data


def _function(source: Any, captured: Any, defaults: Any) -> FunctionType:
    own = {path: restored(*each) for path, each in captured.items()}
    return function_with(interned(*source), own, {n: restored(*x) for n, x in defaults.items()})
