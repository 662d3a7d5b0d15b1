"""Naive Bayes and Gaussian discriminant analysis."""
