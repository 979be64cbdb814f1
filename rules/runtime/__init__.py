"""Faults in loading and running an IR."""
