"""The formats of a report. They draw what was decided, and decide nothing."""
