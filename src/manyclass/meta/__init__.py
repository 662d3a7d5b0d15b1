"""Estimators that are built around any classifier."""
