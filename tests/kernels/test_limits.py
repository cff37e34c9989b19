"""What is absurd gets a short refusal that states the limit, and what is at the limit works."""

import functools

import numpy as np
import pytest

import gpuhal as gh
from gpuhal.kernels.source import MAX_SOURCE_CHARACTERS
from tests.support import run_python

EMPTY = "HAL_KERNEL void f(HAL_GLOBAL T *x) {}\n"
FILL = gh.Kernel("HAL_KERNEL void fill(HAL_GLOBAL i32 *x, i64 n) { HAL_FOR(i, n) x[i] = 1; }")


def refused(words, action):
    with pytest.raises((ValueError, TypeError, gh.UnsupportedError), match=words) as caught:
        action()
    assert len(str(caught.value)) < 500


@pytest.mark.host_only
@pytest.mark.parametrize(
    ("source", "words"),
    [
        (" " * 2**20 + EMPTY, "limit of 1048576 characters"),
        (EMPTY.replace(" f", " " + "f" * 201), "limit of 200 characters"),
        (EMPTY.replace("*x", "*" + "x" * 201), "limit of 200 characters"),
        (f"HAL_KERNEL void f({', '.join(f'i32 p{n}' for n in range(65))}) {{}}", "more than 64"),
        ("".join(EMPTY.replace(" f", f" f{n}") for n in range(999)), "f19 and 979 more"),
    ],
    ids=["source", "name", "parameter's name", "parameters", "kernels"],
)
def test_sources(source, words):
    refused(words, lambda: gh.Kernel(source))


@pytest.mark.host_only
@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('#include "0.h"\n', "more than 16 deep"),
        ('#include "{}.h"\n' * 10, "limit of 1024 includes"),
        (" " * 10**5 + '\n#include "{}.h"\n' * 2, "limit of 1048576 characters"),
    ],
    ids=["endless", "many", "long"],
)
def test_includes(tmp_path, text, words):
    for level in range(15):
        (tmp_path / f"{level}.h").write_text(text.replace("{}", str(level + 1)) * (level < 14))
    refused(words, lambda: gh.Kernel.from_file(tmp_path / "0.h"))


@pytest.mark.host_only
def test_a_huge_file_is_not_read_to_its_end(tmp_path):
    with (tmp_path / "data.bin").open("wb") as file:
        file.truncate(1 << 36)  # a hole, which takes no room
    refused("limit of 1048576 characters", lambda: gh.Kernel.from_file(tmp_path / "data.bin"))


@pytest.mark.host_only
@pytest.mark.stress
def test_long_sources_are_read_in_one_pass():
    """A parser that went back over its input would run out of time on some of these."""
    code = """
    import contextlib, sys, gpuhal as gh
    kernel, most, *units = sys.argv[1:]
    for unit in units:
        run = unit * ((int(most) - 100) // len(unit))
        for source in run + kernel, "#" + run + "\\n" + kernel, kernel.replace("*x", run):
            with contextlib.suppress(ValueError):
                gh.Kernel(source, name="f")
    """
    units = [" ", "\n", "a ", "/*\n*/", "/* ", '"\\', "\\ ", "\\\n", "#   ", "typedef "]
    units += ["#ifndef ", "HAL_KERNEL void g(){", "HAL_KERNEL void g(){}", "HAL_KERNEL void "]
    units += ["#define a(x) a(x) a(\n", "a(){}", "a=", "if(a)", "{", "struct a{};", "long "]
    child = run_python(code, EMPTY, MAX_SOURCE_CHARACTERS // 2, *units, timeout=120)
    assert (child.returncode, child.stderr) == (0, "")


def test_the_longest_name_runs():
    out = gh.empty(1, "int32")
    gh.Kernel(f"HAL_KERNEL void {'f' * 200}(HAL_GLOBAL i32 *x) {{ *x = 5; }}")(out, size=1)
    assert out.item() == 5


@pytest.mark.parametrize(
    ("length", "words"),
    [("0", "from 1 to 65536"), ("9" * 30, "from 1 to 65536"), ("65536", "arguments take")],
)
def test_tables(length, words):
    kernel = gh.Kernel(f"HAL_KERNEL void f(i64 table[{length}]) {{}}")
    refused(words, lambda: kernel([1] * 65536, size=1))


@pytest.mark.parametrize(
    ("launch", "words"),
    [
        ({"size": 2**63}, r"size must be below 2\^63"),
        ({"size": -(2**20000)}, r"size must be below 2\^63"),
        ({"size": [1] * 10**5}, "size must be an int"),
        ({"grid": range(10**12), "block": 1}, "one to three sizes"),
        ({"grid": "9" * 10**5, "block": 1}, "up to three ints"),
        ({"grid": 2**62, "block": 1}, "above this device's limits"),
        ({"grid": 1, "block": (2**32, 2**32, 1)}, "outside this kernel's limits"),
    ],
    ids=range(7),
)
def test_launch_sizes(launch, words):
    x = gh.empty(1, "int32")
    refused(words, lambda: FILL(x, 1, **launch))


@pytest.mark.parametrize(
    ("action", "words"),
    [
        (lambda x: gh.empty((2**62, 2**62)), r"2\^59"),
        (lambda x: gh.empty((2**62, 2**62, 0)), r"2\^59"),
        (lambda x: gh.broadcast_to(x, (2**32, 2**32)), r"2\^59"),
        (lambda x: gh.tile(x, (2**62,)), r"2\^59"),
        (lambda x: gh.random.Generator(0).uniform((2**32, 2**32)), r"2\^59"),
        (lambda x: gh.pinned_empty((2**32, 2**32), "uint8"), r"2\^59"),
        (lambda x: gh.zeros((1,) * 10**5), "limit of 32"),
        (lambda x: gh.asarray(np.zeros((1,) * 33)), "limit of 32"),
        (lambda x: x.reshape((1,) * 33), "limit of 32"),
        (lambda x: x[(None,) * 32], "limit of 32"),
        (lambda x: gh.zeros(range(10**15)), "limit of 32"),
        (lambda x: gh.asarray(functools.reduce(lambda a, _: [a], range(5000), [0])), "deep"),
    ],
    ids=range(12),
)
def test_shapes_and_ranks(action, words):
    refused(words, lambda: action(gh.empty(1, "float32")))
