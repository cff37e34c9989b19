"""Stand-ins for the ROCm libraries that the real CuPy wheel is linked against.

They are one library under many names. It depends on the simulator, and defines each function that
the wheel imports and the simulator lacks, to return an error.
"""

import platform
import re
from collections import defaultdict
from importlib import metadata
from pathlib import Path

from ci.simulator import LIBRARY, SetupError, build

WHEEL = "cupy-rocm-7-0"
_ROCM_LIBRARY = re.compile(r"\(NEEDED\).*\[(lib(?:amdhip|hip|roc|rccl).*)\]")
_ROCM_SYMBOL = re.compile(r" U ((?:__hip|hip|roc|nccl)\w+)(?:@(\S+))?")
_OPENED_BY_NAME = "libhiprtc.so.7"
_NOT_SUPPORTED = 801


def find_wheel() -> metadata.Distribution:
    """Return the CuPy for ROCm that is installed beside this Python."""
    if platform.machine() != "x86_64":
        raise SetupError(
            f"{WHEEL} has wheels only for x86-64 Linux, and this machine is {platform.machine()}. "
            "Run this environment on x86-64; cuda-sim runs here."
        )
    try:
        return metadata.distribution(WHEEL)
    except metadata.PackageNotFoundError:
        raise SetupError(
            f"CuPy for ROCm is not installed. Run `pip install '{WHEEL}>=14,<14.3'` in an "
            "environment that has no other CuPy. ROCm itself is not needed."
        ) from None


def stand_ins(wheel: metadata.Distribution, simulator: Path) -> Path:
    """Return the folder to put on the loader's path."""
    folder = simulator / f"rocm-for-cupy-{wheel.version}"

    def fill() -> None:
        modules = [str(file.locate()) for file in wheel.files or () if file.suffix == ".so"]
        imported = dict(_ROCM_SYMBOL.findall(build.run("nm", "-D", "-u", *modules)))
        present = set(build.run("nm", "-D", "--defined-only", simulator / LIBRARY).split())
        missing = [name for name in imported if name not in present]

        source, script, library = folder / "stubs.c", folder / "versions.map", folder / "stubs.so"
        source.write_text("".join(f"int {n}() {{ return {_NOT_SUPPORTED}; }}\n" for n in missing))
        script.write_text(_version_script(imported, missing))
        build.run(
            *(build.compiler(), "-shared", "-fPIC", "-xc", source, "-xnone", "-o", library),
            *(f"-Wl,--version-script={script}", "-Wl,--no-as-needed", simulator / LIBRARY),
        )
        for name in {*_ROCM_LIBRARY.findall(build.run("readelf", "-d", *modules)), _OPENED_BY_NAME}:
            (folder / name).unlink(missing_ok=True)
            (folder / name).symlink_to(library.name)

    return build.once(folder, fill)


def _version_script(imported: dict[str, str], defined: list[str]) -> str:
    """The loader wants every version to exist, but takes the simulator's unversioned functions."""
    members: defaultdict[str, str] = defaultdict(str)
    for name in defined:
        members[imported[name]] += f"{name}; "
    return "".join(f"{v} {{ {members[v]}}};\n" for v in sorted(set(imported.values()) - {""}))
