"""A terminal's output, however it was saved, as the lines of its last run."""
