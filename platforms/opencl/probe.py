"""Try the OpenCL drivers in a child process, where a crash costs nothing.

A broken driver can crash while it is being listed, and PoCL aborts the process when it cannot link
a kernel. A clean verdict is remembered until something that it depends on changes; a bad one is
not, so a cure takes effect at once.
"""

import hashlib
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from gpuhal.hal import PlatformUnavailableError, cache_folder

_TIMEOUT_SECONDS = 120
_INTEL = "or install gpuhal's extra `intel-cpu`"


def broken_devices() -> dict[str, str]:
    """Return the cause and cure for each unusable device, by its `trial.identify` name."""
    folder = cache_folder("probes")
    verdict = folder / _fingerprint() if folder else None
    if verdict and verdict.exists():
        return {}
    broken: dict[str, str] = {}
    while failure := _run_trial(skip=list(broken)):
        device, output = failure
        if device is None or device in broken:
            raise PlatformUnavailableError(
                f"OpenCL fails while listing its drivers ({_summary(output)}). Reinstall "
                "PyOpenCL, remove the broken driver's file from /etc/OpenCL/vendors, or set "
                "OCL_ICD_VENDORS to a folder that holds only working ones."
            )
        broken[device] = _explain(output)
    if verdict and not broken:
        with suppress(OSError):
            verdict.touch()
    return broken


def _run_trial(skip: list[str]) -> tuple[str | None, str] | None:
    """Return None if all went well, else the device that was being tried and the error output."""
    command = [sys.executable, "-P", str(Path(__file__).with_name("trial.py")), *skip]
    # A hit in PoCL's own cache would hide a missing linker.
    with tempfile.TemporaryDirectory() as empty:
        changes = {"POCL_CACHE_DIR": empty, "PYTHONPATH": os.pathsep.join(map(str, sys.path))}
        try:
            child = subprocess.run(
                command,
                env=os.environ | changes,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_TIMEOUT_SECONDS,
                check=False,
            )
        except subprocess.TimeoutExpired as late:
            progress, output = late.stdout or b"", f"no answer in {_TIMEOUT_SECONDS} s"
        else:
            if child.returncode == 0:
                return None
            progress = child.stdout
            output = child.stderr.decode(errors="replace") or f"exit status {child.returncode}"
    lines = progress.decode(errors="replace").splitlines()
    tried = [line.removeprefix("trying ") for line in lines if line.startswith("trying ")]
    return (tried[-1] if tried else None), output


def _explain(output: str) -> str:
    if "unknown target CPU" in output:
        return (
            "PoCL's compiler does not know this processor. Install a newer PoCL "
            f"(Debian: pocl-opencl-icd), {_INTEL}."
        )
    if shutil.which("ld") is None or "cannot find -l" in output or "linking" in output:
        return (
            "PoCL cannot link kernels. Install a linker and the C library's development files "
            f"(Debian: binutils, libc6-dev and gcc), {_INTEL}."
        )
    return f"PoCL fails a trial kernel ({_summary(output)}). Reinstall it, {_INTEL}."


def _summary(output: str) -> str:
    return (output.strip().splitlines() or [""])[-1][:300]


def _fingerprint() -> str:
    """Digest what the verdict depends on: the machine, the drivers and PoCL's linker."""
    spec = find_spec("pyopencl")
    package = Path(spec.origin).parent if spec and spec.origin else Path()
    vendors = Path(os.environ.get("OCL_ICD_VENDORS", "/etc/OpenCL/vendors"))
    files = [
        package,
        *package.glob(".libs/*"),
        *vendors.glob("*.icd"),
        *Path("/usr").glob("lib/gcc/*/*/libgcc.a"),
        *Path("/usr").glob("lib*/libc.so"),
        *Path("/usr/lib").glob("*-linux-gnu/libc.so"),
        Path("/etc/ld.so.cache"),  # rewritten whenever a system library changes
        Path(shutil.which("ld") or "/no linker"),
    ]
    prefixes = ("OCL_", "POCL_", "RUSTICL_", "LD_")
    settings = {name: value for name, value in os.environ.items() if name.startswith(prefixes)}
    settings.pop("POCL_CACHE_DIR", None)
    stamps = sorted((str(file), file.stat().st_mtime_ns) for file in files if file.exists())
    facts = (platform.node(), sorted(settings.items()), stamps)
    return hashlib.sha256(repr(facts).encode()).hexdigest()
