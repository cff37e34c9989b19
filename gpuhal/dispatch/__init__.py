"""The way from a call to a launch: ops, their operands, and the schedules that they record."""
