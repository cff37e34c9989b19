"""Loading the NVRTC that goes with the installed CuPy.

CuPy takes one that the process has loaded, or else the newest that is installed. Other packages,
such as PyTorch, bring their own, and NVRTC 13 serves neither sm_70 nor CUDA 12's driver.
"""

import ctypes
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from gpuhal.hal import PlatformUnavailableError

_OLDEST_ARCHITECTURE = 60  # that the prelude serves


@dataclass(frozen=True)
class Nvrtc:
    """The NVRTC that CuPy compiles with, and the major version of CUDA that CuPy is built for."""

    version: tuple[int, int]
    architectures: tuple[int, ...]
    cupy_major: int

    @property
    def name(self) -> str:
        return "NVRTC {}.{}".format(*self.version)

    def cannot_compile_for(self, number: int) -> PlatformUnavailableError:
        """Return the error for an architecture that it lacks."""
        known = ", ".join(f"sm_{each}" for each in self.architectures)
        cure = self._cure(
            f"The extra `cuda12` serves older GPUs, from sm_{_OLDEST_ARCHITECTURE}, and the latest "
            "`cuda13` newer ones."
        )
        return PlatformUnavailableError(
            f"{self.name} cannot compile for sm_{number}, only for {known}. {cure}"
        )

    def require_driver(self) -> None:
        """Raise `PlatformUnavailableError` if the driver is too old to load its binaries."""
        from cupy_backends.cuda.api import runtime

        if (major := runtime.driverGetVersion() // 1000) < self.version[0]:
            cure = self._cure(f"Update the driver, or install the extra `cuda{major}`.")
            raise PlatformUnavailableError(
                f"A driver for CUDA {major} cannot load what {self.name} makes. {cure}"
            )

    def _cure(self, usual: str) -> str:
        if self.version[0] == self.cupy_major:
            return usual
        return (
            f"CuPy is built for CUDA {self.cupy_major}, but took another package's NVRTC. Install "
            f"the extra `cuda{self.cupy_major}`, and call `gpuhal.devices()` before importing a "
            f"package that is built for CUDA {self.version[0]}."
        )


def preload() -> None:
    """Load the NVRTC that a wheel of CuPy is built for. CuPy 14.0 picks one as it is imported."""
    if find_spec("cupy") is None:
        return
    from importlib import metadata  # which is slow to import

    for major in 12, 13:
        if any(metadata.distributions(name=f"cupy-cuda{major}x")):
            _load_from_wheel(major)


def load(cure: str) -> Nvrtc:
    """Have CuPy load NVRTC. `cure` is the advice if there is none."""
    from cupy_backends.cuda.api import driver
    from cupy_backends.cuda.libs import nvrtc

    major = driver.get_build_version() // 1000
    _load_from_wheel(major)
    try:
        served = tuple(each for each in nvrtc.getSupportedArchs() if each >= _OLDEST_ARCHITECTURE)
        return Nvrtc(nvrtc.getVersion(), served, major)
    except Exception as error:  # CuPy loads NVRTC on first use, and the error's type varies
        raise PlatformUnavailableError(f"NVRTC does not load ({error}). {cure}") from error


@cache
def _load_from_wheel(major: int) -> None:
    windows = sys.platform == "win32"
    pattern = f"bin/**/nvrtc64_{major}0_0.dll" if windows else f"lib/libnvrtc.so.{major}"
    for folder in sys.path:
        for library in Path(folder).glob(f"nvidia/*/{pattern}"):
            with suppress(OSError):  # CuPy then searches, and has the last word
                ctypes.CDLL(str(library.absolute()))
                return
