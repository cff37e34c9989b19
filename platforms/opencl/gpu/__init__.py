"""CLBlast and VkFFT, which serve an OpenCL GPU where they are installed."""
