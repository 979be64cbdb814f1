"""Faults in a training project and in exporting from it."""
