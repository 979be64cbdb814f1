"""Where the inputs of a comparison come from."""
