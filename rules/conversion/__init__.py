"""Faults in converting to OpenVINO."""
