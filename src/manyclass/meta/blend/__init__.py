"""A weighted sum of several classifiers."""
