"""The one table of cases. Each family of public ops is in it, and weighs the same in the mean.

A family's first case is its plainest, and is the one that is also run at ten times the size.
"""

from gpuhal.cli.bench.case import Case
from gpuhal.cli.bench.cases import (
    elementwise,
    fourier,
    indexing,
    moving,
    programs,
    reducing,
    training,
)

FAMILIES: dict[str, list[Case]] = {
    "copy": moving.COPY,
    "arithmetic": elementwise.ARITHMETIC,
    "select": elementwise.SELECT,
    "activations": elementwise.ACTIVATIONS,
    "in place": elementwise.IN_PLACE,
    "gather": indexing.GATHER,
    "scatter": indexing.SCATTER,
    "masking": indexing.MASKING,
    "lists": moving.LISTS,
    "random": training.RANDOM,
    "Adam": training.ADAM,
    "batch norm": training.BATCH_NORM,
    "reductions": reducing.REDUCTIONS,
    "cumulative sum": reducing.SCANS,
    "sort": reducing.SORT,
    "matmul": reducing.MATMUL,
    "fft": fourier.FFT,
    "fusion": programs.FUSION,
}
