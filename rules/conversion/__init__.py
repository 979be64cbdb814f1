"""Faults in converting to OpenVINO and in running the result."""
