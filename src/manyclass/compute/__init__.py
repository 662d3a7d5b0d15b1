"""Numba kernels and the array layouts that they work on. Nothing here imports SciPy or scikit-learn."""
