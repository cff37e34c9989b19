"""The derived set, tried end to end on a small suite in a copy of the checkout's layout."""

import os
import shutil
import subprocess
import sys

import pytest

from ci import record

SUITE = """
import pytest
import gpuhal as gh
from gpuhal import ops

pytestmark = pytest.mark.usefixtures("gpuhal_device")

@pytest.mark.parametrize("repeats", [100, 1])
@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_dense(dtype, repeats):
    for _ in range(repeats):
        ops.snapshot(gh.empty(64, dtype))

def test_strided():
    ops.snapshot(gh.empty(64, "uint8")[::2])

@pytest.mark.large
def test_large():
    ops.snapshot(gh.empty(64, "int64"))

def test_no_launch():
    pass
"""
RECORD = ("--record-launches", "--gpuhal-device=cpu", "--gpuhal-device=cpu/gpu-shape")


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    root = tmp_path_factory.mktemp("checkout")
    (root / "ci").mkdir()
    (root / "tests" / "runtime").mkdir(parents=True)
    for name in "ci/derived.py", "ci/record.py", "pyproject.toml":
        shutil.copy(record.ROOT / name, root / name)
    (root / "gpuhal").symlink_to(record.ROOT / "gpuhal")
    (root / "tests" / "test_small.py").write_text(SUITE)
    (root / "tests" / "runtime" / "test_kept.py").write_text("def test_always(): pass")
    assert "recorded 4 programs, launched by 6 tests" in run(root, *RECORD, "-n2")
    return root


@pytest.fixture
def checkout(recorded, tmp_path):
    return shutil.copytree(recorded, tmp_path / "copy", symlinks=True)


def run(root, *arguments, **variables):
    ours = {name: value for name, value in os.environ.items() if not name.startswith("GPUHAL_CI_")}
    ours["GPUHAL_COMPILE"] = "wait"  # as in the real suite
    command = [sys.executable, "-m", "pytest", "-p", "ci.derived", *arguments]
    child = subprocess.run(command, cwd=root, env=ours | variables, capture_output=True, text=True)
    return child.stdout + child.stderr


def selected(root, *arguments, **variables):
    output = run(root, "--derived", "--collect-only", "-q", *arguments, **variables)
    return {line.partition("::")[2] for line in output.splitlines() if "::" in line}


def test_the_cheapest_test_of_each_width_and_layout_is_kept_on_any_device(checkout):
    assert selected(checkout) == {
        *("test_dense[uint8-1]", "test_dense[float32-1]", "test_strided", "test_always")
    }
    assert len(selected(checkout, "--gpuhal-device=hip:1")) == 4


def test_a_run_says_what_it_left_out(checkout):
    output = run(checkout, "--derived", "--gpuhal-device=cpu/gpu-shape")
    assert "4 passed" in output
    assert "elementwise_contiguous out0 of 8 bytes" in output


def test_everything_needs_no_record_and_still_leaves_out_large_tests(checkout):
    shutil.rmtree(checkout / ".cache")
    assert record.COMMAND in run(checkout, "--derived")
    kept = selected(checkout, GPUHAL_CI_EVERYTHING="1")
    assert len(kept) == 7
    assert "test_large" not in kept


def test_a_stale_record_is_refused(checkout):
    (checkout / "tests" / "test_new.py").write_text("def test_new(): pass")
    assert record.COMMAND in run(checkout, "--derived")
    assert len(selected(checkout, GPUHAL_CI_ALLOW_STALE="1")) == 4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((*RECORD, "-k", "strided"), "needs the whole suite"),
        ((*RECORD, "tests/runtime"), "needs the whole suite"),
        ((*RECORD, "-x"), "cut short"),
        (RECORD[:2], "nothing ran in the GPU shape"),
    ],
)
def test_part_of_the_suite_makes_no_record(checkout, arguments, message):
    shutil.rmtree(checkout / ".cache")
    (checkout / "tests" / "test_failing.py").write_text("def test_failing(): assert False")
    assert message in run(checkout, *arguments)
    assert not (checkout / ".cache").exists()


def test_a_cover_drops_a_pick_that_later_ones_make_needless():
    offers = {"middle": set("bcde"), "left": set("abc"), "right": set("def")}
    assert sorted(record.cover(offers, lambda name, picked: 1)) == ["left", "right"]
