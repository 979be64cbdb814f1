"""Faults in the machine and its packages."""
