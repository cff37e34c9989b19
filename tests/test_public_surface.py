"""What has been released keeps working, so any change to the public surface must be deliberate.

After adding to it, run `python -m tests.test_public_surface`, and check that no line is lost.
"""

import importlib
import inspect
from pathlib import Path

import pytest

from gpuhal import cli

pytestmark = pytest.mark.host_only

PINNED = Path(__file__).with_name("public_surface.txt")
MODULES = ["", ".ops", ".random", ".interop", ".fft", ".linalg", ".dask", ".testing", ".hal"]
MODULES += [
    ".numpy",
    ".numpy.fft",
    ".numpy.linalg",
    ".numpy.random",
    ".numpy.cuda",
    ".numpy.testing",
]
# Methods that Python writes, which vary with its version, and constructors that are only ours.
GENERATED = "annotate_func del delattr eq getnewargs hash new replace repr setattr subclasshook"
NOISE = {f"__{name}__" for name in GENERATED.split()}
MADE_BY_US = {"Device", "Event", "Plan"}


def signature(function):
    whole = inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in whole.parameters.values()]
    return str(whole.replace(parameters=bare, return_annotation=whole.empty))


def members(kind):
    ours = [base for base in kind.__mro__ if base.__module__.startswith("gpuhal")]
    names = {name for base in ours for name in (*vars(base), *inspect.get_annotations(base))}
    for name in sorted(names - NOISE - ({"__init__"} if kind.__name__ in MADE_BY_US else set())):
        value = inspect.getattr_static(kind, name, None)
        function = getattr(value, "__func__", value)
        if inspect.isfunction(function) and (name[0] != "_" or name.endswith("__")):
            if function.__module__ != "typing":
                yield name + signature(function)
        elif name[0] != "_":
            yield name


def surface():
    for suffix in MODULES:
        module = importlib.import_module(f"gpuhal{suffix}")
        for name in sorted(module.__all__):
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            if suffix.startswith(".numpy"):  # these have the signatures of the installed NumPy
                yield path
                continue
            yield path + (signature(value) if inspect.isfunction(value) else "")
            if inspect.isclass(value):
                yield from (f"{path}.{member}" for member in members(value))
    commands = next(a for a in cli._parser()._actions if isinstance(a.choices, dict)).choices
    for name, command in commands.items():
        yield " ".join(
            ["gpuhal", name, *(flag for a in command._actions for flag in a.option_strings)]
        )


def test_names_and_signatures_are_the_pinned_ones():
    assert list(surface()) == PINNED.read_text("utf-8").splitlines()


@pytest.mark.parametrize("suffix", MODULES[:4])
def test_a_namespace_exposes_nothing_that_it_does_not_list(suffix):
    module = importlib.import_module(f"gpuhal{suffix}")
    shown = {name for name, value in vars(module).items() if not inspect.ismodule(value)}
    assert {name for name in shown if name[0] != "_"} <= set(module.__all__)


if __name__ == "__main__":
    PINNED.write_text("".join(f"{line}\n" for line in surface()), "utf-8")
