"""Users' own kernels, in Python and in OpenCL C, beside the other ways of running them."""
