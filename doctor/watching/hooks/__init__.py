"""These files are copied onto the path of the watched program, whose Python may be as old as 3.6."""
