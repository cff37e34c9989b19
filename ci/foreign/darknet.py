"""Darknet's CUDA C kernels, unchanged, from a checkout of pjreddie/darknet.

    python -m ci.foreign.darknet CHECKOUT

It runs each kernel on the OpenCL CPU device. The oracle is g++'s own preprocessing and build of
the kernel as a host function, which is called once for each thread. It exits with 1 below 80%.
"""

import argparse
import ctypes
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import gpuhal as gh

LEAST_SHARE = 0.8
BLOCK = 512  # Darknet's own, which its reductions count on
ELEMENTS = 4096

# Sizes that fit together in every kernel: two images of two channels, each of 4 x 4.
INTEGERS = {
    **dict.fromkeys(["n", "N"], 64),
    **dict.fromkeys(
        ["batch", "c", "c1", "c2", "minc", "in_c", "filters", "layers", "groups", "B"], 2
    ),
    **dict.fromkeys(["w", "h", "w1", "h1", "w2", "h2", "minw", "minh", "in_w", "in_h", "s"], 4),
    **dict.fromkeys(["width", "height", "crop_width", "crop_height", "NX", "NY"], 4),
    **dict.fromkeys(["size", "ksize", "height_col", "width_col"], 3),
    **dict.fromkeys(["spatial", "batch_offset"], 16),
    **dict.fromkeys(["OFFX", "OFFY", "pad"], 0),
}
OWN_INTEGERS = {
    "activate_array_kernel": {"a": 6},
    "gradient_array_kernel": {"a": 6},
    "binary_gradient_array_kernel": {"n": 2},  # more of its threads would race
    "col2im_gpu_kernel": {"n": 32, "height_col": 2, "width_col": 2},
    "im2col_gpu_kernel": {"n": 8, "height_col": 2, "width_col": 2},
    "softmax_kernel": {"n": 8, "group_offset": 8},
    "softmax_tree_kernel": {"spatial": 2, "stride": 64},
    "shortcut_kernel": {"size": 64},
}
OWN_ARRAYS = {"group_size": lambda k: k * 0 + 4, "group_offset": lambda k: k * 4}
# These give each of two filters a block.
OWN_GRIDS = re.compile(r"fast_\w+|backward_(bias|scale)_kernel")

HOST = """
#include <algorithm>
#include <atomic>
#include <barrier>
#include <cmath>
#include <thread>
#include <vector>
using std::abs, std::max, std::min;
struct Axes { unsigned x, y, z; };
static thread_local Axes threadIdx, blockIdx;
static Axes blockDim, gridDim;
static std::barrier<> *meeting;
struct float3 { float x, y, z; };
static float3 make_float3(float x, float y, float z) { return {x, y, z}; }
static float atomicAdd(float *p, float x) { return std::atomic_ref(*p).fetch_add(x); }
#define __device__
#define __global__
#define __shared__ static
#define __syncthreads() meeting->arrive_and_wait()
static void launch(unsigned blocks, unsigned threads, bool together, auto kernel) {
    gridDim = {blocks, 1, 1}, blockDim = {threads, 1, 1};
    std::barrier<> all(threads);
    meeting = &all;
    for (unsigned b = 0; b < blocks; ++b) {
        std::vector<std::jthread> running;
        for (unsigned t = 0; t < threads; ++t) {
            auto run = [=] { blockIdx = {b, 0, 0}, threadIdx = {t, 0, 0}, kernel(); };
            if (together) running.emplace_back(run); else run();
        }
    }
}
"""
_FUNCTION = re.compile(r"^(__global__|__device__)[^(]*?(\w+)\s*\(([^)]*)\)\s*\{", re.MULTILINE)


def functions(text):
    """Yield the match of each device function's head, and its whole text."""
    text = re.sub(r"/\*.*?\*/|//[^\n]*", "", text, flags=re.DOTALL)
    for head in _FUNCTION.finditer(text):
        depth, end = 1, head.end()
        while depth:
            depth, end = depth + (text[end] == "{") - (text[end] == "}"), end + 1
        yield head, text[head.start() : end]


