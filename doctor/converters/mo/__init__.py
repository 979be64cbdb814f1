"""Model Optimizer: its flags, its shipped files, its matcher, and the regeneration of its JSON."""
