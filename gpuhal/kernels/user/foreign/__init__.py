"""OpenCL C and CUDA C, which are preprocessed and then put into the dialect."""
