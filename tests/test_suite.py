"""Checks on the suite itself."""

import re
import tomllib

import pytest

import gpuhal as gh
from tests import vectors
from tests.support import ROOT
from tests.vectors.differences import DIFFERENCES


@pytest.mark.parametrize("unused", [0])
def test_a_test_that_names_no_device_runs_on_the_one_in_its_id(request, unused):
    assert gh.device() is gh.device(request.node.callspec.params.get("gpuhal_device"))


@pytest.mark.host_only
def test_every_listed_difference_is_a_record():
    families = [file.stem for file in (ROOT / "tests/vectors").glob("*.json")]
    ids = [case.id for family in families for case in vectors.records(family)]
    assert [p for p in DIFFERENCES if not any(re.fullmatch(p, each) for each in ids)] == []


@pytest.mark.host_only
def test_every_folder_of_code_is_packaged():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]
    folders = {
        ".".join([*package, *file.parent.relative_to(ROOT / package[-1]).parts])
        for package in (["gpuhal"], ["gpuhal", "ops"], ["gpuhal", "platforms"])
        for file in (ROOT / package[-1]).rglob("*")
        if file.suffix in (".py", ".h")
    }
    assert set(listed["packages"]) == folders
