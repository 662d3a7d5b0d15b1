"""Shrinking a model to a file size."""
