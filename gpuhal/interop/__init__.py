"""Sharing memory and streams with other libraries."""

__all__: list[str] = []
