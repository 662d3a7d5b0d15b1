"""Solvers of kernel SVMs."""
