"""Devices, streams, memory and ordering, written once above the drivers."""
