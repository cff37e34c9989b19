"""Faults for a sanitizer to find, each with its cure and with what Oclgrind says of it.

As a program, this launches the fault that it is given, or else every cure and some ops. With
`--on-cuda` it runs itself under `gpuhal sanitize`, and fails unless each status is the right one.
"""

import subprocess
import sys

import numpy as np

import gpuhal as gh
from gpuhal.cli.sanitize import FAULTS_FOUND

SWAP = """
    HAL_LOCAL i32 shared[8];
    shared[id] = id;
    {}
    x[id] = shared[7 - id];"""
FAULTS = {
    "race": ("x[0] += id;", "hal_atomic_add(i32, x, id);", "data race at global memory"),
    "missing barrier": (SWAP.format(""), SWAP.format("hal_barrier();"), "data race at local"),
    "divergent barrier": ("if (id < 4) hal_barrier();", "hal_barrier();", "divergence"),
    "overrun": ("x[id + 1] = id;", "x[id] = id;", "Invalid write of size 4"),
    "overread": ("if (id == 0) x[0] = x[8];", "if (id == 0) x[0] = x[7];", "Invalid read"),
    "unset local": ("HAL_LOCAL i32 a[8]; x[id] = a[id];", "x[id] = 0;", "Uninitialized value"),
    "unset global": ("x[id] = fresh[id];", "fresh[id] = 1; x[id] = fresh[id];", "Uninitialized"),
}


def launch(body: str, *, trim: bool = True) -> None:
    """Run a kernel with this body, in one group of eight threads."""
    kernel = gh.Kernel(f"""
        HAL_KERNEL void planted(HAL_GLOBAL i32 *x, HAL_GLOBAL i32 *fresh) {{
            const i32 id = hal_local_id(0);
            {body}
        }}""")
    if trim:
        gh.device().memory.trim()
    fresh = gh.empty(8, "int32")
    kernel(gh.zeros(8, "int32"), fresh, grid=1, block=8)


def _sound_program() -> None:
    for _, cured, _ in FAULTS.values():
        launch(cured)
    host = np.arange(35, dtype="float32").reshape(5, 7)
    x = gh.asarray(host)
    found = gh.sort(gh.sum(x * x + 1, axis=1)[::-1])
    np.testing.assert_array_equal(found.numpy(), (host * host + 1).sum(axis=1))


def _misjudged_on_cuda() -> str | None:
    # compute-sanitizer looks for races only in local memory, and for unset values only in global.
    wanted = dict.fromkeys(["overrun", "missing barrier", "unset global"], FAULTS_FOUND) | {"": 0}
    command = [sys.executable, "-m", "gpuhal", "sanitize", "--tool", "compute-sanitizer", "--"]
    command += [sys.executable, "-m", "ci.planted"]
    found = {fault: subprocess.call([*command, fault]) for fault in wanted}
    return None if found == wanted else f"the statuses are {found}, and should be {wanted}"


if __name__ == "__main__":
    if (given := "".join(sys.argv[1:])) == "--on-cuda":
        sys.exit(_misjudged_on_cuda())
    elif given:
        # A pool that reused this block would hide that `fresh` is unset.
        gh.ones(8, "int32").numpy()
        launch(FAULTS[given][0], trim=False)
    else:
        _sound_program()
