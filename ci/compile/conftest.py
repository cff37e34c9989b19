"""Choosing the vendor, the architectures and the recorded programs to compile."""

from functools import cache
from importlib import import_module

import pytest

from ci import record
from ci.compile.listing import faults
from gpuhal.runtime import platforms

_recorded = cache(record.load)


def pytest_addoption(parser):
    group = parser.getgroup("gpuhal")
    group.addoption("--compile-for", choices=("cuda", "hip"), required=True)
    group.addoption("--arch", action="append", help="compile for this one; may be repeated")


def _vendor(config):
    return import_module(f"ci.compile.{config.getoption('compile_for')}")


def pytest_generate_tests(metafunc):
    config = metafunc.config
    if "arch" in metafunc.fixturenames:
        usual = _vendor(config).ARCHITECTURES if record.everything() else _vendor(config).IN_CI
        metafunc.parametrize("arch", config.getoption("arch") or usual)
    if "program" in metafunc.fixturenames:
        try:
            launches = _recorded()
        except record.NoRecordError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        # hiprtc takes several times as long as NVRTC, and has two wave sizes to cover.
        whole = record.everything() or config.getoption("compile_for") == "cuda"
        names = sorted(launches.programs) if whole else launches.covering_programs()
        metafunc.parametrize("program", [launches.programs[name] for name in names], ids=names)


@pytest.fixture
def platform(pytestconfig):
    return pytestconfig.getoption("compile_for")


@pytest.fixture
def vendor(pytestconfig):
    return _vendor(pytestconfig)


@pytest.fixture
def examine(platform, vendor, arch):
    """Compile a program as a launch on that GPU would, and read the result."""

    def run(program, **options):
        target = platforms.load(platform).target(arch)
        source = program.source(target.compiler, target.capabilities)
        return vendor.examine(target.compiler, source, **options)

    return run


@pytest.fixture
def broken(examine, platform, arch):
    """Return the rules that a program breaks, each with its evidence."""
    target = platforms.load(platform).target(arch)
    return lambda program, **options: faults(program, target, examine(program, **options))


@pytest.fixture(scope="session")
def cover():
    """The labels of a few programs that have the features of all."""
    return set(_recorded().covering_programs())
