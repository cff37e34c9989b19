"""Try the OpenCL drivers in a child process, where a crash costs nothing.

A broken driver can crash while it is being listed, and PoCL aborts the process when it cannot link
a kernel. A clean verdict is remembered until something that it depends on changes; a bad one is
not, so a cure takes effect at once. A PoCL that is too old for the processor stays so, and does not
spoil the verdict once another works beside it.
"""

import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from gpuhal.hal import PlatformUnavailableError
from gpuhal.hal.storage import LEAST_FILE_BYTES, cache_folder, evict, write_privately
from gpuhal.platforms.opencl import folders, machine

_TIMEOUT_SECONDS = 120
_LISTING_SECONDS = 20
_MOST_VERDICTS = 1024  # one a machine, and a cluster's machines share a home
_TOO_OLD = "PoCL's compiler does not know this processor."


@dataclass(frozen=True)
class Verdict:
    """What is wrong with this machine's OpenCL, each as a cause with its cure."""

    broken: dict[str, str] = field(default_factory=dict)
    """The devices that are listed but unusable, by their `trial.identify` names."""
    missing: tuple[str, ...] = ()
    """Why drivers that are installed list no device."""


@dataclass(frozen=True)
class _Trial:
    report: list[str]
    failure: str | None

    def said(self, word: str) -> list[str]:
        return [
            line.removeprefix(f"{word} ") for line in self.report if line.startswith(f"{word} ")
        ]


@cache
def verdict() -> Verdict:
    """Try the drivers. Raise `PlatformUnavailableError` if even listing them is unsafe."""
    scratch = folders.prepare()
    no_folder = () if scratch else (folders.NO_FOLDER,)
    if not sys.executable or getattr(sys, "frozen", False):
        return Verdict(missing=no_folder)  # there is no Python to start
    folder = cache_folder("probes") if scratch else None
    remembered = folder / f"{machine.fingerprint()}.json" if folder else None
    if remembered:
        with suppress(OSError, ValueError, TypeError):
            known, causes = json.loads(remembered.read_bytes())
            return Verdict(dict(known), tuple(causes))

    broken: dict[str, str] = {}
    while (trial := _run_trial(list(broken), scratch)).failure:
        tried = trial.said("trying")
        if not tried or tried[-1] in broken:
            raise PlatformUnavailableError(_explain_listing(trial.failure, scratch))
        broken[tried[-1]] = _explain(trial.failure) if scratch else folders.NO_FOLDER
    missing = [
        f"The driver in {cause} does not load. Reinstall it, or remove that file."
        for cause in trial.said("unloadable")
    ]
    replaced = trial.said("trying") and all(x.startswith(_TOO_OLD) for x in broken.values())
    if remembered and (replaced or not broken):
        write_privately(remembered, json.dumps([broken, missing]).encode())
        evict(remembered.parent, "*", _MOST_VERDICTS * LEAST_FILE_BYTES)
    return Verdict(broken, (*missing, *(() if broken else no_folder)))


def _run_trial(skip: Sequence[str], scratch: Path | None) -> _Trial:
    if scratch is None:
        return _run_child(skip, _TIMEOUT_SECONDS)
    # A hit in PoCL's own cache would hide a missing linker.
    with tempfile.TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as empty:
        return _run_child(skip, _TIMEOUT_SECONDS, POCL_CACHE_DIR=empty)


def _run_child(arguments: Sequence[str], seconds: int, **variables: str) -> _Trial:
    variables["PYTHONPATH"] = os.pathsep.join(map(str, sys.path))
    variables |= {"PYTHONIOENCODING": "utf-8:replace", "PYOPENCL_NO_CACHE": "1"}
    try:
        child = subprocess.run(
            [sys.executable, "-P", str(Path(__file__).with_name("trial.py")), *arguments],
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=seconds,
            check=False,
        )
    except subprocess.TimeoutExpired as late:
        report, failure = late.stdout or b"", f"no answer in {seconds} s"
    else:
        report, failure = child.stdout, ""
        if status := child.returncode:
            ending = f"killed by signal {-status}" if status < 0 else f"exit status {status}"
            failure = child.stderr.decode(errors="replace").strip() or ending
    return _Trial(report.decode(errors="replace").splitlines(), failure or None)


def _explain_listing(output: str, scratch: Path | None) -> str:
    cause = f"OpenCL fails while listing its drivers ({_summary(output)})."
    others = "or set OCL_ICD_VENDORS to a folder that holds only working ones."
    if scratch and (files := ", ".join(map(str, _at_fault(scratch)))):
        return (
            f"{cause} The driver in {files} is at fault. Reinstall it, remove that file, {others}"
        )
    folder = machine.vendors()
    return f"{cause} Reinstall PyOpenCL, remove the broken driver's file from {folder}, {others}"


def _at_fault(scratch: Path) -> list[Path]:
    """Return the drivers' files that fail when listed alone, unless listing none fails too."""

    def fails(*files: Path) -> bool:
        with tempfile.TemporaryDirectory(dir=scratch) as alone:
            for file in files:
                with suppress(OSError):
                    shutil.copy(file, alone)
            return bool(_run_child(["--list"], _LISTING_SECONDS, OCL_ICD_VENDORS=alone).failure)

    files = sorted(machine.vendors().glob("*.icd"))
    return [file for file in files if fails(file)] if files and not fails() else []


def or_intel() -> str:
    """Return the clause that offers Intel's runtime as a second cure, where it can run."""
    on_x86 = platform.machine().lower() in ("x86_64", "amd64")
    return ", or install gpuhal's extra `intel-cpu`" if on_x86 else ""


def _explain(output: str) -> str:
    """Return the cause and the cure of a failed trial kernel.

    `ci/cpu-device` reads these messages, and installs the packages that follow "Debian:".
    """
    if "unknown target CPU" in output:
        return f"{_TOO_OLD} Install a newer PoCL (Debian: pocl-opencl-icd){or_intel()}."
    if shutil.which("ld") is None or "cannot find -l" in output or "linking" in output:
        return (
            "PoCL cannot link kernels. Install a linker and the C library's development files "
            f"(Debian: binutils gcc libc6-dev){or_intel()}."
        )
    return (
        f"PoCL fails a trial kernel ({_summary(output)}). Reinstall it, or install another "
        f"(Debian: pocl-opencl-icd){or_intel()}."
    )


def _summary(output: str) -> str:
    lines = output.strip().splitlines() or [""]
    return next((line for line in lines if line.startswith("error")), lines[-1])[:300]
