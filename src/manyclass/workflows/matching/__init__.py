"""Matching a file's columns to those that a model was trained on, whatever the format of either."""
