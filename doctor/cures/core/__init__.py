"""What the cures are built from."""
