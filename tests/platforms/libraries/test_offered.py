"""The libraries that each kind of device must have, so that no other test is skipped unseen."""

import numpy as np

from gpuhal.dispatch import vendor_libraries
from gpuhal.runtime.device import context_of

ON_THE_HOST = set(vendor_libraries.PROBLEMS)


def test_a_device_has_the_libraries_of_its_kind(device):
    expected = (
        ON_THE_HOST if device.capabilities.cpu_shape and device.platform == "opencl" else set()
    )
    for dtype in map(np.dtype, ("float32", "complex64")):
        usable = {
            problem
            for problem in vendor_libraries.PROBLEMS
            if vendor_libraries.usable(context_of(device), problem, dtype)
        }
        assert usable >= expected
