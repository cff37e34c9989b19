"""Run NPBench's CuPy programs with only the import changed, and check them against its NumPy ones.

    git clone https://github.com/spcl/npbench
    python -m benchmarks.npbench path/to/npbench [NAME ...]

A time is that of a program's first call in this process, with any compiles. The exit status is 1 if
a program fails, is wrong or takes over a minute both by the clock and of CPU time, so that the load
of other processes does not count against it.
"""

import argparse
import ast
import json
import re
import runpy
import sys
import time
import traceback
import warnings
from pathlib import Path

import numpy as np

import gpuhal.numpy as cp

MOST_SECONDS = 60


def programs(info, folder):
    """Return a benchmark's function for NumPy, and its one for CuPy with gpuhal imported instead.

    A few of CuPy's drop their result. Those get the `return` of NumPy's, so that it can be checked.
    """
    name, ending = info["func_name"], None
    for library in "numpy", "cupy":
        path = folder / f"{info['module_name']}_{library}.py"
        source = re.sub(r"(?m)^import cupy as", "import gpuhal.numpy as", path.read_text("utf-8"))
        tree = ast.parse(source)
        body = next(each.body for each in tree.body if getattr(each, "name", "") == name)
        if isinstance(body[-1], ast.Return):
            ending = body[-1]
        elif ending:
            body.append(ending)
        exec(compile(tree, path, "exec"), scope := {"__name__": path.stem})
        yield scope[name]


def inputs(info, folder, preset):
    """Return a benchmark's parameters, and what its own code makes from them, by name."""
    values = dict(info["parameters"][preset])
    if init := info.get("init"):
        make = runpy.run_path(str(folder / f"{info['module_name']}.py"))[init["func_name"]]
        made, names = make(*(values[name] for name in init["input_args"])), init["output_args"]
        values.update(zip(names, made if len(names) > 1 else [made], strict=True))
    return values


def outcome(function, info, values, copy):
    """Return what a program returns and leaves in its arrays, on the host, and its time."""
    given = values | {name: copy(values[name]) for name in info["array_args"]}
    start = time.perf_counter()
    returned = function(*(given[name] for name in info["input_args"]))
    cp.cuda.stream.get_current_stream().synchronize()
    seconds = time.perf_counter() - start
    if not isinstance(returned, tuple | list):
        returned = [] if returned is None else [returned]
    arrays = dict.fromkeys([*info["output_args"], *info["array_args"]])
    results = [*returned, *(given[name] for name in arrays)]
    return [cp.asnumpy(each) for each in results], seconds


def agree(got, want, info):
    """Apply the benchmark's own tolerances: for each element, or else for the norm."""
    if got.shape != want.shape:
        return False
    if np.allclose(want, got, info.get("rtol", 1e-5), info.get("atol", 1e-8), equal_nan=True):
        return True
    return np.linalg.norm(want - got) < info.get("norm_error", 1e-5) * np.linalg.norm(want)


def check(info, folder, preset):
    """Run one benchmark both ways. Return whether it passes, and a line that says how it went."""
    theirs, ours = programs(info, folder)
    values = inputs(info, folder, preset)
    want, numpy_seconds = outcome(theirs, info, values, np.copy)
    start = time.process_time()
    with warnings.catch_warnings(record=True, action="default") as caught:
        got, seconds = outcome(ours, info, values, cp.asarray)
    busy = time.process_time() - start
    right = len(got) == len(want) > 0
    right = right and all(agree(a, b, info) for a, b in zip(got, want, strict=True))
    verdict = "WRONG" if not right else "SLOW" if min(seconds, busy) > MOST_SECONDS else "right"
    notes = "".join(f"\n    line {each.lineno}: {each.message}" for each in caught)
    times = f"{seconds:7.2f} s ({busy:.2f} s of CPU), NumPy {numpy_seconds:.2f} s"
    return verdict == "right", f"{verdict} {times}{notes}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("checkout", type=Path)
    parser.add_argument("names", nargs="*", help="by default, all that have a CuPy program")
    parser.add_argument("--preset", default="S")
    options = parser.parse_args()
    passes = []
    for path in sorted(options.checkout.glob("bench_info/*.json")):
        info = json.loads(path.read_text("utf-8"))["benchmark"]
        folder = options.checkout / "npbench" / "benchmarks" / info["relative_path"]
        wanted = not options.names or path.stem in options.names
        if wanted and (folder / f"{info['module_name']}_cupy.py").exists():
            try:
                passed, line = check(info, folder, options.preset)
            except Exception:
                passed, line = False, f"FAILED\n{traceback.format_exc(-3)}"
            passes.append(passed)
            print(f"{path.stem:18} {line}", flush=True)
    if not passes:
        parser.error(f"found no such program in {options.checkout}")
    print(f"{sum(passes)} of {len(passes)} are right within {MOST_SECONDS} s")
    return not all(passes)


if __name__ == "__main__":
    sys.exit(main())
