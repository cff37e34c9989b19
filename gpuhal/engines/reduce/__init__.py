"""The reduce engine."""
