"""What a detector's graph is: its family, the roles of its nodes, and whether a JSON matches it."""
