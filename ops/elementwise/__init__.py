"""The Array API's elementwise functions."""

__all__: list[str] = []
