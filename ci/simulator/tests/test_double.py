"""The double of CuPy for CUDA agrees with the real wheel, which a child process imports."""

import inspect
import json
import os
import re
import sys
from pathlib import Path

import cupy.cuda
import pytest
from cupy_backends.cuda.api import driver, runtime
from cupy_backends.cuda.libs import cublas, cusolver, nvrtc

from tests.support import ROOT, run_python

DOUBLE = Path(cupy.__file__).parent.parent
MODULES = {"cuda": cupy.cuda, "driver": driver, "runtime": runtime, "nvrtc": nvrtc}
IMPORTS = """
import json, sys
from cupy import cuda
from cupy_backends.cuda.api import driver, runtime
from cupy_backends.cuda.libs import nvrtc
"""


def evaluate(code, *arguments, real=True):
    """Return the JSON that a program prints. No GPU is visible to it, even if there is one."""
    path = [each for each in [str(ROOT), *sys.path] if not (real and Path(each) == DOUBLE)]
    variables = {"PYTHONPATH": os.pathsep.join(path), "CUDA_VISIBLE_DEVICES": "-1"}
    check = f"assert cuda.__file__.startswith({str(DOUBLE)!r}) != {real}\n"
    done = run_python(IMPORTS + check + inspect.cleandoc(code), *arguments, env=variables)
    assert done.returncode == 0, f"this needs the wheel cupy-cuda13x:\n{done.stderr}"
    return json.loads(done.stdout)


def members():
    """Yield the dotted name and the value of each constant, function and method of the double."""
    for prefix, module in MODULES.items():
        for name, value in vars(module).items():
            own = getattr(value, "__module__", None) == module.__name__
            if name.startswith("_") or not (own or isinstance(value, int)):
                continue
            if not inspect.isclass(value):
                yield f"{prefix}.{name}", value
                continue
            for key, method in vars(value).items():
                # Cython publishes no signature for the special methods of an extension type.
                special = key.startswith("_") and not issubclass(value, Exception)
                if inspect.isfunction(method) and not special:
                    yield f"{prefix}.{name}.{key}", method


MEMBERS = dict(members())


@pytest.fixture(scope="module")
def real_members():
    code = """
        values = {name: eval(name) for name in sys.argv[1:]}
        print(json.dumps({n: v if isinstance(v, int) else v.__doc__ for n, v in values.items()}))
    """
    return evaluate(code, *MEMBERS)


@pytest.mark.parametrize("name", MEMBERS)
def test_a_constant_or_signature_is_the_real_one(name, real_members):
    ours, theirs = MEMBERS[name], real_members[name]
    if callable(ours):
        # Cython begins a docstring with the signature, as in `f(intptr_t stream, int flags=0)`.
        declared = re.match(r"[\w.]+\((.*?)\)", theirs)[1]
        module = name.partition(".")[0]  # a default may be one of its constants, by name
        declared = re.sub(
            r"(?<==)\w+", lambda m: str(real_members.get(f"{module}.{m[0]}", m[0])), declared
        )
        theirs = [each.split()[-1] for each in declared.split(",") if each]
        parameters = inspect.signature(ours).parameters.values()
        ours = [str(each.replace(annotation=each.empty)) for each in parameters]
    assert ours == theirs


@pytest.mark.parametrize("module", [cublas, cusolver], ids=["cublas", "cusolver"])
def test_the_signatures_of_a_librarys_binding_are_the_real_ones(module):
    """The real module cannot be imported without the library, so this reads its docstrings.

    hip-sim imports the same source's build for ROCm, which checks the constants' names.
    """
    code = """
        from importlib.util import find_spec
        print(json.dumps(find_spec(sys.argv[1]).origin))
    """
    binary = Path(evaluate(code, module.__name__)).read_bytes()
    ours = {
        name: list(inspect.signature(value).parameters)
        for name, value in vars(module).items()
        if inspect.isfunction(value) and name[0] != "_"
    }
    found = re.findall(rb"\0(\w+)\(([\w ,=]*)\)", binary)
    theirs = {
        name.decode(): [each.split()[-1] for each in declared.decode().split(",") if each]
        for name, declared in found
    }
    assert {"create", "destroy"} < ours.keys()
    assert ours == {name: theirs.get(name) for name in ours}


def test_with_the_wheel_a_library_that_is_not_found_is_named_with_its_cure():
    code = """
        import numpy as np
        from cuda import pathfinder
        from gpuhal.platforms.cupy_libraries import CupyLibraries

        def refuse(name):
            raise pathfinder.DynamicLibNotFoundError(f"no {name}")

        pathfinder.load_nvidia_dynamic_lib = refuse
        libraries, single = CupyLibraries(None, None), np.dtype("float32")
        print(json.dumps([libraries.find(name, single) for name in ("product", "lu", "fft")]))
    """
    found = evaluate(code)
    assert [name for name, _ in found] == ["cuBLAS", "cuSOLVER", "cuFFT"]
    for _, missing in found:
        assert re.fullmatch(r"It does not load \(no cu\w+\)\. Install .* `cuda1[23]`.*", missing)


def test_errors_are_runtime_errors_with_the_real_numbers():
    code = """
        kinds = runtime.CUDARuntimeError, driver.CUDADriverError, nvrtc.NVRTCError
        numbers = 1, 2, 100, 101, 200, 400, 500, 600, 700, 701, 716, 719, 801, 900, 901
        errors = [runtime.CUDARuntimeError(number) for number in numbers]
        names = [(error.status, str(error).split(":")[0]) for error in errors]
        print(json.dumps([names, [kind.__base__.__name__ for kind in kinds]]))
    """
    assert evaluate(code, real=False) == evaluate(code)


def test_with_the_wheel_and_no_gpu_discovery_gives_cause_and_cure():
    code = """
        from gpuhal.platforms import cuda, hip
        found = cuda.discover(), hip.discover()
        print(json.dumps([[len(each.devices), *each.problems] for each in found]))
    """
    (count, cuda), (hip_count, hip) = evaluate(code)
    assert count == hip_count == 0
    assert re.search(r"cudaError(InsufficientDriver|NoDevice).*NVIDIA driver.*nvidia-smi", cuda)
    assert re.search(r"built for CUDA.*extra `rocm`", hip)


def test_using_the_second_device_makes_no_context_on_the_first():
    code = """
        import gpuhal as gh
        from cupy_backends._simulator import devices_with_context
        x = gh.full(2, 3, device="cuda:1").numpy()
        print(x, set(devices_with_context), gh.full(2, 4, device="cuda:0").numpy())
    """
    done = run_python(code)
    assert (done.stdout, done.stderr) == ("[3 3] {1} [4 4]\n", "")
