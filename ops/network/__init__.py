"""The ops that a network needs."""
