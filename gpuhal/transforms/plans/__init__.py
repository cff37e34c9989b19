"""Recorded plans, and the profiler."""
