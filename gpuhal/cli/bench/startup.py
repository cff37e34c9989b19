"""What a new process pays before its first result."""

import json
import os
import subprocess
import sys
import time
from statistics import median

import gpuhal as gh

_CHILD = """
import json, sys, time
import numpy as np
start = time.perf_counter()
import gpuhal as gh
imported = time.perf_counter() - start

from gpuhal.runtime.device import context_of
device, compiled = gh.device(sys.argv[1]), []
compiler = type(context_of(device).driver.compiler)
compile = compiler.compile
compiler.compile = lambda *arguments: compiled.append(1) or compile(*arguments)

result = gh.ops.relu(gh.asarray(np.float32([-1, 2]), device=device)).numpy()
print(json.dumps([imported, time.time(), len(compiled), result.tolist()]))
"""


def _child(device: gh.Device) -> tuple[float, float, int]:
    # An installed package has its bytecode, and a checkout must be allowed to write its own.
    env = {name: each for name, each in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    start = time.time()  # the one clock that two processes share
    command = [sys.executable, "-c", _CHILD, device.spec]
    done = subprocess.run(
        command, env=env, capture_output=True, text=True, timeout=120, check=False
    )
    if done.returncode:
        raise RuntimeError(f"the new process failed: {done.stderr[-300:]}")
    imported, end, compiled, result = json.loads(done.stdout.splitlines()[-1])
    if result != [0, 2]:
        raise RuntimeError(f"relu of [-1, 2] gave {result}")
    return imported, end - start, compiled


def measure(device: gh.Device, rounds: int) -> dict[str, float]:
    """Return medians over new processes. The first result's time includes Python's own start."""
    _child(device)  # fills the disk caches
    imports, firsts, compiled = zip(*(_child(device) for _ in range(min(rounds, 3))), strict=True)
    return {
        "import_seconds": median(imports),
        "first_result_seconds": median(firsts),
        "compiled": max(compiled),
    }
