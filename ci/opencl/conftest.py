"""The tests that are known to crash a driver."""

import pytest

import gpuhal as gh

# Each has its device, the start of the name of the drivers that crash, and the cause.
CRASHES = {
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
}


def pytest_collection_modifyitems(items):
    for item in items:
        for test, (device, driver, reason) in CRASHES.items():
            if item.name == f"{test}[{device}]":
                crashes = gh.device(device).driver.startswith(driver)
                item.add_marker(pytest.mark.xfail(crashes, reason=reason, run=False))
