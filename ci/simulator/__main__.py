"""Run a command with simulated GPUs: python -m ci.simulator {hip|cuda} -- COMMAND..."""

import argparse
import os
import sys
from pathlib import Path

from ci.simulator import FOLDER_VARIABLE, SetupError, build, rocm


def environment(vendor: str) -> dict[str, str]:
    """Build what is missing, and return the variables under which CuPy finds the simulator."""
    if vendor == "hip":
        wheel = rocm.find_wheel()
        folder = build.simulator(vendor)
        search, first = "LD_LIBRARY_PATH", rocm.stand_ins(wheel, folder)
    else:
        folder = build.simulator(vendor)
        search, first = "PYTHONPATH", Path(__file__).resolve().with_name("double")
    variables = dict(os.environ)
    variables.pop(f"{vendor.upper()}_VISIBLE_DEVICES", None)  # it is meant for real GPUs
    return variables | {
        search: os.pathsep.join(filter(None, [str(first), os.environ.get(search)])),
        FOLDER_VARIABLE: str(folder),
        # The binaries are host code under a GPU's name, and must not reach a user's cache.
        "GPUHAL_CACHE_DIR": str(folder / "cache"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m ci.simulator", description=__doc__)
    parser.add_argument("vendor", choices=["hip", "cuda"])
    parser.add_argument("command", nargs=argparse.REMAINDER)
    arguments = parser.parse_args()
    if not (command := arguments.command):
        parser.error("give a command after --")
    try:
        variables = environment(arguments.vendor)
    except SetupError as error:
        sys.exit(f"{arguments.vendor}-sim: {error}")
    try:
        os.execvpe(command[0], command, variables)
    except OSError as error:
        sys.exit(f"{arguments.vendor}-sim: cannot run {command[0]}: {error.strerror}")


if __name__ == "__main__":
    main()
