"""OpenVINO's converters. A module here, or a package's converter.py, may define a CONVERTER."""
