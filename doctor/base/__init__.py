"""What every layer needs: errors, limits, paths, evidence, options and progress."""
