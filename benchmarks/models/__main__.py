"""Time DistilGPT2 and ResNet-18 beside PyTorch, once both give its results.

On a CPU, PyTorch runs with each layout of its weights and several counts of threads, and its
fastest way counts. It needs torch and safetensors, and huggingface_hub unless weights are random.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import save_file
from safetensors.torch import load_file

import gpuhal as gh
from benchmarks import allocator, results
from benchmarks.models import random_weights, with_torch
from examples.models import gpt2, resnet
from gpuhal.cli.bench.case import Work, launched
from gpuhal.cli.bench.timing import Timer, settle
from gpuhal.kernels import background

_PROMPT = [464, 2106, 286, 262, 24344, 6140, 287, 262]
_HEAP_BYTES = 2 << 30


@dataclass(frozen=True)
class _Race:
    """Times our work and PyTorch's in turn, on the current device."""

    rounds: int
    place: str
    """The same device, as PyTorch names it."""

    def _threads(self) -> list[int]:
        if self.place != "cpu":
            return [torch.get_num_threads()]
        cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
        return sorted({max(cores >> k, 1) for k in range(3)})

    def run(self, ours: Mapping[str, Work], theirs: Mapping[str, Work]) -> dict[str, float]:
        """Return the median seconds of each of our ways, and last of PyTorch's fastest."""
        finish = (lambda: None) if self.place == "cpu" else torch.cuda.synchronize
        timers: dict[str, tuple[Timer, int]] = {}
        for label, work in ours.items():
            missing = -1
            while missing != (missing := background.counts.missing):
                launched(work)
                gh.finish_compiling()
            timers[label] = Timer([partial(launched, work)], gh.device().synchronize), 1
        for label, work in theirs.items():
            for count in self._threads():
                timers[f"{label}, {count} thread{'s' * (count > 1)}"] = Timer([work], finish), count
        for turn in range(self.rounds + 1):
            for timer, threads in timers.values():
                torch.set_num_threads(threads)
                settle()
                if turn:
                    timer.take_turn()
                else:
                    timer.calibrate(None)
                    timer.samples.clear()
        seconds = {label: timer.figures()["median"] for label, (timer, _) in timers.items()}
        fastest = min(seconds.keys() - ours.keys(), key=seconds.__getitem__)
        return {label: seconds[label] for label in (*ours, fastest)}


def _require_close(ours: gh.Array, theirs: torch.Tensor) -> None:
    wanted = theirs.cpu().numpy()
    np.testing.assert_allclose(ours.numpy(), wanted, 0, 1e-4 * np.abs(wanted).max())


def _line(work: str, ours: str, beside: str, theirs: str, ratio: float, goal: str) -> list[str]:
    return [work, beside, ours, theirs, f"{ratio:.2f}x", goal]


def _text(race: _Race, path: str, count: int) -> Iterator[list[str]]:
    context, weights = len(_PROMPT) + count, load_file(path, race.place)
    ours, memory, held = {}, gh.device().memory, {}
    for dtype in "float32", "bfloat16":
        kept = {
            name: x.to(getattr(torch, dtype)).float() if x.ndim == 2 else x
            for name, x in weights.items()
        }
        peer = with_torch.GPT2(kept, context=context)
        wanted = peer.logits(torch.tensor(_PROMPT, device=race.place), 0)
        tokens = peer.generate(_PROMPT, count)
        for way in "plain", "planned":
            before, model = memory.used, gpt2.GPT2(path, dtype, context=context)
            if way == "planned":
                model.plan()
            _require_close(model.logits(gh.asarray(_PROMPT), gh.arange(len(_PROMPT))), wanted)
            work = ours[f"{way}, {dtype}"] = partial(model.generate, _PROMPT, count)
            memory.reset_peak()
            np.testing.assert_array_equal(work(), tokens)
            held[dtype] = memory.peak - before
    theirs = {
        f"PyTorch, {label}": partial(
            with_torch.GPT2(weights, context=context, transposed=transposed).generate,
            _PROMPT,
            count,
        )
        for label, transposed in [("as published", False), ("transposed", True)]
    }
    rates = {label: count / seconds for label, seconds in race.run(ours, theirs).items()}
    *_, fastest = rates
    for label, beside, goal in [
        ("plain, float32", fastest, "1x"),
        ("planned, float32", fastest, "1.3x"),
        ("plain, bfloat16", "plain, float32", "1.5x"),
        ("planned, bfloat16", "planned, float32", "1.5x"),
    ]:
        own, other = (f"{rates[each]:.1f} tokens/s" for each in (label, beside))
        yield _line(f"DistilGPT2, {label}", own, beside, other, rates[label] / rates[beside], goal)
    own, other = (f"{held[dtype] / 2**20:.0f} MiB" for dtype in ("bfloat16", "float32"))
    ratio = held["bfloat16"] / held["float32"]
    yield _line("DistilGPT2's peak memory, bfloat16", own, "float32", other, ratio, "0.5x")


