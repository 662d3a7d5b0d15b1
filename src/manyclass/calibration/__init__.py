"""Calibrators, which map scores to probabilities, and the choice among them."""
