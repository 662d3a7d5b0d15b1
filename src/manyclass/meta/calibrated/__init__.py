"""Calibrated probabilities, and decisions on them."""