def _pictures(race: _Race, path: str) -> Iterator[list[str]]:
    model, weights = resnet.ResNet(path), load_file(path, race.place)
    layouts = {"NCHW": torch.contiguous_format, "NHWC": torch.channels_last}
    for batch in 1, 16:
        images = np.random.default_rng(0).standard_normal((batch, 224, 224, 3), "float32")
        ours, theirs = partial(model.logits, gh.asarray(images)), {}
        for label, layout in layouts.items():
            own = torch.from_numpy(images).to(race.place).movedim(3, 1)
            peer = with_torch.ResNet(weights, layout)
            work = partial(peer.logits, own.contiguous(memory_format=layout))
            _require_close(ours(), work())
            theirs[f"PyTorch, {label}"] = work
        (_, own), (fastest, other) = race.run({"gpuhal": ours}, theirs).items()
        times = [f"{1e3 * seconds:.2f} ms" for seconds in (own, other)]
        yield _line(f"ResNet-18, batch {batch}", times[0], fastest, times[1], other / own, "0.8x")


def _weights(name: str, stand_in: Callable[[], random_weights.Weights], folder: str | None) -> str:
    """Return the file of the published weights, or of random ones if there is a folder for it."""
    if folder is None:
        from huggingface_hub import hf_hub_download

        return hf_hub_download(name, "model.safetensors")
    save_file(stand_in(), path := str(Path(folder, f"{stand_in.__name__}.safetensors")))
    return path


def main() -> None:
    """Print a table. A result that differs from PyTorch's is an error, and a missed goal is not."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.models", description=__doc__)
    add = parser.add_argument
    add("--device", metavar="SPEC")
    add("--only", choices=("gpt2", "resnet"))
    add("--random", action="store_true", help="use random weights, and download nothing")
    add("--tokens", type=int, default=64, metavar="N", help="how many to write (default: 64)")
    add("--rounds", type=int, default=3, metavar="N", help="turns each (default: 3)")
    options = parser.parse_args()
    if options.rounds < 1 or not 1 <= options.tokens <= 1000:
        parser.error("--rounds must be at least 1, and --tokens from 1 to 1000")

    device = gh.device(options.device)
    if device.capabilities.kind == "cpu":
        allocator.keep_freed_memory(_HEAP_BYTES)
    place = "cpu" if device.platform == "opencl" else f"cuda:{device.spec.partition(':')[2]}"
    if place != "cpu":
        torch.cuda.set_device(place)
    torch.backends.cudnn.allow_tf32, torch.backends.cudnn.benchmark = False, True
    race, lines = _Race(options.rounds, place), []
    with gh.Stream(device), torch.inference_mode(), tempfile.TemporaryDirectory() as temporary:
        folder = temporary if options.random else None
        if options.only != "resnet":
            lines += _text(race, _weights(gpt2.NAME, random_weights.gpt2, folder), options.tokens)
        if options.only != "gpt2":
            lines += _pictures(race, _weights(resnet.NAME, random_weights.resnet, folder))
    print(f"{device.name} ({device.spec}), beside PyTorch {torch.__version__} on {place}.")
    headings = "Work", "Beside", "gpuhal", "The other", "Ratio", "Goal on a CPU"
    print(*results.table("Whole networks", headings, lines, 2), sep="\n")


if __name__ == "__main__":
    main()
