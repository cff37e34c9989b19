"""Gather and scatter, with every index checked."""

__all__: list[str] = []
