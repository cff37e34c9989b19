"""The Fourier transforms of `gpuhal.fft`."""
