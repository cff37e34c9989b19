"""The kernels whose groups wait. No OpenCL device may run them, so they are in no record."""

from pathlib import Path

import pytest

from gpuhal.engines.scan import engine as scan
from gpuhal.engines.sort import order
from gpuhal.kernels import signature, source
from gpuhal.kernels.program import Program
from gpuhal.kernels.variant import define_text
from gpuhal.runtime import platforms
from gpuhal.runtime.dtypes import COMPLEX128, FLOAT16, FLOAT32, INT32, INT64


def program(module, file, name, defines):
    kernel = signature.parse(source.read(Path(module.__file__).with_name(file)), name)
    return Program(kernel, {key: define_text(value) for key, value in defines.items()})


@pytest.mark.parametrize(
    ("stored", "result", "product"),
    [
        (FLOAT32, FLOAT32, False),
        (FLOAT16, FLOAT16, True),
        (INT32, INT64, False),
        (COMPLEX128, COMPLEX128, True),
    ],
    ids=str,
)
@pytest.mark.parametrize("general", [False, True], ids=["tuned", "general"])
def test_look_back_scan_compiles_cleanly(broken, platform, arch, stored, result, product, general):
    device = platforms.load(platform).target(arch).capabilities
    defines = scan.general_defines(device, stored, result, product)
    defines |= {} if general else {"GENERAL": False, "MODE": "LOOK_BACK"}
    assert not broken(program(scan, "kernel.h", "scan", defines))


@pytest.mark.parametrize("name", ["clear_statuses", "count_all_digits", "place_by_look_back"])
@pytest.mark.parametrize(
    ("bits", "items", "carries", "integers"),
    [
        ("u8", 16, True, True),
        ("u32", 16, False, False),
        ("u32", 16, True, True),
        ("u64", 12, True, False),
    ],
)
def test_onesweep_compiles_cleanly(broken, platform, name, bits, items, carries, integers):
    items = items if platform == "cuda" else 12
    defines = {"T": bits, "I": "u32", "ITEMS": items, "CARRIES": carries, "INTEGERS": integers}
    assert not broken(program(order, "onesweep.h", name, defines | {"DIGITS": order.DIGITS}))


@pytest.mark.parametrize("engine", ["scan", "sort"])
def test_a_group_that_waits_sleeps_only_on_gfx908(vendor, platform, engine):
    for arch in {"cuda": ["sm_90"], "hip": ["gfx908", "gfx942"]}[platform]:
        target = platforms.load(platform).target(arch)
        if engine == "scan":
            defines = scan.general_defines(target.capabilities, FLOAT32, FLOAT32, False)
            defines |= {"GENERAL": False, "MODE": "LOOK_BACK"}
            waiting = program(scan, "kernel.h", "scan", defines)
        else:
            defines = {"T": "u32", "I": "u32", "ITEMS": 12, "CARRIES": False, "INTEGERS": False}
            defines |= {"DIGITS": order.DIGITS}
            waiting = program(order, "onesweep.h", "place_by_look_back", defines)
        code = waiting.source(target.compiler, target.capabilities)
        listing = vendor.examine(target.compiler, code)
        assert (bool(listing.sleeps), listing.warnings) == (arch == "gfx908", "")
