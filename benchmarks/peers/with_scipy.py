"""SciPy, for what it does better than NumPy, on as many cores as the device has."""

import scipy.fft

import gpuhal as gh
from benchmarks.peers import listed
from gpuhal.cli.bench.case import Contender


def contender(device: gh.Device) -> Contender:
    """Return SciPy."""
    cores = device.capabilities.compute_units
    table = {
        "fft": lambda x: scipy.fft.fft(x, workers=cores),
        "fftn": lambda x: scipy.fft.fftn(x, workers=cores),
    }
    return Contender(
        "SciPy",
        scipy.__version__,
        lambda case, _: listed(table, case),
        gh.Array.numpy,
        compiles=False,
    )
