"""The programs: our own, and twelve of NPBench's that are read from a checkout."""

import json
import re
import runpy
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import npbench

_PLAIN = Path(__file__).with_name("plain.py")
_NPBENCH = (
    "cavity_flow compute fdtd_2d hdiff heat_3d jacobi_1d jacobi_2d k2mm mandelbrot1 mlp resnet "
    "softmax"
)


@dataclass(frozen=True)
class Program:
    """A step, which is run `steps` times. Each run after the first takes the last one's results."""

    name: str
    inputs: Callable[[], list[Any]]
    step: Callable[[str], Callable[..., Any]]
    """It takes the module that stands for NumPy, such as `cupy`."""
    for_jax: Callable[[], Callable[..., Any]]
    steps: int = 1
    written: tuple[int, ...] = ()
    """The places of the arguments that are its results, if it returns none."""
    small: bool = False
    """Whether its arrays stay under 10^5 elements."""


def with_import(module: str, path: Path = _PLAIN) -> dict[str, Any]:
    """Run a file with another module imported in NumPy's place, and return its names."""
    source = re.sub(r"(?m)^import numpy as", f"import {module} as", path.read_text("utf-8"))
    exec(compile(source, path, "exec"), names := {"__name__": path.stem})
    return names


def _jitted(name: str) -> Callable[..., Any]:
    import jax

    from benchmarks.programs import for_jax

    step = getattr(for_jax, name, None) or with_import("jax.numpy")[name]
    return jax.jit(step, donate_argnums=range(step.__code__.co_argcount))


def own(scale: float = 1) -> Iterator[Program]:
    """Yield our own programs. `scale` shrinks their sides, to try them out."""

    def program(
        name: str, steps: int, inputs: Callable[[], list[Any]], small: bool = False
    ) -> Program:
        return Program(
            name,
            inputs,
            lambda module: with_import(module)[name],
            partial(_jitted, name),
            steps,
            small=small,
        )

    random = np.random.default_rng(0)

    def side(n: int) -> int:
        return max(round(n * scale), 8)

    def uniform(*shape: int, low: float = 0, high: float = 1, dtype: str = "f8") -> Any:
        return random.uniform(low, high, shape).astype(dtype)

    def grids(count: int, n: int, axes: int = 2, **options: Any) -> list[Any]:
        return [uniform(*[side(n)] * axes, **options) for _ in range(count)]

    def options() -> list[Any]:
        n = side(2000) ** 2
        return [uniform(n, low=a, high=b) for a, b in ((5, 30), (1, 100), (1, 10), (0, 0))]

    def clusters() -> list[Any]:
        points = uniform(side(200_000), 8)
        return [points, points[:16].copy()]

    def bodies() -> list[Any]:
        return [uniform(side(1500), 3), np.zeros((side(1500), 3)), uniform(side(1500))]

    def picture() -> list[Any]:
        n = side(1536)
        squared = np.fft.fftfreq(n)[:, None] ** 2 + np.fft.rfftfreq(n) ** 2
        return [uniform(n, n, dtype="f4"), np.exp(-200 * squared).astype("f4")]

    def network() -> list[Any]:
        batch, features, hidden = side(512), side(784), side(1024)
        targets = np.eye(10, dtype="f4")[random.integers(10, size=batch)]
        shapes = (features, hidden), (hidden,), (hidden, 10), (10,)
        weights = [uniform(*shape, low=-0.03, high=0.03, dtype="f4") for shape in shapes]
        return [uniform(batch, features, low=-1, dtype="f4"), targets, *weights]

    def poisson() -> list[Any]:
        (source,) = grids(1, 1200)
        return [np.zeros_like(source), source, source.copy()]

    yield program("diffusion", 20, lambda: grids(2, 1500))
    yield program("wave", 20, lambda: grids(3, 160, 3, dtype="f4"))
    yield program("life", 20, lambda: grids(1, 3000, high=1.5, dtype="u1"))
    yield program("gray_scott", 300, lambda: grids(2, 200, high=0.5), small=True)
    yield program(
        "shallow_water", 10, lambda: grids(1, 1000, low=1, high=1.1) + grids(2, 1000, high=0.1)
    )
    yield program("black_scholes", 2, options)
    yield program("k_means", 3, clusters)
    yield program("n_body", 4, bodies)
    yield program("fft_filter", 5, picture)
    yield program("training_step", 20, network)
    yield program("conjugate_gradient", 20, poisson)


def _npbench_program(checkout: Path, name: str) -> Program:
    info = json.loads((checkout / "bench_info" / f"{name}.json").read_text("utf-8"))["benchmark"]
    folder = checkout / "npbench" / "benchmarks" / info["relative_path"]
    stem, function, names = info["module_name"], info["func_name"], info["input_args"]

    def inputs() -> list[Any]:
        np.random.seed(0)  # noqa: NPY002  (some of its inputs come from NumPy's global generator)
        values = npbench.inputs(info, folder, "M")
        return [values[each] for each in names]

    written = tuple(names.index(each) for each in info["output_args"])

    def for_jax() -> Callable[..., Any]:
        rewrite = runpy.run_path(str(folder / f"{stem}_jax.py"))[function]
        # This one also returns an input that it has not changed.
        return (lambda *given: rewrite(*given)[: len(written)]) if name == "fdtd_2d" else rewrite

    return Program(
        name,
        inputs,
        lambda module: with_import(module, folder / f"{stem}_numpy.py")[function],
        for_jax,
        written=written,
        small=name in {"cavity_flow", "heat_3d", "jacobi_1d", "mandelbrot1"},
    )


def from_npbench(checkout: Path) -> Iterator[Program]:
    """Yield NPBench's programs at its preset M, with its own rewrites for JAX."""
    return (_npbench_program(checkout, name) for name in _NPBENCH.split())


def by_name(scale: float, checkout: Path | None) -> dict[str, Program]:
    """Return our own programs, and NPBench's if there is a checkout of it."""
    return {
        each.name: each for each in [*own(scale), *(from_npbench(checkout) if checkout else ())]
    }
