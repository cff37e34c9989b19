"""One package for each platform. Only code in here imports CuPy or PyOpenCL."""
