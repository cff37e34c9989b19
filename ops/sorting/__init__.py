"""Sorting, searching and set functions."""

__all__: list[str] = []
