"""Recorded plans, and the profiler."""

__all__: list[str] = []
