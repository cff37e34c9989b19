"""Tracing elementwise functions into one kernel."""

__all__: list[str] = []
