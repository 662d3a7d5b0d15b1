"""Rows that depend on each other, and estimates that allow for it."""
