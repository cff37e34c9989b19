"""The namespace has CuPy's names, each function has a case, and the manual says what is there.

After adding a function or a keyword, rewrite its table with `python -m tests.numpy.test_coverage`.
"""

import importlib
import inspect
import pkgutil
import re
from collections import defaultdict
from pathlib import Path

import numpy
import pytest

import gpuhal.numpy
from gpuhal.dispatch.numpy_calls import parameters_of
from gpuhal.numpy.unsupported import REASONS
from tests.support import ROOT

pytestmark = pytest.mark.host_only

PAGE = ROOT / "docs/numpy.md"
MARK = "<!-- What follows is written by `python -m tests.numpy.test_coverage`. -->\n"
TAKEN_BY_ALL = {"out", "like", "device", "subok", "correction"}


def functions():
    """Return our functions that are also NumPy's, by name."""
    shared = {name: getattr(gpuhal.numpy, name) for name in gpuhal.numpy.__all__}
    return {
        name: value
        for name, value in shared.items()
        if callable(value) and not inspect.isclass(value) and hasattr(numpy, name)
        if value is not getattr(numpy, name)
    }


def families():
    """Return the functions that have cases, each under the file of cases that calls it most."""
    counts = defaultdict(lambda: defaultdict(int))
    for module in pkgutil.iter_modules([Path(__file__).with_name("cases")]):
        for row in importlib.import_module(f"tests.numpy.cases.{module.name}").CASES:
            # A function that only makes another's argument counts for less.
            for inner, name in re.findall(r"([(=] ?)?\bnp\.(\w+)", getattr(row, "code", row)):
                counts[name][module.name] += 0.01 if inner else 1
    ours, found = functions(), defaultdict(list)
    for name, function in ours.items():
        aliases = [name, *(other for other in ours if ours[other] is function)]
        if used := next((counts[each] for each in aliases if each in counts), None):
            found[max(used, key=used.get)].append(name)
    return dict(sorted(found.items()))


def refused(name, function):
    """Return NumPy's optional parameters that one of our functions does not take."""
    if not hasattr(function, "__wrapped__"):
        return []
    known = parameters_of(function.__wrapped__)
    if any(each.kind is each.VAR_KEYWORD for each in known.values()):
        return []
    return [
        each.name
        for each in parameters_of(getattr(numpy, name)).values()
        if each.default is not each.empty and each.kind is not each.POSITIONAL_ONLY
        if each.name not in {*known, *TAKEN_BY_ALL}
    ]


def listed(names):
    return " ".join(f"`{name}`" for name in names)


def tables():
    lines = ["", "| Family | Functions |", "|---|---|"]
    lines += [f"| {name.capitalize()} | {listed(names)} |" for name, names in families().items()]
    lines += ["", "| Function | Keywords that are refused, but for their defaults |", "|---|---|"]
    for name, function in functions().items():
        if keywords := refused(name, function):
            lines.append(f"| `{name}` | {listed(keywords)} |")
    lines += ["", "| NumPy's names that are absent, as in CuPy | Reason |", "|---|---|"]
    for reason in dict.fromkeys(REASONS.values()):
        names = [name for name in REASONS if REASONS[name] == reason]
        lines.append(f"| {listed(names)} | {reason[0].upper()}{reason[1:]} |")
    return "\n".join(lines) + "\n"


def test_every_name_that_cupy_shares_with_numpy_is_there():
    _, names = Path(__file__).with_name("cupy_names.txt").read_text("utf-8").split("\n", 1)
    assert sorted({*names.split()} - {*gpuhal.numpy.__all__}) == []


def test_an_array_has_the_methods_and_attributes_of_numpys():
    assert [n for n in dir(numpy.ndarray) if n[0] != "_" and not hasattr(gpuhal.Array, n)] == []


def test_every_function_has_a_case():
    covered = {name for names in families().values() for name in names}
    assert sorted(functions().keys() - covered) == ["show_config"]  # which describes the library


@pytest.mark.skipif(not numpy.__version__.startswith("2.4."), reason="it has NumPy 2.4's keywords")
def test_the_manuals_table_is_current():
    assert PAGE.read_text("utf-8").partition(MARK)[2] == tables()


if __name__ == "__main__":
    PAGE.write_text(PAGE.read_text("utf-8").partition(MARK)[0] + MARK + tables(), "utf-8")
