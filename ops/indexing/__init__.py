"""Gather and scatter, with every index checked."""
