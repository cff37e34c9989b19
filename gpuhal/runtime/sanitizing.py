"""A process's side of `gpuhal sanitize`, which names a folder in its environment."""

import os
from contextlib import suppress
from pathlib import Path

from gpuhal.runtime.activity import observe_every_thread
from gpuhal.runtime.steps import Step
from gpuhal.runtime.timeline import Timeline

VARIABLE = "GPUHAL_SANITIZE"
_FOLDER = os.environ.get(VARIABLE)


def is_on() -> bool:
    """Say whether this process runs under `gpuhal sanitize`."""
    return bool(_FOLDER)


def is_oclgrind(driver_name: str) -> bool:
    """Say whether a `Device.driver` is Oclgrind, which checks every access, with or without us."""
    return driver_name.startswith("Oclgrind")


def note_launches(driver: object, platform: str, driver_name: str) -> None:
    """Have the command learn that a kernel ran on a driver's kind of device, once one does."""
    if _FOLDER:
        kind = "oclgrind" if is_oclgrind(driver_name) else platform
        observe_every_thread(_FirstLaunch(driver, Path(_FOLDER, f"{kind}.launched")))


def launched(folder: Path) -> set[str]:
    """Return the kinds of device on which any process has launched a kernel."""
    return {each.stem for each in folder.glob("*.launched")}


def note_fault(message: str) -> None:
    """Have the command fail for a fault that gpuhal has found, even if nobody waits for it."""
    if _FOLDER:
        log = Path(_FOLDER, "faults")
        with suppress(FileNotFoundError), log.open("a", encoding="utf-8") as file:
            print(message, file=file)


def faults(folder: Path) -> list[str]:
    """Return each message that any process has given `note_fault`."""
    log = folder / "faults"
    return [*dict.fromkeys(log.read_text("utf-8").splitlines())] if log.exists() else []


class _FirstLaunch:
    def __init__(self, driver: object, note: Path) -> None:
        self._driver, self._note = driver, note

    def observe(self, step: Step, queue: Timeline | None) -> None:
        if step.kernel and queue and queue.driver is self._driver:
            self._driver = None
            with suppress(FileNotFoundError):  # this process has outlived the command
                self._note.touch()
