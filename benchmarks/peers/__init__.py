"""The other libraries, a module each. Its table gives the library's best idioms for each op.

To offer a better idiom, add it to the op's entry under a label. All are timed; the fastest counts.
"""

import warnings
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any

import gpuhal as gh
from gpuhal.cli.bench.case import Case, Contender, Idiom

Table = Mapping[str, Idiom | Mapping[str, Idiom]]

NAMES = ("numpy", "scipy", "torch", "jax", "pyopencl", "cupy")


def usual(device: gh.Device) -> list[str]:
    """Return the peers that run on the same hardware as a device."""
    if device.platform != "opencl":
        return ["cupy", "torch"]
    return (
        ["numpy", "scipy", "torch", "jax", "pyopencl"]
        if device.capabilities.kind == "cpu"
        else ["pyopencl"]
    )


def load(name: str, device: gh.Device) -> Contender:
    """Import a peer."""
    return import_module(f"{__name__}.with_{name}").contender(device)


def listed(table: Table, case: Case) -> Mapping[str, Idiom]:
    """Return a table's idioms for a case, by label."""
    found = table.get(case.op, {})
    return found if isinstance(found, Mapping) else {"": found}


def shared(x: gh.Array, from_dlpack: Callable[..., Any], upload: Callable[..., Any]) -> Any:
    """Return one of our arrays as a GPU peer's. The way through the host only slows the set-up."""
    try:
        return from_dlpack(x)
    except Exception as error:
        warnings.warn(f"operands go through the host, since DLPack failed: {error!r}", stacklevel=1)
        return upload(x.numpy())
