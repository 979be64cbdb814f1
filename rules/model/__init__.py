"""Faults in model files and in the way they are loaded."""
