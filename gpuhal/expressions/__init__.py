"""Typed scalar expressions, and the emitter that turns them into plain C."""
