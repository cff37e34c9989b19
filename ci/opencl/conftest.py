"""The one test that is known to crash a driver."""

import pytest

import gpuhal as gh


def pytest_collection_modifyitems(items):
    for item in items:
        if item.name == "test_tables_defines_and_strided_arrays[opencl:rusticl]":
            reason = "llvmpipe in Mesa 22 crashes if threads index a table parameter differently"
            old = gh.device("opencl:rusticl").driver.startswith("rusticl 22.")
            item.add_marker(pytest.mark.xfail(old, reason=reason, run=False))
