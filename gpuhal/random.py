"""Random numbers, made on the device and the same on every platform."""

from gpuhal.ops.random.generator import Generator

__all__ = ["Generator"]
