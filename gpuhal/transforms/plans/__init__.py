"""Recording a function's work on the device, and replaying it."""
