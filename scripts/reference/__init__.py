"""Generates docs/reference from the headers, the Python package and --help."""
