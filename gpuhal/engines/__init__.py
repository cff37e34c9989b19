"""The algorithms that ops are built from, each as a plan in Python and its kernels."""
