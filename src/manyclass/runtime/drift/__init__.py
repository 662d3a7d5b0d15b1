"""Drift detection: comparing new, unlabelled rows with those that a model was trained and tested on."""
