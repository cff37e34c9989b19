"""Sharing memory and streams with other libraries."""

from gpuhal.runtime.stored import _restore  # noqa: F401  (every pickle names it here)

__all__: list[str] = []
