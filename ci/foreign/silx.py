"""silx's OpenCL kernels, unchanged, from a checkout of silx-kit/silx.

    python -m ci.foreign.silx CHECKOUT compile cuda sm_90
    python -m ci.foreign.silx CHECKOUT compile hip gfx942
    python -m ci.simulator cuda -- python -m ci.foreign.silx CHECKOUT run cuda

`compile` uses the vendor's real compiler. `run` compares a device with PyOpenCL's own build and
launch of the same source on the CPU. Each exits with 1 below its target.
"""

import argparse
import re
import sys
from functools import partial
from pathlib import Path

import numpy as np

import gpuhal as gh
from gpuhal.dispatch.user_kernel import read_source
from gpuhal.kernels import signature
from gpuhal.kernels.source import line_directive
from gpuhal.kernels.user.definition import Call
from gpuhal.kernels.user.foreign.reading import kernel_names
from gpuhal.runtime import platforms

LEAST_COMPILED = 95
KERNELS_AT_ONCE = 12

# The options and the earlier files with which silx's own Python builds each file.
DEFINES = {
    "convolution": {"USED_CONV_MODE": 0},
    "convolution_textures": {"USED_CONV_MODE": 0, "IMAGE_DIMS": 3, "FILTER_DIMS": 3},
    "medfilt": {"NIMAGE": 1024},
    "preprocess": {"NIMAGE": 1024},
    "sparse": {"IMAGE_WIDTH": 64, "DTYPE": "float", "IDX_DTYPE": "int"},
    "image": {"NB_COLOR": 1},
    "sift": {"WORKGROUP_SIZE": 128},
}
PRECEDED_BY = {"medfilt": ["preprocess", "bitonic"], "sift": ["sift/sift"]}
# The textures' kernels are each under an #if of the dimensions, and one choice does not show all.
KERNELS_IN_ALL = 104


class Checkout:
    def __init__(self, path):
        self.folder = Path(path, "src/silx/resources/opencl")

    def files(self):
        paths = sorted(self.folder.rglob("*.cl"))
        return [each.relative_to(self.folder).with_suffix("").as_posix() for each in paths]

    def text(self, file):
        """As silx reads a file: without its includes, which are there for an editor."""
        lines = (self.folder / f"{file}.cl").read_text("utf-8").splitlines(keepends=True)
        return "".join(each for each in lines if not each.startswith("#include "))

    def program(self, file):
        family = file.partition("/")[0]
        text = "\n".join(map(self.text, [*PRECEDED_BY.get(family, []), file]))
        return text, DEFINES.get(family, {})

    def kernels(self, file):
        text = read_source(self.text(file), None, self.program(file)[1], ())
        return kernel_names(text) if text.startswith("#pragma gpuhal") else []

    def kernel(self, file, name):
        text, defines = self.program(file)
        return gh.Kernel(text, name=name, defines=defines)


def joined(kernels, target):
    """Return one source with each kernel's program in a namespace: hiprtc is slow to start."""
    pieces = []
    for number, kernel in enumerate(kernels):
        whole = kernel._definition.program(Call()).source(target.compiler, target.capabilities)
        shared, mark, own = whole.partition(line_directive(1, "defines"))
        symbol = signature.symbol(kernel.name)
        macros = {symbol, *re.findall(r"^#define (\w+)", own, re.MULTILINE)}
        pieces += [shared] * (not number)
        pieces += [
            f"namespace k{number} {{",
            f"#define {symbol} {symbol}_{number}",
            mark + own,
            "}",
        ]
        pieces += [f"#undef {name}" for name in sorted(macros)]
    return "\n".join(pieces)


def compile_all(checkout, platform, arch, only):
    def attempt(what, work):
        try:
            return work()
        except (gh.UnsupportedError, gh.CompileError, ValueError) as error:
            print(f"{what}: {type(error).__name__}: {str(error)[:900]}", flush=True)

    names = [(file, name) for file in only or checkout.files() for name in checkout.kernels(file)]
    read = (attempt(" ".join(each), partial(checkout.kernel, *each)) for each in names)
    kernels, compiled = [each for each in read if each], 0
    target = platforms.load(platform).target(arch)
    for start in range(0, len(kernels), KERNELS_AT_ONCE):
        batch = kernels[start : start + KERNELS_AT_ONCE]
        if attempt("a batch", partial(target.compiler.compile, joined(batch, target))):
            compiled += len(batch)
        else:
            logs = [attempt(each.name, partial(each.check, platform, arch)) for each in batch]
            compiled += sum(each is not None for each in logs)
        print(f"{compiled} so far", flush=True)
    print(f"{compiled} of {KERNELS_IN_ALL} kernels compile for {platform} {arch}")
    return compiled >= LEAST_COMPILED


