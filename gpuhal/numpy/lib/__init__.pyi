from numpy.lib import NumpyVersion as NumpyVersion

from gpuhal.numpy.lib import stride_tricks as stride_tricks