def parameters(head):
    return [re.fullmatch(r"\s*(.*?)(\w+)\s*", each).groups() for each in head[3].split(",")]


def host_library(checkout, files, folder):
    """Build every kernel for the host, with a launcher `run_NAME` for each."""
    found = [each for file in files for each in functions(file.read_text("utf-8"))]
    pieces = [HOST, f'#include "darknet.h"\n#define BLOCK {BLOCK}', *(text for _, text in found)]
    for head, text in found:
        if head[1] == "__global__":
            call = f"{head[2]}({', '.join(name for _, name in parameters(head))});"
            launch = f"launch(blocks_, BLOCK, {int('__syncthreads' in text)}, [=] {{ {call} }});"
            pieces.append(f'extern "C" void run_{head[2]}(int blocks_, {head[3]}) {{ {launch} }}')
    (source := folder / "host.cpp").write_text("\n".join(pieces))
    options = ["-std=c++20", "-w", "-shared", "-fPIC", "-pthread", f"-I{checkout / 'include'}"]
    subprocess.run(["g++", *options, source, "-o", folder / "host.so"], check=True)
    return ctypes.CDLL(str(folder / "host.so"))


def arguments_for(head):
    random = np.random.default_rng(0)
    for kind, name in parameters(head):
        if "*" in kind and "int" in kind:
            yield OWN_ARRAYS.get(name, lambda k: k)(np.arange(ELEMENTS, dtype=np.int32))
        elif "*" in kind:  # eighths, so that some equal a scalar
            yield random.integers(1, 8, ELEMENTS).astype(np.float32) / 8
        elif "float" in kind:
            yield 0.5
        else:
            yield (INTEGERS | OWN_INTEGERS.get(head[2], {})).get(name, 1)


def as_c(value):
    if isinstance(value, np.ndarray):
        return ctypes.c_void_p(value.ctypes.data)
    return ctypes.c_float(value) if isinstance(value, float) else ctypes.c_long(value)


def run(checkout, file, head, library):
    name, arguments = head[2], [*arguments_for(head)]
    blocks = 2 if OWN_GRIDS.fullmatch(name) else 1
    ours = [gh.asarray(x, device="cpu") if isinstance(x, np.ndarray) else x for x in arguments]
    kernel = gh.Kernel.from_file(
        file, name=name, defines={"GPU": 1}, include_dirs=[checkout / "include"]
    )
    kernel(*ours, grid=blocks, block=BLOCK)
    library[f"run_{name}"](blocks, *map(as_c, arguments))
    assert not all(map(np.array_equal, arguments, arguments_for(head))), "it had nothing to do"
    for result, wanted in zip(ours, arguments, strict=True):
        if isinstance(result, gh.Array):
            np.testing.assert_allclose(result.numpy(), wanted, rtol=1e-5, atol=1e-6)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--only", nargs="+", help="the names of kernels")
    options = parser.parse_args()
    files = sorted(options.checkout.glob("src/*.cu"))
    agreed = total = 0
    with tempfile.TemporaryDirectory() as folder:
        library = host_library(options.checkout, files, Path(folder))
        for file in files:
            for head, _ in functions(file.read_text("utf-8")):
                if head[1] != "__global__" or head[2] not in (options.only or [head[2]]):
                    continue
                total += 1
                try:
                    run(options.checkout, file, head, library)
                except (AssertionError, gh.UnsupportedError, gh.CompileError, ValueError) as error:
                    print(f"{file.name} {head[2]}: {str(error)[:600]}", flush=True)
                else:
                    agreed += 1
    print(f"{agreed} of {total} kernels run on OpenCL with the results of g++")
    return agreed < LEAST_SHARE * total or not total


if __name__ == "__main__":
    sys.exit(main())
