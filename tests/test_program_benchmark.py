"""The benchmark's whole programs give NumPy's results with only the import changed."""

import subprocess
import sys

import numpy as np
import pytest

from benchmarks.programs import catalog
from benchmarks.programs.__main__ import agree
from benchmarks.programs.timing import Gpuhal, Library, Planned
from tests.support import ROOT

NAMES = [program.name for program in catalog.own()]
CHEAP = "diffusion", "life"


def after_two_steps(library, program, inputs):
    step, state = library.step(program), [library.upload(x) for x in inputs]
    return [library.download(x) for x in step(*step(*state))]


@pytest.mark.parametrize("library", [Gpuhal, Planned])
@pytest.mark.parametrize(
    "name", [x if x in CHEAP else pytest.param(x, marks=pytest.mark.stress) for x in NAMES]
)
def test_a_program_gives_numpys_results(name, library, device):
    if library is Planned and not device.capabilities.float64:
        pytest.skip("a plan cannot hold emulated float64 arithmetic")
    program = next(each for each in catalog.own(scale=0.001) if each.name == name)
    inputs = program.inputs()
    got, want = (after_two_steps(each(), program, inputs) for each in (library, Library))
    for ours, numpys in zip(got, want, strict=True):
        tolerance = 1e-5 if numpys.dtype == np.float32 else 1e-12
        np.testing.assert_allclose(ours, numpys, rtol=tolerance, atol=tolerance, strict=True)


@pytest.mark.host_only
def test_the_command_measures_each_library_in_a_process_of_its_own():
    options = "--only diffusion --libraries gpuhal --scale 0.001 --rounds 1 --keep-caches"
    command = [sys.executable, "-m", "benchmarks.programs", *options.split()]
    child = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert child.returncode == 0, child.stdout + child.stderr
    assert "x of 1" in child.stdout


@pytest.mark.host_only
def test_a_wrong_or_missing_result_is_noticed():
    want = [np.arange(1.0, 9), np.arange(3)]
    assert agree([want[0] * (1 + 1e-12), want[1]], want)
    assert not agree([want[0] * (1 + 1e-6), want[1]], want)
    assert not agree([want[0] * np.nan, want[1]], want)
    assert not agree([want[0], want[1] + 1], want)
    assert not agree([want[0][None], want[1]], want)
    assert not agree(want[:1], want)
