from gpuhal.numpy.polynomial import polynomial as polynomial
from gpuhal.numpy.polynomial import polyutils as polyutils
