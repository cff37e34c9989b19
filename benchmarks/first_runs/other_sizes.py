"""Run some ops, and then print how many compiles other sizes, widths and scalars wait for."""

import numpy as np

import gpuhal as gh
from gpuhal import ops
from gpuhal.runtime.device import context_of


def run(rows: int, width: int, scalar: float) -> None:
    table = gh.asarray(np.random.default_rng(0).random((rows, width), "float32"))
    indices = gh.asarray(np.arange(rows) // 2)
    _pending = table * scalar, table - table[0], table**scalar, gh.clip(table, 0, scalar)
    _ = table.sum(), table.sum(axis=0), table.sum(axis=1), gh.cumulative_sum(table, axis=1)
    _ = table[indices], ops.scatter(ops.snapshot(table), indices, table, op="add")
    _ = gh.sort(table, axis=1), gh.concat([table, table]), table.T @ table
    gh.device().synchronize()


def counting(compiler: object, source: str) -> object:
    sources.append(source)
    return compile_now(compiler, source)


run(10, 3, 1.5)
kind, sources = type(context_of(gh.device()).driver.compiler), list[str]()
compile_now, kind.compile = kind.compile, counting
for arguments in (
    (10, 2, 2.5),
    (7, 4, 3.0),
    (100, 5, 0.5),
    (33, 16, 2.0),
    (2000, 7, 4.0),
    (64, 100, 7.0),
):
    run(*arguments)
print(len(sources))
