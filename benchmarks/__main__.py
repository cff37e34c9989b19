"""Time gpuhal beside NumPy and PyTorch on a CPU, or beside CuPy and PyTorch on a GPU."""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

import gpuhal as gh
from benchmarks import contenders, measure
from benchmarks.cases import CASES

_PEERS = {
    "numpy": contenders.numpy,
    "torch": lambda: contenders.pytorch(on_gpu=False),
    "cupy": contenders.cupy,
    "torch-gpu": lambda: contenders.pytorch(on_gpu=True),
}


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--device", metavar="SPEC")
    parser.add_argument("--only", default="", help="run the rows whose names hold this text")
    parser.add_argument("--log2-size", type=int, help="at least 12; default 24, or 27 on a GPU")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--peers", nargs="*", choices=_PEERS, help="default: those of the device")
    parser.add_argument("--json", type=Path, metavar="FILE")
    return parser.parse_args()


def _show(row: dict[str, Any], ceiling: float) -> None:
    (_, ours), *peers = row["seconds"].items()
    best = (
        "{} {:.3g}".format(*min(((n, s * 1e3) for n, s in peers), key=lambda p: p[1]))
        if peers
        else ""
    )
    ratio = f"{row['ratio']:.2f}x" if peers else ""
    cells = row["name"], f"{ours * 1e3:.3g}", best, ratio, f"{row['gb_per_s'] / ceiling:.0%}"
    print("|", " | ".join(cells), "|", flush=True)


def main() -> int:
    options = _options()
    with gh.Stream(options.device) as stream:
        device = stream.device
        on_gpu = device.capabilities.kind == "gpu"
        size = 1 << (options.log2_size or (27 if on_gpu else 24))
        # No peer runs on an OpenCL GPU, so only the copy bandwidth judges it.
        default = (
            ["numpy", "torch"]
            if not on_gpu
            else ["cupy", "torch-gpu"] * (device.platform != "opencl")
        )
        peers = [_PEERS[name]() for name in (default if options.peers is None else options.peers)]
        field = [contenders.ours(stream), *peers]
        versions = {each.name: each.version for each in field}
        print(f"{device}, {device.driver}; {size} float32; {versions}")

        copy = measure.compare(CASES[0], field, size, options.rounds)
        ceiling = 8 * size / min(copy["seconds"].values()) / 1e9
        print(f"Copy bandwidth, the fastest contender's: {ceiling:.1f} GB/s\n")
        print("| Work | gpuhal, ms | Fastest peer, ms | Ratio | Of copy bandwidth |")
        print("|---|--:|---|--:|--:|")
        report: dict[str, Any] = {"device": repr(device), "driver": device.driver, "size": size}
        report |= {"versions": versions, "copy_gb_per_s": ceiling, "rows": [], "failures": {}}
        for case in CASES:
            if options.only in case.name and (on_gpu or not case.gpu_only):
                try:
                    row = (
                        copy
                        if case is CASES[0]
                        else measure.compare(case, field, size, options.rounds)
                    )
                except Exception as error:  # one row must not cost the others
                    report["failures"][case.name] = repr(error)
                    print(f"| {case.name} | FAILED: {error!r} |")
                else:
                    report["rows"].append(row)
                    _show(row, ceiling)

        if options.only in "gradient from the output":
            names = "tanh", "sigmoid", "elu"
            gains = {n: measure.gradient_gain(n, field[0], size, options.rounds) for n in names}
            report["gradient_gains"] = gains
            print("\nGradient from the output, against recomputing from the input:")
            print(", ".join(f"{name} {gain:.2f}x" for name, gain in gains.items()))
        if options.only in "host time":
            times = report["host_us"] = measure.host_microseconds(
                stream, peers, min(200, size >> 9)
            )
            print("\nHost time of a small, warm op, in microseconds:")
            print(", ".join(f"{name} {value:.1f}" for name, value in times.items()))
    if options.json:
        options.json.write_text(json.dumps(report, indent=1))
    return int(bool(report["failures"]))


if __name__ == "__main__":
    sys.exit(main())
