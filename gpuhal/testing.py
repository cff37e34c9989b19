"""A pytest plugin, which pytest loads by itself once gpuhal is installed.

A test that asks for `gpuhal_device` runs once on each device given with `--gpuhal-device`, or
else on the default one. A device that is missing fails its tests; it never skips them.
"""

from collections.abc import Iterator

import pytest

from gpuhal.hal import PlatformUnavailableError
from gpuhal.runtime import selection
from gpuhal.runtime.device import Device

__all__ = ["gpuhal_device"]


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("gpuhal").addoption(
        "--gpuhal-device",
        action="append",
        default=[],
        metavar="SPEC",
        help="run tests that use gpuhal_device on this device, such as cuda, hip:1, cpu or "
        "cpu/gpu-shape; may be repeated, and 'all' means every device found",
    )


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    specs: list[str] = []
    if "gpuhal_device" in metafunc.fixturenames:
        for spec in metafunc.config.getoption("gpuhal_device"):
            # With no device at all, the default is asked for, and fails with the reasons.
            specs += [found.spec for found in selection.devices()] if spec == "all" else [spec]
    if specs:
        metafunc.parametrize("gpuhal_device", dict.fromkeys(specs), indirect=True)


@pytest.fixture
def gpuhal_device(request: pytest.FixtureRequest) -> Iterator[Device]:
    """The device under test, made current. An error that the test never waited for fails it."""
    try:
        device = selection.device(getattr(request, "param", None))
    except (PlatformUnavailableError, ValueError) as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None
    with device:
        yield device
    device.synchronize()
