"""The docs' examples run, and their table of ops is the resolver's."""

import doctest
import inspect
import re
import runpy
import sys
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest

import gpuhal as gh
from gpuhal import ops
from gpuhal.dispatch import registry
from gpuhal.runtime.device import Device
from gpuhal.runtime.dtypes import DTYPES, like
from tests.support import ROOT

pytestmark = pytest.mark.host_only

MODULES = sorted(name for name in sys.modules if re.match(r"gpuhal\.(?!cli|platf|test)", name))
KINDS = {"b": "bool", "i": "integer", "u": "integer", "f": "float", "c": "complex"}
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.fixture(autouse=True)
def _forget_registered_ops(monkeypatch):
    monkeypatch.setattr(registry, "OPS", dict(registry.all_ops()))


@pytest.mark.parametrize("name", [m for m in MODULES if ">>>" in inspect.getsource(sys.modules[m])])
def test_docstring_examples(name):
    runner = doctest.DocTestRunner()
    for test in doctest.DocTestFinder().find(
        sys.modules[name], globs={"gh": gh, "ops": ops, "np": np}
    ):
        runner.run(test)
    assert (runner.failures, runner.tries > 0) == (0, True)


@pytest.mark.parametrize(
    "module",
    [gh, ops, gh.fft, gh.linalg, gh.random, gh.interop],
    ids=lambda module: module.__name__,
)
def test_every_public_function_has_an_example(module):
    constants = {"bfloat16", "newaxis"}  # which can have no docstring
    public = {name: getattr(module, name) for name in set(module.__all__) - constants}
    assert [name for name, value in public.items() if not value.__doc__] == []
    assert [n for n, f in public.items() if inspect.isfunction(f) and ">>>" not in f.__doc__] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_pages_run_and_their_links_lead_somewhere(page, tmp_path):
    text = page.read_text("utf-8")
    script = tmp_path / "page.py"  # a kernel in Python needs its source
    script.write_text("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), "utf-8")
    runpy.run_path(str(script))
    targets = re.findall(r"\]\((?!http)([^)#]+)", text)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_table_of_ops_is_current(monkeypatch):
    monkeypatch.setattr(registry, "_why_no_library", lambda *_: "")  # which varies by device
    info = gh.device()._info
    narrow = Device("", "", replace(info, capabilities=replace(info.capabilities, float64=False)))
    groups = defaultdict(list)
    for name in sorted(registry.all_ops()):
        verdicts = {dtype: gh.support(name, dtype, narrow).status for dtype in DTYPES}
        kinds = [KINDS[like(d).kind] for d, status in verdicts.items() if status != "unsupported"]
        emulated = [d for d, status in verdicts.items() if status == "emulated"]
        doubles = " and ".join(map(str, emulated)) if len(emulated) < 3 else "all"
        groups[", ".join(dict.fromkeys(kinds)), doubles or "none"].append(f"`{name}`")
    rows = [["Ops", "Dtypes", "Emulated without float64"], ["---"] * 3]
    rows += ([" ".join(names), *key] for key, names in sorted(groups.items()))
    table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    assert (ROOT / "docs/arrays.md").read_text("utf-8").endswith(table), table
