"""Ensembles of histogram trees, each of which serves all classes: gradient boosting and random forests."""
