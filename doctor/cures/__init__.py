"""One file for each cure. docs/adding-a-cure.md walks through one.

These files are copied whole into convert.py, so they import only the standard library and each other, and no two of
them define the same name.
"""
