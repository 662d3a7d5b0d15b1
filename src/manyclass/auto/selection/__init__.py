"""Choosing among the model families."""
