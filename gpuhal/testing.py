"""A pytest plugin, which pytest loads by itself once gpuhal is installed.

A test that asks for `gpuhal_device` runs once on each device given with `--gpuhal-device`, or
else on the default one. A device that is missing fails its tests; it never skips them.
`--gpuhal-checked` runs every test, with its fixtures and threads, as under `gh.checked()`.
"""

from collections.abc import Generator, Iterator

import pytest

from gpuhal.dispatch import checked_mode
from gpuhal.hal import PlatformUnavailableError
from gpuhal.runtime import selection
from gpuhal.runtime.device import Device, open_contexts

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
    parser.getgroup("gpuhal").addoption(
        "--gpuhal-checked",
        action="store_true",
        help="fail a test whose own kernels write outside their arrays, and poison fresh memory",
    )


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("gpuhal_checked"):
        patch = pytest.MonkeyPatch()
        config.add_cleanup(patch.undo)
        patch.setattr(checked_mode, "in_every_thread", True)
        patch.setenv("GPUHAL_CHECKED", "1")  # for the processes that tests start
        config.pluginmanager.register(_Waiting())


class _Waiting:
    """Waits for every device after each part of a test, so that a fault fails the part at fault."""

    def _wait(self) -> Generator[None, object, object]:
        try:
            return (yield)
        finally:  # a test that has failed may have done so because of the fault
            for context in tuple(open_contexts):
                context.device.synchronize()

    pytest_runtest_setup = pytest_runtest_call = pytest.hookimpl(wrapper=True)(_wait)
    pytest_runtest_teardown = pytest_runtest_call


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
