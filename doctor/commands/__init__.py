"""Command lines, and the shells that run them."""
