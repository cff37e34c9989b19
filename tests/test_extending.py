"""The walk "Adding an op" in docs/extending.md, followed to the letter."""

import re
import runpy

import pytest

import gpuhal as gh
from gpuhal.dispatch import registry
from tests.support import ROOT, assert_same_bits, sample


@pytest.fixture
def pair_sums(tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "OPS", dict(registry.all_ops()))
    page = (ROOT / "docs/extending.md").read_text("utf-8")
    for language, name in ("c", "pair_sums.h"), ("py", "pair_sums.py"):
        (text,) = re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)
        (tmp_path / name).write_text(text)
    return runpy.run_path(str(tmp_path / "pair_sums.py"))["pair_sums"]


@pytest.mark.parametrize("mode", ["error", "force"])
def test_it_takes_any_layout_natively_and_on_the_host(pair_sums, mode):
    host = sample(301, "float32")
    x = gh.asarray(host)
    with gh.emulation(mode):
        assert pair_sums(x[:0]).shape == (0,)
        assert_same_bits(pair_sums(x[::3]), host[:-3:3] + host[3::3])
        assert_same_bits(pair_sums(x, out=x[:0:-1]), host[:-1] + host[1:])


def test_it_is_known_to_the_registry_and_to_plans(pair_sums):
    assert gh.support("pair_sums", "float32").status == "native"
    planned = gh.plan(pair_sums, gh.zeros(3, "float32"))
    assert planned(gh.asarray([1, 2, 4], dtype="float32")).numpy().tolist() == [3, 6]
