"""hip-sim runs on the real CuPy wheel."""

import re
from importlib import metadata
from pathlib import Path

import pytest
from cupy_backends.cuda.api import runtime

from ci.simulator import build, rocm
from tests.support import run_python


def test_the_binding_is_the_wheels_own():
    files = {Path(file.locate()).resolve() for file in metadata.files(rocm.WHEEL)}
    assert Path(runtime.__file__).resolve() in files
    assert runtime.is_hip


def test_the_wheel_reads_each_property_where_the_simulator_puts_it(device):
    can = device.capabilities
    assert (device.name, can.arch) == ("Simulated gfx942", "gfx942:sramecc+:xnack-")
    assert (can.memory_bytes, can.cache_bytes, can.local_memory_bytes) == (2**33, 2**22, 2**16)
    assert (can.compute_units, can.subgroup_size, can.max_group_size) == (2, 64, 1024)
    assert (can.max_block, can.max_grid) == ((1024,) * 3, (2**31 - 1, 2**16, 2**16))


def test_a_function_that_is_not_simulated_fails_loudly():
    with pytest.raises(runtime.CUDARuntimeError, match="the simulator lacks this function"):
        runtime.deviceGetPCIBusId(0)


def test_the_cure_names_every_rocm_library_that_gpuhal_needs():
    code = """
        import sys
        import gpuhal as gh
        gh.arange(2, device="hip").numpy()
        loaded = [module for name, module in list(sys.modules.items()) if name.startswith("cupy")]
        print(*(vars(module).get("__file__") for module in loaded))
    """
    modules = [file for file in run_python(code).stdout.split() if file.endswith(".so")]
    needed = set(
        re.findall(r"\[(lib(?:amd|hip|roc|rccl).*)\]", build.run("readelf", "-d", *modules))
    )
    assert "librocfft.so.0" in needed
    code = "import sys; sys.modules['cupy'] = None; import gpuhal; gpuhal.device('hip')"
    cure = run_python(code).stderr.rpartition("Install")[2]
    assert [name for name in needed if name not in cure] == []
