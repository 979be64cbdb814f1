"""What outputs mean, and how they are compared. This is NumPy alone, on saved arrays."""
