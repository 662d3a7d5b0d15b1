"""NumPy's `.npy` and `.npz`, and SciPy's sparse `.npz`."""
