"""Generates docs/reference from the headers."""
