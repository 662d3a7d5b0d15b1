"""Ensembles of trees: their estimators, the rows that they learn from, and their fitted parts."""
