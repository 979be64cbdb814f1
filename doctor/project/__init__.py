"""What lies in the examined folder and how its files belong together."""
