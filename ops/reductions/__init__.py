"""Reductions and cumulative functions."""

__all__: list[str] = []
