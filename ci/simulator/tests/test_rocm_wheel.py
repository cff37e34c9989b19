"""hip-sim runs on the real CuPy wheel."""

from importlib import metadata
from pathlib import Path

import pytest
from cupy_backends.cuda.api import runtime

from ci.simulator import rocm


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
        runtime.mallocManaged(16)
