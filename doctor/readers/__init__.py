"""One module for each format: bytes to facts, with no opinions."""
