"""NVIDIA's finder of libraries, which CuPy depends on. The simulator has cuFFT's functions."""

from types import SimpleNamespace

from cupy_backends._simulator import library


def load_nvidia_dynamic_lib(libname: str) -> SimpleNamespace:
    if libname != "cufft":
        raise RuntimeError(f"the simulator lacks {libname}")
    return SimpleNamespace(abs_path=library._name)
