"""Whole programs in plain NumPy style, timed with nothing changed but the import."""