def launches():
    """Yield a file, a kernel, its arguments, and the launch's size and block."""
    random = np.random.default_rng(0)
    i32, f32, local = np.int32, np.float32, gh.LocalMemory

    def noise(count, dtype=f32, scale=1):
        return (random.random(count) * scale).astype(dtype)

    def ints(*values):
        return [*map(i32, values)]

    def pair(x, y):
        return (i32(x), i32(y))

    yield "addition", "addition", [noise(99), noise(99), noise(99), i32(99)], (99,), None
    copy = [noise(256), noise(256), *ints(16, 16), pair(1, 2), pair(3, 0), pair(8, 4)]
    yield "array_utils", "cpy2d", copy, (8, 4), None
    product = [noise(256), noise(32), *ints(16, 8)]
    yield "array_utils", "inplace_complex_mul_2Dby1D", product, (16, 8), None
    for name in "bsort_all", "bsort_book", "bsort_file":
        yield "bitonic", name, [noise(256), local(1024)], (32,), (32,)
    # One row, since between two rows its threads race, which the simulator reports.
    median = [noise(16), noise(16), local(256), *ints(1, 1, 1, 16)]
    yield "medfilt", "medfilt2d", median, (8, 16), (8, 1)
    volume = [noise(512), noise(512), noise(27), *ints(3, 3, 3, 8, 8, 8)]
    yield "convolution", "convol_3D_XYZ", volume, (8, 8, 8), None
    yield "linalg", "kern_gradient2D", [noise(128), noise(256), *ints(16, 8)], (16, 8), None
    cast = [noise(128, np.uint8, 256).view(np.int8), noise(128), *ints(16, 8)]
    yield "image/cast", "s8_to_float", cast, (16, 8), None
    extremes = [noise(1000), noise(8), i32(1000), local(256)]
    yield "image/max_min", "max_min_reduction_stage1", extremes, (128,), (32,)
    yield (
        "sift/gaussian",
        "gaussian",
        [noise(15), f32(2), i32(15), local(64), local(64)],
        (16,),
        (16,),
    )
    slopes = [noise(128), noise(128), noise(128), *ints(16, 8)]
    yield "sift/image", "compute_gradient_orientation", slopes, (16, 8), None
    limits = [np.array([each], f32) for each in (0.1, 0.9, 255)]
    yield "sift/preprocess", "normalizes", [noise(128), *limits, *ints(16, 8)], (16, 8), None
    extremes = [noise(1024), i32(1024), noise(1), noise(1)]
    yield "sift/reductions", "max_min_vec16", extremes, (1,), (1,)
    keypoints = [noise(4 * 144, np.uint8, 256), f32(1.5), np.uint8(7), i32(4)]
    yield "sift/memset", "memset_kp", keypoints, (4,), None
    turn = [np.array([0.9, 0.1, -0.1, 0.9], f32), np.array([0.3, 0.7], f32)]
    # It reads a row beyond its image, and then discards those values.
    warp = [noise(288), noise(256), *turn, *ints(16, 16, 16, 16), f32(0), i32(1)]
    yield "sift/transform", "transform", warp, (16, 16), None


def with_pyopencl(text, defines, name, arguments, size, block):
    import pyopencl as cl

    devices = (x for each in cl.get_platforms() for x in each.get_devices())
    context = cl.Context([next(x for x in devices if "Portable" in x.platform.name)])
    queue = cl.CommandQueue(context)

    def passed(value):
        if isinstance(value, np.ndarray):
            return cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=value)
        if isinstance(value, gh.LocalMemory):
            return cl.LocalMemory(value.nbytes)
        return np.array(value).tobytes()

    options = ["-w", *(f"-D{key}={value}" for key, value in defines.items())]
    values = [*map(passed, arguments)]
    cl.Kernel(cl.Program(context, text).build(options), name)(queue, size, block, *values)
    for given, buffer in zip(arguments, values, strict=True):
        if isinstance(given, np.ndarray):
            cl.enqueue_copy(queue, result := np.empty_like(given), buffer)
            yield result


def run_all(checkout, device, only):
    agreed = total = 0
    for file, name, arguments, size, block in launches():
        if only and file not in only:
            continue
        ours = [gh.asarray(x, device=device) if isinstance(x, np.ndarray) else x for x in arguments]
        expected = [*with_pyopencl(*checkout.program(file), name, arguments, size, block)]
        given = [each for each in arguments if isinstance(each, np.ndarray)]
        assert not all(map(np.array_equal, given, expected)), f"{name} was given nothing to do"
        total += 1
        try:
            checkout.kernel(file, name)(*ours, size=size, block=block)
            results = [each.numpy() for each in ours if isinstance(each, gh.Array)]
            for result, wanted in zip(results, expected, strict=True):
                # PoCL fuses multiplications and additions unless it is told not to.
                np.testing.assert_allclose(result, wanted, rtol=1e-5, atol=1e-6)
        except (AssertionError, gh.DeviceError, gh.CompileError) as error:
            print(f"{file} {name}: {str(error)[:600]}", flush=True)
        else:
            agreed += 1
    print(f"{agreed} of {total} kernels give PoCL's results on {device}")
    return agreed == total


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("checkout", type=Checkout)
    parser.add_argument("action", choices=["compile", "run"])
    parser.add_argument("target", nargs="+", help="a platform and an architecture, or a device")
    parser.add_argument("--only", nargs="+", help="files, such as sift/image")
    options = parser.parse_args()
    action = compile_all if options.action == "compile" else run_all
    return not action(options.checkout, *options.target, options.only)


if __name__ == "__main__":
    sys.exit(main())
