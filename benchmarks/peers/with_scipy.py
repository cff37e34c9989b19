"""SciPy, for what it does better than NumPy, on as many cores as the device has."""

import scipy.fft
import scipy.linalg

import gpuhal as gh
from benchmarks.peers import listed
from gpuhal.cli.bench.case import Contender


def contender(device: gh.Device) -> Contender:
    """Return SciPy."""
    cores = device.capabilities.compute_units
    table = {
        "fft": lambda x: scipy.fft.fft(x, workers=cores),
        "fftn": lambda x: scipy.fft.fftn(x, workers=cores),
        "solve": lambda x, y: scipy.linalg.solve(x, y, assume_a="gen", check_finite=False),
        "inv": lambda x: scipy.linalg.inv(x, check_finite=False),
        "cholesky": lambda x: scipy.linalg.cholesky(x, lower=True, check_finite=False),
        "eigh": lambda x: scipy.linalg.eigh(x, driver="evd", check_finite=False)[0],
        "svd": lambda x: scipy.linalg.svd(x, check_finite=False)[1],
    }
    return Contender(
        "SciPy",
        scipy.__version__,
        lambda case, _: listed(table, case),
        gh.Array.numpy,
        compiles=False,
    )
