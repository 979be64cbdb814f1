"""What a model is, whatever its format."""
