"""The walk "Adding a platform" in docs/extending.md, followed by the package in toy/."""

import os
import sys
import tomllib
from pathlib import Path

import pytest

from tests.support import ROOT, run_python

pytestmark = pytest.mark.host_only

TOY = Path(__file__).with_name("toy")


@pytest.fixture
def installed(tmp_path):
    """The variables of a process that sees the package as it would after `pip install`."""
    project = tomllib.loads((TOY / "pyproject.toml").read_text())["project"]
    info = tmp_path / "gpuhal_toy-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Name: {project['name']}\nVersion: {project['version']}\n")
    ((group, entries),) = project["entry-points"].items()
    lines = [f"[{group}]", *(f"{name} = {module}" for name, module in entries.items())]
    (info / "entry_points.txt").write_text("\n".join(lines))
    return {"PYTHONPATH": os.pathsep.join(map(str, [ROOT, TOY, tmp_path, *sys.path]))}


def passes(installed, *files):
    code = "import sys, pytest; sys.exit(pytest.main(sys.argv[1:]))"
    marks = "not host_only and not large"
    options = ["-q", "-p", "no:cacheprovider", "-m", marks, "--gpuhal-device", "toy"]
    child = run_python(code, *options, *(ROOT / "tests" / file for file in files), env=installed)
    assert child.returncode == 0, child.stdout + child.stderr


def test_it_passes_the_driver_suite(installed):
    passes(installed, "platforms/test_driver.py")


def test_ops_run_on_it_with_no_other_platform(installed):
    code = """
    import sys
    sys.modules["pyopencl"] = sys.modules["cupy"] = None
    import gpuhal as gh
    x = gh.ops.scatter(gh.zeros(3, "float32"), [2, 0, 2], [1, 2, 3], op="add")
    print(x.device.spec, x.numpy(), gh.sum(x).item())
    """
    child = run_python(code, env=installed | {"GPUHAL_DEVICE": ""})
    assert child.stdout == "toy:0 [2. 0. 4.] 6.0\n", child.stderr


@pytest.mark.stress
def test_it_passes_the_dialects_tests_and_the_smoke_test(installed):
    passes(installed, "kernels/test_dialect.py")
    child = run_python("from gpuhal import cli; cli.main()", "smoke", "--device=toy", env=installed)
    assert child.returncode == 0, child.stdout + child.stderr
