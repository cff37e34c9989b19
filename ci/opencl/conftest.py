"""The tests that are known to meet a fault of a driver."""

import pytest

import gpuhal as gh

# Each has its device, the start of the name of the drivers at fault, and the cause.
FAULTS = {
    "test_tables_defines_and_strided_arrays": (
        "opencl:rusticl",
        "rusticl 22.",
        "llvmpipe in Mesa 22 crashes if threads index a table parameter differently",
    ),
    "test_vectors_and_scalars_follow_opencls_rules": (
        "opencl:oclgrind",
        "Oclgrind",
        "Oclgrind 21.10 crashes as it follows uninitialised values through these swizzles",
    ),
    "test_ldexp_takes_one_exponent_for_a_vector": (
        "opencl:oclgrind",
        "Oclgrind",
        "Oclgrind 21.10's own ldexp reads past a scalar exponent, as if it were a vector",
    ),
}


def pytest_collection_modifyitems(items):
    for item in items:
        for test, (device, driver, reason) in FAULTS.items():
            if item.name == f"{test}[{device}]":
                at_fault = gh.device(device).driver.startswith(driver)
                item.add_marker(pytest.mark.xfail(at_fault, reason=reason, run=False))
