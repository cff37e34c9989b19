"""Tracing elementwise functions into one kernel."""
