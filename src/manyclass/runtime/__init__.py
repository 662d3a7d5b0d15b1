"""Saved pipelines, and applying them without scikit-learn, SciPy or a solver."""
