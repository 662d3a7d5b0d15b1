"""Solvers of linear models. `dispatch` picks one for a `Problem`."""
